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

/// The test of a `?:` that is nested in a condition may be placed at that condition, which then has two jumps.
void move_nested_jumps(CopyEvidence& copy) {
    const std::vector<FlowNode>& nodes = copy.graph->nodes;
    std::map<std::uint32_t, std::vector<CopyEvidence::Anchor*>> jumps; // By node.
    for (CopyEvidence::Anchor& anchor : copy.anchors) {
        if (anchor.own && !anchor.is_call && !anchor.in_macro && anchor.node < nodes.size()) {
            jumps[anchor.node].push_back(&anchor);
        }
    }
    for (std::uint32_t node = 0; node < nodes.size(); ++node) {
        NodeEvidence& seen = copy.nodes[node];
        const auto outer = jumps.find(nodes[node].outer);
        if (nodes[node].kind == FlowNode::Kind::Condition && !nodes[node].looks_constant && !seen.has_branch &&
            !seen.has_select && outer != jumps.end() && outer->second.size() == 2 && nodes[outer->first].is_fork()) {
            outer->second.front()->node = node;
            outer->second.clear();
            seen.has_branch = seen.has_code = true;
        }
    }
}

/// The conditions of each statement that evaluates them in the order in which they are written, and has no macro that
/// may add others. A comma may separate arguments, which are evaluated in either order.
std::map<std::uint32_t, std::vector<std::uint32_t>> conditions_by_statement(const FlowGraph& graph) {
    std::map<std::uint32_t, std::vector<std::uint32_t>> conditions;
    std::set<std::uint32_t> unordered;
    for (std::uint32_t index = 0; index < graph.nodes.size(); ++index) {
        const FlowNode& node = graph.nodes[index];
        const bool is_condition = node.kind == FlowNode::Kind::Condition;
        if (node.has_macro || (is_condition && node.looks_constant) ||
            (node.outer != no_node && graph.nodes[node.outer].is_fork())) {
            unordered.insert(graph.outermost(index));
        } else if (is_condition && node.outer != no_node) {
            conditions[graph.outermost(index)].push_back(index);
        }
    }
    std::erase_if(conditions, [&](const auto& statement) {
        const std::uint32_t last = graph.nodes[statement.second.back()].first;
        std::uint32_t at = graph.nodes[statement.second.front()].first;
        while (at < last && graph.tokens[at].text != ",") {
            at = graph.tokens[at].opens() && graph.tokens[at].partner < last ? graph.tokens[at].partner + 1 : at + 1;
        }
        return unordered.contains(statement.first) || at < last;
    });
    return conditions;
}

/// The tests of a `?:` may have the place of any of its arms, or of another `?:` of the statement. If the statement has
/// one test for each of its conditions, they are in the same order. A minimum or a maximum has a select for its test.
void pair_tests_of_statements(const MachineGraph& machine, CopyEvidence& copy) {
    struct Test {
        std::uint32_t index = 0;
        std::uint32_t* node = nullptr;
        bool is_select = false;
    };
    std::map<std::uint32_t, std::vector<Test>> tests; // By statement.
    for (CopyEvidence::Anchor& anchor : copy.anchors) {
        if (anchor.written_in != no_node) {
            tests[copy.graph->outermost(anchor.written_in)].push_back({anchor.index, &anchor.node});
        }
    }
    for (CopyEvidence::Select& select : copy.selects) {
        if (select.node != no_node) {
            tests[copy.graph->outermost(select.node)].push_back({select.index, &select.node, true});
        }
    }
    const auto may_feed_jump = [&](const Test& test) {
        return test.is_select && (machine.code.instructions[test.index].predicated ||
                                  machine.operation(test.index).kind == lifted::Operation::Kind::SetIf);
    };
    const auto are_one_test = [](const Test& first, const Test& second) { return first.index + 1 == second.index; };
    for (const auto& [statement, conditions] : conditions_by_statement(*copy.graph)) {
        std::vector<Test>& own = tests[statement];
        std::ranges::sort(own, {}, &Test::index);
        if (own.size() != conditions.size() || std::ranges::any_of(own, may_feed_jump) ||
            std::ranges::adjacent_find(own, are_one_test) != own.end()) {
            continue;
        }
        for (std::size_t position = 0; position < own.size(); ++position) {
            *own[position].node = conditions[position];
            NodeEvidence& seen = copy.nodes[conditions[position]];
            seen.has_code = true;
            seen.has_select = own[position].is_select;
            seen.has_branch = !own[position].is_select;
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

/// The arm of a `?:` that an outcome leads straight to; no_node if that has a fork of its own.
std::uint32_t arm_after(const std::vector<FlowNode>& nodes, std::uint32_t outcome) {
    std::uint32_t node = outcome;
    while (!nodes[node].has_text() && nodes[node].successors.size() == 1 && nodes[node].predecessors.size() == 1) {
        node = nodes[node].successors.front();
    }
    return nodes[node].kind == FlowNode::Kind::Statement && nodes[node].outer != no_node &&
                   nodes[node].predecessors.size() == 1
               ? node
               : no_node;
}

enum class Simplicity : std::uint8_t { Unknown, Constant, Name, Expression };

Simplicity simplicity_of(const FlowGraph& graph, std::uint32_t arm) {
    const FlowNode& node = graph.nodes[arm];
    const Tokens tokens = graph.tokens.subspan(node.first, node.last - node.first);
    if (std::ranges::none_of(tokens, &Token::is_name)) {
        return Simplicity::Constant;
    }
    if (node.has_macro || std::ranges::any_of(tokens, [](const Token& token) {
            return token.is_name() && (is_in_capitals(token.text.substr(0, 2)) || token.text == "sizeof");
        })) {
        return Simplicity::Unknown;
    }
    const bool computes = !node.callees.empty() || std::ranges::any_of(tokens, [](const Token& token) {
        return is_among(token.text, " -> . [ + - * / % ");
    });
    return computes ? Simplicity::Expression : tokens.size() == 1 ? Simplicity::Name : Simplicity::Unknown;
}

} // namespace

void move_calls_to_first_arm(const MachineGraph& machine, CopyEvidence& copy) {
    const std::vector<FlowNode>& nodes = copy.graph->nodes;
    for (auto jump = copy.anchors.begin(); jump != copy.anchors.end(); ++jump) {
        if (!jump->own || jump->is_call || jump->node >= nodes.size() ||
            nodes[jump->node].kind != FlowNode::Kind::Condition || jump->polarity != false) {
            continue;
        }
        const std::uint32_t first = arm_after(nodes, nodes[jump->node].successors[0]);
        const std::uint32_t last = arm_after(nodes, nodes[jump->node].successors[1]);
        if (first == no_node || last == no_node || first > last) {
            continue;
        }
        // The first arm is the code that the jump skips.
        auto call = jump + 1;
        bool has_moved = false;
        for (; call != copy.anchors.end() && call->index < machine.code.steps[jump->index].target && call->is_call;
             ++call) {
            if (call->own && call->node == last) {
                call->node = first;
                has_moved = copy.nodes[first].has_call = copy.nodes[first].has_code = true;
                copy.nodes[first].max_count = copy.nodes[first].max_call_count = machine.code.steps[call->index].count;
            }
        }
        if (has_moved) {
            copy.nodes[last].has_call = call != copy.anchors.end() && call->is_call && call->node == last;
        }
    }
}

void place_unoptimised_jumps(const MachineGraph& machine, CopyEvidence& copy) {
    drop_tests_of_flags(machine, copy);
    move_chained_jumps(machine, copy);
    move_nested_jumps(copy);
    pair_jumps_in_order(copy);
    move_first_jumps(copy);
    pair_tests_of_statements(machine, copy);
}

std::optional<bool> polarity_by_layout(const CopyEvidence& copy, std::uint32_t condition) {
    const FlowGraph& graph = *copy.graph;
    const FlowNode& test = graph.nodes[condition];
    if (test.kind != FlowNode::Kind::Condition || test.outer == no_node || test.has_macro ||
        graph.decisions[test.decision].conditions.size() != 1) {
        return std::nullopt;
    }
    const std::uint32_t first = arm_after(graph.nodes, test.successors[0]);
    const std::uint32_t second = arm_after(graph.nodes, test.successors[1]);
    if (first == no_node) {
        return std::nullopt;
    }
    const Simplicity one = simplicity_of(graph, first);
    const Simplicity other = second != no_node ? simplicity_of(graph, second) : Simplicity::Expression;
    if (one == Simplicity::Expression || other == Simplicity::Constant) {
        return false;
    }
    return one == Simplicity::Constant && other != Simplicity::Unknown ? std::optional(true) : std::nullopt;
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
