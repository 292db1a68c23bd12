#pragma once

#include "report/verdicts/machine_graph.hpp"

namespace emucov {

/// Whether an instruction calls the function that panics when a check of Rust's or Go's has failed.
bool fails_check(const MachineGraph& machine, std::uint32_t index);

/// Whether a conditional jump is such a check, or a select computes its result.
bool is_part_of_check(const MachineGraph& machine, std::uint32_t index);

} // namespace emucov
