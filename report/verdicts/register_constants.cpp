#include "report/verdicts/register_constants.hpp"

#include <algorithm>
#include <unordered_set>

namespace emucov {
namespace {

using lifted::Operand;
using lifted::Operation;

/// The instructions that last wrote a register on the paths that ran to another. Empty if any of them is not known, or
/// if there are more than `most`.
std::vector<std::uint32_t> definitions_of(const MachineGraph& machine, std::uint32_t index, std::uint64_t number,
                                          std::size_t most) {
    constexpr std::size_t most_instructions = 1000;
    const Operand wanted{Operand::Kind::Register, number};
    std::vector<std::uint32_t> definitions;
    std::unordered_set<std::uint32_t> seen;
    for (std::vector<std::uint32_t> pending{index}; !pending.empty();) {
        const std::uint32_t at = pending.back();
        pending.pop_back();
        const std::vector<std::uint32_t> sources = machine.came_from(at);
        if (sources.empty() || seen.size() > most_instructions) {
            return {};
        }
        for (const std::uint32_t source : sources) {
            if (!seen.insert(source).second) {
                continue;
            }
            // A call overwrites the register of its result. Compilers read no other that it may have changed.
            const Operation& operation = machine.operation(source);
            const bool is_result = number == 0 && machine.code.instructions[source].flow == Flow::Call;
            if (operation.destination != wanted && (operation.also_written >> number & 1) == 0 && !is_result) {
                pending.push_back(source);
            } else if (definitions.size() == most || operation.destination != wanted) {
                return {};
            } else {
                definitions.push_back(source);
            }
        }
    }
    return definitions;
}

bool holds_only_constants(const MachineGraph& machine, std::uint32_t index, const Operand& operand, int depth) {
    constexpr std::size_t most_definitions = 4;
    if (!operand.is_register() || depth == 0) {
        return operand.is_constant();
    }
    const std::vector<std::uint32_t> definitions = definitions_of(machine, index, operand.value, most_definitions);
    return !definitions.empty() && std::ranges::all_of(definitions, [&](std::uint32_t at) {
        const Operation& operation = machine.operation(at);
        const bool copies = operation.kind == Operation::Kind::Move ||
                            (operation.kind == Operation::Kind::And && operation.right.is_constant());
        return copies && !machine.code.instructions[at].predicated &&
               holds_only_constants(machine, at, operation.left, depth - 1);
    });
}

} // namespace

std::optional<std::uint64_t> constant_before(const MachineGraph& machine, std::uint32_t index, std::uint64_t number) {
    constexpr int most_parts = 4; // `movk` and `movt` each add 16 bits.
    std::uint64_t value = 0;
    for (int parts = 0; parts < most_parts; ++parts) {
        const std::vector<std::uint32_t> definitions = definitions_of(machine, index, number, 1);
        if (definitions.empty() || machine.code.instructions[definitions.front()].predicated) {
            break;
        }
        index = definitions.front();
        const Operation& operation = machine.operation(index);
        if (operation.kind == Operation::Kind::Move && operation.left.is_constant()) {
            return value | operation.left.value;
        }
        if (operation.kind != Operation::Kind::Or || operation.left != operation.destination ||
            !operation.right.is_constant()) {
            break;
        }
        value |= operation.right.value;
    }
    return std::nullopt;
}

bool tests_flag(const MachineGraph& machine, std::uint32_t jump) {
    constexpr int most_copies = 3;
    const bool has_own_test = machine.operation(jump).tests_own_result;
    if (!machine.code.instructions[jump].conditional || (!has_own_test && !machine.is_only_fallen_into(jump))) {
        return false;
    }
    const std::uint32_t index = has_own_test ? jump : jump - 1;
    const Operation& test = machine.operation(index);
    return (has_own_test || test.sets_flags) && test.left.is_register() &&
           (test.right == test.left || test.right.is_constant()) &&
           holds_only_constants(machine, index, test.left, most_copies);
}

} // namespace emucov
