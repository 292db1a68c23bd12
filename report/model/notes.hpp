#pragma once

#include <string>
#include <vector>

namespace emucov {

/// "a, b and c", or the first few "and 9 more": a note names a few things and stays one line.
std::string name_some(const std::vector<std::string>& names);

} // namespace emucov
