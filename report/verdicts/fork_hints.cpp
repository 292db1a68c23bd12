#include "report/verdicts/fork_hints.hpp"

#include <algorithm>

namespace emucov {
namespace {

using Anchor = CopyEvidence::Anchor;
using Kind = FlowNode::Kind;

// In the units of the alignment's costs, where skipping a test costs 2.
constexpr int weak_hint = 1;
constexpr int strong_hint = 3;

} // namespace

ForkHints::ForkHints(const MachineGraph& machine, const CopyEvidence& evidence, bool optimised)
    : machine_(machine), evidence_(evidence), graph_(*evidence.graph), optimised_(optimised),
      arm_of_(graph_.nodes.size(), no_node) {
    find_arms();
}

int ForkHints::polarity_weight(std::uint32_t condition) const {
    // A call that has left no trace may have been inlined. The jump then makes whichever comparison that function does.
    const FlowNode& node = graph_.nodes[condition];
    const NodeEvidence& seen = evidence_.nodes[condition];
    const bool has_lost_call = optimised_ && node.has_effect && graph_.tokens[node.last - 1].text == ")" &&
                               !seen.has_call && !seen.has_inlined;
    return has_lost_call ? weak_hint : strong_hint + 1;
}

int ForkHints::support(const Arc& arc, std::uint32_t outcome) const {
    const std::map<std::uint32_t, int> arms = arms_on(arc);
    const auto arm = arms.find(next_of(outcome));
    return arm != arms.end() ? arm->second : joins_short_circuit(arc, outcome) ? weak_hint : 0;
}

bool ForkHints::accesses_memory_in(const Arc& arc, std::uint32_t outcome) const {
    const std::map<std::uint32_t, int> arms = arms_on(arc);
    const auto arm = arms.find(next_of(outcome));
    return arm != arms.end() && arm->second != weak_hint && arm->second != strong_hint;
}

/// In `x = a && b`, the arc of `b` that goes where the jump of `a` can go is the false one.
bool ForkHints::joins_short_circuit(const Arc& arc, std::uint32_t outcome) const {
    const Anchor* anchor = evidence_.anchor_at(arc.from);
    const auto landing = [&](std::uint32_t index) {
        const bool only_jumps =
            index != no_index && !machine_.is_anchor(index) && machine_.code.instructions[index].flow == Flow::Jump;
        return only_jumps ? machine_.next(index) : index;
    };
    // A jump that a condition shares with another statement may be placed at that.
    if (anchor->node >= graph_.nodes.size() || graph_.nodes[anchor->node].decision == no_node) {
        return false;
    }
    constexpr std::ptrdiff_t most_anchors_back = 8;
    for (const Anchor* other = anchor; other != evidence_.anchors.data() && anchor - other < most_anchors_back;) {
        --other;
        if (!other->own || other->is_call || other->node >= graph_.nodes.size() || other->node == anchor->node ||
            graph_.nodes[other->node].decision != graph_.nodes[anchor->node].decision) {
            continue;
        }
        const auto is_same_place = [&](std::uint32_t each) { return next_of(each) == next_of(outcome); };
        const auto is_same_code = [&](const Arc& each) {
            return each.to != no_index && landing(each.to) == landing(arc.to);
        };
        if (std::ranges::any_of(graph_.nodes[other->node].successors, is_same_place) &&
            std::ranges::any_of(machine_.arcs_from(other->index), is_same_code)) {
            return true;
        }
    }
    return false;
}

/// An arm is the straight run of nodes that only outcomes lead to, or a `case` label and what falls into it.
void ForkHints::find_arms() {
    for (std::uint32_t outcome = 0; outcome < graph_.nodes.size(); ++outcome) {
        if (graph_.nodes[outcome].kind != Kind::Outcome) {
            continue;
        }
        const FlowNode& fork = graph_.nodes[graph_.nodes[outcome].predecessors.front()];
        const std::uint32_t start = graph_.nodes[outcome].successors.empty() ? outcome : next_of(outcome);
        const bool is_case = fork.kind == Kind::Switch && start + 1 == outcome;
        if (arm_of_[start] != no_node || (fork.kind == Kind::Switch && !is_case && is_join(start))) {
            continue;
        }
        for (std::uint32_t node = start; arm_of_[node] == no_node && (node == start || !is_join(node));
             node = next_of(node)) {
            arm_of_[node] = start;
            if (graph_.nodes[node].is_fork() || graph_.nodes[node].successors.empty()) {
                break;
            }
        }
    }
}

/// GCC may give the place of the last arm of a `?:` to code of any of its arms. It always may if it does not optimise,
/// and otherwise if the jump has that place too.
bool ForkHints::is_stray_row(std::uint32_t node, const Arc& arc) const {
    const FlowNode& arm = graph_.nodes[node];
    if (!evidence_.from_gcc || arm.kind != Kind::Statement || arm.outer == no_node ||
        graph_.tokens[arm.last].text == ":") {
        return false;
    }
    const Anchor* jump = evidence_.anchor_at(arc.from);
    return !optimised_ || (jump != nullptr && jump->written_in == node);
}

/// Whether an instruction is the select of another condition in the decision that an arc comes from.
bool ForkHints::is_later_test(std::uint32_t index, const Arc& arc) const {
    const Anchor* jump = machine_.code.instructions[index].selects ? evidence_.anchor_at(arc.from) : nullptr;
    if (jump == nullptr || jump->node >= graph_.nodes.size() || graph_.nodes[jump->node].decision == no_node) {
        return false;
    }
    const auto select = std::ranges::find(evidence_.selects, index, &CopyEvidence::Select::index);
    return select != evidence_.selects.end() && select->node != jump->node &&
           graph_.nodes[select->node].decision == graph_.nodes[jump->node].decision;
}

/// The arms that have rows on an arc before it joins another, and how much that says for each.
std::map<std::uint32_t, int> ForkHints::arms_on(const Arc& arc) const {
    constexpr int longest_walk = 64;
    std::map<std::uint32_t, int> arms;
    std::uint32_t index = arc.to;
    // An A32 jump table may be a row of jumps, and the arm starts where its entry leads.
    if (index != no_index && machine_.arcs_from(arc.from).size() > 2 && !machine_.is_anchor(index) &&
        machine_.code.instructions[arc.from].predicated && machine_.code.instructions[index].flow == Flow::Jump) {
        index = machine_.next(index);
    }
    const bool is_shared = index != no_index && machine_.is_join(index);
    for (int length = 0; length < longest_walk && index != no_index; ++length) {
        for (const CopyEvidence::Row& row :
             std::ranges::equal_range(evidence_.rows, index, {}, &CopyEvidence::Row::index)) {
            // A mark at a label may belong to the code that falls into the label.
            if (arm_of_[row.node] != no_node && !(row.is_mark && is_shared && length == 0) &&
                !is_stray_row(row.node, arc)) {
                // An access to memory is seldom made on speculation, or on behalf of another arm.
                const Instruction& instruction = machine_.code.instructions[index];
                const bool accesses = !row.is_mark && instruction.reads.count + instruction.writes.count != 0;
                int& weight = arms[arm_of_[row.node]];
                weight = std::max(weight, (is_shared ? weak_hint : strong_hint) + (accesses ? 1 : 0));
            }
        }
        // Both arms are computed before a select that tests the rest of the decision.
        if (is_later_test(index, arc)) {
            return {};
        }
        index = machine_.is_anchor(index) ? no_index : machine_.next(index);
        index = index != no_index && machine_.is_join(index) ? no_index : index;
    }
    return arms;
}

/// Whether an arc comes to a store of an arm before its next anchor, although it joins other arcs on the way.
bool ForkHints::joins_arm(const Arc& arc, std::uint32_t arm) const {
    constexpr int longest_walk = 64;
    std::uint32_t index = arc.to;
    for (int length = 0; length < longest_walk && index != no_index && !machine_.is_anchor(index); ++length) {
        const auto rows = std::ranges::equal_range(evidence_.rows, index, {}, &CopyEvidence::Row::index);
        if (machine_.code.instructions[index].writes.count != 0 &&
            std::ranges::any_of(rows, [&](const CopyEvidence::Row& row) { return arm_of_[row.node] == arm; })) {
            return true;
        }
        index = machine_.next(index);
    }
    return false;
}

/// The arms that the arcs of a fork's anchors lead straight into.
const std::set<std::uint32_t>& ForkHints::arms_entered_from(std::uint32_t fork) {
    if (arms_entered_.empty()) {
        for (const Anchor& anchor : evidence_.anchors) {
            const std::span<const Arc> arcs = machine_.arcs_from(anchor.index);
            for (const Arc& arc : arcs.size() > 1 ? arcs : arcs.first(0)) {
                for (const auto& [arm, weight] : arms_on(arc)) {
                    arms_entered_[anchor.node].insert(arm);
                }
            }
        }
    }
    return arms_entered_[fork];
}

std::vector<PathSearch::Toll> ForkHints::tolls_for(std::uint32_t fork, const Arc& arc) {
    std::vector<PathSearch::Toll> tolls;
    if (!graph_.nodes[fork].is_fork()) {
        return tolls;
    }
    const std::map<std::uint32_t, int> arms = arms_on(arc);
    const std::vector<std::uint32_t>& outcomes = graph_.nodes[fork].successors;
    const bool names_one =
        std::ranges::any_of(outcomes, [&](std::uint32_t outcome) { return arms.contains(next_of(outcome)); });
    const std::set<std::uint32_t>& entered = arms_entered_from(fork);
    for (const std::uint32_t outcome : outcomes) {
        if (!arms.contains(next_of(outcome)) &&
            (names_one || (entered.contains(next_of(outcome)) && !joins_arm(arc, next_of(outcome))))) {
            tolls.push_back({outcome, names_one ? strong_hint : weak_hint});
        }
    }
    return tolls;
}

std::array<std::vector<std::uint32_t>, 2> ForkHints::sides_of(std::uint32_t condition, std::uint32_t jump) const {
    const std::vector<std::uint32_t>& all = graph_.decisions[graph_.nodes[condition].decision].conditions;
    // A condition whose select comes after the jump is tested there, and so not by the jump.
    const auto is_tested_later = [&](std::uint32_t other) {
        const auto is_earlier = [&](const CopyEvidence::Select& select) {
            return select.node == other && select.index < jump;
        };
        return other > condition && evidence_.nodes[other].has_select &&
               std::ranges::none_of(evidence_.selects, is_earlier);
    };
    const auto is_merged = [&](std::uint32_t other) {
        return (optimised_ || evidence_.nodes[other].shares_place) && !is_tested_later(other) &&
               !evidence_.nodes[other].has_anchor() && !graph_.nodes[other].looks_constant;
    };
    constexpr std::ptrdiff_t widest = 8;
    const auto own = std::ranges::lower_bound(all, condition);
    auto first = own;
    auto last = own + 1;
    while (first != all.begin() && own - first < widest && is_merged(first[-1])) {
        --first;
    }
    while (last != all.end() && last - own <= widest && is_merged(*last)) {
        ++last;
    }
    for (const auto& [begin, end] : {std::pair(first, last), std::pair(own, last), std::pair(first, own + 1)}) {
        std::map<std::uint32_t, std::vector<std::uint32_t>> sides;
        for (auto each = begin; each != end; ++each) {
            for (const std::uint32_t outcome : graph_.nodes[*each].successors) {
                const std::uint32_t join = next_of(outcome);
                const bool is_inside =
                    !graph_.nodes[join].successors.empty() && std::find(each + 1, end, next_of(join)) != end;
                if (!is_inside) {
                    sides[join].push_back(outcome);
                }
            }
        }
        if (sides.size() == 2) {
            return {sides.begin()->second, sides.rbegin()->second};
        }
    }
    const std::vector<std::uint32_t>& outcomes = graph_.nodes[condition].successors;
    return {std::vector{outcomes[0]}, std::vector{outcomes[1]}};
}

} // namespace emucov
