#pragma once

#include "emu/core/recording_options.hpp"
#include "emu/engine/engine.hpp"
#include "emu/record/block.hpp"
#include "emu/record/call_graph.hpp"

#include <cstddef>
#include <memory>

namespace emucov {

class Trace;

/// Counts what runs, into the blocks and the call graph. The recorders differ in how they count instructions; edges,
/// the clock and the places where a run may pause are the same in both.
class Recorder {
public:
    Recorder(Engine& engine, const RecordingOptions& options);
    virtual ~Recorder() = default;

    [[nodiscard]] CallGraph& graph() { return graph_; }
    /// The block that is running, or that a stop came from. It has no steps if the run paused between blocks.
    [[nodiscard]] const Block& current() const { return *current_; }

    // While a block is translated, these add the recorder's probes.
    virtual void instrument(Block& block) = 0;
    virtual void instrument_step(Step& step, bool repeats) = 0;
    /// Where a predicated instruction has passed.
    virtual void instrument_pass(Step& step) = 0;

    /// Once it is translated, if emucov's own generator is used.
    [[nodiscard]] virtual codegen::BlockPlan plan(Block& block) const = 0;

    /// No edge leads to the first block of a run. With `past_watch`, a watch on that block does not stop it.
    void begin_run(bool past_watch);
    /// The current block has ended early: the steps from this one on were not reached.
    void cut_short(std::size_t first_unreached);
    /// The current block has been left for one that does not run yet.
    void arrive(Block& block);
    /// Null unless a trace was asked for.
    [[nodiscard]] virtual Trace* trace() { return nullptr; }

protected:
    /// At the start of a block: records the edge into it, and does not return if the run is to pause there.
    void admit(Block& block, std::uint64_t collecting) {
        follow_edge(block, collecting);
        if (engine_.allowance <= 0 && block.state.it == 0) [[unlikely]] {
            stop_before(block, Stop::Reason::Paused);
        }
        engine_.allowance -= block.instructions;
        current_ = &block;
    }

    void follow_edge(Block& to, std::uint64_t collecting) {
        Block& from = *current_;
        from.taken += from.end != to.begin ? collecting : 0;
        if (from.exit != Block::Exit::Nothing) {
            graph_.follow(from, to);
        }
    }

    /// At the start of a block, if it has a gate or may be stale, and else as good as `enter`.
    void pass_gate(Block& block);
    /// Records the edge into a block, and its start.
    virtual void enter(Block& block) = 0;
    /// Told of an edge that `enter` will not see.
    virtual void leaving_for(const Block& /*block*/) {}
    /// Takes back the counts of the steps from `first` on. With `started`, the first of them had begun.
    virtual void take_back(Block& block, std::size_t first, bool started) = 0;

    Engine& engine_;
    Block* current_ = &nowhere_;
    CallGraph graph_;
    Block nowhere_;

private:
    [[noreturn]] void stop_before(const Block& block, Stop::Reason reason);

    Block before_root_;
    bool past_watch_ = false;
};

std::unique_ptr<Recorder> make_block_recorder(Engine& engine, const RecordingOptions& options);
std::unique_ptr<Recorder> make_instruction_recorder(Engine& engine, Decoder& decoder, const RecordingOptions& options);

} // namespace emucov
