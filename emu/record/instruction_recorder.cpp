// The reference recorder: a probe before every instruction, which works out predicates from the flags. It also
// carries what the default one is too lean for: cache simulation, tracing, and collecting only a part of the run.

#include "emu/record/cache.hpp"
#include "emu/record/recorder.hpp"
#include "emu/record/trace.hpp"

#include <deque>

namespace emucov {
namespace {

using Counter = std::uint64_t CacheMisses::*;

struct Caches {
    explicit Caches(const CacheOptions& options)
        : instructions(options.instructions), data(options.data), last_level(options.last_level) {}

    Cache instructions;
    Cache data;
    Cache last_level;
};

class InstructionRecorder final : public Recorder, private AccessObserver {
public:
    InstructionRecorder(Engine& engine, Decoder& decoder, const RecordingOptions& options) : Recorder(engine, options) {
        if (options.caches) {
            caches_.emplace(*options.caches);
            engine.observe_accesses(*this);
        }
        if (options.trace) {
            trace_.emplace(engine, decoder, options);
            graph_.set_observer(&*trace_);
        }
    }

    void instrument_step(Step& step, bool /*repeats*/) override {
        engine_.emit<&InstructionRecorder::count>(*this, step);
    }
    void instrument_pass(Step& /*step*/) override {}
    Trace* trace() override { return trace_ ? &*trace_ : nullptr; }

private:
    void emit_entry(Block& block) override { engine_.emit<&InstructionRecorder::enter>(*this, block); }

    void enter(Block& block) override {
        leaving_for(block);
        admit(block, graph_.stack().collecting);
    }

    void leaving_for(const Block& block) override {
        if (trace_ && current().conditional) {
            trace_->branched(graph_.stack(), current(), block);
        }
    }

    void count(Step& step) {
        step_ = &step;
        took_effect_ = !step.guarded || engine_.driver().takes_effect(step.condition, engine_);
        if (CallStack& stack = graph_.stack(); stack.collecting != 0) {
            ++step.count;
            ++stack.spent.instructions;
            if (took_effect_) {
                ++step.passes;
                stack.spent.traffic += step.traffic();
            }
        }
        if (caches_) {
            misses_of_step_ = {};
            if (caches_->instructions.misses(step.address, step.size)) [[unlikely]] {
                charge(&CacheMisses::first_level_fetches, 1);
                if (caches_->last_level.misses(step.address, step.size)) {
                    charge(&CacheMisses::last_level_fetches, 1);
                }
            }
        }
    }

    void accessed(std::uint64_t address, unsigned size, bool write) override {
        if (!caches_->data.misses(address, size)) {
            return;
        }
        const unsigned accesses = write ? step_->writes.count : step_->reads.count;
        charge(write ? &CacheMisses::first_level_writes : &CacheMisses::first_level_reads, accesses);
        if (caches_->last_level.misses(address, size)) {
            charge(write ? &CacheMisses::last_level_writes : &CacheMisses::last_level_reads, accesses);
        }
    }

    /// The engine splits a wide access into pieces, but one access misses only once.
    void charge(Counter counter, unsigned accesses) {
        CallStack& stack = graph_.stack();
        if (stack.collecting == 0 || ++(misses_of_step_.*counter) > accesses) {
            return;
        }
        if (step_->misses == nullptr) {
            step_->misses = &misses_.emplace_back();
        }
        ++(step_->misses->*counter);
        ++(stack.spent.misses.*counter);
        if (stack.stub != nullptr && stack.stub->block == &current()) {
            stack.stub->misses.resize(current().instructions);
            ++(stack.stub->misses[step_ - current().first_step].*counter);
        }
    }

    void take_back(Block& block, std::size_t first, bool started) override {
        CallStack& stack = graph_.stack();
        if (!started || stack.collecting == 0) {
            return;
        }
        Step& step = block.steps()[first];
        --step.count;
        --stack.spent.instructions;
        if (took_effect_) {
            --step.passes;
            stack.spent.traffic -= step.traffic();
        }
    }

    Step* step_ = nullptr; ///< The one that is running.
    bool took_effect_ = false;
    CacheMisses misses_of_step_;
    std::optional<Caches> caches_;
    std::deque<CacheMisses> misses_;
    std::optional<Trace> trace_;
};

} // namespace

std::unique_ptr<Recorder> make_instruction_recorder(Engine& engine, Decoder& decoder, const RecordingOptions& options) {
    return std::make_unique<InstructionRecorder>(engine, decoder, options);
}

} // namespace emucov
