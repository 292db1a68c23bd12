#include "emu/record/call_tracker.hpp"

#include <algorithm>

namespace emucov {
namespace {

/// If a function is entered by a jump, and its CFA is further than this many bytes from the top frame's, it is taken to
/// run on another stack.
constexpr std::uint64_t largest_adjustment = 512;

std::uint64_t distance(std::uint64_t left, std::uint64_t right) {
    return left > right ? left - right : right - left;
}

void subtract(CacheMisses& misses, const CacheMisses& other) {
    misses += {-other.first_level_fetches, -other.first_level_reads, -other.first_level_writes,
               -other.last_level_fetches,  -other.last_level_reads,  -other.last_level_writes};
}

/// Whether a block is in the function that made the call which `frame` stands for.
bool is_in_caller(const Frame& frame, const Block& block) {
    const Symbol* function = block.function();
    return function != nullptr && frame.return_address - block.bias - function->address <= function->size;
}

} // namespace

CallTracker::CallTracker(Engine& engine, Edges::Predicate toggles, bool counts_misses)
    : engine_(engine), pushed_by_call_(engine.kind().bytes_pushed_by_call), has_frame_hooks_(toggles || counts_misses),
      collects_at_first_(!toggles), edges_(std::move(toggles)) {
    root_site_.transfer = Block::Transfer::StartStack;
}

void CallTracker::set_observer(CallObserver* observer) {
    observer_ = observer;
    has_frame_hooks_ = true;
}

void CallTracker::after_push(const Frame& frame) {
    if (frame.outermost) {
        subtract(frame.edge->inclusive.misses, stack_.cost.misses);
        stack_.collecting ^= frame.edge->callee->toggles ? 1 : 0;
    }
    if (observer_ != nullptr) {
        observer_->entered(stack_, *frame.edge->to);
    }
}

void CallTracker::before_pop(const Frame& frame) {
    if (observer_ != nullptr) {
        observer_->left(stack_, *frame.edge->to);
    }
    if (frame.outermost) {
        frame.edge->inclusive.misses += stack_.cost.misses;
        stack_.collecting ^= frame.edge->callee->toggles ? 1 : 0;
    }
}

void CallTracker::grow_frames(std::uint64_t sp) {
    // Recursive calls that use no stack have overwritten their return addresses and can never return. The guest is
    // using a call instruction as a loop, so those frames are dropped.
    while (stack_.frames.size() > 1 && stack_.frames.back().sp == sp && !stack_.frames.back().outermost) {
        pop();
    }
    if (stack_.frames.size() >= deepest_stack) {
        too_deep_ = true;
        engine_.set_budget(0);
    }
    if (stack_.frames.full()) {
        stack_.frames.grow();
    }
}

void CallTracker::follow(Block& from, Block& to) {
    if (from.transfer == Block::Transfer::StartStack) {
        start_stack(to);
        return;
    }
    if (from.transfer == Block::Transfer::Return && to.begin == stack_.frames.back().return_address &&
        engine_.sp() == stack_.frames.back().sp) {
        finish_call();
        return;
    }
    const bool falls_through = from.flow == Flow::Next || (from.conditional && to.begin == from.end);
    if (falls_through && !from.stub) {
        return;
    }
    BranchSite* branch_site = stack_.stub;
    if (from.stub && branch_site != nullptr && branch_site->block == &from) {
        branch_site->visits += stack_.collecting;
    } else {
        branch_site = &edges_.site_of(from);
    }
    Edge& edge = edges_.between(*branch_site, to);
    stack_.stub = edge.stub;
    if (falls_through) {
        return;
    }
    if (edge.kind == Edge::Kind::Call) {
        push(edge, from.end, entry_cfa());
        return;
    }
    const bool by_return = from.flow == Flow::Return;
    edge.jumps += by_return ? 0 : stack_.collecting;
    if (from.direct) {
        if (edge.kind == Edge::Kind::Entry) {
            tail_call(edge);
        }
    } else if (edge.kind != Edge::Kind::Local || by_return) {
        follow_jump(edge, by_return);
    }
}

/// Follows an indirect jump that may leave its function, or a return that does not match the top frame.
void CallTracker::follow_jump(Edge& edge, bool by_return) {
    const Frame& top = stack_.frames.back();
    const std::uint64_t cfa = entry_cfa();
    if (edge.to->begin == top.return_address && engine_.sp() == top.sp) {
        finish_call();
    } else if (edge.kind == Edge::Kind::Entry && (edge.from->block->stub || (cfa == top.sp && !by_return))) {
        tail_call(edge);
    } else if (by_return || edge.kind == Edge::Kind::Entry || cfa > top.sp ||
               (edge.kind == Edge::Kind::IntoMiddle && (cfa < top.sp || is_in_caller(top, *edge.to)))) {
        resynchronise(edge, by_return);
    }
}

void CallTracker::tail_call(Edge& edge) {
    const Frame top = stack_.frames.back();
    Edge* arc = &edge;
    if (top.is_resolver && !edge.to->stub) {
        pop();
        arc = &edges_.between(*top.edge->from, *edge.to);
    }
    if (arc->callee->active) {
        // The callee is already active, so another frame would not be charged. Leaving it out keeps a loop of tail
        // calls from growing the shadow stack without end.
        arc->calls += stack_.collecting;
        if (observer_ != nullptr) {
            observer_->entered(stack_, *arc->to);
            observer_->left(stack_, *arc->to);
        }
        return;
    }
    Frame& frame = push(*arc, top.return_address, top.sp);
    frame.tail = true;
    // A PLT entry pushes arguments only when it jumps to the dynamic linker's resolver.
    frame.is_resolver = edge.from->block->stub && entry_cfa() < top.sp && top.return_address != Frame::no_return;
}

void CallTracker::resynchronise(Edge& edge, bool by_return) {
    const Frame top = stack_.frames.back();
    const std::uint64_t sp = engine_.sp();
    const bool in_root = top.return_address == Frame::no_return;
    const bool near = distance(entry_cfa(), top.sp) <= largest_adjustment;
    // A return can land on the start of a function, if the function before it ends with a call.
    const bool may_resume = edge.kind != Edge::Kind::Entry || by_return;

    if (may_resume && has_call_returning_with(sp)) {
        unwind_to(sp);
        return;
    }
    if (const auto waiting = suspended_.find(sp); may_resume && waiting != suspended_.end()) {
        switch_to_stack(waiting);
        return;
    }
    // No frame has exactly this stack pointer.
    if (by_return && edge.to->begin == top.return_address) {
        finish_call();
    } else if (by_return && in_root && sp == top.sp) {
        // The root has returned: a signal handler to its trampoline, or a coroutine to the code that ends it.
        while (!stack_.frames.empty()) {
            pop();
        }
        push(edges_.between(edges_.site_of(root_site_), *edge.to), Frame::no_return, entry_cfa());
    } else if (edge.kind == Edge::Kind::Entry && (near || in_root)) {
        tail_call(edge);
    } else if (edge.kind != Edge::Kind::Entry && sp >= top.sp && sp <= stack_.frames.front().sp) {
        unwind_to(sp);
    } else if (const auto around = suspended_around(sp);
               edge.kind != Edge::Kind::Entry && around != suspended_.end() && (sp > top.sp || !near)) {
        switch_to_stack(around);
    } else if (edge.kind == Edge::Kind::Entry || (by_return && !near)) {
        suspend_stack(top.sp);
        start_stack(*edge.to);
    }
}

bool CallTracker::has_call_returning_with(std::uint64_t sp) const {
    if (stack_.frames.size() > 1 && sp > std::max(stack_.frames[0].sp, stack_.frames[1].sp)) {
        return false;
    }
    for (auto frame = stack_.frames.rbegin(); frame->return_address != Frame::no_return && frame->sp <= sp; ++frame) {
        if (frame->sp == sp) {
            return true;
        }
    }
    return false;
}

void CallTracker::unwind_to(std::uint64_t sp) {
    while (stack_.frames.back().return_address != Frame::no_return && stack_.frames.back().sp <= sp) {
        const bool last = stack_.frames.back().sp == sp;
        finish_call();
        if (last) {
            return;
        }
    }
}

} // namespace emucov
