#pragma once

#include "report/model.hpp"
#include "report/verdicts/parsed_function.hpp"

#include <map>
#include <string>
#include <vector>

namespace emucov {

/// The result and the verdict of each test vector of a decision, by its letters.
using TestVectors = std::map<std::string, std::pair<bool, Verdict>>;

/// Every path through a decision, with a letter for each of its conditions that is `counted`. Empty if there are too
/// many.
TestVectors test_vectors(const ParsedFunction& function, const FlowDecision& decision,
                         const std::vector<bool>& counted);

/// Fills in the vectors that were seen, and for each condition whether they show it to be independent.
void judge_conditions(Decision& decision, const TestVectors& vectors);

} // namespace emucov
