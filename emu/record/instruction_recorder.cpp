// The reference recorder: a probe before every instruction, which works out predicates from the flags. It also
// carries what the default one is too lean for: cache simulation, tracing, and collecting only a part of the run.
// As the reference it runs on Unicorn's own code generator, so that it checks emucov's too.

#include "emu/codegen/generator.hpp"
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

/// Somewhere for generated code to keep the totals that it does not count.
struct UnusedCounters {
    codegen::Counters counters() { return {nullptr, &allowance, &spent.instructions, &spent.traffic, &current}; }

    std::int64_t allowance = 0;
    Spent spent;
    void* current = nullptr;
};

class InstructionRecorder final : public Recorder, private codegen::AccessObserver {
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
        if (options.recorder != RecorderKind::Instructions) {
            follower_ = engine.generate_code(unused_.counters()).add_plain_follower();
        }
    }

    void instrument(Block& block) override {
        if (block.gate == Block::Gate::Open && !block.shared) {
            engine_.emit<&InstructionRecorder::enter>(*this, block);
        } else {
            engine_.emit<&InstructionRecorder::pass_gate>(*this, block);
        }
    }
    void instrument_step(Step& step, bool /*repeats*/) override {
        engine_.emit<&InstructionRecorder::count>(*this, step);
    }
    void instrument_pass(Step& /*step*/) override {}
    [[nodiscard]] codegen::BlockPlan plan(Block& block) const override {
        return {.block = &block, .begin = block.begin, .end = block.end, .follower = follower_};
    }
    Trace* trace() override { return trace_ ? &*trace_ : nullptr; }

private:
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
        ++steps_begun_;
        if (step.guarded || (caches_ && !caches_->instructions.is_latest(step.address, step.size))) [[unlikely]] {
            count_with_care(step);
        } else {
            add(step, true);
        }
    }

    [[gnu::noinline]] void count_with_care(Step& step) {
        took_effect_ = !step.guarded || engine_.driver().takes_effect(step.condition, engine_);
        add(step, took_effect_);
        if (caches_ && caches_->instructions.misses(step.address, step.size)) {
            charge(&CacheMisses::first_level_fetches, 1);
            if (caches_->last_level.misses(step.address, step.size)) {
                charge(&CacheMisses::last_level_fetches, 1);
            }
        }
    }

    [[gnu::always_inline]] void add(Step& step, bool takes_effect) {
        if (CallStack& stack = graph_.stack(); stack.collecting != 0) {
            ++step.count;
            ++stack.spent.instructions;
            step.passes += takes_effect ? 1 : 0;
            if (takes_effect && (step.reads.count | step.writes.count) != 0) {
                stack.spent.traffic += step.traffic();
            }
        }
    }

    void accessed(std::uint64_t address, unsigned size, bool write) override {
        if (!caches_->data.is_latest(address, size)) {
            simulate_access(address, size, write);
        }
    }

    [[gnu::noinline]] void simulate_access(std::uint64_t address, unsigned size, bool write) {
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
        if (std::exchange(last_step_to_miss_, steps_begun_) != steps_begun_) {
            misses_of_step_ = {};
        }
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
        if (!step.guarded || took_effect_) {
            --step.passes;
            stack.spent.traffic -= step.traffic();
        }
    }

    Step* step_ = nullptr;     ///< The one that is running.
    bool took_effect_ = false; ///< If it is guarded.
    std::uint64_t steps_begun_ = 0;
    std::uint64_t last_step_to_miss_ = 0;
    CacheMisses misses_of_step_;
    std::optional<Caches> caches_;
    std::deque<CacheMisses> misses_;
    std::optional<Trace> trace_;
    UnusedCounters unused_;
    const std::uint8_t* follower_ = nullptr;
};

} // namespace

std::unique_ptr<Recorder> make_instruction_recorder(Engine& engine, Decoder& decoder, const RecordingOptions& options) {
    return std::make_unique<InstructionRecorder>(engine, decoder, options);
}

} // namespace emucov
