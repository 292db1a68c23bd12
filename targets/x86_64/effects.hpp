#pragma once

#include "targets/capstone.hpp"
#include "targets/switch_tables.hpp"

namespace emucov::x86_64 {

/// `capstone` must give operands.
Effect effect_of(const Instruction& instruction, Bytes bytes, Capstone& capstone);

} // namespace emucov::x86_64
