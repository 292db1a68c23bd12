#include "report/verdicts/path_costs.hpp"

#include <algorithm>
#include <ranges>

namespace emucov::path_cost {
namespace {

int of_passing_node(const FlowNode& node, const NodeEvidence& evidence, bool optimised) {
    const bool always_calls = (evidence.has_call || evidence.has_inlined_call) && !evidence.has_branch &&
                              !(optimised && evidence.has_hidden_branch) && !evidence.has_inlined_branch &&
                              !node.has_macro;
    // An inlined function has lost its test to jump threading if it stored more often than it called.
    const bool may_skip_calls = optimised && !evidence.has_call && evidence.max_store_count > evidence.max_call_count;
    if ((always_calls && !may_skip_calls) || evidence.was_masked_off()) {
        return impossible;
    }
    if (evidence.is_refuted) {
        return refuted;
    }
    if (evidence.is_dead) {
        return unlikely;
    }
    if (evidence.has_code_elsewhere && !optimised) {
        return 0;
    }
    if (!optimised) {
        if (evidence.has_anchor() || (evidence.has_own_code && evidence.max_count == 0)) {
            return impossible;
        }
        const bool needs_code = (node.does_work && !node.is_jump) || (node.tests_loop && !node.looks_constant);
        return (evidence.has_code ? evidence.max_count == 0 : needs_code) ? unlikely : 0;
    }
    if (evidence.is_dispatched && !evidence.has_anchor()) {
        return 0;
    }
    if (evidence.has_call && evidence.max_count == 0 && !node.has_macro && !evidence.has_inlined) {
        return impossible;
    }
    // Where GCC threads a jump past a test, it keeps the test's statement mark on the new path.
    if (evidence.has_anchor() && evidence.was_skipped()) {
        return suspicious;
    }
    const bool never_ran = evidence.has_code ? evidence.max_count == 0 : evidence.was_skipped();
    const bool lacks_code = evidence.needs_code && !evidence.has_code && !evidence.has_mark && !evidence.has_inlined;
    return evidence.has_anchor() || never_ran || lacks_code ? unlikely : 0;
}

bool has_same_text(const FlowGraph& graph, const FlowNode& one, const FlowNode& other) {
    const auto text = [&](const FlowNode& node) { return graph.tokens.subspan(node.first, node.last - node.first); };
    return std::ranges::equal(text(one), text(other), {}, &Token::text, &Token::text);
}

/// Whether a node is written like the one that an anchor is placed in, and has no such anchor of its own.
bool is_twin(const CopyEvidence& copy, const CopyEvidence::Anchor& anchor, std::uint32_t index) {
    const FlowNode& node = copy.graph->nodes[index];
    const FlowNode& named = copy.graph->nodes[anchor.node];
    const NodeEvidence& evidence = copy.nodes[index];
    const bool calls_same = !anchor.callee.empty() ? std::ranges::count(node.callees, anchor.callee) != 0
                                                   : !node.callees.empty() && !named.callees.empty() &&
                                                         node.callees.front() == named.callees.front();
    if (!anchor.own) {
        return calls_same && !evidence.has_inlined_anchor();
    }
    if (anchor.is_call) {
        return calls_same &&
               (!evidence.has_call || node.has_macro || (!anchor.callee.empty() && node.callees.size() > 1));
    }
    return !evidence.has_branch && node.kind == named.kind &&
           (has_same_text(*copy.graph, node, named) ||
            (calls_same && node.has_macro && node.last - node.first == named.last - named.first));
}

} // namespace

std::vector<int> of_passing(const CopyEvidence& copy, bool optimised) {
    std::vector<int> costs(copy.nodes.size());
    for (std::size_t node = 0; node < costs.size(); ++node) {
        costs[node] = of_passing_node(copy.graph->nodes[node], copy.nodes[node], optimised);
    }
    for (std::uint32_t node = 0; node < costs.size() && !optimised; ++node) {
        // Even unoptimised, Clang selects between constants, which then have no code of their own.
        const bool is_bare_arm = copy.graph->nodes[node].outer != no_node && !copy.nodes[node].has_code;
        if (const std::uint32_t guard = is_bare_arm ? copy.guard_of(node) : no_node;
            guard != no_node && copy.nodes[guard].has_select && costs[node] == unlikely) {
            costs[node] = 0;
        }
    }
    // The statements of a straight run are skipped or merged together, so only the first one pays.
    const std::vector<int> full = costs;
    for (std::uint32_t node = 0; node < costs.size() && optimised; ++node) {
        const FlowNode& written = copy.graph->nodes[node];
        if (full[node] == unlikely && written.kind == FlowNode::Kind::Statement && !copy.nodes[node].has_anchor() &&
            written.predecessors.size() == 1 && full[written.predecessors.front()] == unlikely &&
            !copy.nodes[written.predecessors.front()].has_anchor() && !copy.nodes[node].has_code) {
            costs[node] = 0;
        }
    }
    // Entering a loop in the middle of its test is one trick, so the conditions after the first cost less to skip.
    for (const FlowDecision& decision : copy.graph->decisions) {
        for (const std::uint32_t condition : decision.conditions | std::views::drop(1)) {
            if (optimised && copy.graph->nodes[condition].tests_loop && costs[condition] == unlikely) {
                costs[condition] = unlikely / 2;
            }
        }
    }
    return costs;
}

int of_ending(const CopyEvidence& copy, bool optimised, const CopyEvidence::Anchor* target, std::uint32_t node,
              bool any_may_be_twin) {
    if (target == nullptr) {
        return node == FlowGraph::exit ? 0 : impossible;
    }
    if (target->is_borrowed && node == FlowGraph::exit) {
        return twin;
    }
    const FlowNode& written = copy.graph->nodes[node];
    const NodeEvidence& evidence = copy.nodes[node];
    if (node == target->node) {
        return evidence.was_skipped() ? suspicious : 0;
    }
    if (!optimised || !written.has_text() || target->node == CopyEvidence::split_part_call) {
        return impossible;
    }
    if (target->node == CopyEvidence::any_call) {
        if (!target->callee.empty()) {
            return std::ranges::count(written.callees, target->callee) == 0 ? impossible
                   : evidence.has_call                                      ? unlikely
                                                                            : 0;
        }
        if (written.callees.empty() || evidence.has_call) {
            return impossible;
        }
        return written.has_effect ? 0 : evidence.has_anchor() ? impossible : twin;
    }
    if (is_twin(copy, *target, node)) {
        return twin;
    }
    const bool could_share = target->is_call || !target->own ? written.has_effect && !written.callees.empty()
                                                             : written.is_fork() && !written.looks_constant;
    const bool is_candidate = any_may_be_twin || copy.nodes[target->node].was_skipped();
    return is_candidate && could_share && !evidence.has_anchor() ? any_twin : impossible;
}

} // namespace emucov::path_cost
