#pragma once

#include "report/model.hpp"

#include <string>
#include <string_view>
#include <vector>

namespace emucov {

/// The text with U+FFFD in place of whatever is not UTF-8.
std::string valid_utf8(std::string_view text);

/// A file's lines, numbered as compilers number them: line N is element N - 1. They are valid UTF-8, with no byte
/// order mark and no line ends; tabs and other control characters are kept. Empty if the file cannot be read.
std::vector<std::string> read_source_lines(const SourceFile& file);

} // namespace emucov
