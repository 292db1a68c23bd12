#pragma once

#include "report/verdicts/alignment.hpp"

#include <vector>

namespace emucov {

/// The verdict on each node of a function's source, in one copy of its machine code.
std::vector<Verdict> solve(const MachineGraph& machine, const CopyEvidence& evidence, const CopyEntry& entry);

} // namespace emucov
