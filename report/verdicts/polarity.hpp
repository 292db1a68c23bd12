#pragma once

#include "report/verdicts/evidence.hpp"

#include <optional>

namespace emucov {

/// The value that a source condition has when the condition of an instruction holds: when a jump is taken, a select's
/// condition is true or a predicated instruction takes effect. Empty if the instruction's comparison does not resemble
/// the source's closely enough to tell.
std::optional<bool> polarity_of(const MachineGraph& machine, std::uint32_t index, const SourceComparison& written);

/// The same for a condition of a copy. It is also empty for the test of an inlined call's result, which compiles to
/// whichever comparison that function makes.
std::optional<bool> polarity_in(const MachineGraph& machine, std::span<const SourceComparison> comparisons,
                                const CopyEvidence& copy, std::uint32_t index, std::uint32_t node);

/// `if (x > 17) x = 17` is a minimum, and so may compile to a test of `x >= 17`. If an instruction divides the numbers
/// at another place than the source does, this is the outcome that it counts too often.
std::optional<bool> overcounted_outcome(const MachineGraph& machine, std::uint32_t index,
                                        const SourceComparison& written);

/// Whether an instruction's comparison is plainly not the one that is written. False where that does not show.
bool compares_otherwise(const MachineGraph& machine, std::uint32_t index, const SourceComparison& written);

/// Whether an instruction tests two things at once: the `and` or `or` of two registers, or a conditional comparison.
bool combines_values(const MachineGraph& machine, std::uint32_t index);

} // namespace emucov
