// Unoptimised, GCC gives each condition a jump of its own, in order, but often with the wrong column. The order and
// the shape of the jumps then tell which is which.

#include "report/verdicts/unoptimised_gcc.hpp"

#include "report/verdicts/moved_jumps.hpp"
#include "report/verdicts/polarity.hpp"
#include "report/verdicts/register_constants.hpp"

#include <algorithm>
#include <array>
#include <map>

namespace emucov {
namespace {

/// Unoptimised, G++ computes a decision that has calls as 1 or 0, destroys its temporaries, and then tests that value.
/// It keeps more such flags for the temporaries of conditions that may be skipped. Their jumps test no condition.
void drop_tests_of_flags(const MachineGraph& machine, CopyEvidence& copy) {
    const FlowGraph& graph = *copy.graph;
    std::set<std::uint32_t> emptied;
    const auto is_test = [&](const CopyEvidence::Anchor& anchor) {
        return anchor.own && !anchor.is_call && anchor.node < graph.nodes.size() &&
               graph.nodes[anchor.node].decision != no_node;
    };
    for (CopyEvidence::Anchor& anchor : copy.anchors) {
        if (is_test(anchor) && graph.decisions[graph.nodes[anchor.node].decision].conditions.size() > 1 &&
            !anchor.in_macro && tests_flag(machine, anchor.index)) {
            emptied.insert(std::exchange(anchor.node, no_node));
        }
    }
    forget_lost_jumps(std::move(emptied), copy);
}

/// Unoptimised, GCC gives each condition one jump, in the order of evaluation, but may place several at one operator.
/// If a decision has as many jumps as conditions, and some condition has none, the order tells which is which.
void pair_jumps_in_order(CopyEvidence& copy) {
    const std::vector<FlowNode>& nodes = copy.graph->nodes;
    std::map<std::uint32_t, std::vector<CopyEvidence::Anchor*>> jumps; // By decision.
    for (CopyEvidence::Anchor& anchor : copy.anchors) {
        if (anchor.own && !anchor.is_call && anchor.node < nodes.size() && nodes[anchor.node].decision != no_node) {
            jumps[nodes[anchor.node].decision].push_back(&anchor);
        }
    }
    const auto is_plain = [&](std::uint32_t node) { return !nodes[node].has_macro && !nodes[node].looks_constant; };
    const auto has_jump = [&](std::uint32_t node) { return copy.nodes[node].has_branch; };
    for (const auto& [decision, anchors] : jumps) {
        const std::vector<std::uint32_t>& conditions = copy.graph->decisions[decision].conditions;
        if (anchors.size() != conditions.size() || !std::ranges::all_of(conditions, is_plain) ||
            std::ranges::all_of(conditions, has_jump)) {
            continue;
        }
        for (std::size_t position = 0; position < anchors.size(); ++position) {
            anchors[position]->node = conditions[position];
            NodeEvidence& seen = copy.nodes[conditions[position]];
            seen.has_branch = seen.has_code = true;
        }
    }
}

/// GCC puts the first jump of a loop's test, or of a Boolean value, at the expression's outermost operator.
void move_first_jumps(CopyEvidence& copy) {
    std::map<std::uint32_t, CopyEvidence::Anchor*> firsts; // By decision.
    for (CopyEvidence::Anchor& anchor : copy.anchors) {
        if (!anchor.own || anchor.is_call || anchor.node >= copy.nodes.size() ||
            copy.graph->nodes[anchor.node].decision == no_node) {
            continue;
        }
        const std::uint32_t decision = copy.graph->nodes[anchor.node].decision;
        const std::uint32_t condition = copy.graph->decisions[decision].conditions.front();
        CopyEvidence::Anchor* first = firsts.try_emplace(decision, &anchor).first->second;
        NodeEvidence& seen = copy.nodes[condition];
        if (first != &anchor && first->node == anchor.node && !seen.has_branch &&
            !copy.graph->nodes[condition].looks_constant) {
            first->node = condition;
            seen.has_branch = seen.has_code = true;
        }
    }
}

/// Unoptimised, GCC puts all the jumps of `a ? 1 : b ? 2 : 3` at the first colon. The operands keep their places.
void move_chained_jumps(const MachineGraph& machine, CopyEvidence& copy) {
    const std::vector<FlowNode>& nodes = copy.graph->nodes;
    for (std::size_t position = 1; position < copy.anchors.size(); ++position) {
        CopyEvidence::Anchor& jump = copy.anchors[position];
        if (!jump.own || jump.is_call || jump.node >= nodes.size() ||
            nodes[jump.node].kind != FlowNode::Kind::Condition) {
            continue;
        }
        const std::uint32_t before = copy.anchors[position - 1].index;
        for (auto row = std::ranges::upper_bound(copy.rows, before, {}, &CopyEvidence::Row::index);
             row != copy.rows.end() && row->index < jump.index; ++row) {
            const FlowNode& test = nodes[row->node];
            if (row->node > jump.node && test.kind == FlowNode::Kind::Condition && test.outer != no_node &&
                test.outer == nodes[jump.node].outer && test.decision != nodes[jump.node].decision &&
                !copy.nodes[row->node].has_branch && machine.next_anchor(row->index) == jump.index) {
                jump.node = row->node;
                copy.nodes[row->node].has_branch = true;
                break;
            }
        }
    }
}

/// The first condition that an outcome leads to inside the same statement, if that has no jump; otherwise no_node.
std::uint32_t untested_after(const CopyEvidence& copy, std::uint32_t outcome) {
    const std::vector<FlowNode>& nodes = copy.graph->nodes;
    const std::uint32_t fork = nodes[outcome].predecessors.front();
    std::uint32_t node = outcome;
    do {
        node = nodes[node].successors.empty() ? no_node : nodes[node].successors.front();
    } while (node != no_node && nodes[node].kind == FlowNode::Kind::Join && nodes[node].predecessors.size() == 1);
    const bool is_untested = node != no_node && nodes[node].kind == FlowNode::Kind::Condition &&
                             !nodes[node].looks_constant && !copy.nodes[node].has_branch &&
                             !copy.nodes[node].has_select && copy.graph->outermost(node) == copy.graph->outermost(fork);
    return is_untested ? node : no_node;
}

} // namespace

void place_unoptimised_jumps(const MachineGraph& machine, CopyEvidence& copy) {
    drop_tests_of_flags(machine, copy);
    move_chained_jumps(machine, copy);
    pair_jumps_in_order(copy);
    move_first_jumps(copy);
}

void spread_nested_choices(const MachineGraph& machine, std::span<const SourceComparison> comparisons,
                           CopyEvidence& copy) {
    const std::vector<FlowNode>& nodes = copy.graph->nodes;
    std::map<std::uint32_t, std::uint32_t> moved_from; // By jump.
    for (const CopyEvidence::Anchor& jump : copy.anchors) {
        const std::span<const MachineGraph::Arc> arcs = machine.arcs_from(jump.index);
        if (!jump.own || jump.node >= nodes.size() || nodes[jump.node].kind != FlowNode::Kind::Condition ||
            nodes[jump.node].outer == no_node || nodes[jump.node].has_macro || arcs.size() != 2) {
            continue;
        }
        const std::uint32_t placed_at = moved_from.try_emplace(jump.index, jump.node).first->second;
        std::array<CopyEvidence::Anchor*, 2> jumps{};
        std::array<std::uint32_t, 2> conditions{};
        for (const std::size_t side : {0, 1}) {
            const std::uint32_t index = arcs[side].to != no_index ? machine.next_anchor(arcs[side].to) : no_index;
            const auto next = std::ranges::lower_bound(copy.anchors, index, {}, &CopyEvidence::Anchor::index);
            const bool is_misplaced = next != copy.anchors.end() && next->index == index && index > jump.index &&
                                      next->own && !next->is_call && next->node == placed_at;
            jumps[side] = is_misplaced ? &*next : nullptr;
            conditions[side] = untested_after(copy, nodes[jump.node].successors[side]);
        }
        const std::optional<bool> polarity =
            (jumps[0] == nullptr) != (jumps[1] == nullptr) && (conditions[0] == no_node) != (conditions[1] == no_node)
                ? (jumps[0] == nullptr) == (conditions[0] == no_node)
                : polarity_in(machine, comparisons, copy, jump.index, jump.node);
        for (std::size_t side = 0; side < 2 && polarity; ++side) {
            if (const std::uint32_t condition = conditions[*polarity ? side : 1 - side];
                jumps[side] != nullptr && condition != no_node) {
                moved_from[jumps[side]->index] = std::exchange(jumps[side]->node, condition);
                copy.nodes[condition].has_branch = copy.nodes[condition].has_code = true;
            }
        }
    }
}

} // namespace emucov
