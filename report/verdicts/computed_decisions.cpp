// Unoptimised, Clang computes `a && b` as a value if it tests a loop, or has temporaries to destroy. Every short
// circuit then also takes the last jump, which looks like the test of `b` but counts the result of the whole decision.
// The outcomes follow from that result, and from how often each condition was evaluated.

#include "report/verdicts/computed_decisions.hpp"

#include <algorithm>
#include <map>

namespace emucov {
namespace {

class Recounter {
public:
    Recounter(const MachineGraph& machine, const CopyEvidence& evidence, std::vector<Verdict>& verdicts)
        : machine_(machine), evidence_(evidence), nodes_(evidence.graph->nodes), verdicts_(verdicts),
          last_jumps_(nodes_.size()) {
        for (const CopyEvidence::Anchor& anchor : evidence.anchors) {
            if (anchor.own && !anchor.is_call && anchor.node < nodes_.size()) {
                last_jumps_[anchor.node] = anchor.index;
            }
        }
    }

    void recount(const FlowDecision& decision) {
        const std::vector<std::uint32_t>& conditions = decision.conditions;
        if (conditions.size() < 2 || !is_computed_as_value(decision)) {
            return;
        }
        const auto place_after = [&](std::uint32_t outcome) { return nodes_[outcome].successors.front(); };
        std::map<std::uint32_t, std::uint64_t> arrivals; // At each join.
        std::uint64_t times_true = 0;
        for (const std::uint32_t outcome : nodes_[conditions.back()].successors) {
            times_true += place_after(outcome) == decision.if_true ? verdicts_[outcome].count : 0;
        }
        for (std::size_t position = 0; position < conditions.size(); ++position) {
            const std::vector<std::uint32_t>& outcomes = nodes_[conditions[position]].successors;
            const bool is_last = position + 1 == conditions.size();
            // The join before the next condition is the newer of the two that the outcomes lead to.
            const std::size_t onward = is_last ? (place_after(outcomes[0]) == decision.if_true ? 0 : 1)
                                               : (place_after(outcomes[0]) > place_after(outcomes[1]) ? 0 : 1);
            const std::uint64_t count = times_evaluated(conditions[position]);
            const std::uint64_t needed = is_last ? times_true : times_evaluated(conditions[position + 1]);
            const std::uint64_t went_on =
                std::min(count, needed - std::min(needed, arrivals[place_after(outcomes[onward])]));
            verdicts_[conditions[position]] = {count, count != 0, count != 0};
            for (std::size_t side = 0; side < 2; ++side) {
                const std::uint64_t times = side == onward ? went_on : count - went_on;
                verdicts_[outcomes[side]] = {times, times != 0, times != 0};
                arrivals[place_after(outcomes[side])] += times;
            }
        }
        for (const auto& [join, times] : arrivals) {
            verdicts_[join] = {times, times != 0, times != 0};
        }
    }

private:
    /// A condition may have no code within its text, as when it is a mere variable or the argument of a macro.
    [[nodiscard]] std::uint64_t times_evaluated(std::uint32_t condition) const {
        const FlowNode& node = nodes_[condition];
        if (evidence_.nodes[condition].max_inside_count != 0) {
            return evidence_.nodes[condition].max_inside_count;
        }
        const std::vector<std::uint32_t>& all = evidence_.graph->decisions[node.decision].conditions;
        if (condition != all.back()) {
            return machine_.code.steps[last_jumps_[condition]].count;
        }
        // The last condition's code is what lies between the jump before it and the join.
        const std::uint32_t before = last_jumps_[all.end()[-2]];
        for (const MachineGraph::Arc& arc : machine_.arcs_from(before)) {
            const std::uint32_t start = arc.to != no_index ? machine_.landing(arc.to) : no_index;
            if (start != no_index && start != join_before(last_jumps_[condition])) {
                return machine_.code.steps[start].count;
            }
        }
        return 0;
    }

    /// The join from which straight code leads to an instruction; no_index if that code starts otherwise.
    [[nodiscard]] std::uint32_t join_before(std::uint32_t index) const {
        while (index != 0 && !machine_.is_join(index) && !machine_.code.instructions[index - 1].conditional &&
               machine_.next(index - 1) == index) {
            --index;
        }
        return machine_.is_join(index) ? index : no_index;
    }

    [[nodiscard]] bool is_computed_as_value(const FlowDecision& decision) const {
        const std::vector<std::uint32_t>& conditions = decision.conditions;
        const auto is_plain = [&](std::uint32_t each) {
            return nodes_[each].outer == no_node && evidence_.nodes[each].has_branch &&
                   (nodes_[each].tests_loop || !nodes_[each].has_macro);
        };
        if (!std::ranges::all_of(conditions, is_plain)) {
            return false;
        }
        if (nodes_[conditions.back()].tests_loop && evidence_.language != Language::Rust) {
            return true;
        }
        // All paths then join before the last jump, with only destructors between.
        const std::uint64_t results = machine_.code.steps[last_jumps_[conditions.back()]].count;
        return join_before(last_jumps_[conditions.back()]) != no_index &&
               results == times_evaluated(conditions.front()) && results > times_evaluated(conditions.back());
    }

    const MachineGraph& machine_;
    const CopyEvidence& evidence_;
    const std::vector<FlowNode>& nodes_;
    std::vector<Verdict>& verdicts_;
    std::vector<std::uint32_t> last_jumps_; ///< For each node that has a jump.
};

} // namespace

void recount_computed_decisions(const MachineGraph& machine, const CopyEvidence& evidence,
                                std::vector<Verdict>& verdicts) {
    Recounter recounter(machine, evidence, verdicts);
    for (const FlowDecision& decision : evidence.graph->decisions) {
        recounter.recount(decision);
    }
}

} // namespace emucov
