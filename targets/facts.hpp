#pragma once

#include "targets/instruction.hpp"

#include <bit>
#include <cstdint>
#include <optional>

// Shorthands with which the decoders state what they found.

namespace emucov {

constexpr Accesses accesses(unsigned count, unsigned size) {
    return {.count = static_cast<std::uint16_t>(count), .size = static_cast<std::uint16_t>(size)};
}

/// It is put together in a register, since every execution of a masked access needs one.
inline MaskedAccesses masked(bool load, Accesses active) {
    const std::uint64_t word = active.count | std::uint32_t{active.size} << 16;
    return std::bit_cast<MaskedAccesses>(load ? word : word << 32);
}

/// A plain load or store of `count` registers of `size` bytes.
inline void set_transfer(Instruction& instruction, bool load, unsigned count, unsigned size) {
    instruction.kind = InstructionClass::Memory;
    (load ? instruction.reads : instruction.writes) = accesses(count, size);
}

/// An atomic read and write of the same place.
inline void set_exchange(Instruction& instruction, unsigned count, unsigned size) {
    instruction.kind = InstructionClass::Memory;
    instruction.reads = accesses(count, size);
    instruction.writes = instruction.reads;
}

inline void set_branch(Instruction& instruction, Flow flow, std::optional<std::uint64_t> target = {}) {
    instruction.kind = InstructionClass::Branch;
    instruction.flow = flow;
    instruction.target = target;
}

inline void set_select(Instruction& instruction, unsigned condition) {
    instruction.selects = true;
    instruction.condition = condition;
}

constexpr InstructionClass move_or_integer(bool move) {
    return move ? InstructionClass::Move : InstructionClass::Integer;
}

constexpr InstructionClass move_or_float(bool move) {
    return move ? InstructionClass::Move : InstructionClass::Float;
}

constexpr InstructionClass float_or_integer(bool floating) {
    return floating ? InstructionClass::Float : InstructionClass::Integer;
}

constexpr InstructionClass nop_or_system(bool nop) {
    return nop ? InstructionClass::Nop : InstructionClass::System;
}

} // namespace emucov
