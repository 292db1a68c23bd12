#include "emu/record/recorder.hpp"

#include "emu/record/function_names.hpp"
#include "emu/unicorn/inline_probes.hpp"

#include <algorithm>

namespace emucov {

Recorder::Recorder(Engine& engine, const RecordingOptions& options)
    : engine_(engine), graph_(engine, starts_function_named(options.toggle_collect), options.caches.has_value()),
      increment_(options.toggle_collect.empty() ? nullptr : &graph_.stack().collecting) {
    before_root_.transfer = Block::Transfer::StartStack;
}

void Recorder::instrument_special(BlockInstruction& instruction) {
    if (instruction.selects) {
        engine_.inline_probes().count_select(instruction.condition, instruction.passes, increment_);
    }
    if (instruction.access_mask != 0) {
        engine_.emit<&Recorder::count_masked_accesses>(*this, instruction);
    }
}

RareCounts& Recorder::rare_counts_of(BlockInstruction& instruction) {
    if (instruction.rare == nullptr) {
        instruction.rare = &rare_counts_.emplace_back();
    }
    return *instruction.rare;
}

void Recorder::count_masked_accesses(BlockInstruction& instruction) {
    last_masked_ = {};
    if (graph_.stack().collecting != 0 &&
        (!instruction.skippable || engine_.driver().takes_effect(instruction.condition, engine_))) {
        const auto [reads, writes] = engine_.driver().masked_accesses(instruction.access_mask, engine_);
        last_masked_ = Traffic::of(reads, writes);
    }
    rare_counts_of(instruction).masked += last_masked_;
    graph_.stack().cost.traffic += last_masked_;
}

void Recorder::begin_run(bool past_watch) {
    current_ = graph_.stack().frames.empty() ? &before_root_ : &no_block_;
    past_watch_ = past_watch;
}

void Recorder::uncount_from(std::size_t first_unreached) {
    if (BlockInstruction& trapped = current_->instructions()[first_unreached - 1]; trapped.selects) {
        rare_counts_of(trapped).traps += graph_.stack().collecting;
    }
    uncount(*current_, first_unreached, false);
    engine_.budget += static_cast<std::int64_t>(current_->instruction_count - first_unreached);
}

void Recorder::restart_at(std::uint64_t address) {
    const std::span<BlockInstruction> instructions = current_->instructions();
    const auto abandoned = std::ranges::find(instructions, address, &BlockInstruction::address);
    if (abandoned != instructions.end()) {
        if (abandoned->access_mask != 0) {
            abandoned->rare->masked -= last_masked_;
            graph_.stack().cost.traffic -= last_masked_;
        }
        uncount(*current_, abandoned - instructions.begin(), true);
        engine_.budget += instructions.end() - abandoned;
        current_ = &no_block_;
    }
}

void Recorder::arrive(Block& block) {
    leaving_for(block);
    follow_edge(block, graph_.stack().collecting);
    current_ = &no_block_;
}

void Recorder::stop_before(const Block& block, Stop::Reason reason) {
    current_ = &no_block_;
    engine_.stop_at(block.begin, reason);
}

void Recorder::check_entry(Block& block) {
    if (block.is_stale(engine_.memory())) {
        engine_.forget_code(block.begin, block.end);
        engine_.start_again_at(block.begin);
    }
    if (block.entry_check == Block::EntryCheck::Replay) {
        // The previous block stored into its own code. QEMU abandoned it at the store, and now runs the store alone.
        restart_at(block.begin);
        // QEMU's request to run the store alone (`cflags_next_tb`) does not survive a pause. The store would abandon
        // its block again, and the guest would never get past it.
        if (engine_.budget <= 0) {
            engine_.set_budget(1);
        }
        enter(block);
    } else if (block.entry_check == Block::EntryCheck::CannotExecute) {
        arrive(block);
        stop_before(block, Stop::Reason::Undefined);
    } else if (block.entry_check == Block::EntryCheck::None || std::exchange(past_watch_, false) ||
               (engine_.budget <= 0 && block.state.it == 0)) {
        enter(block);
    } else {
        arrive(block);
        stop_before(block, Stop::Reason::HostBreakpoint);
    }
}

} // namespace emucov
