// Every `catch` starts with a call of `__cxa_begin_catch` and ends with one of `__cxa_end_catch`. GCC gives the first
// the place of the `catch`. Clang gives it any place, and that of the handler's closing brace to the second. If the
// handler only jumps or returns a constant, those two calls are all its code.

#include "report/verdicts/handlers.hpp"

#include <algorithm>
#include <map>

namespace emucov {
namespace {

using Anchor = CopyEvidence::Anchor;

/// The node of each `catch`, by the token of its closing brace.
std::map<std::uint32_t, std::uint32_t> find_handlers(const FlowGraph& graph) {
    std::map<std::uint32_t, std::uint32_t> handlers;
    for (std::uint32_t index = 0; index < graph.nodes.size(); ++index) {
        const FlowNode& node = graph.nodes[index];
        if (node.has_unknown_predecessor && node.kind == FlowNode::Kind::Statement) {
            handlers[graph.tokens[node.last].partner] = index;
        }
    }
    return handlers;
}

/// Where a call or a store is written; no_token for any other instruction, which may have been moved there.
std::uint32_t token_of(const MachineGraph& machine, const CopyEvidence& copy, std::uint32_t index) {
    const FunctionCode::Step& step = machine.code.steps[index];
    if (const Anchor* anchor = copy.anchor_at(index); anchor != nullptr && anchor->own) {
        return copy.graph->token_at(step.line, step.column, false);
    }
    const auto rows = std::ranges::equal_range(copy.rows, index, {}, &CopyEvidence::Row::index);
    const bool is_fixed = machine.is_anchor(index) || machine.code.instructions[index].writes.count != 0;
    return is_fixed && !rows.empty() ? copy.graph->nodes[rows.back().node].first : no_token;
}

/// The handler that the first instruction with a place in one belongs to, on the straight way from a call.
std::uint32_t handler_after(const MachineGraph& machine, const CopyEvidence& copy, std::uint32_t call,
                            const std::map<std::uint32_t, std::uint32_t>& handlers) {
    constexpr int longest_walk = 64;
    const FlowGraph& graph = *copy.graph;
    std::uint32_t index = call;
    for (int length = 0; length < longest_walk; ++length) {
        const std::span<const MachineGraph::Arc> arcs = machine.arcs_from(index);
        index = !machine.is_anchor(index) ? machine.next(index) : arcs.size() == 1 ? arcs.front().to : no_index;
        if (index == no_index || machine.is_join(index)) {
            break;
        }
        const std::uint32_t token = token_of(machine, copy, index);
        const auto handler = handlers.lower_bound(token);
        if (handler != handlers.end() && graph.nodes[handler->second].first <= token) {
            return handler->second;
        }
    }
    return no_node;
}

} // namespace

void place_handlers(const MachineGraph& machine, CopyEvidence& copy) {
    const std::map<std::uint32_t, std::uint32_t> handlers = find_handlers(*copy.graph);
    bool has_any = false;
    bool has_lost_one = false;
    for (Anchor& call : handlers.empty() ? std::span<Anchor>() : copy.anchors) {
        if (!call.own || !call.is_call || machine.callee(call.index) != "__cxa_begin_catch") {
            continue;
        }
        has_any = true;
        if (copy.from_gcc && call.node < copy.nodes.size() && copy.graph->nodes[call.node].has_unknown_predecessor) {
            continue;
        }
        const std::uint64_t count = machine.code.steps[call.index].count;
        call.node =
            handlers.size() == 1 ? handlers.begin()->second : handler_after(machine, copy, call.index, handlers);
        if (call.node == no_node) {
            has_lost_one |= count != 0;
            continue;
        }
        NodeEvidence& seen = copy.nodes[call.node];
        seen.has_code = seen.has_own_code = seen.has_call = true;
        seen.max_count = seen.max_own_count = seen.max_call_count = std::max(seen.max_call_count, count);
    }
    for (const auto& [brace, node] : handlers) {
        NodeEvidence& seen = copy.nodes[node];
        seen.is_compiled_handler = has_any;
        seen.may_catch = has_lost_one && !seen.has_call;
    }
}

} // namespace emucov
