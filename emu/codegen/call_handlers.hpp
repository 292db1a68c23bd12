#pragma once

// The exit handlers for the usual calls, returns and indirect jumps, in host code.
//
// The recorder keeps a shadow stack with a frame for each call that has not returned. A call pushes a frame with the
// return address and the stack pointer that the return will leave. A return whose PC and SP match the top frame pops
// it. To get a call's inclusive cost, the running totals are subtracted from its edge on the push and added on the pop.
// Only the outermost activation of a function is charged, so that recursion is not counted twice.
//
// These handlers do that with the totals still in their registers. Anything unusual goes to `SlowPaths::leave_block`,
// and the recorder's C++ code there defines what they must do. They leave out two things that nothing reads: the count
// of taken exits after an unconditional jump, and the current PLT stub after a jump within a function.

#include "emu/codegen/generator.hpp"

#include <cstdint>

namespace emucov::codegen {

/// Where the recorder keeps what the handlers use. The integers are offsets of fields, unless they say otherwise.
struct ShadowStackLayout {
    const void* top = nullptr;          ///< A pointer to just past the last frame.
    const void* limit = nullptr;        ///< What that pointer is when the stack is full.
    const void* current_stub = nullptr; ///< A pointer to the branch site of the PLT stub that is running, or null.
    unsigned bytes_pushed_by_call = 0;

    struct {
        int size, return_address, sp, edge;
        int outermost, tail, is_resolver; ///< Three adjacent flags, followed by a byte that a push clears.
    } frame{};
    struct {
        int return_target, callee, stub, calls, jumps, kind, toggles, to, inclusive_traffic, inclusive_instructions;
    } edge{};
    struct {
        int call, local, entry; ///< The values of an edge's `kind`.
    } edge_kinds{};
    struct {
        int block, latest_block, latest_edge, visits;
    } branch_site{};
    int callee_active = 0;
    int block_end = 0;
};

/// Each of these, but for the last, is a `BlockPlan::exit_handler`.
struct CallHandlers {
    CallHandlers(Generator& generator, const ShadowStackLayout& layout);

    const std::uint8_t* slow = nullptr; ///< Always calls `SlowPaths::leave_block`.
    const std::uint8_t* call = nullptr;
    const std::uint8_t* direct_call = nullptr; ///< For an unconditional call of a fixed address.
    const std::uint8_t* ret = nullptr;
    // These two are for unconditional jumps.
    const std::uint8_t* jump = nullptr;
    const std::uint8_t* jump_from_stub = nullptr;
    /// A landing pad for a call whose own code has been invalidated.
    const std::uint8_t* spare_landing_pad = nullptr;
};

} // namespace emucov::codegen
