#pragma once

#include <cstdint>
#include <string_view>

namespace emucov {

inline constexpr std::string_view profile_format_name = "emucov-profile";
/// The version that is written. The reader must go on reading every version that was released.
inline constexpr std::uint64_t profile_format_version = 2;

/// In the order of StackUse::Kind.
inline constexpr std::string_view stack_kind_names[] = {"main", "thread", "handlers"};

} // namespace emucov
