#pragma once

// A 32-bit ARM CPU has two instruction sets. A32 instructions are one word, nearly all with a condition. Thumb
// instructions are one or two halfwords, and take a condition from an `it` up to four instructions before them.
// Floating-point and NEON instructions are encoded almost alike in both. PC is an ordinary register, so a load or an
// addition can be a branch. The decoders follow the encoding tables of the Arm Architecture Reference Manuals
// (DDI 0406 for ARMv7-A and R, DDI 0553 for ARMv8-M).
//
// Each function here adds to an Instruction that has its address and size and is otherwise a valid System instruction.

#include "targets/bits.hpp"
#include "targets/instruction.hpp"

#include <cstdint>

namespace emucov::arm {

constexpr unsigned frame_pointer = 11;
constexpr unsigned stack_pointer = 13;
constexpr unsigned link_register = 14;
constexpr unsigned program_counter = 15;
constexpr unsigned condition_always = 14;
constexpr std::uint32_t cpsr_thumb = 1U << 5;
/// A Thumb halfword from this up is the first of two.
constexpr unsigned first_wide_halfword = 0xe800;

/// These leave the condition field, and the IT block, to the caller.
void decode_a32(Bits bits, Instruction& out);
void decode_thumb16(Bits bits, Instruction& out);
/// The first halfword is the upper half of `bits`.
void decode_thumb32(Bits bits, Instruction& out);

/// VFP and other coprocessors. Reads bits 27 to 0. `extension` is A32's condition 15, or Thumb's bit 28.
void decode_coprocessor(Bits bits, bool extension, Instruction& out);
/// These read bits 23 to 0. The two instruction sets keep NEON's U bit in different places.
InstructionClass classify_neon(Bits bits, bool u_bit);
void decode_neon_transfer(Bits bits, Instruction& out);

/// ldm, stm, push and pop. Reads the bits that A32 and 32-bit Thumb share.
void decode_multiple(Bits bits, Instruction& out);
/// A word loaded into PC from the address in register `base`.
void set_loaded_branch(Instruction& out, unsigned base);
/// bx or `mov pc` from register `source`.
void set_register_branch(Instruction& out, unsigned source);
/// ldrex, strex, lda and stl, where `scale` 3 is a pair of words.
void set_exclusive(Instruction& out, bool load, unsigned scale);

/// Addresses wrap at 32 bits.
constexpr std::uint64_t displaced(std::uint64_t address, std::int64_t offset) {
    return static_cast<std::uint32_t>(address + offset);
}

} // namespace emucov::arm
