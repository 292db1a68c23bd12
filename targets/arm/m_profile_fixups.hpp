#pragma once

#include "targets/bits.hpp"
#include "targets/emitter.hpp"
#include "targets/instruction.hpp"

namespace emucov::arm {

/// Whether a Cortex-M must look up its next block anew after this instruction, because the state of the FPU may no
/// longer be what this block was translated for. Ask before the instruction is translated. `bytes` lie in guest memory.
bool may_change_fpu_state(Emitter& emit, const Instruction& instruction, Bytes bytes);

/// A Cortex-M's SP has no bits 1 and 0, and Unicorn's has. Call after the instruction has been translated.
void align_stack_pointer(Emitter& emit, const Instruction& instruction, Bits bits);

} // namespace emucov::arm
