#pragma once

#include "targets/driver.hpp"

namespace emucov::arm {

/// CpuDriver::comparison_of for A32 and Thumb.
std::optional<ConstantComparison> comparison_of(const Instruction& instruction, Bytes bytes);

} // namespace emucov::arm
