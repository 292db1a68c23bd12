// The default recorder. The translated code itself counts each block, and each instruction that may have no effect;
// it calls in here only where the call graph may change.

#include "emu/record/recorder.hpp"

#include <map>

namespace emucov {
namespace {

using Exit = Block::Exit;

class BlockRecorder final : public Recorder {
public:
    BlockRecorder(Engine& engine, const RecordingOptions& options) : Recorder(engine, options), jumps_(engine.jumps()) {
        Spent& spent = graph_.stack().spent;
        engine.count_in_code({.recorder = this,
                              .allowance = &engine.allowance,
                              .instructions = &spent.instructions,
                              .traffic = &spent.traffic,
                              .current = reinterpret_cast<void**>(&current_),
                              .nowhere = &nowhere_,
                              .enter = enter_from_code,
                              .quick_followers = {follow_quickly<Exit::Nothing>, follow_quickly<Exit::Return>,
                                                  follow_quickly<Exit::Call>, follow_quickly<Exit::Jump>},
                              .follow = follow_from_code});
    }

    void instrument(Block& /*block*/) override {}

    void instrument_step(Step& step, bool repeats) override {
        if (repeats) {
            engine_.emit<&BlockRecorder::iterate>(*this, step);
        }
    }

    void instrument_pass(Step& step) override {
        engine_.emit_count(step.passes, step.reads.count + step.writes.count > 0 ? &lasting(step.traffic()) : nullptr);
    }

    [[nodiscard]] codegen::BlockPlan plan(Block& block) const override {
        const bool has_traffic = block.traffic.accesses[0] + block.traffic.accesses[1] > 0;
        return {.block = &block,
                .begin = block.begin,
                .end = block.end,
                .instructions = block.instructions,
                .count = &block.count,
                .traffic = has_traffic ? &block.traffic : nullptr,
                .taken = block.conditional || block.repeats ? &block.taken : nullptr,
                .always_enter = block.gate != Block::Gate::Open,
                .may_change = block.shared,
                .follow_to_end = block.exit != Exit::Nothing && (block.stub || !block.conditional),
                .follow_elsewhere = block.exit != Exit::Nothing,
                .follower = static_cast<unsigned>(std::min(block.exit, Exit::Jump))};
    }

private:
    static void enter_from_code(void* self, void* block) {
        static_cast<BlockRecorder*>(self)->pass_gate(*static_cast<Block*>(block));
    }

    void enter(Block& block) override {
        admit(block, 1);
        ++block.count;
        Spent& spent = graph_.stack().spent;
        spent.instructions += block.instructions;
        spent.traffic += block.traffic;
    }

    /// Most of emucov's own time is spent here. It calls nothing, so that it need save no register.
    template <Exit Kind>
    static const std::uint8_t* follow_quickly(void* recorder, void* block, std::uint32_t site) {
        auto& self = *static_cast<BlockRecorder*>(recorder);
        Block& from = *static_cast<Block*>(block);
        const Route* route = self.jumps_.find(site);
        if (route == nullptr) [[unlikely]] {
            return nullptr;
        }
        const std::uint8_t* code = self.jumps_.code_of(*route);
        if constexpr (Kind == Exit::Return) {
            return self.graph_.follow_usual_return(route->block->begin) ? code : nullptr;
        } else if constexpr (Kind == Exit::Call) {
            return self.graph_.follow_usual_call(from, route->edge) ? code : nullptr;
        } else if constexpr (Kind == Exit::Jump) {
            return self.graph_.follow_usual_jump(from, *route->block, route->edge) ? code : nullptr;
        } else {
            from.taken += from.end != route->block->begin ? 1 : 0;
            return code;
        }
    }

    static const std::uint8_t* follow_from_code(void* self, void* /*block*/, std::uint32_t site) {
        return static_cast<BlockRecorder*>(self)->follow(site);
    }

    const std::uint8_t* follow(std::uint32_t site) {
        if (const Route* route = jumps_.find(site)) {
            follow_edge(*route->block, 1);
            return jumps_.code_of(*route);
        }
        const tcg::Translation* next = engine_.find_next_block();
        auto* to = static_cast<Block*>(next != nullptr ? next->block : nullptr);
        if (to == nullptr || to->is_stale(engine_.memory())) {
            return engine_.way_out();
        }
        follow_edge(*to, 1);
        // A route would record calls of shared code that has been replaced.
        if (const Junction* junction = current_->junction; !to->shared || current_->exit == Exit::Return) {
            jumps_.remember(site, *next, to, junction != nullptr ? junction->edge_to(*to) : nullptr);
        }
        return next->code;
    }

    Traffic& lasting(const Traffic& traffic) {
        const auto [accesses, bytes] = traffic;
        return traffic_of_steps_[{accesses[0], accesses[1], bytes[0], bytes[1]}] = traffic;
    }

    void iterate(Step& step) {
        if (engine_.driver().takes_effect(step.condition, engine_)) {
            ++step.passes;
            graph_.stack().spent.traffic += step.traffic();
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

    JumpCache& jumps_;
    std::map<std::array<std::uint64_t, 4>, Traffic> traffic_of_steps_;
};

} // namespace

std::unique_ptr<Recorder> make_block_recorder(Engine& engine, const RecordingOptions& options) {
    return std::make_unique<BlockRecorder>(engine, options);
}

} // namespace emucov
