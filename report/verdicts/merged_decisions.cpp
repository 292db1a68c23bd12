// Conditions without side effects need not be evaluated in order, or at all. An optimiser turns `a && (b & 4) && c > 3`
// into one jump on a combined value. It may then split that into several jumps again, in another order. The jumps and
// selects still show the result of the whole decision, but not which condition caused it.
//
// So an outcome of such a condition has run only if the rest implies it. If `a && b` was true, both were true. If it
// was false, nothing is known about either.

#include "report/verdicts/merged_decisions.hpp"

#include "report/verdicts/polarity.hpp"

#include <algorithm>

namespace emucov {
namespace {

using Anchor = CopyEvidence::Anchor;

constexpr std::size_t most_conditions = 32; // The work grows with their cube.

/// A decision as a diagram. Its places are its conditions in order, its true result, its false result, and one for
/// any other end. Condition `n` has the outcomes `2n` and `2n + 1`.
class Diagram {
public:
    Diagram(const FlowGraph& graph, const FlowDecision& decision) : size_(decision.conditions.size()) {
        constexpr int longest_walk = 200;
        std::vector<std::uint32_t> places = decision.conditions;
        places.insert(places.end(), {decision.if_true, decision.if_false});
        for (const std::uint32_t condition : decision.conditions) {
            for (std::uint32_t node : graph.nodes[condition].successors) {
                auto place = places.end();
                for (int length = 0;
                     length < longest_walk && place == places.end() && !graph.nodes[node].successors.empty();
                     ++length) {
                    node = graph.nodes[node].successors.front();
                    place = std::ranges::find(places, node);
                }
                targets_.push_back(place - places.begin());
            }
        }
        is_open_.assign(targets_.size(), true);
    }

    [[nodiscard]] std::size_t target_of(std::size_t outcome) const { return targets_[outcome]; }
    [[nodiscard]] bool is_open(std::size_t outcome) const { return is_open_[outcome]; }
    void rule_out(std::size_t outcome) { is_open_[outcome] = false; }

    /// The places that control can come to without taking one outcome, or one that was ruled out.
    [[nodiscard]] std::vector<bool> reachable(std::size_t without = -1) const {
        std::vector<bool> is_reached(size_ + 3);
        is_reached[0] = true;
        for (std::size_t outcome = 0; outcome < targets_.size(); ++outcome) {
            if (is_reached[outcome / 2] && outcome != without && is_open_[outcome]) {
                is_reached[targets_[outcome]] = true;
            }
        }
        return is_reached;
    }

private:
    std::size_t size_;
    std::vector<std::size_t> targets_; ///< For each outcome.
    std::vector<bool> is_open_;
};

/// Whether a condition reads no memory and calls nothing, so that it can be evaluated out of turn.
bool is_plain(const FlowGraph& graph, std::uint32_t node) {
    const FlowNode& written = graph.nodes[node];
    return written.last - written.first < most_conditions &&
           std::ranges::none_of(
               graph.tokens.subspan(written.first, written.last - written.first),
               [](const Token& token) { return is_among(token.text, " -> [ . * "); }) &&
           written.callees.empty();
}

/// For each condition of a decision, whether its jumps may test more than it, or something else.
std::vector<bool> find_unreliable(const CopyEvidence& evidence, const FlowDecision& decision,
                                  const std::vector<Verdict>& verdicts) {
    const std::vector<std::uint32_t>& conditions = decision.conditions;
    std::vector<bool> is_unreliable(conditions.size());
    bool has_merged = false;
    for (std::size_t position = 0; position < conditions.size(); ++position) {
        const NodeEvidence& seen = evidence.nodes[conditions[position]];
        const bool is_merged = verdicts[conditions[position]].may_have_run && !seen.has_branch &&
                               !seen.has_inlined_branch && !seen.is_dispatched &&
                               !evidence.graph->nodes[conditions[position]].looks_constant;
        has_merged |= is_merged && evidence.optimised;
        if (seen.shares_place ? !seen.is_dispatched : evidence.optimised && (is_merged || seen.has_doubtful_test)) {
            // The jumps of its neighbours may test it.
            std::fill(is_unreliable.begin() + (position - std::min(position, std::size_t{1})),
                      is_unreliable.begin() + std::min(position + 2, conditions.size()), true);
        }
    }
    for (std::size_t position = 0; position < conditions.size() && has_merged; ++position) {
        is_unreliable[position] = is_unreliable[position] || is_plain(*evidence.graph, conditions[position]);
    }
    return is_unreliable;
}

void weaken(const CopyEvidence& evidence, const FlowDecision& decision, const std::vector<bool>& is_unreliable,
            std::vector<Verdict>& verdicts) {
    const FlowGraph& graph = *evidence.graph;
    const std::vector<std::uint32_t>& conditions = decision.conditions;
    const std::size_t size = conditions.size();
    const auto verdict_of = [&](std::size_t outcome) -> Verdict& {
        return verdicts[graph.nodes[conditions[outcome / 2]].successors[outcome % 2]];
    };
    // A result is known only if it steers a statement, and is not just a value.
    std::vector<bool> is_reached(size + 3);
    std::vector<bool> is_possible(size + 3, true);
    for (std::size_t side = 0; side < 2 && graph.nodes[conditions.front()].outer == no_node; ++side) {
        const Verdict& result = verdicts[side == 0 ? decision.if_true : decision.if_false];
        is_reached[size + side] = result.ran;
        is_possible[size + side] = result.may_have_run;
    }
    Diagram diagram(graph, decision);
    for (std::size_t position = size; position-- > 0;) {
        const NodeEvidence& seen = evidence.nodes[conditions[position]];
        const Verdict& verdict = verdicts[conditions[position]];
        const bool has_proof =
            seen.max_call_count != 0 || seen.has_guarded_load || (seen.has_inlined_anchor() && seen.max_count != 0);
        is_reached[position] = verdict.ran && (position == 0 || !is_unreliable[position] || has_proof);
        for (const std::size_t outcome : {2 * position, 2 * position + 1}) {
            const bool is_known =
                !is_unreliable[position] || (graph.nodes[conditions[position]].looks_constant && verdict.may_have_run);
            if (is_known ? !verdict_of(outcome).may_have_run : !is_possible[diagram.target_of(outcome)]) {
                diagram.rule_out(outcome);
            }
        }
        is_possible[position] = (diagram.is_open(2 * position) || diagram.is_open(2 * position + 1)) &&
                                (verdict.may_have_run || !(seen.has_call || seen.has_inlined_anchor()));
    }
    const std::vector<bool> reachable = diagram.reachable();
    for (std::size_t outcome = 0; outcome < 2 * size; ++outcome) {
        const std::size_t position = outcome / 2;
        Verdict& verdict = verdict_of(outcome);
        if (is_unreliable[position]) {
            const std::vector<bool> without = diagram.reachable(outcome);
            bool is_implied = is_reached[position] && diagram.is_open(outcome) && !diagram.is_open(outcome ^ 1);
            for (std::size_t place = 0; place < size + 2; ++place) {
                is_implied |= is_reached[place] && reachable[place] && !without[place];
            }
            const bool may_have_run = is_implied || (reachable[position] && diagram.is_open(outcome));
            verdict = {is_implied && verdict.ran ? verdict.count : 0, is_implied, may_have_run};
        }
        is_reached[position] = is_reached[position] || verdict.ran;
        is_reached[diagram.target_of(outcome)] = is_reached[diagram.target_of(outcome)] || verdict.ran;
    }
    for (std::size_t position = 0; position < size; ++position) {
        Verdict& verdict = verdicts[conditions[position]];
        const bool may_have_run = verdict_of(2 * position).may_have_run || verdict_of(2 * position + 1).may_have_run;
        verdict = {is_reached[position] ? verdict.count : 0, is_reached[position],
                   is_reached[position] || may_have_run || position == 0};
    }
}

} // namespace

void doubt_tests(const MachineGraph& machine, std::span<const SourceComparison> comparisons, CopyEvidence& copy) {
    const FlowGraph& graph = *copy.graph;
    std::vector<bool> is_dispatch(graph.nodes.size());
    for (const CopyEvidence::Dispatch& dispatch : copy.dispatches) {
        is_dispatch[dispatch.forks.front()] = true;
    }
    const auto is_test = [&](const Anchor* anchor) {
        return anchor != nullptr && anchor->own && anchor->node < graph.nodes.size() && !is_dispatch[anchor->node] &&
               machine.code.instructions[anchor->index].conditional && graph.nodes[anchor->node].decision != no_node &&
               graph.decisions[graph.nodes[anchor->node].decision].conditions.size() > 1;
    };
    const auto differs = [&](const Anchor& jump, std::uint32_t node) {
        return !copy.nodes[node].has_inlined && compares_otherwise(machine, jump.index, comparisons[node]);
    };
    for (const Anchor& jump : copy.anchors) {
        if (!is_test(&jump) || machine.code.steps[jump.index].count == 0) {
            continue;
        }
        const bool is_own_logic = graph.nodes[jump.node].has_macro || copy.nodes[jump.node].has_inlined;
        copy.nodes[jump.node].has_doubtful_test |=
            (differs(jump, jump.node) && !graph.nodes[jump.node].tests_loop) ||
            (!is_own_logic && !comparisons[jump.node].masks &&
             comparisons[jump.node].relation != SourceComparison::Relation::Unknown &&
             combines_values(machine, jump.index));
        for (const MachineGraph::Arc& arc : machine.arcs_from(jump.index)) {
            const Anchor* next = arc.to != no_index ? copy.anchor_at(machine.next_anchor(arc.to)) : nullptr;
            if (!is_test(next) || next->node == jump.node) {
                continue;
            }
            // Two jumps that were once one have the same place. Only what they compare can show their order.
            const FunctionCode::Step& one = machine.code.steps[jump.index];
            const FunctionCode::Step& other = machine.code.steps[next->index];
            if (one.line == other.line && one.column == other.column && is_plain(graph, next->node) &&
                !differs(jump, next->node) && !differs(*next, jump.node)) {
                copy.nodes[jump.node].has_doubtful_test = copy.nodes[next->node].has_doubtful_test = true;
            }
        }
    }
}

void weaken_merged_decisions(const CopyEvidence& evidence, std::vector<Verdict>& verdicts) {
    for (const FlowDecision& decision : evidence.graph->decisions) {
        const std::vector<std::uint32_t>& all = decision.conditions;
        if (all.size() > 1 && all.size() <= most_conditions && verdicts[all.front()].may_have_run) {
            const std::vector<bool> is_unreliable = find_unreliable(evidence, decision, verdicts);
            if (std::ranges::count(is_unreliable, true) != 0) {
                weaken(evidence, decision, is_unreliable, verdicts);
            }
        }
    }
}

} // namespace emucov
