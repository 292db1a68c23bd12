#pragma once

#include "report/verdicts/machine_graph.hpp"

#include <cstdint>
#include <optional>

namespace emucov {

/// The constant that a register held whenever an instruction ran, if one place nearby gave it that value. A compiler
/// moves such constants, like the bit mask of a `switch`, out of loops.
std::optional<std::uint64_t> constant_before(const MachineGraph& machine, std::uint32_t index, std::uint64_t number);

/// Whether a conditional jump tests a register that has been given nothing but constants, on any path. Such a flag is
/// the compiler's way to remember which way control came.
bool tests_flag(const MachineGraph& machine, std::uint32_t jump);

} // namespace emucov
