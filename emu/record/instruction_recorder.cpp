// The instruction recorder calls a probe before every instruction, and evaluates predicates from the guest's flags.
// That is slow but simple, so it is the reference against which the tests check the block recorder. With
// `--recorder instructions` it also uses Unicorn's own code generator, so that emucov's generator is checked too.
// It provides the features that the block recorder lacks: cache simulation, tracing and `--toggle-collect`.

#include "emu/codegen/generator.hpp"
#include "emu/record/cache.hpp"
#include "emu/record/recorder.hpp"
#include "emu/record/trace.hpp"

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

/// Generated code always loads and stores running totals. This recorder keeps its own, so it gives the code dummies.
struct UnusedTotals {
    codegen::Totals totals() { return {&budget, &cost.instructions, &cost.traffic, &current}; }

    std::int64_t budget = 0;
    RunningCost cost;
    Block* current = nullptr;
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
            exit_handler_ = engine.generate_code(unused_.totals()).add_lookup_handler();
        }
    }

    void instrument(Block& block) override {
        if (block.entry_check == Block::EntryCheck::None && !block.shared) {
            engine_.emit<&InstructionRecorder::enter>(*this, block);
        } else {
            engine_.emit<&InstructionRecorder::check_entry>(*this, block);
        }
    }
    void instrument_instruction(BlockInstruction& instruction, bool /*repeats*/) override {
        engine_.emit<&InstructionRecorder::count>(*this, instruction);
    }
    void instrument_pass(BlockInstruction& /*instruction*/) override {}
    [[nodiscard]] codegen::BlockPlan plan(Block& block) const override {
        return {.block = &block, .begin = block.begin, .end = block.end, .exit_handler = exit_handler_};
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

    void count(BlockInstruction& instruction) {
        instruction_ = &instruction;
        ++instructions_begun_;
        if (instruction.skippable ||
            (caches_ && !caches_->instructions.is_latest(instruction.address, instruction.size))) [[unlikely]] {
            count_slow_path(instruction);
        } else {
            add(instruction, true);
        }
    }

    [[gnu::noinline]] void count_slow_path(BlockInstruction& instruction) {
        took_effect_ = !instruction.skippable || engine_.driver().takes_effect(instruction.condition, engine_);
        add(instruction, took_effect_);
        if (caches_ && caches_->instructions.misses(instruction.address, instruction.size)) {
            charge(&CacheMisses::first_level_fetches, 1);
            if (caches_->last_level.misses(instruction.address, instruction.size)) {
                charge(&CacheMisses::last_level_fetches, 1);
            }
        }
    }

    [[gnu::always_inline]] void add(BlockInstruction& instruction, bool takes_effect) {
        if (CallStack& stack = graph_.stack(); stack.collecting != 0) {
            ++instruction.count;
            ++stack.cost.instructions;
            instruction.passes += instruction.skippable && takes_effect ? 1 : 0;
            if (takes_effect && (instruction.reads.count | instruction.writes.count) != 0) {
                stack.cost.traffic += instruction.traffic();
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
        const unsigned accesses = write ? instruction_->writes.count : instruction_->reads.count;
        charge(write ? &CacheMisses::first_level_writes : &CacheMisses::first_level_reads, accesses);
        if (caches_->last_level.misses(address, size)) {
            charge(write ? &CacheMisses::last_level_writes : &CacheMisses::last_level_reads, accesses);
        }
    }

    /// Counts a miss. QEMU splits a wide access into several narrow ones, but one access can miss only once, so an
    /// instruction is charged at most as many misses as it has `accesses`.
    void charge(Counter counter, unsigned accesses) {
        CallStack& stack = graph_.stack();
        if (std::exchange(last_instruction_to_miss_, instructions_begun_) != instructions_begun_) {
            misses_of_instruction_ = {};
        }
        if (stack.collecting == 0 || ++(misses_of_instruction_.*counter) > accesses) {
            return;
        }
        ++(rare_counts_of(*instruction_).misses.*counter);
        ++(stack.cost.misses.*counter);
        if (stack.stub != nullptr && stack.stub->block == &current()) {
            stack.stub->misses.resize(current().instruction_count);
            ++(stack.stub->misses[instruction_ - current().first_instruction].*counter);
        }
    }

    void uncount(Block& block, std::size_t first, bool started) override {
        CallStack& stack = graph_.stack();
        if (!started || stack.collecting == 0) {
            return;
        }
        BlockInstruction& instruction = block.instructions()[first];
        --instruction.count;
        --stack.cost.instructions;
        if (!instruction.skippable || took_effect_) {
            instruction.passes -= instruction.skippable ? 1 : 0;
            stack.cost.traffic -= instruction.traffic();
        }
    }

    BlockInstruction* instruction_ = nullptr; ///< The instruction that is running.
    bool took_effect_ = false;                ///< Whether it took effect, if it is skippable.
    std::uint64_t instructions_begun_ = 0;
    std::uint64_t last_instruction_to_miss_ = 0;
    CacheMisses misses_of_instruction_;
    std::optional<Caches> caches_;
    std::optional<Trace> trace_;
    UnusedTotals unused_;
    const std::uint8_t* exit_handler_ = nullptr;
};

} // namespace

std::unique_ptr<Recorder> make_instruction_recorder(Engine& engine, Decoder& decoder, const RecordingOptions& options) {
    return std::make_unique<InstructionRecorder>(engine, decoder, options);
}

} // namespace emucov
