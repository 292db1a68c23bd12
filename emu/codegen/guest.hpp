#pragma once

#include "emu/codegen/tcg.hpp"

#include <cstdint>
#include <optional>

namespace emucov::codegen {

/// Told of every load and store that has been made, in pieces of at most 8 bytes.
class AccessObserver {
public:
    virtual ~AccessObserver() = default;
    virtual void accessed(std::uint64_t address, unsigned size, bool write) = 0;
};

/// What the code generator must know of the guest and of the engine that runs it.
struct Guest {
    unsigned word_size = 8;
    std::uint8_t* cpu = nullptr; ///< QEMU's structure of the registers, which the offsets are in.
    std::int64_t pc_offset = 0;
    std::int64_t sp_offset = 0;
    std::optional<std::int64_t> thumb_offset; ///< Of a byte that is 1 in Thumb state.
    unsigned state_words = 0;                 ///< How many QEMU keeps for each instruction, to restore the CPU with.
    std::uint8_t* memory = nullptr;           ///< The host's address of the guest's address 0.
    std::uint64_t memory_size = 0;
    tcg::AccessHelpers helpers{};
    AccessObserver* observer = nullptr; ///< The helpers tell it by themselves.
    const std::uint8_t* (*find_code_at_pc)(void* cpu) = nullptr;
};

/// An address is a register plus less than this, so memory needs a margin at both ends that faults.
inline constexpr std::int64_t largest_displacement = 0x7f00;

} // namespace emucov::codegen
