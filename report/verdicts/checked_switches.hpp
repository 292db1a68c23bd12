#pragma once

#include "report/verdicts/evidence.hpp"

#include <optional>
#include <span>

namespace emucov {

/// The greatest value that passes a range check; empty if the instruction that reads its flags is not found.
std::optional<std::uint64_t> greatest_admitted(const MachineGraph& machine, std::uint32_t check);

/// Counts the outcomes of the switches that have a range check but no jump.
void find_checked_switches(const MachineGraph& machine, std::span<const SourceComparison> comparisons,
                           CopyEvidence& copy);

} // namespace emucov
