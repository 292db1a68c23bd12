#include "report/verdicts/aligned_paths.hpp"

#include "report/verdicts/path_costs.hpp"

#include <algorithm>
#include <utility>

namespace emucov {

AlignedPaths::AlignedPaths(const MachineGraph& machine, const CopyEvidence& evidence, const CopyEntry& entry)
    : states{{.is_trusted = true}}, machine_(machine), evidence_(evidence), entry_(entry),
      states_at_(evidence.anchors.size()), is_shared_(evidence.anchors.size()) {}

std::uint32_t AlignedPaths::add_state(const Anchor& anchor, std::uint32_t node) {
    std::vector<std::uint32_t>& known = states_at_[position_of(anchor)];
    const auto found = std::ranges::find(known, node, [&](std::uint32_t state) { return states[state].node; });
    if (found != known.end()) {
        return *found;
    }
    states.push_back({&anchor, node});
    return known.emplace_back(states.size() - 1);
}

void AlignedPaths::arrive(std::uint32_t from, const Anchor& anchor, std::uint32_t node, std::uint64_t count,
                          bool is_likely) {
    const std::uint32_t state = add_state(anchor, node);
    if (count != 0) {
        steps_.push_back({from, state, count});
    }
    if (is_likely) {
        states[from].likely_successors.push_back(state);
    }
}

/// Trusts each state that a chain of likely paths leads to from a trusted one.
void AlignedPaths::spread_trust() {
    std::vector<std::uint32_t> pending;
    for (std::uint32_t state = 0; state < states.size(); ++state) {
        const State& each = states[state];
        // If control passed a statement's mark, the statement began, whichever path led to its anchors.
        const bool began = each.anchor != nullptr && evidence_.nodes[each.node].max_mark_count != 0 &&
                           !evidence_.nodes[each.node].has_unused_code && is_alone(*each.anchor);
        // A dispatch that compares with the constants of its fork is that fork's code.
        const bool is_dispatch =
            each.anchor != nullptr && each.node == each.anchor->node && is_alone(*each.anchor) &&
            std::ranges::binary_search(evidence_.dispatches, each.anchor->index, {}, &CopyEvidence::Dispatch::head);
        // LLVM takes the line off a call or a jump that it makes two statements share.
        const bool has_kept_line =
            each.anchor != nullptr && !evidence_.from_gcc && each.node == each.anchor->node && is_alone(*each.anchor);
        if (each.is_trusted || began || is_dispatch || has_kept_line) {
            states[state].is_trusted = true;
            pending.push_back(state);
        }
    }
    while (!pending.empty()) {
        const std::uint32_t state = pending.back();
        pending.pop_back();
        for (const std::uint32_t next : states[state].likely_successors) {
            if (!std::exchange(states[next].is_trusted, true)) {
                pending.push_back(next);
            }
        }
    }
}

/// The times that a state's anchor may have run for other states.
std::uint64_t AlignedPaths::runs_for_others(const State& state) const {
    return state.anchor == nullptr || is_alone(*state.anchor)
               ? 0
               : count_of(*state.anchor) - std::min(count_of(*state.anchor), state.arrivals);
}

/// An arc out of a shared anchor may have been taken for any of its states. Each is sure to have taken it only as often
/// as the others cannot account for. Those bounds depend on each other round a loop, and rise with each pass.
void AlignedPaths::count_arrivals() {
    constexpr int most_passes = 8;
    std::vector<std::uint64_t> counted(steps_.size());
    bool has_risen = true;
    for (int pass = 0; pass < most_passes && std::exchange(has_risen, false); ++pass) {
        for (std::size_t position = 0; position < steps_.size(); ++position) {
            const auto [from, to, count] = steps_[position];
            const std::uint64_t sure = count - std::min(count, runs_for_others(states[from]));
            has_risen |= sure != counted[position];
            states[to].arrivals += sure - std::exchange(counted[position], sure);
        }
    }
}

void AlignedPaths::apply_to(Alignment& result) {
    count_arrivals();
    spread_trust();
    std::vector<Verdict>& verdicts = result.verdicts;
    const auto is_alone = [&](const State& state) { return state.anchor == nullptr || this->is_alone(*state.anchor); };
    std::vector<bool> is_well_founded(verdicts.size());
    result.is_needed = result.is_far_fetched = is_well_founded;
    for (const ArcPaths& found : arcs) {
        const State& from = states[found.state];
        // Where nodes share an anchor, one of them took an arc only if the others cannot account for it.
        const std::uint64_t others = runs_for_others(from);
        const bool is_sure = found.is_sure && from.is_trusted && (others == 0 || found.count > others);
        const std::uint64_t count = found.count - std::min(found.count, others);
        for (const std::uint32_t node : found.paths.on_some) {
            verdicts[node].may_have_run = true;
            result.one_way[node] = false; // Control has also passed it without its jump.
        }
        for (const std::uint32_t node : found.paths.ends) {
            verdicts[node] += {is_sure && found.paths.ends.size() == 1 ? count : 0, false, true};
        }
        for (const std::uint32_t node : found.paths.on_all) {
            // The head of a split function has already counted what comes before the part that was split off.
            const bool counted_by_head = entry_.is_split_part && found.state == 0 && !evidence_.nodes[node].has_code;
            verdicts[node] += {is_sure && !counted_by_head ? count : 0, is_sure, true};
            const FlowNode& written = evidence_.graph->nodes[node];
            const bool is_first = written.kind == FlowNode::Kind::Outcome && written.predecessors.front() == from.node;
            const bool is_plain = found.paths.cost < path_cost::unlikely;
            is_well_founded[node] = is_well_founded[node] || (is_sure && (is_first || is_plain));
            result.is_far_fetched[node] = verdicts[node].ran && !is_well_founded[node];
            result.is_needed[node] = true;
        }
    }
    for (const State& state : std::span(states).subspan(1)) {
        verdicts[state.node] += {0, state.is_trusted && (is_alone(state) || state.arrivals != 0), true};
    }
    for (const auto& [node, count] : counted_twice) {
        verdicts[node].count -= std::min(verdicts[node].count, count);
    }
    for (const State& state : std::span(states).subspan(1)) {
        if (is_alone(state) && state.is_trusted && state.anchor->own && !state.anchor->in_macro &&
            (state.anchor->is_call || (!entry_.optimised && evidence_.graph->nodes[state.node].is_fork()))) {
            verdicts[state.node].count = std::max(verdicts[state.node].count, count_of(*state.anchor));
        }
    }
    verdicts[FlowGraph::exit] = {};
}

} // namespace emucov
