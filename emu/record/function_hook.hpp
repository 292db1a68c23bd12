#pragma once

#include "emu/engine/engine.hpp"
#include "emu/record/call_stack.hpp"
#include "targets/target.hpp"

#include <cstdint>

namespace emucov {

/// Is told when the guest enters and leaves functions of its choice. Other functions cost it nothing.
class FunctionHook {
public:
    virtual ~FunctionHook() = default;

    /// Asked when the first block of a function is translated.
    [[nodiscard]] virtual bool wants(const Block& entry) = 0;
    /// A block that some hook wanted is about to run. Call CallTracker::report_return to hear of its return.
    virtual void entered(const Block& entry) = 0;
    /// The top frame of the running stack, whose return some hook asked for, is being popped or unwound.
    virtual void returned(const Frame& frame) = 0;
};

} // namespace emucov
