#pragma once

#include "targets/bits.hpp"
#include "targets/capstone.hpp"
#include "targets/instruction.hpp"

#include <optional>

namespace emucov::arm {

/// The text of an instruction from the extensions of Armv8.2-A and later that neither Unicorn nor Capstone knows in
/// A32 and Thumb: FP16, BF16 and I8MM. It is nothing for any other instruction. `bits` is as in rules.hpp, and `a32`
/// disassembles Armv8.0-A.
std::optional<InstructionText> name_newer_instruction(Bits bits, const Instruction& instruction, Capstone& a32);

} // namespace emucov::arm
