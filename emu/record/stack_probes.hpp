#pragma once

#include "emu/engine/engine.hpp"
#include "emu/record/stack_tracker.hpp"
#include "emu/unicorn/stack_pointer_scanner.hpp"

#include <cstdint>
#include <map>

namespace emucov {

/// Makes translated code tell the StackTracker whenever it lowers the stack pointer. As long as the pointer is a
/// constant away from its value at the start of the block, Block::stack_depth is enough. After that, each instruction
/// that lowers it gets a probe.
class StackProbes {
public:
    StackProbes(Engine& engine, StackTracker& stacks);

    void begin_block(Block& block);
    void end_instruction(bool predicated, bool branches);

private:
    /// How the stack pointer relates to its value at the start of the block.
    enum class Relation : std::uint8_t { Offset, SameStack, Unknown };

    struct Push {
        const Block* block = nullptr;
        std::uint64_t bytes = 0;
    };

    // Probes.
    void lowered(Block& block) { stacks_.grow(block, engine_.sp()); }
    void pushed(Push& push) { stacks_.enter(*push.block, engine_.sp() + push.bytes, push.bytes); }

    Engine& engine_;
    StackTracker& stacks_;
    StackPointerScanner scanner_;
    std::map<std::pair<const Block*, std::uint64_t>, Push> pushes_;
    Block* block_ = nullptr;
    Relation relation_ = Relation::Offset;
    std::int64_t offset_ = 0;
};

} // namespace emucov
