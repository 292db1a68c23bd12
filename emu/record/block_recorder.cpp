// The default recorder. The translated code itself counts each block, and each instruction that may have no effect;
// it calls in here only for what is unusual.

#include "emu/record/quick_calls.hpp"
#include "emu/record/recorder.hpp"

#include <map>

namespace emucov {
namespace {

class BlockRecorder final : public Recorder {
public:
    BlockRecorder(Engine& engine, const RecordingOptions& options)
        : Recorder(engine, options), generator_(engine.generate_code(counters())), routes_(generator_.routes()),
          follow_(generator_.add_follower(
              [](void* self, codegen::Exit& exit, void*) { return static_cast<BlockRecorder*>(self)->follow(exit); })),
          quick_(generator_, graph_.stack(), engine.kind().bytes_pushed_by_call, follow_,
                 generator_.add_follower([](void* self, codegen::Exit& exit, void* call) {
                     return static_cast<BlockRecorder*>(self)->resume(exit, *static_cast<Edge*>(call));
                 })) {}

    void instrument(Block& /*block*/) override {}

    void instrument_instruction(BlockInstruction& instruction, bool repeats) override {
        if (repeats) {
            engine_.emit<&BlockRecorder::iterate>(*this, instruction);
        }
    }

    void instrument_pass(BlockInstruction& instruction) override {
        engine_.emit_count(instruction.passes, instruction.reads.count + instruction.writes.count > 0
                                                   ? &lasting(instruction.traffic())
                                                   : nullptr);
    }

    [[nodiscard]] codegen::BlockPlan plan(Block& block) const override {
        const bool has_traffic = block.traffic.accesses[0] + block.traffic.accesses[1] > 0;
        return {.block = &block,
                .begin = block.begin,
                .end = block.end,
                .instructions = block.instruction_count,
                .count = &block.count,
                .traffic = has_traffic ? &block.traffic : nullptr,
                .taken = block.conditional || block.repeats ? &block.taken : nullptr,
                .always_enter = block.entry_check != Block::EntryCheck::None,
                .may_change = block.shared,
                .follow_to_end = block.transfer != Block::Transfer::None && (block.stub || !block.conditional),
                .follow_elsewhere = block.transfer != Block::Transfer::None,
                .follower = follower_for(block),
                .calls = block.flow == Flow::Call,
                .returns = block.transfer == Block::Transfer::Return};
    }

private:
    codegen::Counters counters() {
        RunningCost& cost = graph_.stack().cost;
        return {.recorder = this,
                .allowance = &engine_.allowance,
                .instructions = &cost.instructions,
                .traffic = &cost.traffic,
                .current = reinterpret_cast<void**>(&current_),
                .nowhere = &no_block_,
                .enter = [](void* self, void* block) {
                    static_cast<BlockRecorder*>(self)->check_entry(*static_cast<Block*>(block));
                }};
    }

    [[nodiscard]] const std::uint8_t* follower_for(const Block& block) const {
        switch (block.transfer) {
        case Block::Transfer::Call:
            return quick_.call;
        case Block::Transfer::Return:
            return quick_.give_back;
        case Block::Transfer::Jump:
            return block.conditional ? follow_ : quick_.jump;
        case Block::Transfer::Stub:
            return block.conditional || block.flow != Flow::Jump ? follow_ : quick_.jump_from_stub;
        default:
            return follow_;
        }
    }

    void enter(Block& block) override {
        admit(block, 1);
        ++block.count;
        RunningCost& cost = graph_.stack().cost;
        cost.instructions += block.instruction_count;
        cost.traffic += block.traffic;
    }

    const std::uint8_t* follow(codegen::Exit& exit) {
        if (const codegen::Route* route = routes_.find(exit)) {
            const auto* edge = static_cast<const Edge*>(route->edge);
            follow_edge(edge != nullptr ? *edge->to : block_of(generator_.translation_of(route->code)), 1);
            return route->code;
        }
        const tcg::Translation* next = generator_.next_block();
        if (next == nullptr || block_of(*next).is_stale(engine_.memory())) {
            return generator_.way_out();
        }
        Block& to = block_of(*next);
        const BranchSite* stub = graph_.stack().stub;
        follow_edge(to, 1);
        // A route would go on recording calls of shared code that has been replaced.
        if (!to.shared) {
            const BranchSite* branch_site = current_->stub ? stub : current_->branch_site;
            Edge* edge = branch_site != nullptr ? branch_site->edge_to(to) : nullptr;
            routes_.remember(exit, next->code, edge);
            if (edge != nullptr && exit.landing != nullptr) {
                routes_.set_landing(edge->comeback, exit.landing);
            }
        }
        return next->code;
    }

    const std::uint8_t* resume(codegen::Exit& exit, Edge& call) {
        current_ = &no_block_;
        const tcg::Translation* next = generator_.next_block();
        if (next == nullptr) {
            return generator_.way_out();
        }
        if (call.comeback.landing == nullptr) {
            routes_.set_landing(call.comeback, quick_.any_landing);
        }
        routes_.remember_return(exit, call.comeback, *next);
        return next->code;
    }

    static Block& block_of(const tcg::Translation& translation) { return *static_cast<Block*>(translation.block); }

    Traffic& lasting(const Traffic& traffic) {
        const auto [accesses, bytes] = traffic;
        return traffic_of_steps_[{accesses[0], accesses[1], bytes[0], bytes[1]}] = traffic;
    }

    void iterate(BlockInstruction& instruction) {
        if (engine_.driver().takes_effect(instruction.condition, engine_)) {
            ++instruction.passes;
            graph_.stack().cost.traffic += instruction.traffic();
        }
    }

    void uncount(Block& block, std::size_t first, bool started) override {
        RunningCost& cost = graph_.stack().cost;
        for (BlockInstruction& instruction : block.instructions().subspan(first)) {
            --instruction.count;
            --cost.instructions;
            // A instruction that started has stored, so if it is skippable it has passed.
            if (std::exchange(started, false) && instruction.skippable) {
                --instruction.passes;
                cost.traffic -= instruction.traffic();
            } else if (!instruction.skippable) {
                cost.traffic -= instruction.traffic();
            }
        }
    }

    codegen::Generator& generator_;
    codegen::Routes& routes_;
    const std::uint8_t* follow_;
    QuickCalls quick_;
    std::map<std::array<std::uint64_t, 4>, Traffic> traffic_of_steps_;
};

} // namespace

std::unique_ptr<Recorder> make_block_recorder(Engine& engine, const RecordingOptions& options) {
    return std::make_unique<BlockRecorder>(engine, options);
}

} // namespace emucov
