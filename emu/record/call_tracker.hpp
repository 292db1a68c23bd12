// The call graph, from a shadow stack.
//
// Machine code has calls, returns and jumps, but no functions. CallTracker rebuilds function activations by keeping a
// shadow stack, as Callgrind does. A call pushes a Frame with the return address and the canonical frame address (CFA):
// the value that the stack pointer will have after the return. A return that matches both pops the frame. A jump to the
// start of another function is a tail call. It pushes a frame that is popped together with its caller's.
//
// Each call stack has a running cost. An arc's inclusive cost is the running cost at the return minus the running cost
// at the call, so nothing is added up for each instruction. Only the outermost activation of a function is charged.
// The arcs into a recursive function therefore add up to its inclusive cost, and count nothing twice.
//
// The guest does not announce a `longjmp`, a C++ exception, or a switch between coroutines or RTOS tasks. Each appears
// as a return or an indirect jump that does not match the top frame. `resynchronise` then uses the stack pointer to
// decide which frame of which stack continues, or whether a new stack starts. Stacks that are not running are
// "suspended", and are indexed by the stack pointer with which they will resume.

#pragma once

#include "emu/engine/engine.hpp"
#include "emu/record/block.hpp"
#include "emu/record/edges.hpp"

#include <cstdint>
#include <cstdlib>
#include <limits>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace emucov {

/// A call that has not returned.
struct Frame {
    static constexpr std::uint64_t no_return = std::numeric_limits<std::uint64_t>::max();

    std::uint64_t return_address = no_return;
    std::uint64_t sp = 0; ///< The CFA: what the stack pointer will be after the return.
    Edge* edge = nullptr;
    bool outermost = false;   ///< No frame below it has the same callee.
    bool tail = false;        ///< It is a tail call, so it ends together with the frame below it.
    bool is_resolver = false; ///< It is the dynamic linker's lazy resolver, between a PLT entry and the callee.
};

/// A stack of frames. Unlike a vector it grows only when told to, so generated code can push without calling out.
class Frames {
public:
    Frames() = default;
    Frames(Frames&& other) noexcept { *this = std::move(other); }
    Frames& operator=(Frames&& other) noexcept {
        storage_ = std::move(other.storage_);
        top_ = std::exchange(other.top_, nullptr);
        limit_ = std::exchange(other.limit_, nullptr);
        return *this;
    }

    [[nodiscard]] std::size_t size() const { return top_ - storage_.get(); }
    [[nodiscard]] bool empty() const { return top_ == storage_.get(); }
    [[nodiscard]] bool full() const { return top_ == limit_; }
    [[nodiscard]] const Frame* begin() const { return storage_.get(); }
    [[nodiscard]] const Frame* end() const { return top_; }
    [[nodiscard]] auto rbegin() const { return std::reverse_iterator(end()); }
    [[nodiscard]] auto rend() const { return std::reverse_iterator(begin()); }
    [[nodiscard]] const Frame& operator[](std::size_t index) const { return begin()[index]; }
    [[nodiscard]] const Frame& front() const { return *begin(); }
    [[nodiscard]] const Frame& back() const { return top_[-1]; }

    /// For generated code, which pushes and pops by itself.
    [[nodiscard]] Frame* const& top() const { return top_; }
    [[nodiscard]] Frame* const& limit() const { return limit_; }

    Frame& push_back(const Frame& frame) { return *top_++ = frame; }
    void pop_back() { --top_; }
    void grow();

private:
    struct Free {
        void operator()(Frame* frames) const { std::free(frames); }
    };

    /// This uses realloc, which grows a large block by remapping it instead of copying it.
    std::unique_ptr<Frame, Free> storage_;
    Frame* top_ = nullptr;
    Frame* limit_ = nullptr;
};

/// The calls of a thread, a handler, a task or a coroutine. The first frame is its root.
struct CallStack {
    Frames frames;
    RunningCost cost;
    BranchSite* stub = nullptr;   ///< The site of the stub that is running, if one is.
    std::uint64_t collecting = 1; ///< What an event adds to a count: 0 while `--toggle-collect` is off, else 1.
    std::uint32_t number = 0;
    std::optional<std::uint64_t> interrupted; ///< For a handler, the stack pointer of what it interrupted.
    std::optional<std::uint64_t> stopped_at;  ///< If it was interrupted, the PC at which that happened.
};

class CallObserver {
public:
    virtual ~CallObserver() = default;
    virtual void entered(const CallStack& stack, const Block& callee) = 0;
    virtual void left(const CallStack& stack, const Block& callee) = 0;
    virtual void ended(const CallStack& stack) = 0;
};

/// Follows calls and returns, and charges each arc with the inclusive cost of its callee.
class CallTracker {
public:
    static constexpr std::size_t deepest_stack = std::size_t{1} << 24;

    /// `toggles` is empty if everything is collected.
    CallTracker(Engine& engine, Edges::Predicate toggles, bool counts_misses);

    [[nodiscard]] CallStack& stack() { return stack_; }
    [[nodiscard]] Edges& edges() { return edges_; }
    [[nodiscard]] bool too_deep() const { return too_deep_; }
    void set_observer(CallObserver* observer);

    /// Control has gone from the end of one block, whose transfer is not None, to the start of another.
    /// codegen/call_handlers.cpp does the usual cases in host code, so a change here may need one there.
    void follow(Block& from, Block& to);

    // These are Machine's methods of the same names.
    void enter_handler();
    void leave_handler(bool at_function_entry);
    void returned_from_function();
    void end_call_stacks();
    void switch_thread(std::uint32_t from, std::uint32_t to);
    void destroy_thread(std::uint32_t thread);

    /// The stack that this handler's stack interrupted, or null.
    [[nodiscard]] const CallStack* interrupted_by(const CallStack& handler) const;
    /// Charges the calls that have not returned with their cost so far, calls `use`, and undoes the charges.
    void with_open_calls_charged(const std::function<void()>& use);
    void forget_counts();

private:
    /// The CFA of a function that is being entered now.
    [[nodiscard]] std::uint64_t entry_cfa() const { return engine_.sp() + pushed_by_call_; }

    Frame& open_frame(Edge& edge, std::uint64_t return_address, std::uint64_t sp) {
        const bool outermost = !edge.callee->active;
        Frame& frame = stack_.frames.push_back({return_address, sp, &edge, outermost});
        stack_.stub = edge.stub;
        if (outermost) {
            edge.callee->active = true;
            edge.inclusive.traffic -= stack_.cost.traffic;
            edge.inclusive.instructions -= stack_.cost.instructions;
        }
        return frame;
    }

    /// Charges the top frame, and leaves it on the stack.
    const Frame& close_frame() {
        const Frame& frame = stack_.frames.back();
        if (frame.outermost) {
            Edge& edge = *frame.edge;
            edge.callee->active = false;
            edge.inclusive.traffic += stack_.cost.traffic;
            edge.inclusive.instructions += stack_.cost.instructions;
        }
        return frame;
    }

    Frame& push(Edge& edge, std::uint64_t return_address, std::uint64_t sp) {
        if (stack_.frames.full()) [[unlikely]] {
            grow_frames(sp);
        }
        Frame& frame = open_frame(edge, return_address, sp);
        if (has_frame_hooks_) [[unlikely]] {
            after_push(frame);
        }
        edge.calls += stack_.collecting;
        return frame;
    }

    void pop() {
        const Frame& frame = close_frame();
        if (has_frame_hooks_) [[unlikely]] {
            before_pop(frame);
        }
        stack_.frames.pop_back();
    }

    /// Pops the top call with the tail calls that it made.
    void finish_call() {
        while (stack_.frames.back().tail) {
            pop();
        }
        pop();
    }

    void after_push(const Frame& frame);
    void before_pop(const Frame& frame);
    void grow_frames(std::uint64_t sp);

    void follow_jump(Edge& edge, bool by_return);
    void tail_call(Edge& edge);
    void resynchronise(Edge& edge, bool by_return);
    [[nodiscard]] bool has_call_returning_with(std::uint64_t sp) const;
    void unwind_to(std::uint64_t sp);

    using Suspended = std::map<std::uint64_t, CallStack>;
    void start_stack(Block& root);
    void suspend_stack(std::uint64_t key);
    void switch_to_stack(Suspended::iterator other);
    Suspended::iterator suspended_around(std::uint64_t sp);
    CallStack take_stack();
    void use_stack(CallStack stack);
    void end_stack(CallStack stack);
    void for_each_stack(const std::function<void(CallStack&)>& use);

    CallStack stack_;
    Engine& engine_;
    std::uint64_t pushed_by_call_;
    bool has_frame_hooks_; ///< Whether `after_push` and `before_pop` have anything to do.
    bool collects_at_first_;
    bool too_deep_ = false;
    CallObserver* observer_ = nullptr;
    Edges edges_;
    Block root_site_;
    std::uint32_t stacks_started_ = 0;
    Suspended suspended_; ///< Indexed by the stack pointer with which each will resume.
    std::map<std::uint32_t, CallStack> other_threads_;
};

} // namespace emucov
