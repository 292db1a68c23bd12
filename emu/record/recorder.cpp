#include "emu/record/recorder.hpp"

#include "emu/record/function_names.hpp"

#include <algorithm>

namespace emucov {

Recorder::Recorder(Engine& engine, const RecordingOptions& options)
    : engine_(engine), graph_(engine, starts_function_named(options.toggle_collect), options.caches.has_value()) {
    before_root_.exit = Block::Exit::StartStack;
}

void Recorder::begin_run(bool past_watch) {
    current_ = graph_.stack().frames.empty() ? &before_root_ : &nowhere_;
    past_watch_ = past_watch;
}

void Recorder::cut_short(std::size_t first_unreached) {
    take_back(*current_, first_unreached, false);
    engine_.allowance += static_cast<std::int64_t>(current_->instructions - first_unreached);
}

void Recorder::arrive(Block& block) {
    leaving_for(block);
    follow_edge(block, graph_.stack().collecting);
    current_ = &nowhere_;
}

void Recorder::stop_before(const Block& block, Stop::Reason reason) {
    current_ = &nowhere_;
    engine_.stop_at(block.begin, reason);
}

void Recorder::pass_gate(Block& block) {
    if (block.is_stale(engine_.memory())) {
        engine_.forget_code(block.begin, block.end);
        engine_.start_again_at(block.begin);
    }
    if (block.gate == Block::Gate::Replay) {
        const std::span<Step> steps = current_->steps();
        const auto store = std::ranges::find(steps, block.begin, &Step::address);
        if (store != steps.end()) {
            take_back(*current_, store - steps.begin(), true);
            engine_.allowance += steps.end() - store;
            current_ = &nowhere_;
        }
        // A pause here would lose the engine's note to run the store alone, and the guest would never get past it.
        if (engine_.allowance <= 0) {
            engine_.allow(1);
        }
        enter(block);
    } else if (block.gate == Block::Gate::CannotExecute) {
        arrive(block);
        stop_before(block, Stop::Reason::Undefined);
    } else if (block.gate == Block::Gate::Open || std::exchange(past_watch_, false) ||
               (engine_.allowance <= 0 && block.state.it == 0)) {
        enter(block);
    } else {
        arrive(block);
        stop_before(block, Stop::Reason::HostBreakpoint);
    }
}

} // namespace emucov
