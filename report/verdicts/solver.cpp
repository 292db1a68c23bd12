// Settles what the alignment of anchors (alignment.cpp) leaves open, with weaker and weaker evidence:
//
// 1. Control flow. What ran was reached from somewhere and, unless a call did not return, went on to somewhere.
// 2. Stores and predicated instructions, which do not run on speculation, although they may be shared.
// 3. Selects. A conditional move that went both ways shows both outcomes, if its condition ran as often as it did.
// 4. Any other row, if its count shows that it was not hoisted above the test that guards it.
// 5. Rows of a kind that the compiler does not leave on code which it moves.
//
// The later kinds decide only nodes that may have run. Last, verdicts that rest on too little become undecided.
//
// Unoptimised code needs little of this: each statement ran as often as its own instructions.

#include "report/verdicts/solver.hpp"

#include "report/verdicts/computed_decisions.hpp"
#include "report/verdicts/coroutines.hpp"
#include "report/verdicts/merged_decisions.hpp"
#include "report/verdicts/path_search.hpp"
#include "report/verdicts/shared_rows.hpp"
#include "report/verdicts/traceless_arms.hpp"
#include "report/verdicts/vector_loops.hpp"

#include <algorithm>
#include <map>

namespace emucov {
namespace {

using Kind = FlowNode::Kind;

class Solver {
public:
    Solver(const MachineGraph& machine, const CopyEvidence& evidence, const CopyEntry& entry)
        : machine_(machine), evidence_(evidence), nodes_(evidence.graph->nodes), optimised_(entry.optimised),
          is_resumed_(entry.is_resumed), alignment_(align(machine, evidence, entry)), verdicts_(alignment_.verdicts),
          refuted_(nodes_.size()), has_failed_predicate_(nodes_.size()), ran_unselected_(nodes_.size()) {}

    std::vector<Verdict> solve() {
        for (const CopyEvidence::Row& row : evidence_.rows) {
            const FunctionCode::Step& step = machine_.code.steps[row.index];
            if (!row.is_mark && machine_.code.instructions[row.index].predicated && step.count != 0 &&
                step.passes == 0) {
                has_failed_predicate_[row.node] = true;
            }
            const bool ran =
                evidence_.from_gcc ? row.is_mark && step.count != 0 : machine_.code.times_effective(row.index) != 0;
            if (optimised_ && ran && !verdicts_[row.node].ran && !ran_unselected_[row.node]) {
                ran_unselected_[row.node] = !may_be_selected(machine_, row.index);
            }
        }
        if (!optimised_ && !evidence_.from_gcc) {
            recount_computed_decisions(machine_, evidence_, verdicts_);
        }
        if (optimised_) {
            open_labels();
        }
        for (std::uint32_t node = 0; node < nodes_.size(); ++node) {
            if (evidence_.nodes[node].may_catch && !verdicts_[node].may_have_run) {
                verdicts_[node].may_have_run = true;
                open_paths(node, &FlowNode::successors);
            }
        }
        const std::vector<bool> is_unchosen = optimised_ ? std::vector<bool>(nodes_.size()) : find_unchosen_arms();
        for (std::uint32_t node = 0; node < nodes_.size(); ++node) {
            const NodeEvidence& evidence = evidence_.nodes[node];
            if (is_unchosen[node]) {
                verdicts_[node] = {};
                refuted_[node] = true;
                continue;
            }
            if (!optimised_ && nodes_[node].kind == Kind::Statement && evidence.has_own_code &&
                !(evidence.has_code_elsewhere && evidence.max_count == 0)) {
                count_directly(node);
            }
            if (!optimised_ && evidence.has_code && evidence.max_count == 0 && !verdicts_[node].ran) {
                verdicts_[node] = {};
            }
            const bool lacks_effect =
                evidence.max_count == 0 && (evidence.has_store || !optimised_) && evidence.has_own_code;
            refuted_[node] =
                !verdicts_[node].may_have_run && (alignment_.costs[node] == PathSearch::impossible || lacks_effect);
            if (verdicts_[node].ran) {
                pending_.push_back(node);
            }
        }
        propagate();
        use_confirmed_outcomes();
        has_twin_ = find_open_twins(evidence_, verdicts_);
        for (const bool trusts_any_row : {false, true}) {
            use_rows(trusts_any_row);
            use_selects();
        }
        if (optimised_) {
            use_own_rows();
        }
        close_untaken_outcomes();
        if (optimised_) {
            doubt_traceless_arms(evidence_, alignment_, verdicts_);
        }
        weaken_merged_decisions(evidence_, verdicts_);
        if (optimised_) {
            open_vectorised_loops(machine_, evidence_, verdicts_);
        }
        correct_coroutine_part(evidence_, is_resumed_, verdicts_);
        return std::move(verdicts_);
    }

private:
    /// Even unoptimised, GCC places code that all arms of a `?:` need at the last of them. So the test alone tells
    /// whether an arm ran. This finds the nodes of those that it never chose.
    [[nodiscard]] std::vector<bool> find_unchosen_arms() const {
        std::vector<bool> is_unchosen(nodes_.size());
        std::vector<std::uint32_t> pending;
        for (std::uint32_t node = 0; node < nodes_.size(); ++node) {
            const FlowNode& fork = nodes_[node];
            const NodeEvidence& seen = evidence_.nodes[node];
            if (fork.kind == Kind::Condition && fork.outer != no_node && (seen.has_branch || seen.has_select) &&
                verdicts_[fork.successors[0]].ran != verdicts_[fork.successors[1]].ran) {
                const std::uint32_t other = fork.successors[verdicts_[fork.successors[0]].ran ? 1 : 0];
                if (!verdicts_[other].may_have_run) {
                    pending.push_back(other);
                }
            }
        }
        while (!pending.empty()) {
            const std::uint32_t node = pending.back();
            pending.pop_back();
            is_unchosen[node] = true;
            for (const std::uint32_t next : nodes_[node].successors) {
                if (!is_unchosen[next] && nodes_[next].outer != no_node && nodes_[next].predecessors.size() == 1) {
                    pending.push_back(next);
                }
            }
        }
        return is_unchosen;
    }

    /// No path leads to a label that only a macro or a computed `goto` names. What follows it may have run if its code
    /// did.
    void open_labels() {
        constexpr std::size_t longest_run = 64;
        for (std::uint32_t label = 0; label < nodes_.size(); ++label) {
            if (!nodes_[label].has_unknown_predecessor || verdicts_[label].may_have_run) {
                continue;
            }
            std::vector<std::uint32_t> run{label};
            while (run.size() < longest_run && nodes_[run.back()].successors.size() == 1 &&
                   !evidence_.nodes[run.back()].has_anchor() &&
                   nodes_[nodes_[run.back()].successors.front()].predecessors.size() == 1) {
                run.push_back(nodes_[run.back()].successors.front());
            }
            const auto first = std::ranges::find_if(run, [&](std::uint32_t node) {
                return evidence_.nodes[node].has_code || evidence_.nodes[node].has_mark;
            });
            if (first != run.end() && evidence_.nodes[*first].has_run() && !evidence_.nodes[*first].was_skipped()) {
                for (const std::uint32_t node : run) {
                    verdicts_[node].may_have_run = true;
                }
            }
        }
    }

    /// A macro may hold a loop, so its instructions show only that it ran.
    void count_directly(std::uint32_t node) {
        // GCC may place the clean-up of a block at its last statement. A call that was never made outweighs that.
        const NodeEvidence& own = evidence_.nodes[node];
        const bool lacks_call = evidence_.from_gcc && own.has_call && own.max_call_count == 0 && !own.has_branch &&
                                !own.has_hidden_branch && !own.has_inlined && !nodes_[node].has_macro &&
                                nodes_[node].callees.size() == 1;
        const std::uint64_t count = lacks_call ? 0 : own.max_own_count;
        // Resuming or destroying a coroutine runs more code of the statement that suspended it.
        if (suspends(*evidence_.graph, nodes_[node])) {
            std::uint64_t arrivals = 0;
            for (std::uint32_t before : nodes_[node].predecessors) {
                arrivals += verdicts_[before].count;
            }
            verdicts_[node] = {arrivals, count != 0, count != 0};
            return;
        }
        const bool keeps_count = nodes_[node].has_macro && count != 0 && verdicts_[node].count != 0;
        verdicts_[node] = {keeps_count ? verdicts_[node].count : count, count != 0, count != 0};
    }

    void mark_ran(std::uint32_t node, std::uint64_t count) {
        Verdict& verdict = verdicts_[node];
        if (!verdict.ran && !refuted_[node] && node != FlowGraph::exit) {
            verdict = {std::max(verdict.count, count), true, true};
            pending_.push_back(node);
        }
    }

    void propagate() {
        while (!pending_.empty()) {
            const std::uint32_t index = pending_.back();
            pending_.pop_back();
            const FlowNode& node = nodes_[index];
            const NodeEvidence& evidence = evidence_.nodes[index];
            if (!evidence.may_not_return && !(node.may_jump && evidence.has_code)) {
                infer_neighbour(index, &FlowNode::successors);
            }
            if (node.starts_true && verdicts_[node.successors.front()].may_have_run) {
                mark_ran(node.successors.front(), verdicts_[index].count);
            }
            if (!node.has_unknown_predecessor && !is_resumed_) {
                infer_neighbour(index, &FlowNode::predecessors);
            }
        }
    }

    using Neighbours = std::vector<std::uint32_t> FlowNode::*;

    /// The node ran, so one of its predecessors or successors, as `side` says, ran too. If only one can have, it did.
    void infer_neighbour(std::uint32_t node, Neighbours side) {
        const std::vector<std::uint32_t>& neighbours = nodes_[node].*side;
        if (std::ranges::any_of(neighbours, [&](std::uint32_t other) { return verdicts_[other].ran; })) {
            return;
        }
        const auto is_open = [&](std::uint32_t other) { return verdicts_[other].may_have_run; };
        if (neighbours.size() > 1 && std::ranges::none_of(neighbours, is_open)) {
            open_paths(node, side);
        } else if (neighbours.size() == 1) {
            mark_ran(neighbours.front(), verdicts_[node].count);
        } else if (const auto open = std::ranges::find_if(neighbours, is_open);
                   std::ranges::count_if(neighbours, is_open) == 1 && !alignment_.is_contested[*open]) {
            mark_ran(*open, verdicts_[node].count);
        }
    }

    /// No neighbour on this side of a node that ran is known to be possible. All the nodes in that direction that can
    /// run without leaving evidence then may have run.
    void open_paths(std::uint32_t start, Neighbours side) {
        for (std::vector<std::uint32_t> pending{start}; !pending.empty();) {
            const std::uint32_t node = pending.back();
            pending.pop_back();
            for (const std::uint32_t other : nodes_[node].*side) {
                if (!verdicts_[other].may_have_run && !refuted_[other] && alignment_.costs[other] == 0 &&
                    other != FlowGraph::entry) {
                    verdicts_[other].may_have_run = true;
                    pending.push_back(other);
                }
            }
        }
    }

    void use_confirmed_outcomes() {
        for (const CopyEvidence::CheckedSwitch& checked : evidence_.checked_switches) {
            // The check may have run on speculation, more often than the switch was reached.
            const std::uint64_t surplus = checked.total - std::min(checked.total, verdicts_[checked.node].times());
            for (const auto& [outcome, count] : checked.outcomes) {
                if (count > surplus) {
                    mark_ran(outcome, count - surplus);
                }
            }
            propagate();
        }
        for (std::uint32_t node = 0; node < nodes_.size(); ++node) {
            if (evidence_.nodes[node].is_confirmed && verdicts_[nodes_[node].predecessors.front()].ran) {
                mark_ran(node, 0);
                propagate();
            }
        }
    }

    void use_selects() {
        std::map<std::uint32_t, std::uint64_t> most_runs;
        for (const CopyEvidence::Select& select : evidence_.selects) {
            std::uint64_t& most = most_runs[select.node];
            most = std::max(most, select.held + select.failed);
        }
        for (const CopyEvidence::Select& select : evidence_.selects) {
            const FlowNode& node = nodes_[select.node];
            const Verdict& verdict = verdicts_[select.node];
            // A select may run more often than its condition is reached. Even so, if the condition was reached more
            // often than the select had one outcome, it has had the other.
            if (select.has_polarity && verdict.ran && most_runs[select.node] == select.held + select.failed &&
                select.held + select.failed != 0 && verdict.times() <= select.held + select.failed) {
                for (const std::size_t side : {0, 1}) {
                    const std::uint64_t other = side == 0 ? select.failed : select.held;
                    if (verdict.times() > other && !select.is_too_high[side] &&
                        verdicts_[node.successors[side]].may_have_run) {
                        mark_ran(node.successors[side], verdict.times() - other);
                    }
                }
                propagate();
            }
            const bool is_speculative = verdict.times() < select.held + select.failed && optimised_;
            if (node.kind != Kind::Condition || !verdict.ran || is_speculative || select.held == 0 ||
                select.failed == 0 || select.is_too_high[0] || select.is_too_high[1] ||
                (select.in_macro && evidence_.nodes[select.node].has_branch)) {
                continue;
            }
            if (std::ranges::all_of(node.successors,
                                    [&](std::uint32_t each) { return verdicts_[each].may_have_run; })) {
                // Which count is which outcome shows only if a predicated instruction has already given one of them.
                const std::uint64_t known =
                    std::max(verdicts_[node.successors[0]].count, verdicts_[node.successors[1]].count);
                for (const std::uint32_t outcome : node.successors) {
                    mark_ran(outcome, known == select.held     ? select.failed
                                      : known == select.failed ? select.held
                                                               : std::min(select.held, select.failed));
                }
                propagate();
            }
        }
    }

    void use_rows(bool trusts_any_row) {
        // Each straight run of nodes starts after an outcome, or after a macro that may have jumped away.
        for (std::uint32_t start = 0; start < nodes_.size(); ++start) {
            const bool is_outcome = nodes_[start].kind == Kind::Outcome;
            if (is_outcome ? !verdicts_[start].undecided() : !nodes_[start].may_jump || !verdicts_[start].ran) {
                continue;
            }
            const std::uint32_t guard = is_outcome ? nodes_[start].predecessors.front() : start;
            for (std::uint32_t node = start; nodes_[node].successors.size() == 1;) {
                const bool is_first = node == start;
                node = nodes_[node].successors.front();
                if (!verdicts_[node].undecided() || alignment_.is_contested[node] ||
                    (!is_first && nodes_[node].predecessors.size() > 1)) {
                    break;
                }
                if (const std::uint64_t count = count_by_rows(node, guard, trusts_any_row); count != 0) {
                    mark_ran(node, count);
                    propagate();
                }
            }
        }
    }

    [[nodiscard]] std::uint64_t count_by_rows(std::uint32_t node, std::uint32_t fork, bool trusts_any_row) const {
        const NodeEvidence& evidence = evidence_.nodes[node];
        const NodeEvidence& guard = evidence_.nodes[fork];
        // The alignment has already weighed a node that has anchors.
        if (evidence.has_anchor() || nodes_[node].is_fork() || has_twin_[node]) {
            return 0;
        }
        if (evidence.max_predicated_count != 0 && !has_failed_predicate_[node]) {
            return evidence.max_predicated_count;
        }
        // A select may choose the value of a store that is always made.
        if (evidence.max_store_count != 0 && !guard.has_select) {
            return evidence.max_store_count;
        }
        if (!trusts_any_row || has_failed_predicate_[node]) {
            return 0;
        }
        const std::uint64_t count = evidence.has_code ? evidence.max_count : evidence.max_mark_count;
        if (nodes_[fork].tests_loop || !nodes_[fork].is_fork()) {
            // A loop that has lost its test has become a call such as `memset`, which also runs for no rounds.
            const bool is_gone = nodes_[fork].tests_loop && !guard.has_branch && !guard.is_dispatched;
            return guard.has_select || is_gone ? 0 : count;
        }
        const bool may_be_hoisted =
            count == verdicts_[fork].count || count == guard.max_count || count == guard.max_mark_count;
        return verdicts_[fork].ran && !guard.has_select && !may_be_hoisted && count < verdicts_[fork].count ? count : 0;
    }

    /// Whether a node's own rows say that it ran. LLVM takes the line off an instruction that it hoists or merges,
    /// unless it makes a select. GCC does not, but drops the statement marks of an arm that it makes unconditional.
    [[nodiscard]] bool has_telling_row(std::uint32_t node) const {
        const NodeEvidence& seen = evidence_.nodes[node];
        return ran_unselected_[node] && !seen.was_masked_off() && !has_failed_predicate_[node] &&
               (evidence_.from_gcc ? !nodes_[node].is_jump && !seen.has_call && !seen.has_inlined_anchor()
                                   : !nodes_[node].is_fork());
    }

    /// Settles the undecided nodes that have rows of their own.
    void use_own_rows() {
        for (std::uint32_t node = 0; node < nodes_.size(); ++node) {
            const NodeEvidence& seen = evidence_.nodes[node];
            if (!verdicts_[node].undecided() || !nodes_[node].has_text()) {
                continue;
            }
            const std::uint32_t guard = evidence_.guard_of(node);
            if (has_telling_row(node) && !has_twin_[node]) {
                mark_ran(node, 0);
                propagate();
            } else if (seen.has_code && !seen.has_run() && !alignment_.is_needed[node] &&
                       (guard == no_node || !evidence_.nodes[guard].is_dispatched)) {
                verdicts_[node] = {};
            }
        }
    }

    /// Whether all of a node's code ran. It is then not missed, even if no path was found that leads to it.
    [[nodiscard]] bool has_wholly_run(std::uint32_t node) const {
        const NodeEvidence& seen = evidence_.nodes[node];
        return optimised_ && !seen.has_unused_code && !refuted_[node] && has_telling_row(node) &&
               (!evidence_.from_gcc || seen.max_store_count != 0);
    }

    /// If a decision went one way only and one of its outcomes ran, the other is missed, with all that only it leads
    /// to.
    void close_untaken_outcomes() {
        std::vector<bool> one_way = std::move(alignment_.one_way);
        std::vector<unsigned> selects(nodes_.size());
        for (const CopyEvidence::Select& select : evidence_.selects) {
            const bool went_one_way =
                (select.held == 0) != (select.failed == 0) && !select.is_too_high[select.held != 0 ? 0 : 1];
            if (!evidence_.nodes[select.node].has_branch) {
                one_way[select.node] = went_one_way && ++selects[select.node] == 1 &&
                                       verdicts_[select.node].count <= select.held + select.failed;
            }
        }
        std::vector<bool> is_reached(nodes_.size());
        std::vector<std::uint32_t> pending;
        for (std::uint32_t node = 0; node < nodes_.size(); ++node) {
            const bool has_no_source =
                node == FlowGraph::entry || nodes_[node].has_unknown_predecessor || evidence_.nodes[node].has_anchor();
            if (verdicts_[node].ran || (verdicts_[node].may_have_run && has_no_source) || has_wholly_run(node)) {
                is_reached[node] = true;
                pending.push_back(node);
            }
        }
        while (!pending.empty()) {
            const std::uint32_t node = pending.back();
            pending.pop_back();
            const std::vector<std::uint32_t>& next = nodes_[node].successors;
            const bool is_settled =
                one_way[node] && std::ranges::any_of(next, [&](std::uint32_t each) { return verdicts_[each].ran; });
            for (const std::uint32_t each : next) {
                if (!is_settled && !is_reached[each] && verdicts_[each].may_have_run) {
                    is_reached[each] = true;
                    pending.push_back(each);
                }
            }
        }
        for (std::uint32_t node = 0; node < nodes_.size(); ++node) {
            verdicts_[node].may_have_run = is_reached[node];
            verdicts_[node].count = verdicts_[node].ran ? verdicts_[node].count : 0;
        }
    }

    const MachineGraph& machine_;
    const CopyEvidence& evidence_;
    const std::vector<FlowNode>& nodes_;
    bool optimised_;
    bool is_resumed_;
    Alignment alignment_;
    std::vector<Verdict>& verdicts_;
    std::vector<bool> refuted_; ///< It has a call or a store that would have run, and did not.
    /// One of its predicated instructions never passed. Others that did may be those of the opposite arm.
    std::vector<bool> has_failed_predicate_;
    std::vector<bool> ran_unselected_;   ///< Its mark, or with LLVM an instruction, ran where no select follows.
    std::vector<bool> has_twin_;         ///< It may have run for a statement that is written alike and has no code.
    std::vector<std::uint32_t> pending_; ///< Nodes that ran, and whose neighbours are yet to be looked at.
};

} // namespace

std::vector<Verdict> solve(const MachineGraph& machine, const CopyEvidence& evidence, const CopyEntry& entry) {
    return Solver(machine, evidence, entry).solve();
}

} // namespace emucov
