// A compiler may test the value of an arm of `?:`, and give that test the place of the `?:` itself.
//
// - For `if (p ? odd(p) : even(q))`, Clang jumps on each arm. Those jumps decide the whole condition, not `p`.
// - GCC turns `p ? odd(p) : false` into `p && odd(p)`, whether that is a condition or a value.

#include "report/verdicts/tested_arms.hpp"

#include "report/verdicts/moved_jumps.hpp"

#include <algorithm>
#include <map>

namespace emucov {
namespace {

using Anchor = CopyEvidence::Anchor;

/// Whether a decision is the test of a `?:` of which exactly one arm is a Boolean constant.
bool has_one_boolean_arm(const FlowGraph& graph, const FlowDecision& test, bool allows_forks) {
    int constants = 0;
    for (const std::uint32_t outcome : graph.nodes[test.conditions.back()].successors) {
        std::uint32_t arm = outcome;
        while (!graph.nodes[arm].has_text() && graph.nodes[arm].successors.size() == 1) {
            arm = graph.nodes[arm].successors.front();
        }
        const FlowNode& written = graph.nodes[arm];
        if ((written.kind != FlowNode::Kind::Statement && !allows_forks) || written.outer == no_node) {
            return false;
        }
        const bool is_one_word = written.last == written.first + 1;
        constants += is_one_word && is_among(graph.tokens[written.first].text, " 0 1 false true FALSE TRUE ") ? 1 : 0;
    }
    return constants == 1;
}

/// The decision that is nested in each condition; no_node if the condition has several.
std::map<std::uint32_t, std::uint32_t> choices_in_conditions(const FlowGraph& graph) {
    std::map<std::uint32_t, std::uint32_t> choices;
    for (std::uint32_t decision = 0; decision < graph.decisions.size(); ++decision) {
        const std::vector<std::uint32_t>& conditions = graph.decisions[decision].conditions;
        const std::uint32_t outer = conditions.empty() ? no_node : graph.nodes[conditions.front()].outer;
        if (outer != no_node && graph.nodes[outer].kind == FlowNode::Kind::Condition) {
            const auto [known, is_new] = choices.try_emplace(outer, decision);
            known->second = is_new ? decision : no_node;
        }
    }
    return choices;
}

void place(Anchor& jump, std::uint32_t node, CopyEvidence& copy) {
    jump.node = node;
    if (node != no_node) {
        copy.nodes[node].has_branch = copy.nodes[node].has_code = true;
    }
}

/// Unoptimised, the conditions of the nested test come first, and each has one jump.
void place_in_order(const FlowDecision& test, std::uint32_t outer, std::span<Anchor* const> jumps, CopyEvidence& copy) {
    const std::size_t count = test.conditions.size();
    const auto are_one_test = [](const Anchor* first, const Anchor* second) {
        return first->index + 1 == second->index;
    };
    if (jumps.size() <= count || jumps.size() > count + (copy.from_gcc ? 1 : 2) ||
        std::ranges::adjacent_find(jumps, are_one_test) != jumps.end()) {
        return;
    }
    for (std::size_t position = 0; position < jumps.size(); ++position) {
        place(*jumps[position], position < count ? test.conditions[position] : outer, copy);
    }
}

bool chooses_constant(const MachineGraph& machine, std::uint32_t jump) {
    return std::ranges::all_of(machine.arcs_from(jump), [&](const MachineGraph::Arc& arc) {
        return arc.to != no_index && machine.operation(arc.to).kind == lifted::Operation::Kind::Move &&
               machine.operation(arc.to).left.is_constant();
    });
}

/// The jump that alone leads to a test, if a load or a call lies between them; otherwise no_index.
std::uint32_t jump_before_operand(const MachineGraph& machine, std::uint32_t test) {
    constexpr int longest_look_back = 16;
    bool has_operand = false;
    std::uint32_t at = test;
    for (int length = 0; length < longest_look_back && !machine.is_join(at); ++length) {
        const std::vector<std::uint32_t> sources = machine.came_from(at);
        if (sources.size() != 1) {
            break;
        }
        at = sources.front();
        const Instruction& instruction = machine.code.instructions[at];
        if (instruction.conditional) {
            return has_operand ? at : no_index;
        }
        has_operand |= instruction.flow == Flow::Call || instruction.reads.count != 0;
    }
    return no_index;
}

/// In optimised code, GCC's test of the arm is the one that follows another and the arm's own code.
void place_second_tests(const MachineGraph& machine, std::uint32_t condition, std::uint32_t outer,
                        std::span<Anchor* const> jumps, CopyEvidence& copy) {
    for (Anchor* jump : jumps) {
        const std::uint32_t before = jump_before_operand(machine, jump->index);
        const auto first = std::ranges::lower_bound(jumps, before, {}, &Anchor::index);
        if (first == jumps.end() || (*first)->index != before) {
            continue;
        }
        if (outer != no_node) {
            place(**first, condition, copy);
        }
        place(*jump, outer, copy);
    }
}

} // namespace

void move_tests_of_arms(const MachineGraph& machine, CopyEvidence& copy) {
    const FlowGraph& graph = *copy.graph;
    if (copy.anchors.size() < 2 || (copy.optimised && !copy.from_gcc)) {
        return;
    }
    const std::map<std::uint32_t, std::uint32_t> choices = choices_in_conditions(graph);
    std::map<std::uint32_t, std::vector<Anchor*>> jumps; // By the decision of the `?:`.
    for (Anchor& anchor : copy.anchors) {
        if (!anchor.own || anchor.is_call || anchor.in_macro || anchor.node >= graph.nodes.size()) {
            continue;
        }
        const FlowNode& node = graph.nodes[anchor.node];
        if (const auto choice = choices.find(anchor.node); choice != choices.end()) {
            jumps[choice->second].push_back(&anchor);
        } else if (node.decision != no_node && node.outer != no_node) {
            jumps[node.decision].push_back(&anchor);
        }
    }
    jumps.erase(no_node);
    std::set<std::uint32_t> emptied;
    for (auto& [decision, own] : jumps) {
        const FlowDecision& test = graph.decisions[decision];
        const auto choice = choices.find(graph.nodes[test.conditions.front()].outer);
        const std::uint32_t outer = choice != choices.end() && choice->second == decision ? choice->first : no_node;
        if (!copy.optimised && outer != no_node) {
            // G++ computes the value first, as 1 or 0, and then tests that.
            if (const std::size_t arm = test.conditions.size();
                copy.from_gcc && own.size() == arm + 2 && chooses_constant(machine, own[arm]->index)) {
                emptied.insert(std::exchange(own[arm]->node, no_node));
                own.erase(own.end() - 2);
            }
            place_in_order(test, outer, own, copy);
        } else if (!copy.from_gcc || own.size() <= test.conditions.size() ||
                   !has_one_boolean_arm(graph, test, copy.optimised)) {
            continue;
        } else if (copy.optimised && test.conditions.size() == 1) {
            place_second_tests(machine, test.conditions.front(), outer, own, copy);
        } else if (!copy.optimised && chooses_constant(machine, own.back()->index)) {
            emptied.insert(std::exchange(own.back()->node, no_node));
        }
    }
    forget_lost_jumps(std::move(emptied), copy);
}

} // namespace emucov
