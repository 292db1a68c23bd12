#pragma once

#include "report/verdicts/evidence.hpp"
#include "report/verdicts/verdict.hpp"

#include <vector>

namespace emucov {

/// Corrects the verdicts on the decisions that unoptimised code from Clang computes as values.
void recount_computed_decisions(const MachineGraph& machine, const CopyEvidence& evidence,
                                std::vector<Verdict>& verdicts);

} // namespace emucov
