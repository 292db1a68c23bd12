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
    std::uint64_t sp = 0; ///< What the stack pointer will be after the return.
    Edge* edge = nullptr;
    bool outermost = false; ///< No frame below it has the same callee.
    bool tail = false;      ///< It ends together with the frame below it.
    bool binds = false;     ///< The dynamic linker's resolver, on the way from a stub to the real callee.
};

/// A stack of frames. Unlike a vector it grows only when told to, so that pushing calls nothing.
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

    /// Large blocks of the C heap grow without being copied, and take no memory until they are used.
    std::unique_ptr<Frame, Free> storage_;
    Frame* top_ = nullptr;
    Frame* limit_ = nullptr;
};

/// The calls of a thread, a handler, a task or a coroutine. The first frame is its root.
struct CallStack {
    Frames frames;
    Spent spent;
    Junction* stub = nullptr;     ///< While it is in a stub.
    std::uint64_t collecting = 1; ///< 0 or 1: what an event adds to a count.
    std::uint32_t number = 0;
    std::optional<std::uint64_t> interrupted; ///< For a handler, the stack pointer of what it interrupted.
    std::optional<std::uint64_t> stopped_at;  ///< If it was interrupted, where.
};

class CallObserver {
public:
    virtual ~CallObserver() = default;
    virtual void entered(const CallStack& stack, const Block& callee) = 0;
    virtual void left(const CallStack& stack, const Block& callee) = 0;
    virtual void ended(const CallStack& stack) = 0;
};

/// Follows calls and returns, and charges each arc with what its callee spends.
///
/// Nothing tells it of longjmp, exceptions or coroutines. They show as returns and jumps that do not fit the top
/// frame, and the stack pointer then says which frame of which stack goes on.
class CallGraph {
public:
    static constexpr std::size_t deepest_stack = std::size_t{1} << 24;

    /// `toggles` is empty if everything is collected.
    CallGraph(Engine& engine, Edges::Predicate toggles, bool counts_misses);

    [[nodiscard]] CallStack& stack() { return stack_; }
    [[nodiscard]] Edges& edges() { return edges_; }
    [[nodiscard]] bool too_deep() const { return too_deep_; }
    void set_observer(CallObserver* observer);

    /// Control has gone from the end of one block, whose exit is not Nothing, to the start of another.
    /// quick_calls.cpp does the usual cases in host code, so a change here may need one there.
    void follow(Block& from, Block& to);

    // These are Machine's methods of the same names.
    void enter_handler();
    void leave_handler(bool at_function_entry);
    void returned_from_function();
    void end_call_stacks();
    void switch_thread(std::uint32_t from, std::uint32_t to);
    void destroy_thread(std::uint32_t thread);

    /// The stack that a handler's interrupted, or null.
    [[nodiscard]] const CallStack* interrupted_by(const CallStack& handler) const;
    /// Calls `use` while the arcs of the calls that are open hold their cost so far.
    void with_open_calls_charged(const std::function<void()>& use);
    void forget_counts();

private:
    /// On entering a function: the stack pointer that its return will leave.
    [[nodiscard]] std::uint64_t entry_level() const { return engine_.sp() + pushed_by_call_; }

    Frame& open_frame(Edge& edge, std::uint64_t return_address, std::uint64_t sp) {
        const bool outermost = !edge.callee->active;
        Frame& frame = stack_.frames.push_back({return_address, sp, &edge, outermost});
        stack_.stub = edge.stub;
        if (outermost) {
            edge.callee->active = true;
            edge.inclusive.traffic -= stack_.spent.traffic;
            edge.inclusive.instructions -= stack_.spent.instructions;
        }
        return frame;
    }

    /// Charges the top frame, and leaves it on the stack.
    const Frame& close_frame() {
        const Frame& frame = stack_.frames.back();
        if (frame.outermost) {
            Edge& edge = *frame.edge;
            edge.callee->active = false;
            edge.inclusive.traffic += stack_.spent.traffic;
            edge.inclusive.instructions += stack_.spent.instructions;
        }
        return frame;
    }

    Frame& push(Edge& edge, std::uint64_t return_address, std::uint64_t sp) {
        if (stack_.frames.full()) [[unlikely]] {
            make_room(sp);
        }
        Frame& frame = open_frame(edge, return_address, sp);
        if (detailed_) [[unlikely]] {
            pushed(frame);
        }
        edge.calls += stack_.collecting;
        return frame;
    }

    void pop() {
        const Frame& frame = close_frame();
        if (detailed_) [[unlikely]] {
            popping(frame);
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

    void pushed(const Frame& frame);
    void popping(const Frame& frame);
    void make_room(std::uint64_t sp);

    void follow_jump(Edge& edge, bool by_return);
    void tail_call(Edge& edge);
    void find_the_stack(Edge& edge, bool by_return);
    [[nodiscard]] bool has_call_returning_with(std::uint64_t sp) const;
    void unwind_to(std::uint64_t sp);

    using Suspended = std::map<std::uint64_t, CallStack>;
    void start_stack(Block& root);
    void set_aside(std::uint64_t key);
    void go_to_other_stack(Suspended::iterator other);
    Suspended::iterator suspended_around(std::uint64_t sp);
    CallStack take_stack();
    void use_stack(CallStack stack);
    void end_stack(CallStack stack);
    void for_each_stack(const std::function<void(CallStack&)>& use);

    CallStack stack_;
    Engine& engine_;
    std::uint64_t pushed_by_call_;
    bool detailed_; ///< Whether calls matter to more than the counts of the default recording.
    bool collects_at_first_;
    bool too_deep_ = false;
    CallObserver* observer_ = nullptr;
    Edges edges_;
    Block root_site_;
    std::uint32_t stacks_started_ = 0;
    Suspended suspended_; ///< By the stack pointer that each will go on with.
    std::map<std::uint32_t, CallStack> other_threads_;
};

} // namespace emucov
