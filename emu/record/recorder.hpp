#pragma once

#include "emu/core/recording_options.hpp"
#include "emu/engine/engine.hpp"
#include "emu/record/block.hpp"
#include "emu/record/call_tracker.hpp"
#include "emu/record/range_checks.hpp"

#include <cstddef>
#include <memory>

namespace emucov {

class CacheSimulator;
class MaskedCounter;
class StackProbes;
class ContextSaveProbes;
class TestRecorder;
class Trace;

struct RecorderSetup {
    const Target& target;
    Engine& engine;
    Decoder& decoder;
    const RecordingOptions& options;
    bool bare_metal = false;
};

/// Counts what runs, in the Blocks and the CallTracker. The two recorders differ only in how they count instructions.
/// They share the code here, so control-flow edges, the clock and the points where a run may pause are the same in
/// both.
class Recorder {
public:
    explicit Recorder(const RecorderSetup& setup);
    virtual ~Recorder();

    [[nodiscard]] CallTracker& graph() { return graph_; }
    [[nodiscard]] RareCountsPool& rare_counts() { return rare_counts_; }
    [[nodiscard]] const RangeChecks& range_checks() const { return range_checks_; }
    /// The block that is running, or that a stop came from. It is empty if the run paused between two blocks.
    [[nodiscard]] const Block& current() const { return *current_; }

    /// Whether a FunctionHook wants to hear of a block that is about to be translated.
    [[nodiscard]] bool is_hooked(const Block& block) const;

    // While a block is translated, these add the probes.
    void begin_block(Block& block);
    /// `code` starts with the instruction, and goes on as far as executable memory is known to.
    void begin_instruction(BlockInstruction& instruction, const Instruction& decoded, Bytes code);
    /// Called at the point in a predicated instruction's code that is reached only if its condition holds.
    virtual void instrument_pass(BlockInstruction& instruction) = 0;
    void end_instruction(const BlockInstruction& instruction, const Instruction& decoded);

    /// Tells emucov's code generator what to count in a block that has just been translated.
    [[nodiscard]] virtual codegen::BlockPlan plan(Block& block) const = 0;

    /// Starts a run. No edge is recorded into its first block. With `past_breakpoint`, a breakpoint on that block is
    /// ignored once.
    void begin_run(bool past_breakpoint);
    /// A trap has ended the current block early. Removes the counts of the instructions that were not reached.
    void uncount_from(std::size_t first_unreached);
    /// The instruction at this address in the current block will run again in another block. With `started`, it was
    /// abandoned at an access.
    void restart_at(std::uint64_t address, bool started = true);
    /// Records the edge from the current block to one that will not run yet, or cannot run at all.
    void arrive(Block& block);
    /// Null unless a trace was asked for.
    [[nodiscard]] virtual Trace* trace() { return nullptr; }
    /// The counts of each test so far.
    [[nodiscard]] std::vector<TestCounts> tests();
    /// Sets the counts to 0, except those in the blocks.
    void forget_counts();

protected:
    // These add the probes that differ between the recorders.
    virtual void instrument(Block& block) = 0;
    virtual void instrument(BlockInstruction& instruction, const Instruction& decoded, bool starts_block) = 0;

    /// At the start of a block: records the edge into it, and does not return if the run is to pause there.
    void admit(Block& block) {
        follow_edge(block);
        if (block.lowers_stack) {
            graph_.stacks().enter(block, engine_.sp(), block.stack_depth);
        }
        if (engine_.budget <= 0 && block.state.it == 0) [[unlikely]] {
            stop_before(block, Stop::Reason::Paused);
        }
        if (block.hooked) [[unlikely]] {
            call_hooks(block);
        }
        engine_.budget -= block.instruction_count;
        current_ = &block;
    }

    void follow_edge(Block& to) {
        Block& from = *current_;
        from.taken += from.end != to.begin ? graph_.stack().collecting : 0;
        if (from.transfer != Block::Transfer::None) {
            graph_.follow(from, to);
        }
    }

    /// Does what `enter` does, after handling Block::entry_check and code that has changed in shared memory.
    void check_entry(Block& block);
    /// Records the edge into a block, and counts the start of the block.
    virtual void enter(Block& block) = 0;
    /// Reports the edge that `arrive` records, because `enter` is not called for it.
    virtual void leaving_for(const Block& /*block*/) {}
    /// Removes one execution from the counts of the instructions from `first` on. With `started`, the first of them had
    /// begun and will be run again.
    virtual void uncount(Block& block, std::size_t first, bool started) = 0;

    Engine& engine_;
    Block* current_ = &no_block_;
    CallTracker graph_;
    Block no_block_;                         ///< The current block while there is none.
    const std::uint64_t* increment_;         ///< What an event adds to a count, or null if that is always 1.
    std::unique_ptr<CacheSimulator> caches_; ///< Null without `--cache-sim`.
    std::unique_ptr<MaskedCounter> masked_;

private:
    void call_hooks(const Block& block);
    [[noreturn]] void stop_before(const Block& block, Stop::Reason reason);

    RareCountsPool rare_counts_;
    RangeChecks range_checks_;
    std::unique_ptr<StackProbes> stack_probes_;
    std::unique_ptr<ContextSaveProbes> context_save_probes_; ///< Null unless tasks have a stack pointer of their own.
    std::unique_ptr<FunctionHook> heap_watcher_;
    std::unique_ptr<TestRecorder> tests_; ///< Null unless counts are split by test.
    const Block* translating_ = nullptr;
    Block before_root_; ///< The current block while the call stack is empty, so that the next block starts one.
    bool past_breakpoint_ = false;
};

std::unique_ptr<Recorder> make_block_recorder(const RecorderSetup& setup);
std::unique_ptr<Recorder> make_instruction_recorder(const RecorderSetup& setup);

} // namespace emucov
