#pragma once

#include <string_view>

namespace emucov {

/// What the JSON report says of itself. The version rises when a member goes or changes its meaning.
inline constexpr std::string_view json_format_name = "emucov-report";
inline constexpr int json_format_version = 1;

} // namespace emucov
