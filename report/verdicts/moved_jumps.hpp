#pragma once

#include "report/verdicts/evidence.hpp"

#include <set>

namespace emucov {

/// The test of `n > 0 && sizeof(long) == 4` may be placed at the constant. This gives it to the nearest other
/// condition.
void move_tests_off_constants(CopyEvidence& copy);

/// A compiler may give the jumps of several conditions, as in `a && b`, the same column. If a condition then has two
/// jumps and its neighbour has none, this moves the second jump to the next condition, or the first to the previous
/// one.
void spread_jumps(const MachineGraph& machine, CopyEvidence& copy);

/// GCC puts the first jump of a loop's test, or of a Boolean value, at the outermost operator. In optimised code that
/// shows in that the jump leads to a condition which is written before its own.
void move_leading_jumps(const MachineGraph& machine, CopyEvidence& copy);

/// Unoptimised, each condition has one jump, in the order of evaluation. GCC may place several at one operator, and
/// Clang all at a macro such as `likely`. If a decision has as many jumps as conditions, and some condition has none,
/// the order tells which is which.
void pair_jumps_in_order(CopyEvidence& copy);

/// Jumps were taken from these nodes, and some may have none left.
void forget_lost_jumps(std::set<std::uint32_t> nodes, CopyEvidence& copy);

/// If G++ converts the value of a `?:`, it may place the jump at an arm. This gives it to the statement's first
/// condition, if that has no test.
void move_jumps_off_arms(CopyEvidence& copy);

} // namespace emucov
