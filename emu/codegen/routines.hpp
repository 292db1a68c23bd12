#pragma once

#include "emu/codegen/accesses.hpp"
#include "emu/codegen/assembler.hpp"
#include "emu/codegen/counters.hpp"
#include "emu/codegen/guest.hpp"
#include "emu/codegen/routes.hpp"

#include <array>
#include <cstddef>
#include <cstdint>

namespace emucov::codegen {

/// The code that all blocks share.
struct Routines {
    static constexpr std::size_t room = 4096;

    Routines(std::uint8_t* place, const Guest& guest, const Counters& counters, Accesses& accesses);

    /// Writes a `BlockPlan::follower` that calls a function with the counters stored, and hands RDX on to it.
    using Function = const std::uint8_t* (*)(void* recorder, Exit& exit, void* detail);
    const std::uint8_t* add_follower(const Counters& counters, Function function);

    /// Runs blocks, from this code on, until one jumps to `leave`.
    std::uintptr_t (*execute)(void* cpu, const std::uint8_t* code) = nullptr;
    /// Jumped to with the counters stored, and in RAX the jump that QEMU is to link.
    const std::uint8_t* leave = nullptr;
    const std::uint8_t* leave_without_link = nullptr;

    // These are called with the block in RAX, and keep the registers that hold values.
    const std::uint8_t* store_counters = nullptr;
    const std::uint8_t* load_counters = nullptr;

    /// Calls `Counters::enter` with the block in RAX.
    const std::uint8_t* enter = nullptr;
    /// Jumped to with an AccessSite in RAX, in place of its instruction.
    const std::uint8_t* access = nullptr;
    /// The same, for each base register, but they first try the site's earlier range.
    std::array<const std::uint8_t*, x86::None> access_by{};
    /// Tell the observer of a load and of a store, with the address in RAX and the size in RDX. They keep the values
    /// but not the traffic, so they are for code that counts nothing.
    std::array<const std::uint8_t*, 2> observe{};

    x86::Assembler free_space;
    const std::uint8_t* end;
};

/// With an AccessSite in RAX: jumps away unless the register is among the Bases at this offset.
void check_bases(x86::Assembler& code, x86::Register base, std::int64_t offset, const std::uint8_t* otherwise);

/// Moves the traffic between its registers and `Counters::traffic`. It may change RCX.
void move_traffic(x86::Assembler& code, x86::Opcode direction, const Counters& counters);

} // namespace emucov::codegen
