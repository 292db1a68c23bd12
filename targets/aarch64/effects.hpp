#pragma once

#include "targets/bits.hpp"
#include "targets/switch_tables.hpp"

namespace emucov::aarch64 {

Effect effect_of(const Instruction& instruction, Bits bits);

} // namespace emucov::aarch64
