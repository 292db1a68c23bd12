#pragma once

#include "report/verdicts/evidence.hpp"

namespace emucov {

/// Moves the jumps that GCC has placed at the wrong condition, in code that it did not optimise.
void place_unoptimised_jumps(const MachineGraph& machine, CopyEvidence& copy);

/// GCC may put all the code of nested `?:` at the first colon. The jumps then form the same tree as the conditions.
void spread_nested_choices(const MachineGraph& machine, std::span<const SourceComparison> comparisons,
                           CopyEvidence& copy);

/// GCC places the constructor of the result of a `?:` at the last arm, whichever arm calls it. Jumps must have their
/// polarity.
void move_calls_to_first_arm(const MachineGraph& machine, CopyEvidence& copy);

/// Whether the jump of a `?:` is taken if its one condition is true. GCC lays the arms out in order, unless it has
/// swapped them to put the simpler one last. The result is empty if the source does not show which of them that is.
std::optional<bool> polarity_by_layout(const CopyEvidence& copy, std::uint32_t condition);

} // namespace emucov
