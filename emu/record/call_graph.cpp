#include "emu/record/call_graph.hpp"

#include <algorithm>

namespace emucov {
namespace {

/// A jump into a function with the stack pointer further than this from its caller's starts another stack.
constexpr std::uint64_t largest_adjustment = 512;

std::uint64_t distance(std::uint64_t left, std::uint64_t right) {
    return left > right ? left - right : right - left;
}

void subtract(CacheMisses& misses, const CacheMisses& other) {
    misses += {-other.first_level_fetches, -other.first_level_reads, -other.first_level_writes,
               -other.last_level_fetches,  -other.last_level_reads,  -other.last_level_writes};
}

/// Whether a block is in the function that made a call.
bool is_in_caller(const Frame& frame, const Block& block) {
    const Symbol* function = block.function();
    return function != nullptr && frame.return_address - block.bias - function->address <= function->size;
}

} // namespace

CallGraph::CallGraph(Engine& engine, Edges::Predicate toggles, bool counts_misses)
    : engine_(engine), pushed_by_call_(engine.kind().bytes_pushed_by_call), detailed_(toggles || counts_misses),
      collects_at_first_(!toggles), edges_(std::move(toggles)) {
    root_site_.exit = Block::Exit::StartStack;
}

void CallGraph::set_observer(CallObserver* observer) {
    observer_ = observer;
    detailed_ = true;
}

void CallGraph::pushed(const Frame& frame) {
    if (frame.outermost) {
        subtract(frame.edge->inclusive.misses, stack_.spent.misses);
        stack_.collecting ^= frame.edge->callee->toggles ? 1 : 0;
    }
    if (observer_ != nullptr) {
        observer_->entered(stack_, *frame.edge->to);
    }
}

void CallGraph::popping(const Frame& frame) {
    if (observer_ != nullptr) {
        observer_->left(stack_, *frame.edge->to);
    }
    if (frame.outermost) {
        frame.edge->inclusive.misses += stack_.spent.misses;
        stack_.collecting ^= frame.edge->callee->toggles ? 1 : 0;
    }
}

void CallGraph::make_room(std::uint64_t sp) {
    // Recursion that takes no stack cannot return: such calls are a loop.
    while (stack_.frames.size() > 1 && stack_.frames.back().sp == sp && !stack_.frames.back().outermost) {
        pop();
    }
    if (stack_.frames.size() >= deepest_stack) {
        too_deep_ = true;
        engine_.allow(0);
    }
    if (stack_.frames.full()) {
        stack_.frames.grow();
    }
}

void CallGraph::follow(Block& from, Block& to) {
    if (from.exit == Block::Exit::StartStack) {
        start_stack(to);
        return;
    }
    if (from.exit == Block::Exit::Return && to.begin == stack_.frames.back().return_address &&
        engine_.sp() == stack_.frames.back().sp) {
        finish_call();
        return;
    }
    const bool falls_through = from.flow == Flow::Next || (from.conditional && to.begin == from.end);
    if (falls_through && !from.stub) {
        return;
    }
    Junction* junction = stack_.stub;
    if (from.stub && junction != nullptr && junction->block == &from) {
        junction->visits += stack_.collecting;
    } else {
        junction = &edges_.junction_of(from);
    }
    Edge& edge = edges_.between(*junction, to);
    stack_.stub = edge.stub;
    if (falls_through) {
        return;
    }
    if (edge.kind == Edge::Kind::Call) {
        push(edge, from.end, entry_level());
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

/// An indirect jump that may leave its function, or a return that is not an ordinary one.
void CallGraph::follow_jump(Edge& edge, bool by_return) {
    const Frame& top = stack_.frames.back();
    const std::uint64_t level = entry_level();
    if (edge.to->begin == top.return_address && engine_.sp() == top.sp) {
        finish_call();
    } else if (edge.kind == Edge::Kind::Entry && (edge.from->block->stub || (level == top.sp && !by_return))) {
        tail_call(edge);
    } else if (by_return || edge.kind == Edge::Kind::Entry || level > top.sp ||
               (edge.kind == Edge::Kind::Foreign && (level < top.sp || is_in_caller(top, *edge.to)))) {
        find_the_stack(edge, by_return);
    }
}

void CallGraph::tail_call(Edge& edge) {
    const Frame top = stack_.frames.back();
    Edge* arc = &edge;
    if (top.binds && !edge.to->stub) {
        pop();
        arc = &edges_.between(*top.edge->from, *edge.to);
    }
    if (arc->callee->active) {
        // A frame would add no cost, and a loop of tail calls would pile them up.
        arc->calls += stack_.collecting;
        if (observer_ != nullptr) {
            observer_->entered(stack_, *arc->to);
            observer_->left(stack_, *arc->to);
        }
        return;
    }
    Frame& frame = push(*arc, top.return_address, top.sp);
    frame.tail = true;
    // Only a stub that is not bound yet leaves anything on the stack.
    frame.binds = edge.from->block->stub && entry_level() < top.sp && top.return_address != Frame::no_return;
}

void CallGraph::find_the_stack(Edge& edge, bool by_return) {
    const Frame top = stack_.frames.back();
    const std::uint64_t sp = engine_.sp();
    const bool in_root = top.return_address == Frame::no_return;
    const bool near = distance(entry_level(), top.sp) <= largest_adjustment;
    // A return lands on a function's start too, if it follows a call that ends the function before.
    const bool may_resume = edge.kind != Edge::Kind::Entry || by_return;

    if (may_resume && has_call_returning_with(sp)) {
        unwind_to(sp);
        return;
    }
    if (const auto waiting = suspended_.find(sp); may_resume && waiting != suspended_.end()) {
        go_to_other_stack(waiting);
        return;
    }
    // No frame has exactly this stack pointer.
    if (by_return && edge.to->begin == top.return_address) {
        finish_call();
    } else if (by_return && in_root && sp == top.sp) {
        // A handler has returned to its trampoline, or a coroutine to its ending.
        while (!stack_.frames.empty()) {
            pop();
        }
        push(edges_.between(edges_.junction_of(root_site_), *edge.to), Frame::no_return, entry_level());
    } else if (edge.kind == Edge::Kind::Entry && (near || in_root)) {
        tail_call(edge);
    } else if (edge.kind != Edge::Kind::Entry && sp >= top.sp && sp <= stack_.frames.front().sp) {
        unwind_to(sp);
    } else if (const auto around = suspended_around(sp);
               edge.kind != Edge::Kind::Entry && around != suspended_.end() && (sp > top.sp || !near)) {
        go_to_other_stack(around);
    } else if (edge.kind == Edge::Kind::Entry || (by_return && !near)) {
        set_aside(top.sp);
        start_stack(*edge.to);
    }
}

bool CallGraph::has_call_returning_with(std::uint64_t sp) const {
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

void CallGraph::unwind_to(std::uint64_t sp) {
    while (stack_.frames.back().return_address != Frame::no_return && stack_.frames.back().sp <= sp) {
        const bool last = stack_.frames.back().sp == sp;
        finish_call();
        if (last) {
            return;
        }
    }
}

} // namespace emucov
