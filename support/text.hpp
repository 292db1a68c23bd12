#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace emucov {

/// The pieces between separators. Empty pieces are kept.
std::vector<std::string_view> split(std::string_view text, char separator);

/// The text as one safe line for a terminal or a line-based format: control characters become `\xNN`.
std::string printable(std::string_view text);

/// 1234567 as "1,234,567".
std::string with_commas(std::uint64_t number);

/// This release, as in "1.2.3".
std::string_view version();

} // namespace emucov
