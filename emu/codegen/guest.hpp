#pragma once

#include "emu/codegen/tcg.hpp"

#include <cstdint>

namespace emucov::codegen {

/// What the code generator must know of the guest and of the engine that runs it.
struct Guest {
    unsigned word_size = 8;
    std::int64_t pc_offset = 0;     ///< In the CPU's registers.
    unsigned state_words = 0;       ///< How many QEMU keeps for each instruction, to restore the CPU with.
    std::uint8_t* memory = nullptr; ///< The host's address of the guest's address 0.
    std::uint64_t memory_size = 0;
    tcg::AccessHelpers helpers{};
};

/// An address is a register plus less than this, so memory needs a margin at both ends that faults.
inline constexpr std::int64_t largest_displacement = 0x7f00;

} // namespace emucov::codegen
