#pragma once

#include "emu/codegen/generator.hpp"
#include "emu/record/call_tracker.hpp"

namespace emucov {

/// Host code for the usual calls, returns and jumps. It does what `CallTracker::follow` would for
/// them, with the totals still in their registers. Each is a `BlockPlan::follower`. They leave out what nothing reads:
/// `Block::taken`, which matters only after a conditional jump, and the stack's stub after a jump within a function.
struct QuickCalls {
    /// `follow` is the routine for all other cases. `resume` is called when a return is recorded but its code is not
    /// known, with the call's Edge in RDX.
    QuickCalls(codegen::Generator& generator, CallStack& stack, unsigned bytes_pushed_by_call,
               const std::uint8_t* follow, const std::uint8_t* resume);

    const std::uint8_t* call = nullptr;
    const std::uint8_t* give_back = nullptr;
    // These two are for jumps that have no condition.
    const std::uint8_t* jump = nullptr;
    const std::uint8_t* jump_from_stub = nullptr;
    /// For a Comeback whose call has no code any more.
    const std::uint8_t* any_landing = nullptr;
};

} // namespace emucov
