#pragma once

#include "report/model.hpp"

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace emucov {

class CodeLayout;

/// One function's machine code, its cold part included, while the model is being built.
struct FunctionCode {
    /// What is known about an instruction besides its facts.
    struct Step {
        std::uint64_t count = 0;
        std::uint64_t passes = 0;
        std::uint64_t taken = 0; ///< As Execution::taken.
        std::uint64_t held = 0;  ///< This and the next are as in SelectCount; both 0 if they were not recorded.
        std::uint64_t failed = 0;
        std::uint32_t file = no_index; ///< In the SourceCatalog.
        std::uint32_t line = 0;
        std::uint32_t column = 0;
        std::uint32_t target = no_index; ///< Where a direct jump goes, if that is inside the function.
        std::uint8_t it_state = 0;
        Exemption exemption = Exemption::None;
        bool is_entry = false;
        bool is_target = false;     ///< Some jump of the function may land here.
        bool falls_through = false; ///< Control may pass on to the next instruction.
        bool padding = false;
        bool is_masked_off = false;    ///< It is a vector store that ran, but never with an active lane.
        bool calls_arithmetic = false; ///< It calls a routine of the compiler's, such as `__aeabi_uidiv`.
    };

    struct Table {
        std::uint32_t jump = 0;
        std::vector<std::uint32_t> targets; ///< Sorted and distinct.
        std::vector<std::uint32_t> entries; ///< In the order of the table.
    };

    /// How often a range check found a value. See CheckCount.
    struct Check {
        std::uint32_t index = 0;
        std::uint64_t value = 0;
        std::uint64_t count = 0;
    };

    std::vector<Instruction> instructions; ///< By address.
    std::vector<Step> steps;               ///< One for each instruction.
    std::vector<Jump> jumps;               ///< The recorded jumps inside the function, by source.
    std::vector<Table> tables;             ///< By jump.
    std::vector<Check> checks;             ///< By index and value.
    const CodeLayout* layout = nullptr;    ///< The one that decoded it.

    [[nodiscard]] std::uint32_t size() const { return instructions.size(); }

    /// The first instruction at or after an address; size() if there is none.
    [[nodiscard]] std::uint32_t first_from(std::uint64_t address) const {
        return std::ranges::lower_bound(instructions, address, {}, &Instruction::address) - instructions.begin();
    }

    /// The instruction that starts at an address, or no_index.
    [[nodiscard]] std::uint32_t find(std::uint64_t address) const {
        const std::uint32_t index = first_from(address);
        return index != size() && instructions[index].address == address ? index : no_index;
    }

    /// Times an instruction did its work. An `it` does none: it stands for the first instruction that it guards.
    [[nodiscard]] std::uint64_t times_effective(std::uint32_t index) const {
        index += instructions[index].opens_it_block && index + 1 < size() ? 1 : 0;
        const Step& step = steps[index];
        return step.is_masked_off               ? 0
               : instructions[index].repeats    ? step.count - step.taken
               : instructions[index].predicated ? step.passes
                                                : step.count;
    }

    /// The values that a range check found. It is empty unless they account for every time that the instruction ran.
    [[nodiscard]] std::span<const Check> checks_at(std::uint32_t index) const {
        const std::span<const Check> found = std::ranges::equal_range(checks, index, {}, &Check::index);
        std::uint64_t total = 0;
        for (const Check& check : found) {
            total += check.count;
        }
        return total == steps[index].count ? found : std::span<const Check>();
    }

    /// Times control came to an instruction from the one before it.
    [[nodiscard]] std::uint64_t fallen_into(std::uint32_t index) const {
        if (index == 0 || !steps[index - 1].falls_through) {
            return 0;
        }
        const Step& before = steps[index - 1];
        const Instruction& facts = instructions[index - 1];
        const bool leaves = facts.flow == Flow::Jump || facts.flow == Flow::Return || facts.repeats;
        return std::min(steps[index].count, before.count - (leaves ? before.taken : 0));
    }
};

} // namespace emucov
