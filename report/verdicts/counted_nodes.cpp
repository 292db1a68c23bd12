#include "report/verdicts/counted_nodes.hpp"

#include <algorithm>

namespace emucov {
namespace {

using Kind = FlowNode::Kind;

/// Whether a statement that does something may have no code. That of an `async fn` has none if nothing polls it.
bool may_lack_code(const ParsedFunction& function) {
    return function.optimised || (function.is_async && !function.has_async_body);
}

/// Without an optimiser, any test that is not constant has code. With one, the way that it is written has to tell.
bool is_constant(const ParsedFunction& function, std::uint32_t fork) {
    const FlowNode& node = function.graph.nodes[fork];
    const ParsedFunction::Node& seen = function.nodes[fork];
    if (node.kind == Kind::Macro || seen.has_decision) {
        return false;
    }
    return node.looks_constant ? !seen.has_code || !node.has_effect : !seen.has_code && !may_lack_code(function);
}

/// The first node from here on that `stops`, or else the next fork, join or end.
template <typename Stops>
std::uint32_t next_along(const FlowGraph& graph, std::uint32_t node, bool passes_joins, Stops stops) {
    // The limit ends a walk round a loop that has nothing in it.
    constexpr int longest_walk = 200;
    for (int length = 0; length < longest_walk && !stops(node) && graph.nodes[node].successors.size() == 1; ++length) {
        node = graph.nodes[node].successors.front();
        if (!passes_joins && graph.nodes[node].predecessors.size() > 1) {
            break;
        }
    }
    return node;
}

/// Whether the compiler kept what an outcome of a constant condition leads to: it has code, or nothing that needs any.
bool is_kept(const ParsedFunction& function, std::uint32_t outcome) {
    const FlowGraph& graph = function.graph;
    const std::uint32_t first = next_along(graph, outcome, false, [&](std::uint32_t node) {
        return function.nodes[node].has_code || graph.nodes[node].does_work;
    });
    const FlowNode& node = graph.nodes[first];
    return function.nodes[first].has_code || !node.has_text() || (node.is_fork() && node.looks_constant);
}

/// Whether a jump goes where the other way of its test goes anyway, as in `if (err) goto out; out:`. Even without an
/// optimiser, GCC leaves no code for it.
bool is_idle_jump(const ParsedFunction& function, std::uint32_t jump) {
    const std::vector<FlowNode>& nodes = function.graph.nodes;
    std::uint32_t outcome = jump;
    for (int steps = 0; steps < 2 && nodes[outcome].predecessors.size() == 1; ++steps) {
        outcome = nodes[outcome].predecessors.front();
    }
    if (may_lack_code(function) || function.nodes[jump].has_code || nodes[outcome].kind != Kind::Outcome) {
        return false;
    }
    const auto next_code = [&](std::uint32_t from) {
        return next_along(function.graph, from, true,
                          [&](std::uint32_t each) { return function.nodes[each].has_code; });
    };
    // Only the last outcome is tried, which is the default of a switch, so that many cases take linear time.
    const std::uint32_t fork = nodes[outcome].predecessors.front();
    const std::vector<std::uint32_t>& all = nodes[fork].successors;
    const bool is_tested = nodes[fork].kind != Kind::Switch && function.nodes[fork].has_decision;
    return function.has_copy && !is_tested && all.back() != outcome && next_code(all.back()) == next_code(jump);
}

} // namespace

std::vector<bool> live_nodes(const ParsedFunction& function) {
    const std::vector<FlowNode>& nodes = function.graph.nodes;
    std::vector<bool> is_live(nodes.size());
    std::vector<std::uint32_t> pending;
    const auto reach = [&](std::uint32_t node) {
        if (!is_live[node]) {
            is_live[node] = true;
            pending.push_back(node);
        }
    };
    reach(FlowGraph::entry);
    for (std::uint32_t node = 0; node < nodes.size(); ++node) {
        // An optimiser removes a `catch` if it sees that nothing throws.
        if (function.nodes[node].has_code ||
            (nodes[node].has_unknown_predecessor && (nodes[node].kind == Kind::Join || may_lack_code(function)))) {
            reach(node);
        }
    }
    while (!pending.empty()) {
        const std::uint32_t node = pending.back();
        pending.pop_back();
        const bool chooses_at_compile_time = nodes[node].is_fork() && is_constant(function, node);
        for (const std::uint32_t next : nodes[node].successors) {
            if (!function.nodes[node].never_returns && (!chooses_at_compile_time || is_kept(function, next))) {
                reach(next);
            }
        }
    }
    return is_live;
}

std::vector<bool> counted_nodes(const ParsedFunction& function) {
    const FlowGraph& graph = function.graph;
    std::vector<bool> counted = live_nodes(function);
    for (std::uint32_t index = 0; index < counted.size(); ++index) {
        const FlowNode& node = graph.nodes[index];
        const bool has_code = function.nodes[index].has_code;
        if (node.kind == Kind::Statement || node.kind == Kind::Macro) {
            const bool is_arm = node.outer != no_node && !node.has_macro;
            // Of a function that has no code at all, nothing shows which definition a macro had.
            const bool may_work = node.does_work || is_arm || (function.was_removed && node.has_macro && node.may_work);
            const bool needs_no_code =
                node.is_jump ? !is_idle_jump(function, index) : may_lack_code(function) && may_work;
            counted[index] = counted[index] && (has_code || needs_no_code || node.has_unknown_predecessor);
        } else {
            counted[index] = counted[index] && node.is_fork() && !is_constant(function, index);
        }
    }
    // A test with nothing under it, as in `if (verbose) LOG(...)` where the macro is empty, is no decision.
    for (std::uint32_t index = counted.size(); index-- > 0;) {
        const FlowNode& node = graph.nodes[index];
        if (counted[index] && node.kind == Kind::Condition && node.outer == no_node && !node.tests_loop &&
            !function.nodes[index].has_decision &&
            (!function.nodes[index].has_code || (!may_lack_code(function) && function.has_copy))) {
            const auto is_counted = [&](std::uint32_t each) { return counted[each]; };
            counted[index] = next_along(graph, node.successors[0], true, is_counted) !=
                             next_along(graph, node.successors[1], true, is_counted);
        }
    }
    return counted;
}

} // namespace emucov
