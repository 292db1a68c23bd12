// The line table often places a jump at the wrong condition of its decision. These functions move it to the right one.

#include "report/verdicts/moved_jumps.hpp"

#include <algorithm>
#include <map>
#include <ranges>

namespace emucov {
namespace {

/// Whether a condition names nothing outside `sizeof`, and so is constant whatever the line table says.
bool has_only_sizes(const FlowGraph& graph, const FlowNode& node) {
    for (std::uint32_t at = node.first; at < node.last; ++at) {
        if (graph.tokens[at].text == "sizeof" && graph.tokens[at + 1].opens()) {
            at = graph.tokens[at + 1].partner;
        } else if (graph.tokens[at].is_name()) {
            return false;
        }
    }
    return true;
}

/// The later jump of the same node that an arc of this one leads straight to; null if there is none.
CopyEvidence::Anchor* next_of_run(const MachineGraph& machine, CopyEvidence& copy, const CopyEvidence::Anchor& jump) {
    for (const MachineGraph::Arc& arc : machine.arcs_from(jump.index) | std::views::reverse) {
        const std::uint32_t index = arc.to != no_index ? machine.next_anchor(arc.to) : no_index;
        const auto other = std::ranges::lower_bound(copy.anchors, index, {}, &CopyEvidence::Anchor::index);
        if (other == copy.anchors.end() || other->index != index || index <= jump.index || !other->own ||
            other->is_call || other->node != jump.node) {
            continue;
        }
        // A loop that lies between the two has the first as its guard, and the second as its latch.
        const std::uint32_t top = machine.code.steps[index].target;
        if (top <= jump.index || top > index || machine.next_anchor(top) != index) {
            return &*other;
        }
    }
    return nullptr;
}

} // namespace

void move_tests_off_constants(CopyEvidence& copy) {
    const FlowGraph& graph = *copy.graph;
    const auto move = [&](std::uint32_t& node, bool NodeEvidence::* has_test) {
        if (node >= graph.nodes.size() || graph.nodes[node].decision == no_node || !graph.nodes[node].looks_constant ||
            !has_only_sizes(graph, graph.nodes[node])) {
            return;
        }
        const std::vector<std::uint32_t>& all = graph.decisions[graph.nodes[node].decision].conditions;
        const auto own = std::ranges::lower_bound(all, node);
        const std::uint32_t other = own != all.begin() ? own[-1] : all.size() > 1 ? own[1] : node;
        if (!graph.nodes[other].looks_constant) {
            copy.nodes[node] = {};
            node = other;
            copy.nodes[node].*has_test = copy.nodes[node].has_code = true;
        }
    };
    for (CopyEvidence::Anchor& anchor : copy.anchors) {
        if (anchor.own && !anchor.is_call) {
            move(anchor.node, &NodeEvidence::has_branch);
        }
    }
    for (CopyEvidence::Select& select : copy.selects) {
        move(select.node, &NodeEvidence::has_select);
    }
}

void spread_jumps(const MachineGraph& machine, CopyEvidence& copy) {
    constexpr std::size_t longest_run = 16;
    std::set<std::uint32_t> given_first; // Conditions that were given the first jump of the next one.
    for (std::size_t position = 0; position < copy.anchors.size(); ++position) {
        CopyEvidence::Anchor& first = copy.anchors[position];
        if (!first.own || first.is_call || first.node >= copy.nodes.size() ||
            copy.graph->nodes[first.node].decision == no_node) {
            continue;
        }
        const std::vector<std::uint32_t>& all =
            copy.graph->decisions[copy.graph->nodes[first.node].decision].conditions;
        const auto own = std::ranges::lower_bound(all, first.node);
        const auto lacks_test = [&](std::uint32_t node) {
            const NodeEvidence& seen = copy.nodes[node];
            return !seen.has_branch && !seen.has_inlined_branch && !seen.has_select && !seen.shares_place &&
                   !copy.graph->nodes[node].looks_constant;
        };
        // A test that was duplicated, as a loop's is, has the same fault in each copy.
        const bool is_repeated = own != all.begin() && given_first.contains(own[-1]) &&
                                 copy.anchors[position - 1].node != own[-1] &&
                                 copy.anchors[position - 1].node != first.node;
        const bool to_previous = own != all.begin() && (lacks_test(own[-1]) || is_repeated);
        // The jumps at a macro's name are its own, but GCC puts that of the previous condition at the operator.
        const bool may_move =
            !copy.graph->nodes[first.node].has_macro || (to_previous && !first.in_macro && copy.from_gcc);
        if (!may_move || (!to_previous && (own + 1 == all.end() || !lacks_test(own[1])))) {
            continue;
        }
        // The later jumps of the run move along with the second, and are spread in their turn.
        std::vector<CopyEvidence::Anchor*> run;
        for (CopyEvidence::Anchor* last = &first;
             run.size() < longest_run && (last = next_of_run(machine, copy, *last)) != nullptr;) {
            run.push_back(last);
        }
        if (run.empty()) {
            continue;
        }
        const std::uint32_t node = to_previous ? own[-1] : own[1];
        copy.nodes[node].has_branch = copy.nodes[node].has_code = true;
        if (to_previous) {
            given_first.insert(node);
        }
        for (CopyEvidence::Anchor* moved : to_previous ? std::vector{&first} : run) {
            moved->node = node;
            copy.nodes[node].max_count = std::max(copy.nodes[node].max_count, machine.code.steps[moved->index].count);
        }
    }
}

void move_jumps_off_arms(CopyEvidence& copy) {
    const std::vector<FlowNode>& nodes = copy.graph->nodes;
    std::set<std::uint32_t> given;
    for (CopyEvidence::Anchor& jump : copy.anchors) {
        if (jump.node != no_node || jump.written_in == no_node || nodes[jump.written_in].outer == no_node) {
            continue;
        }
        // The nodes that are nested in a statement follow it, and only joins come before their first condition.
        std::uint32_t first = copy.graph->outermost(jump.written_in) + 1;
        while (nodes[first].kind == FlowNode::Kind::Join) {
            ++first;
        }
        NodeEvidence& seen = copy.nodes[first];
        if (nodes[first].kind == FlowNode::Kind::Condition && !nodes[first].looks_constant &&
            (given.contains(first) || (!seen.has_branch && !seen.has_inlined_branch))) {
            given.insert(first);
            jump.node = first;
            seen.has_branch = seen.has_code = true;
        }
    }
}

void move_leading_jumps(const MachineGraph& machine, CopyEvidence& copy) {
    const FlowGraph& graph = *copy.graph;
    std::vector<CopyEvidence::Anchor*> leading;
    for (CopyEvidence::Anchor& jump : copy.anchors) {
        if (!jump.own || jump.is_call || jump.in_macro || jump.node >= graph.nodes.size() ||
            graph.nodes[jump.node].decision == no_node) {
            continue;
        }
        const std::vector<std::uint32_t>& all = graph.decisions[graph.nodes[jump.node].decision].conditions;
        const NodeEvidence& first = copy.nodes[all.front()];
        const auto goes_back = [&](const MachineGraph::Arc& arc) {
            const CopyEvidence::Anchor* next =
                arc.to != no_index ? copy.anchor_at(machine.next_anchor(arc.to)) : nullptr;
            return next != nullptr && next->node < jump.node && next->node != all.front() &&
                   std::ranges::binary_search(all, next->node);
        };
        if (!first.has_branch && !first.has_inlined_branch && !graph.nodes[all.front()].looks_constant &&
            std::ranges::any_of(machine.arcs_from(jump.index), goes_back)) {
            leading.push_back(&jump);
        }
    }
    std::set<std::uint32_t> emptied;
    for (CopyEvidence::Anchor* jump : leading) {
        emptied.insert(jump->node);
        jump->node = graph.decisions[graph.nodes[jump->node].decision].conditions.front();
        NodeEvidence& seen = copy.nodes[jump->node];
        seen.has_branch = seen.has_code = true;
        seen.max_count = std::max(seen.max_count, machine.code.steps[jump->index].count);
    }
    forget_lost_jumps(std::move(emptied), copy);
}

void pair_jumps_in_order(CopyEvidence& copy) {
    const std::vector<FlowNode>& nodes = copy.graph->nodes;
    std::map<std::uint32_t, std::vector<CopyEvidence::Anchor*>> jumps; // By decision.
    for (CopyEvidence::Anchor& anchor : copy.anchors) {
        if (anchor.own && !anchor.is_call && anchor.node < nodes.size() && nodes[anchor.node].decision != no_node) {
            jumps[nodes[anchor.node].decision].push_back(&anchor);
        }
    }
    const auto is_plain = [&](std::uint32_t node) {
        return !nodes[node].has_macro && !nodes[node].looks_constant && !copy.nodes[node].shares_place;
    };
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

void forget_lost_jumps(std::set<std::uint32_t> nodes, CopyEvidence& copy) {
    for (const CopyEvidence::Anchor& anchor : copy.anchors) {
        nodes.erase(anchor.own && !anchor.is_call ? anchor.node : no_node);
    }
    for (const std::uint32_t node : nodes) {
        copy.nodes[node].has_branch = false;
    }
}

} // namespace emucov
