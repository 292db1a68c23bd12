#include "report/verdicts/arc_targets.hpp"

#include "report/verdicts/interpreter.hpp"

#include <algorithm>

namespace emucov {
namespace {

using Anchor = CopyEvidence::Anchor;

/// Looks past the jumps that belong to no node and that the constants set on the way decide. Returns the
/// instruction after the last of them.
std::uint32_t past_known_jumps(const MachineGraph& machine, const CopyEvidence& evidence, std::uint32_t start) {
    constexpr int longest_walk = 100;
    Interpreter state;
    std::uint32_t index = start;
    for (int length = 0; length < longest_walk && index != no_index; ++length) {
        const std::uint32_t next = machine.next_anchor(index);
        const Anchor* anchor = evidence.anchor_at(next);
        const std::span<const MachineGraph::Arc> arcs = machine.arcs_from(next);
        if (anchor == nullptr || anchor->node != no_node || arcs.empty() || arcs.front().to == no_index) {
            break;
        }
        if (index != next || machine.is_call(next)) {
            state.run(machine.code.instructions[index], machine.operation(index));
            index = index != next ? machine.next(index) : arcs.front().to;
            continue;
        }
        const std::optional<bool> is_taken = state.holds(machine.operation(index));
        if (!is_taken || arcs.size() != 2 || !machine.code.instructions[index].conditional) {
            break;
        }
        start = index = arcs[*is_taken ? 0 : 1].to;
    }
    return start;
}

} // namespace

Targets targets_of(const MachineGraph& machine, const CopyEvidence& evidence, const MachineGraph::Arc& first,
                   bool only_taken) {
    constexpr std::size_t most_anchors = 200;
    Targets targets;
    std::vector<std::uint32_t> seen;
    for (std::vector<std::uint32_t> pending{past_known_jumps(machine, evidence, first.to)};
         !pending.empty() && seen.size() < most_anchors;) {
        const std::uint32_t to = pending.back();
        pending.pop_back();
        const std::uint32_t index = to != no_index ? machine.next_anchor(to) : no_index;
        if (to != no_index && (index == no_index || std::ranges::count(seen, index) != 0 ||
                               machine.code.steps[index].exemption == Exemption::LandingPad ||
                               (only_taken && machine.code.steps[index].count == 0))) {
            continue;
        }
        seen.push_back(index);
        const Anchor* anchor = to != no_index ? evidence.anchor_at(index) : nullptr;
        if (anchor != nullptr && anchor->node == no_node) {
            for (const MachineGraph::Arc& arc : machine.arcs_from(index)) {
                if (arc.count != 0 || !only_taken) {
                    pending.push_back(arc.to);
                }
            }
        } else if (std::ranges::count(targets, anchor) == 0) {
            targets.push_back(anchor);
        }
    }
    return targets;
}

} // namespace emucov
