#pragma once

#include "report/verdicts/evidence.hpp"

#include <optional>

namespace emucov {

/// Gives each jump of a chain of Rust's `?` to its own operator, and takes the calls that `?` adds from their nodes.
void place_try_operators(const MachineGraph& machine, CopyEvidence& copy);

/// Whether the jump of a `?` is taken if the function goes on; empty if its code does not show.
std::optional<bool> polarity_of_try(const MachineGraph& machine, std::uint32_t jump);

} // namespace emucov
