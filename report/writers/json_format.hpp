#pragma once

#include <string>
#include <string_view>

namespace emucov {

/// What the JSON report says of itself. The version rises when a member goes or changes its meaning.
inline constexpr std::string_view json_format_name = "emucov-report";
inline constexpr int json_format_version = 2;

/// The text as a JSON string, with its quotes. It is for records of which there are millions: building those as JSON
/// values takes five times as long as formatting them.
std::string json_string(std::string_view text);

} // namespace emucov
