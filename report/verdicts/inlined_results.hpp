#pragma once

#include "report/verdicts/evidence.hpp"
#include "report/verdicts/verdict.hpp"

#include <span>
#include <vector>

namespace emucov {

/// One copy of a function, with the verdicts that it has so far.
struct SolvedCopy {
    CopyEvidence* evidence = nullptr;
    const CopySource* source = nullptr;
    std::span<const Verdict> verdicts; ///< Empty if it was not parsed.
    std::uint32_t parent = 0;
};

/// Refutes or confirms the outcomes of each test of an inlined call's result, by the `return` statements that ran.
/// Returns, for each copy, whether that may change its verdicts.
std::vector<bool> use_inlined_results(const MachineGraph& machine, std::span<const SolvedCopy> copies);

} // namespace emucov
