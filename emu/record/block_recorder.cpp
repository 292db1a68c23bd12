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

    void instrument_pass(Step& step) override { engine_.emit<&BlockRecorder::pass>(*this, step); }

private:
    void emit_entry(Block& block) override { engine_.emit<&BlockRecorder::count>(*this, block); }
    void enter(Block& block) override { count(block); }

    void count(Block& block) {
        if (admit(block, 1)) [[likely]] {
            ++block.count;
            Spent& spent = graph_.stack().spent;
            spent.instructions += block.instructions;
            spent.traffic += block.traffic;
        }
    }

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
