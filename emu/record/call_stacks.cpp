// The part of CallGraph that starts, suspends, resumes and ends whole stacks.

#include "emu/record/call_graph.hpp"

#include <ranges>

namespace emucov {

void Frames::grow() {
    const std::size_t used = size();
    const std::size_t room = std::max<std::size_t>(16, 2 * used);
    storage_.reset(static_cast<Frame*>(std::realloc(storage_.release(), room * sizeof(Frame))));
    if (storage_ == nullptr) {
        throw std::bad_alloc();
    }
    top_ = storage_.get() + used;
    limit_ = storage_.get() + room;
}

void CallGraph::start_stack(Block& root) {
    const std::uint64_t level = entry_level();
    // A coroutine never says that it is over. It is, when another starts in its memory.
    if (const auto old = suspended_around(level);
        old != suspended_.end() && !old->second.stopped_at && old->second.frames.front().sp == level) {
        end_stack(std::move(suspended_.extract(old).mapped()));
    }
    stack_.number = ++stacks_started_;
    stack_.collecting = collects_at_first_ ? 1 : 0;
    push(edges_.between(edges_.junction_of(root_site_), root), Frame::no_return, level);
}

CallStack CallGraph::take_stack() {
    for (const Frame& frame : stack_.frames) {
        frame.edge->callee->active = false;
    }
    return std::exchange(stack_, {});
}

void CallGraph::use_stack(CallStack stack) {
    stack_ = std::move(stack);
    for (const Frame& frame : stack_.frames) {
        frame.edge->callee->active = true;
    }
}

void CallGraph::end_stack(CallStack stack) {
    CallStack running = take_stack();
    stack_ = std::move(stack);
    while (!stack_.frames.empty()) {
        pop();
    }
    if (observer_ != nullptr) {
        observer_->ended(stack_);
    }
    use_stack(std::move(running));
}

void CallGraph::set_aside(std::uint64_t key) {
    CallStack stack = take_stack();
    if (stack.frames.empty()) {
        return;
    }
    if (CallStack old = std::exchange(suspended_[key], std::move(stack)); !old.frames.empty()) {
        end_stack(std::move(old));
    }
}

CallGraph::Suspended::iterator CallGraph::suspended_around(std::uint64_t sp) {
    const auto above = suspended_.upper_bound(sp);
    const bool found = above != suspended_.begin() && std::prev(above)->second.frames.front().sp >= sp;
    return found ? std::prev(above) : suspended_.end();
}

void CallGraph::go_to_other_stack(Suspended::iterator other) {
    const bool leaves_handler = stack_.interrupted == other->first;
    CallStack stack = std::move(suspended_.extract(other).mapped());
    if (leaves_handler) {
        end_stack(take_stack());
    } else {
        set_aside(stack_.frames.back().sp);
    }
    stack.stopped_at.reset();
    use_stack(std::move(stack));
    unwind_to(engine_.sp());
}

void CallGraph::enter_handler() {
    stack_.stopped_at = engine_.pc();
    set_aside(engine_.sp());
    stack_.interrupted = engine_.sp();
}

void CallGraph::leave_handler(bool at_function_entry) {
    end_stack(take_stack());
    auto found = suspended_.find(engine_.sp());
    const bool handler_moved_sp = found == suspended_.end();
    if (handler_moved_sp && !at_function_entry) {
        found = suspended_around(engine_.sp());
    }
    if (found == suspended_.end()) {
        return;
    }
    use_stack(std::move(suspended_.extract(found).mapped()));
    stack_.stopped_at.reset();
    if (handler_moved_sp) {
        unwind_to(engine_.sp());
    }
}

void CallGraph::returned_from_function() {
    if (!stack_.frames.empty() && stack_.frames.back().return_address != Frame::no_return) {
        finish_call();
    }
}

void CallGraph::end_call_stacks() {
    end_stack(take_stack());
    for (auto& [key, stack] : std::exchange(suspended_, {})) {
        end_stack(std::move(stack));
    }
}

void CallGraph::switch_thread(std::uint32_t from, std::uint32_t to) {
    other_threads_[from] = take_stack();
    use_stack(std::exchange(other_threads_[to], {}));
}

void CallGraph::destroy_thread(std::uint32_t thread) {
    if (auto entry = other_threads_.extract(thread)) {
        end_stack(std::move(entry.mapped()));
    }
}

const CallStack* CallGraph::interrupted_by(const CallStack& handler) const {
    const auto found = handler.interrupted ? suspended_.find(*handler.interrupted) : suspended_.end();
    return found == suspended_.end() || !found->second.stopped_at ? nullptr : &found->second;
}

void CallGraph::for_each_stack(const std::function<void(CallStack&)>& use) {
    use(stack_);
    for (auto& [key, stack] : suspended_) {
        use(stack);
    }
    for (auto& [thread, stack] : other_threads_) {
        use(stack);
    }
}

void CallGraph::with_open_calls_charged(const std::function<void()>& use) {
    std::vector<std::pair<Edge*, Spent>> before;
    for_each_stack([&](const CallStack& stack) {
        for (const Frame& frame : stack.frames) {
            if (frame.outermost) {
                Spent& inclusive = frame.edge->inclusive;
                before.emplace_back(frame.edge, inclusive);
                inclusive.traffic += stack.spent.traffic;
                inclusive.instructions += stack.spent.instructions;
                inclusive.misses += stack.spent.misses;
            }
        }
    });
    use();
    for (const auto& [edge, inclusive] : std::views::reverse(before)) {
        edge->inclusive = inclusive;
    }
}

void CallGraph::forget_counts() {
    for_each_stack([](CallStack& stack) { stack.spent = {}; });
    for (Edge& edge : edges_.all()) {
        edge.calls = 0;
        edge.jumps = 0;
        edge.inclusive = {};
    }
    for (Junction& junction : edges_.junctions()) {
        junction.visits = 0;
        junction.misses.clear();
    }
}

} // namespace emucov
