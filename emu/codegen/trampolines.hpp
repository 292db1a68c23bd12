#pragma once

#include "emu/codegen/access_sites.hpp"
#include "emu/codegen/assembler.hpp"
#include "emu/codegen/block_plan.hpp"
#include "emu/codegen/guest.hpp"

#include <array>
#include <cstddef>
#include <cstdint>

namespace emucov::codegen {

/// The host code that all blocks share, which leads from C++ into generated code and back.
struct Trampolines {
    static constexpr std::size_t room = 8192;

    Trampolines(std::uint8_t* place, const Guest& guest, const RunningTotals& totals, AccessSites& sites);

    /// Emits a `BlockPlan::exit_handler` that stores the totals and calls a function, which gets RDX as `edge`.
    using ExitFunction = const std::uint8_t* (*)(void* object, ExitSite& exit, Edge* edge);
    const std::uint8_t* add_exit_handler(const RunningTotals& totals, void* object, ExitFunction function);

    /// Runs blocks, starting with this code, until one jumps to the epilogue.
    std::uintptr_t (*prologue)(void* env, const std::uint8_t* code) = nullptr;
    /// Returns to QEMU's main loop. The totals must be stored, and RAX identifies the jump that QEMU is to chain.
    const std::uint8_t* epilogue_with_chaining = nullptr;
    const std::uint8_t* epilogue = nullptr;

    // These two are called, and preserve the allocatable registers. The first takes the current block in RAX.
    const std::uint8_t* store_totals = nullptr;
    const std::uint8_t* load_totals = nullptr;

    // These are called to put an x86-64 guest's MXCSR in force, and the host's again, as `store_totals` also does.
    const std::uint8_t* load_mxcsr = nullptr;
    const std::uint8_t* release_mxcsr = nullptr;
    const std::uint8_t* evaluate_flags = nullptr;    ///< See flags.hpp. `store_totals` calls it too.
    const std::uint8_t* call_float_helper = nullptr; ///< See vector_emitter.hpp.

    /// Calls `SlowPaths::enter_block` with the block in RAX.
    const std::uint8_t* enter_block = nullptr;
    /// The slow path of an access. It is jumped to with the AccessSite in RAX.
    const std::uint8_t* slow_access = nullptr;
    /// For each base register: tries the second entry of the site's inline cache, and then takes the slow path.
    std::array<const std::uint8_t*, x86::Reg::count> inline_cache_miss{};
    /// Tell the observer of a load and of a store, with the address in RAX and the size in RDX. They preserve the
    /// allocatable registers but not the traffic total, so they are for code that has no counters.
    std::array<const std::uint8_t*, 2> observe{};

    x86::Assembler free_space;
    const std::uint8_t* end;
};

/// Emits a jump to `on_miss` unless `base` lies in the BaseRange at this offset from RAX.
void emit_range_check(x86::Assembler& code, x86::Reg base, std::int64_t offset, const std::uint8_t* on_miss);

// These move the traffic total between its registers and memory. They may change RCX.
void emit_store_traffic(x86::Assembler& code, const RunningTotals& totals);
void emit_load_traffic(x86::Assembler& code, const RunningTotals& totals);

} // namespace emucov::codegen
