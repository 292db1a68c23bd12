// The default recorder: one probe for a block, and one more for each instruction that may have no effect.

#include "emu/record/recorder.hpp"

namespace emucov {
namespace {

class BlockRecorder final : public Recorder {
public:
    using Recorder::Recorder;

    void instrument_step(Step& step, bool repeats) override {
        if (repeats) {
            engine_.emit<&BlockRecorder::iterate>(*this, step);
        }
    }

    void instrument_pass(Step& step) override {
        if (step.reads.count == 0 && step.writes.count == 0) {
            engine_.emit<&BlockRecorder::pass_without_traffic>(*this, step);
        } else {
            engine_.emit<&BlockRecorder::pass>(*this, step);
        }
    }

private:
    void emit_entry(Block& block) override { engine_.emit<&BlockRecorder::count>(*this, block); }

    [[gnu::noinline]] void enter(Block& block) override {
        admit(block, 1);
        add(block);
    }

    // Most of emucov's own time is spent in the next few functions. Each calls others only as its last act, so that
    // none saves a register; `enter` does in general what they do for the usual cases.

    void count(Block& block) {
        Block& from = *current_;
        if (engine_.allowance <= 0) [[unlikely]] {
            enter(block);
        } else if (from.exit == Block::Exit::Nothing) [[likely]] {
            from.taken += from.end_low != block.begin_low ? 1 : 0;
            begin(block);
        } else if (from.exit == Block::Exit::Return) {
            count_after_return(block);
        } else if (from.exit == Block::Exit::Call) {
            count_after_call(block);
        } else {
            count_after_jump(block);
        }
    }

    [[gnu::noinline]] void count_after_return(Block& block) {
        graph_.follow_usual_return(block) ? begin(block) : enter(block);
    }

    [[gnu::noinline]] void count_after_call(Block& block) {
        graph_.follow_usual_call(*current_, block) ? begin(block) : enter(block);
    }

    [[gnu::noinline]] void count_after_jump(Block& block) {
        graph_.follow_usual_jump(*current_, block) ? begin(block) : enter(block);
    }

    [[gnu::always_inline]] void begin(Block& block) {
        engine_.allowance -= block.instructions;
        current_ = &block;
        add(block);
    }

    [[gnu::always_inline]] void add(Block& block) {
        ++block.count;
        Spent& spent = graph_.stack().spent;
        spent.instructions += block.instructions;
        spent.traffic += block.traffic;
    }

    void pass_without_traffic(Step& step) { ++step.passes; }

    void pass(Step& step) {
        ++step.passes;
        graph_.stack().spent.traffic += step.traffic();
    }

    void iterate(Step& step) {
        if (engine_.driver().takes_effect(step.condition, engine_)) {
            pass(step);
        }
    }

    void take_back(Block& block, std::size_t first, bool started) override {
        Spent& spent = graph_.stack().spent;
        for (Step& step : block.steps().subspan(first)) {
            --step.count;
            --spent.instructions;
            // A step that started has stored, so if it is guarded it has passed.
            if (std::exchange(started, false) && step.guarded) {
                --step.passes;
                spent.traffic -= step.traffic();
            } else if (!step.guarded) {
                spent.traffic -= step.traffic();
            }
        }
    }
};

} // namespace

std::unique_ptr<Recorder> make_block_recorder(Engine& engine, const RecordingOptions& options) {
    return std::make_unique<BlockRecorder>(engine, options);
}

} // namespace emucov
