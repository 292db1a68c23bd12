#include "emu/record/recorder.hpp"

#include "emu/record/cache_simulator.hpp"
#include "emu/record/context_save_probes.hpp"
#include "emu/record/heap_watcher.hpp"
#include "emu/record/masked_counter.hpp"
#include "emu/record/stack_probes.hpp"
#include "emu/record/test_recorder.hpp"
#include "emu/unicorn/inline_probes.hpp"
#include "targets/bare_metal_abi.hpp"
#include "targets/linux_abi.hpp"

#include <algorithm>

namespace emucov {

Recorder::Recorder(const RecorderSetup& setup)
    : engine_(setup.engine), graph_(engine_, setup.options, setup.bare_metal),
      increment_(setup.options.toggle_collect.empty() ? nullptr : &graph_.stack().collecting),
      range_checks_(engine_, setup.decoder, increment_),
      stack_probes_(std::make_unique<StackProbes>(engine_, graph_.stacks())) {
    const RecordingOptions& options = setup.options;
    before_root_.transfer = Block::Transfer::StartStack;
    masked_ = std::make_unique<MaskedCounter>(engine_, graph_.stack(), rare_counts_);
    if (options.caches) {
        caches_ = std::make_unique<CacheSimulator>(*options.caches, engine_, graph_, rare_counts_, masked_->computed());
    }
    const BareMetalAbi* abi = setup.target.bare_metal_abi;
    if (!setup.bare_metal) {
        graph_.stacks().set_red_zone(setup.target.linux_abi.red_zone);
    } else if (abi != nullptr && abi->copy_of_task_stack_pointer != nullptr) {
        context_save_probes_ = std::make_unique<ContextSaveProbes>(engine_, *abi, graph_.stacks());
    }
    if (setup.bare_metal && options.check_stack) {
        heap_watcher_ = std::make_unique<HeapWatcher>(engine_, setup.target.calling_convention, graph_);
        graph_.add_hook(*heap_watcher_);
    }
    if (!options.tests.empty() || options.test_name) {
        tests_ = std::make_unique<TestRecorder>(engine_, graph_, options);
        graph_.add_hook(*tests_);
        graph_.set_switch_observer(tests_.get());
    }
}

Recorder::~Recorder() = default;

bool Recorder::is_hooked(const Block& block) const {
    bool wanted = false;
    if (!graph_.hooks().empty() && block.starts_function()) {
        for (FunctionHook* hook : graph_.hooks()) {
            wanted = hook->wants(block) || wanted;
        }
    }
    return wanted;
}

void Recorder::call_hooks(const Block& block) {
    for (FunctionHook* hook : graph_.hooks()) {
        hook->entered(block);
    }
}

void Recorder::begin_block(Block& block) {
    translating_ = &block;
    stack_probes_->begin_block(block);
    if (context_save_probes_) {
        context_save_probes_->begin_block(block);
    }
    instrument(block);
    if (tests_) {
        tests_->instrument(block);
    }
}

void Recorder::begin_instruction(BlockInstruction& instruction, const Instruction& decoded, Bytes code) {
    instrument(instruction, decoded, &instruction == translating_->first_instruction);
    range_checks_.instrument(*translating_, decoded, code);
    if (instruction.selects) {
        engine_.inline_probes().count_select(instruction.condition, rare_counts_.of(instruction).passes, increment_);
    }
    if (instruction.masked) {
        rare_counts_.of(instruction).access_mask = decoded.access_mask;
        masked_->instrument(instruction, decoded);
    }
}

void Recorder::end_instruction(const BlockInstruction& instruction, const Instruction& decoded) {
    engine_.inline_probes().end_instruction();
    stack_probes_->end_instruction(instruction.skippable, decoded.flow != Flow::Next);
    if (context_save_probes_) {
        context_save_probes_->end_instruction(decoded);
    }
}

std::vector<TestCounts> Recorder::tests() {
    return tests_ ? tests_->results() : std::vector<TestCounts>();
}

void Recorder::forget_counts() {
    graph_.forget_counts();
    range_checks_.forget_counts();
    if (tests_) {
        tests_->forget_counts();
    }
}

void Recorder::begin_run(bool past_breakpoint) {
    current_ = graph_.stack().frames.empty() ? &before_root_ : &no_block_;
    past_breakpoint_ = past_breakpoint;
}

void Recorder::uncount_from(std::size_t first_unreached) {
    if (BlockInstruction& trapped = current_->instructions()[first_unreached - 1]; trapped.selects) {
        rare_counts_.of(trapped).traps += graph_.stack().collecting;
    }
    uncount(*current_, first_unreached, false);
    engine_.budget += static_cast<std::int64_t>(current_->instruction_count - first_unreached);
}

void Recorder::restart_at(std::uint64_t address, bool started) {
    const std::span<BlockInstruction> instructions = current_->instructions();
    const auto abandoned = std::ranges::find(instructions, address, &BlockInstruction::start);
    if (abandoned != instructions.end()) {
        if (started && abandoned->masked) {
            masked_->uncount(*abandoned);
        }
        uncount(*current_, abandoned - instructions.begin(), started);
        engine_.budget += instructions.end() - abandoned;
        current_ = &no_block_;
    }
}

void Recorder::arrive(Block& block) {
    leaving_for(block);
    follow_edge(block);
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
    } else if (block.entry_check == Block::EntryCheck::None || std::exchange(past_breakpoint_, false) ||
               (engine_.budget <= 0 && block.state.it == 0)) {
        enter(block);
    } else {
        arrive(block);
        stop_before(block, Stop::Reason::InternalBreakpoint);
    }
}

} // namespace emucov
