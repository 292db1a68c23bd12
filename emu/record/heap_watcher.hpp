#pragma once

#include "emu/record/call_tracker.hpp"
#include "emu/record/function_hook.hpp"

namespace emucov {

/// Follows a bare-metal C library's calls of `sbrk`, and tells the StackTracker where the heap ends.
class HeapWatcher final : public FunctionHook {
public:
    HeapWatcher(Engine& engine, const CallingConvention& convention, CallTracker& calls)
        : engine_(engine), convention_(convention), calls_(calls) {}

    bool wants(const Block& entry) override {
        const std::string_view name = entry.function()->name;
        return name == "_sbrk" || name == "sbrk";
    }

    void entered(const Block& entry) override {
        if (wants(entry) && calls_.report_return(entry)) {
            sbrk_ = &entry;
            increment_ = engine_.read(convention_.arguments[0]);
        }
    }

    void returned(const Frame& frame) override {
        if (frame.edge->to != sbrk_ || engine_.pc() != frame.return_address()) {
            return;
        }
        const std::uint64_t failure = ~std::uint64_t{0} >> (64 - 8 * sbrk_->file->target().word_size);
        if (const std::uint64_t old_end = engine_.read(convention_.result); old_end != failure) {
            calls_.stacks().set_heap_end(sbrk_->file, (old_end + increment_) & failure);
        }
    }

private:
    Engine& engine_;
    const CallingConvention& convention_;
    CallTracker& calls_;
    const Block* sbrk_ = nullptr;
    std::uint64_t increment_ = 0;
};

} // namespace emucov
