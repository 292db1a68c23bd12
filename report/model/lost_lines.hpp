#pragma once

#include "report/model/tally.hpp"

#include <map>
#include <string>
#include <vector>

namespace emucov {

using Lines = std::map<std::uint32_t, Line>;

/// Settles the lines of a file whose code the optimiser removed from the path that ran, by the code around them.
/// `text` is empty if the source was not found.
void count_lost_lines(Lines& lines, const Tally::File& tally, const std::vector<std::string>& text);

} // namespace emucov
