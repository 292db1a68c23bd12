// Once a function is inlined, the test of its result usually disappears. Each `return` jumps straight to the arm that
// its value selects:
//
//     static int reserve(int n) { if (n > left) return 0; left -= n; return 1; }
//
//     if (!reserve(8))           cmp  r3, #8       This is the only jump, and it is that of `reserve`.
//         return ERROR;          blt  fail
//
// Nothing in the caller's code then shows which way its test went. But the verdicts on the inlined copy show which
// values it returned. If `return 0` is missed there, the test was never true.

#include "report/verdicts/inlined_results.hpp"

#include <algorithm>
#include <map>

namespace emucov {
namespace {

using Relation = SourceComparison::Relation;

/// A value that a call may have returned. If neither of its first two members is set, it may be any.
struct Returned {
    std::optional<std::int64_t> constant;
    bool is_nonzero = false;
    bool is_sure = false; ///< The call did return it.

    auto operator<=>(const Returned&) const = default;
};

/// The outcome that a value takes; no_node if that is not known.
std::uint32_t outcome_for(const Returned& value, const SourceComparison& test, const FlowNode& fork) {
    const bool is_equality = test.relation <= Relation::NotEqual;
    if (!value.constant) {
        return value.is_nonzero && is_equality && test.constant == 0 ? test.outcome_for(fork, 1) : no_node;
    }
    // A negative number may have become a large unsigned one, unless the test is one that only a signed type needs.
    const bool has_sign =
        test.constant < 0 ||
        (test.constant == 0 && (test.relation == Relation::Less || test.relation == Relation::GreaterOrEqual));
    const bool is_safe = *value.constant >= 0 || (test.constant && (has_sign || (is_equality && test.constant == 0)));
    return is_safe ? test.outcome_for(fork, *value.constant) : no_node;
}

class ResultUser {
public:
    ResultUser(const MachineGraph& machine, std::span<const SolvedCopy> copies)
        : machine_(machine), copies_(copies), returned_(copies.size()), has_changed_(copies.size()) {}

    std::vector<bool> run() {
        // A copy comes after the one that it was inlined into.
        for (std::uint32_t index = copies_.size(); index-- > 0;) {
            const SolvedCopy& copy = copies_[index];
            if (!copy.verdicts.empty() && copy.verdicts[FlowGraph::entry].may_have_run) {
                judge_tests(index);
                returned_[index] = index != 0 ? values_returned_by(index) : std::vector<Returned>();
            }
            if (index != 0 && copy.evidence->holder == index) {
                calls_.emplace(std::pair(copy.parent, copy.evidence->call_node), index);
            }
        }
        return std::move(has_changed_);
    }

private:
    /// The values of a call that a copy makes.
    [[nodiscard]] std::vector<Returned> values_of(std::uint32_t caller, const SourceResult& result) const {
        std::vector<Returned> values;
        if (result.call == no_node || copies_[caller].evidence->nodes[result.call].has_call) {
            return {Returned()};
        }
        for (auto [call, end] = calls_.equal_range({caller, result.call}); call != end; ++call) {
            const SolvedCopy& callee = copies_[call->second];
            if (callee.source->name.substr(0, callee.source->name.find('<')) == result.callee) {
                values.insert(values.end(), returned_[call->second].begin(), returned_[call->second].end());
            }
        }
        return values.empty() ? std::vector{Returned()} : values;
    }

    [[nodiscard]] std::vector<Returned> values_returned_by(std::uint32_t index) const {
        const SolvedCopy& copy = copies_[index];
        const FlowGraph& graph = *copy.evidence->graph;
        const auto has_run = [&](const CopyEvidence::Anchor& each) {
            return machine_.code.steps[each.index].count != 0;
        };
        const auto calls_split_part = [&](const CopyEvidence::Anchor& each) {
            return each.node == CopyEvidence::split_part_call && has_run(each);
        };
        // The verdicts on a copy that has lost its jumps to another are only a guess.
        if (std::ranges::any_of(copy.evidence->anchors, calls_split_part) ||
            std::ranges::none_of(copy.evidence->anchors, has_run)) {
            return {Returned()};
        }
        const std::span<const SourceResult> results = copy.source->values().results;
        std::vector<Returned> values;
        for (std::uint32_t node = 0; node < graph.nodes.size(); ++node) {
            const FlowNode& written = graph.nodes[node];
            const Verdict& verdict = copy.verdicts[node];
            if (!verdict.may_have_run || (!written.may_jump && written.successors != std::vector{FlowGraph::exit})) {
                continue;
            }
            const SourceResult& result = written.is_fork() ? SourceResult() : results[node];
            if (result.constant || result.is_nonzero) {
                values.push_back({result.constant, result.is_nonzero, verdict.ran});
                continue;
            }
            for (Returned value : values_of(index, result)) {
                value.is_sure &= verdict.ran && result.follows_call;
                values.push_back(value);
            }
        }
        constexpr std::size_t most_values = 64;
        std::ranges::sort(values);
        values.erase(std::ranges::unique(values).begin(), values.end());
        return values.empty() || values.size() > most_values ? std::vector{Returned()} : values;
    }

    void judge_tests(std::uint32_t index) {
        const SolvedCopy& copy = copies_[index];
        const std::vector<FlowNode>& nodes = copy.evidence->graph->nodes;
        if (const auto call = calls_.lower_bound({index, 0}); call == calls_.end() || call->first.first != index) {
            return;
        }
        const auto& [comparisons, results] = copy.source->values();
        for (std::uint32_t fork = 0; fork < nodes.size(); ++fork) {
            if (!nodes[fork].is_fork() || results[fork].call == no_node || copy.evidence->nodes[fork].has_branch) {
                continue;
            }
            std::map<std::uint32_t, bool> is_sure; // For each outcome that a value takes.
            for (const Returned& value : values_of(index, results[fork])) {
                is_sure[outcome_for(value, comparisons[fork], nodes[fork])] |= value.is_sure;
            }
            for (const std::uint32_t outcome : nodes[fork].successors) {
                NodeEvidence& seen = copy.evidence->nodes[outcome];
                const auto taken = is_sure.find(outcome);
                const bool is_refuted = taken == is_sure.end() && !is_sure.contains(no_node);
                const bool is_confirmed = taken != is_sure.end() && taken->second && results[fork].follows_call;
                const Verdict& verdict = copy.verdicts[outcome];
                has_changed_[index] = has_changed_[index] || (is_refuted && !seen.is_refuted && verdict.may_have_run) ||
                                      (is_confirmed && !seen.is_confirmed && !verdict.ran);
                seen.is_refuted |= is_refuted;
                seen.is_confirmed = is_confirmed;
            }
        }
    }

    const MachineGraph& machine_;
    std::span<const SolvedCopy> copies_;
    /// The copies that were inlined into each node of each copy.
    std::multimap<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> calls_;
    std::vector<std::vector<Returned>> returned_; ///< For each copy. Empty if it was never entered.
    std::vector<bool> has_changed_;
};

} // namespace

std::vector<bool> use_inlined_results(const MachineGraph& machine, std::span<const SolvedCopy> copies) {
    return ResultUser(machine, copies).run();
}

} // namespace emucov
