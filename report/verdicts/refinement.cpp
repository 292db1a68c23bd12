// Corrects and completes the evidence that evidence.cpp has taken from the line table, one copy at a time.

#include "report/verdicts/refinement.hpp"

#include "report/verdicts/borrowed_anchors.hpp"
#include "report/verdicts/checked_switches.hpp"
#include "report/verdicts/columnless_decisions.hpp"
#include "report/verdicts/conditional_calls.hpp"
#include "report/verdicts/dispatch.hpp"
#include "report/verdicts/handlers.hpp"
#include "report/verdicts/merged_decisions.hpp"
#include "report/verdicts/moved_jumps.hpp"
#include "report/verdicts/polarity.hpp"
#include "report/verdicts/register_constants.hpp"
#include "report/verdicts/tested_arms.hpp"
#include "report/verdicts/try_operators.hpp"
#include "report/verdicts/unoptimised_gcc.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

namespace emucov {
namespace {

/// A select that gives a function's result is often placed at its closing brace, or nowhere. It is known only if it
/// is the one such select, and one condition lacks a test.
void place_lone_select(CopyEvidence& copy) {
    const auto is_unplaced = [](const CopyEvidence::Select& select) { return select.node == no_node; };
    if (std::ranges::count_if(copy.selects, is_unplaced) == 1) {
        std::vector<std::uint32_t> untested;
        for (std::uint32_t node = 0; node < copy.nodes.size(); ++node) {
            const FlowNode& written = copy.graph->nodes[node];
            const NodeEvidence& seen = copy.nodes[node];
            if (written.is_fork() && !written.looks_constant && !seen.has_branch && !seen.has_select &&
                !seen.has_inlined_branch) {
                untested.push_back(node);
            }
        }
        if (untested.size() == 1) {
            std::ranges::find_if(copy.selects, is_unplaced)->node = untested.front();
            copy.nodes[untested.front()].has_select = true;
        }
    }
    std::erase_if(copy.selects, is_unplaced);
}

/// On ARM, GCC compares two 64-bit numbers for equality with `cmp; it eq; cmpeq`. That the upper halves were equal is
/// no outcome of the condition.
void drop_predicates_of_wide_tests(const MachineGraph& machine, CopyEvidence& copy) {
    std::erase_if(copy.selects, [&](const CopyEvidence::Select& select) {
        const Instruction& instruction = machine.code.instructions[select.index];
        const std::uint32_t decision = select.node != no_node ? copy.graph->nodes[select.node].decision : no_node;
        if (!instruction.predicated || !instruction.sets_flags || decision == no_node ||
            copy.graph->decisions[decision].conditions.size() != 1 || copy.graph->nodes[select.node].has_macro) {
            return false;
        }
        const lifted::Operation& comparison = machine.operation(select.index);
        if (comparison.condition != lifted::Condition::Equal || comparison.destination.is_register()) {
            return false;
        }
        copy.nodes[select.node].has_select = !copy.nodes[select.node].has_branch;
        return true;
    });
}

/// GCC may place a select and its comparison at the statement that uses the result. It then belongs to a
/// condition shortly before that statement which has no test and makes the same comparison: its guard, or else the only
/// one. Failing that it belongs to its guard anyway.
void place_stray_selects(const MachineGraph& machine, std::span<const SourceComparison> comparisons,
                         CopyEvidence& copy) {
    constexpr std::uint32_t most_nodes_back = 16;
    constexpr std::uint32_t longest_statement = 100;
    const FlowGraph& graph = *copy.graph;
    const auto compares = [](const Token& token) { return is_among(token.text, " == != < <= > >= ! "); };
    std::vector<CopyEvidence::Select> placed;
    for (CopyEvidence::Select select : copy.stray_selects) {
        const FlowNode& statement = graph.nodes[select.node];
        if (select.held + select.failed == 0 || statement.last - statement.first > longest_statement ||
            std::ranges::any_of(graph.tokens.subspan(statement.first, statement.last - statement.first), compares)) {
            continue;
        }
        std::vector<std::uint32_t> candidates;
        for (std::uint32_t node = select.node - std::min(select.node, most_nodes_back); node < select.node; ++node) {
            const NodeEvidence& seen = copy.nodes[node];
            if (comparisons[node].constant && !seen.has_branch && !seen.has_select && !seen.is_dispatched &&
                polarity_in(machine, comparisons, copy, select.index, node).has_value()) {
                candidates.push_back(node);
            }
        }
        const std::uint32_t guard = copy.guard_of(select.node);
        if (std::ranges::count(candidates, guard) != 0) {
            candidates = {guard};
        } else if (candidates.empty() && guard != no_node) {
            const FlowNode& test = graph.nodes[guard];
            const NodeEvidence& seen = copy.nodes[guard];
            if (test.kind == FlowNode::Kind::Condition && !test.looks_constant && !test.tests_loop &&
                !statement.has_macro && !seen.has_branch && !seen.has_inlined_branch && !seen.has_select &&
                !seen.is_dispatched) {
                candidates.push_back(guard);
            }
        }
        if (candidates.size() == 1) {
            select.node = candidates.front();
            placed.push_back(select);
        }
    }
    for (const CopyEvidence::Select& select : placed) {
        copy.nodes[select.node].has_select = true;
        copy.selects.push_back(select);
    }
}

/// Refutes each outcome that the selects of its condition never had, if no jump tests that condition.
void orient_selects(const MachineGraph& machine, std::span<const SourceComparison> comparisons, CopyEvidence& copy) {
    std::map<std::uint32_t, std::array<std::uint64_t, 2>> totals; // By condition, the most times true and false.
    for (CopyEvidence::Select& select : copy.selects) {
        const std::optional<bool> polarity = polarity_in(machine, comparisons, copy, select.index, select.node);
        select.has_polarity = polarity.has_value();
        if (polarity == false) {
            std::swap(select.held, select.failed);
        }
        const SourceComparison& written = comparisons[select.node];
        if (!polarity) {
            select.is_too_high.fill(copy.optimised && !copy.nodes[select.node].has_inlined &&
                                    compares_otherwise(machine, select.index, written));
            continue;
        }
        if (const std::optional<bool> outcome = overcounted_outcome(machine, select.index, written)) {
            select.is_too_high[*outcome ? 0 : 1] = true;
        }
        totals[select.node][0] += select.held + (select.is_too_high[1] ? select.failed : 0);
        totals[select.node][1] += select.failed + (select.is_too_high[0] ? select.held : 0);
    }
    // Selects of one condition that run together must agree, or else some of them belong to other conditions.
    for (std::size_t position = 1; position < copy.selects.size(); ++position) {
        CopyEvidence::Select& one = copy.selects[position - 1];
        CopyEvidence::Select& other = copy.selects[position];
        // Without polarity, two that differ are more likely the rounds of an unrolled loop, unless they choose a value.
        const bool agree =
            one.held == other.held || (!(one.has_polarity && other.has_polarity) &&
                                       (one.held == other.failed || copy.graph->nodes[one.node].outer == no_node));
        if (one.node == other.node && !agree && machine.next_anchor(one.index) == machine.next_anchor(other.index)) {
            one.is_too_high = other.is_too_high = {true, true};
        }
    }
    for (const auto& [node, times] : totals) {
        const NodeEvidence& seen = copy.nodes[node];
        if (!seen.has_branch && !seen.is_dispatched && (times[0] == 0) != (times[1] == 0)) {
            copy.nodes[copy.graph->nodes[node].successors[times[0] == 0 ? 0 : 1]].is_refuted = true;
        }
    }
}

void name_callees(const MachineGraph& machine, CopyEvidence& copy) {
    std::set<std::string_view> written;
    for (const FlowNode& node : copy.graph->nodes) {
        written.insert(node.callees.begin(), node.callees.end());
    }
    for (CopyEvidence::Anchor& anchor : copy.anchors) {
        const bool matters = anchor.own && anchor.is_call && machine.code.steps[anchor.index].count != 0;
        if (const auto name = matters ? written.find(machine.callee(anchor.index)) : written.end();
            name != written.end()) {
            anchor.callee = *name;
        } else if (matters && anchor.node == CopyEvidence::any_call && machine.callee(anchor.index).starts_with("__")) {
            // LLVM has moved a call that a library's macro makes, as `isspace` does to find its table.
            anchor.node = no_node;
        }
    }
}

} // namespace

void reassign_tests(const MachineGraph& machine, bool optimised, CopyEvidence& copy) {
    place_handlers(machine, copy);
    place_try_operators(machine, copy);
    place_jumps_without_columns(machine, copy);
    if (copy.from_gcc) {
        drop_predicates_of_wide_tests(machine, copy);
    }
    move_tests_off_constants(copy);
    move_tests_of_arms(machine, copy);
    if (!optimised && copy.from_gcc) {
        place_unoptimised_jumps(machine, copy);
    } else if (copy.from_gcc) {
        move_jumps_off_arms(copy);
        move_leading_jumps(machine, copy);
    } else if (!optimised) {
        pair_jumps_in_order(copy);
    }
    spread_jumps(machine, copy);
    place_lone_select(copy);
}

void interpret_tests(const MachineGraph& machine, std::span<const SourceComparison> comparisons, bool optimised,
                     CopyEvidence& copy) {
    if (optimised) {
        if (copy.holder != 0) {
            borrow_anchors(machine, copy);
        }
        name_callees(machine, copy);
        find_dispatches(machine, comparisons, copy);
        find_checked_switches(machine, comparisons, copy);
        place_stray_selects(machine, comparisons, copy);
        doubt_tests(machine, comparisons, copy);
    }
    if (copy.from_gcc) {
        spread_nested_choices(machine, comparisons, copy);
    }
    orient_selects(machine, comparisons, copy);
    for (CopyEvidence::Anchor& anchor : copy.anchors) {
        if (anchor.own && anchor.node < copy.nodes.size() && machine.code.instructions[anchor.index].conditional &&
            machine.code.steps[anchor.index].count != 0) {
            anchor.polarity = copy.graph->is_try(anchor.node)
                                  ? polarity_of_try(machine, anchor.index)
                                  : polarity_in(machine, comparisons, copy, anchor.index, anchor.node);
            // The optimiser may have replaced the value by a flag of either polarity.
            if (anchor.polarity && optimised && tests_flag(machine, anchor.index)) {
                anchor.polarity.reset();
            }
            if (!anchor.polarity && !optimised && copy.from_gcc &&
                comparisons[anchor.node].relation > SourceComparison::Relation::NotEqual) {
                anchor.polarity = polarity_by_layout(copy, anchor.node);
            }
        }
    }
    if (optimised) {
        place_conditional_calls(machine, copy);
    } else if (copy.from_gcc) {
        move_calls_to_first_arm(machine, copy);
    }
}

} // namespace emucov
