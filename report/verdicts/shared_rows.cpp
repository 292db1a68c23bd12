#include "report/verdicts/shared_rows.hpp"

#include <algorithm>
#include <map>
#include <ranges>
#include <string>

namespace emucov {
namespace {

constexpr unsigned vector_size = 16;

/// The first node after an outcome that is no join, if only that outcome leads to it; otherwise no_node.
std::uint32_t arm_after(const std::vector<FlowNode>& nodes, std::uint32_t node) {
    while (nodes[node].successors.size() == 1 && nodes[nodes[node].successors.front()].predecessors.size() == 1) {
        node = nodes[node].successors.front();
        if (nodes[node].kind != FlowNode::Kind::Join) {
            return node;
        }
    }
    return no_node;
}

} // namespace

bool stores_blend(const MachineGraph& machine, const CopyEvidence& copy, std::uint32_t index, std::uint32_t node) {
    constexpr std::uint32_t longest_look_back = 16;
    constexpr std::uint32_t longest_block = 256;
    const Instruction& instruction = machine.code.instructions[index];
    if (instruction.writes.size < vector_size || instruction.predicated || machine.code.steps[index].is_masked_off) {
        return false;
    }
    const std::vector<FlowNode>& nodes = copy.graph->nodes;
    for (std::uint32_t steps = 0;
         steps < longest_look_back && !nodes[node].is_fork() && nodes[node].predecessors.size() == 1; ++steps) {
        node = nodes[node].predecessors.front();
    }
    if (nodes[node].kind != FlowNode::Kind::Condition || nodes[node].tests_loop) {
        return false;
    }
    const std::uint32_t end = machine.next_anchor(index);
    bool follows_test = false;
    for (const CopyEvidence::Row& row : copy.rows | std::views::reverse | std::views::take(longest_block)) {
        follows_test |= row.node == node && machine.next_anchor(row.index) == end;
    }
    if (!follows_test || instruction.access_mask == 0) {
        return follows_test;
    }
    // SVE's and Helium's stores can all have a mask, which may be that of the loop. It is taken to be so if both
    // arms have statements, and there is only one store for them.
    const std::uint32_t last = std::min(machine.code.size(), index + longest_block);
    for (std::uint32_t other = index - std::min(index, longest_block); other < last; ++other) {
        if (other != index && machine.next_anchor(other) == end &&
            machine.code.instructions[other].writes.size >= vector_size) {
            return false;
        }
    }
    return std::ranges::all_of(nodes[node].successors,
                               [&](std::uint32_t outcome) { return arm_after(nodes, outcome) != no_node; });
}

bool may_be_selected(const MachineGraph& machine, std::uint32_t index) {
    constexpr std::uint32_t reach = 64;
    const std::uint32_t end = std::min(machine.code.size(), index + reach);
    for (std::uint32_t other = index - std::min(index, reach); other < end; ++other) {
        const Instruction& instruction = machine.code.instructions[other];
        const bool is_vector =
            std::max(instruction.reads.size, instruction.writes.size) >= vector_size || instruction.access_mask != 0;
        const bool chooses = other >= index && (instruction.selects ||
                                                (other != index && instruction.predicated && !instruction.conditional));
        if ((is_vector || chooses) && machine.next_anchor(other) == machine.next_anchor(index)) {
            return true;
        }
    }
    return false;
}

std::vector<bool> find_open_twins(const CopyEvidence& copy, const std::vector<Verdict>& verdicts) {
    constexpr std::uint32_t longest_statement = 64;
    const FlowGraph& graph = *copy.graph;
    std::map<std::string, std::vector<std::uint32_t>> by_text;
    for (std::uint32_t node = 0; node < graph.nodes.size(); ++node) {
        const FlowNode& written = graph.nodes[node];
        if ((verdicts[node].undecided() || (verdicts[node].ran && !copy.nodes[node].has_code)) &&
            written.kind == FlowNode::Kind::Statement && !written.is_jump &&
            written.last - written.first <= longest_statement) {
            by_text[spell(graph.tokens, written.first, written.last)].push_back(node);
        }
    }
    std::vector<bool> has_twin(graph.nodes.size());
    for (const auto& [text, alike] : by_text) {
        if (std::ranges::any_of(alike, [&](std::uint32_t node) { return !copy.nodes[node].has_code; })) {
            for (const std::uint32_t node : alike) {
                has_twin[node] = alike.size() > 1;
            }
        }
    }
    return has_twin;
}

} // namespace emucov
