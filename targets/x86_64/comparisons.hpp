#pragma once

#include "targets/driver.hpp"

namespace emucov::x86_64 {

/// These are CpuDriver's functions of the same names.
std::optional<ConstantComparison> comparison_of(Bytes bytes);
bool tests_unsigned_order(const Instruction& instruction, Bytes bytes);

} // namespace emucov::x86_64
