// rustc turns `value?` into
//
//     match Try::branch(value) { Continue(inner) => inner, Break(error) => return from_residual(error) }
//
// and gives all of that the place where `value` starts. In `open()?.read()?` and `if ready()? {`, two tests start at
// the same place. The line table gives both jumps to the inner one, and the later jump belongs to the one around it.

#include "report/verdicts/try_operators.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace emucov {
namespace {

using Anchor = CopyEvidence::Anchor;

/// The other jump of a node that one of its jumps leads to, past the calls of the expression around it; or null.
Anchor* next_jump(const MachineGraph& machine, CopyEvidence& copy, const Anchor& jump) {
    constexpr std::size_t most_anchors = 64;
    const std::uint32_t statement = copy.graph->outermost(jump.node);
    std::vector<std::uint32_t> found{jump.index};
    for (std::size_t position = 0; position < found.size() && position < most_anchors; ++position) {
        for (const MachineGraph::Arc& arc : machine.arcs_from(found[position])) {
            const std::uint32_t index = arc.to != no_index ? machine.next_anchor(arc.to) : no_index;
            const auto next = std::ranges::lower_bound(copy.anchors, index, {}, &Anchor::index);
            if (next == copy.anchors.end() || next->index != index || std::ranges::count(found, index) != 0) {
                continue;
            }
            if (next->node == jump.node) {
                if (next->own && !next->is_call) {
                    return &*next;
                }
            } else if (next->node >= copy.nodes.size() || copy.graph->outermost(next->node) == statement) {
                found.push_back(index);
            }
        }
    }
    return nullptr;
}

/// Both of Rust's ways of mangling put a name's length before it.
bool calls_from_residual(const MachineGraph& machine, std::uint32_t call) {
    return machine.symbol_called(call).find("13from_residual") != std::string_view::npos;
}

bool is_added_call(const MachineGraph& machine, std::uint32_t call) {
    return calls_from_residual(machine, call) || machine.symbol_called(call).find("6branch") != std::string_view::npos;
}

} // namespace

void place_try_operators(const MachineGraph& machine, CopyEvidence& copy) {
    const FlowGraph& graph = *copy.graph;
    std::map<std::uint32_t, std::vector<Anchor*>> jumps; // By node.
    for (Anchor& anchor : copy.language == Language::Rust ? copy.anchors : std::span<Anchor>()) {
        if (anchor.node >= graph.nodes.size() || !graph.is_try(anchor.node)) {
            continue;
        }
        // `branch` may be inlined even without an optimiser. With one, its jump may be the only test that is left.
        if (anchor.own && !anchor.is_call) {
            jumps[anchor.node].push_back(&anchor);
        } else if (anchor.own ? is_added_call(machine, anchor.index) : !copy.optimised) {
            anchor.node = no_node;
        }
    }
    for (const auto& [node, own] : jumps) {
        std::map<const Anchor*, Anchor*> next;
        std::set<const Anchor*> later;
        for (const Anchor* jump : own) {
            later.insert(next[jump] = next_jump(machine, copy, *jump));
        }
        for (const Anchor* first : own) {
            std::uint32_t outer = graph.nodes[node].outer;
            for (Anchor* jump = later.contains(first) ? nullptr : next[first];
                 jump != nullptr && outer != no_node && graph.nodes[outer].is_fork();
                 jump = next[jump], outer = graph.nodes[outer].outer) {
                jump->node = outer;
                NodeEvidence& seen = copy.nodes[outer];
                seen.has_branch = seen.has_code = true;
                seen.max_count = std::max(seen.max_count, machine.code.steps[jump->index].count);
            }
        }
    }
}

std::optional<bool> polarity_of_try(const MachineGraph& machine, std::uint32_t jump) {
    const std::span<const MachineGraph::Arc> arcs = machine.arcs_from(jump);
    const auto returns_error = [&](const MachineGraph::Arc& arc) {
        const std::uint32_t call = arc.to != no_index ? machine.next_anchor(arc.to) : no_index;
        return call != no_index && machine.is_call(call) && calls_from_residual(machine, call);
    };
    return arcs.size() == 2 && returns_error(arcs[0]) != returns_error(arcs[1]) ? std::optional(returns_error(arcs[1]))
                                                                                : std::nullopt;
}

} // namespace emucov
