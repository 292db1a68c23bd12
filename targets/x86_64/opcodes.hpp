#pragma once

#include "targets/instruction.hpp"
#include "targets/x86_64/encoding.hpp"

namespace emucov::x86_64 {

/// Sets the class of an instruction that has no VEX prefix, and what it does to its explicit memory operand.
void describe_operation(const Encoding& encoding, Instruction& out);

} // namespace emucov::x86_64
