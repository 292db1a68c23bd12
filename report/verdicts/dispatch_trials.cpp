#include "report/verdicts/dispatch_trials.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <set>

namespace emucov {
namespace {

using Relation = SourceComparison::Relation;

constexpr std::size_t most_forks = 64;
constexpr std::size_t most_trials = 1024;
constexpr std::size_t longest_node = 200;

} // namespace

bool TrialMaker::has_same_subject(std::uint32_t one, std::uint32_t other) const {
    return comparisons_[one].has_values() && !comparisons_[one].changes_subject &&
           comparisons_[one].subject == comparisons_[other].subject;
}

std::uint32_t TrialMaker::first_of_decision(std::uint32_t node) const {
    if (nodes_[node].decision == no_node) {
        return node;
    }
    const std::vector<std::uint32_t>& all = copy_.graph->decisions[nodes_[node].decision].conditions;
    auto first = std::ranges::lower_bound(all, node);
    for (std::size_t count = 0; count < most_forks && first != all.begin() && has_same_subject(first[-1], node) &&
                                !copy_.nodes[first[-1]].has_anchor();
         ++count) {
        --first;
    }
    return *first;
}

/// Whether the subject is sure to have the same value after a node, with no call on the way.
bool TrialMaker::keeps(std::uint32_t node, const std::string& subject) const {
    const FlowNode& written = nodes_[node];
    if (!written.has_text() || written.is_jump) {
        return true;
    }
    if (copy_.nodes[node].has_call || written.last - written.first > longest_node) {
        return false;
    }
    const auto is_in_subject = [&](const Token& token) { return token.is_name() && is_among(token.text, subject); };
    return !written.does_work || written.is_fork() ||
           std::ranges::none_of(copy_.graph->tokens.subspan(written.first, written.last - written.first),
                                is_in_subject);
}

std::vector<std::uint32_t> TrialMaker::forks_from(std::uint32_t first) const {
    std::vector<std::uint32_t> forks{first};
    std::set<std::uint32_t> seen{first};
    std::vector<std::uint32_t> pending{first};
    for (std::size_t at = 0; at < pending.size() && at < most_trials && forks.size() < most_forks; ++at) {
        for (const std::uint32_t next : nodes_[pending[at]].successors) {
            if (!seen.insert(next).second) {
                continue;
            }
            const bool is_member = has_same_subject(next, first) && !copy_.nodes[next].has_call;
            if (is_member) {
                forks.push_back(next);
            }
            if (is_member || (keeps(next, comparisons_[first].subject) && !copy_.nodes[next].has_branch)) {
                pending.push_back(next);
            }
        }
    }
    return forks;
}

std::vector<DispatchTrial> TrialMaker::trials_for(const std::vector<std::uint32_t>& forks) const {
    std::map<std::int64_t, bool> values; // Whether each is written.
    bool needs_negative = true;          // Of an unsigned subject, -1 would be the greatest value.
    for (const std::uint32_t fork : forks) {
        const SourceComparison& each = comparisons_[fork];
        for (const SourceComparison::Case& label : each.cases) {
            values[label.value] = true;
        }
        if (each.constant) {
            values[*each.constant] |= each.relation <= Relation::NotEqual;
            needs_negative &= each.relation <= Relation::NotEqual;
        }
    }
    constexpr std::int64_t limit = std::int64_t{1} << 33;
    if (values.size() < (comparisons_[forks.front()].cases.empty() ? 2 : 1) || values.size() > most_trials ||
        values.begin()->first < -limit || values.rbegin()->first > limit) {
        return {};
    }
    needs_negative |= values.begin()->first < 0 ||
                      std::ranges::any_of(
                          forks,
                          [&](std::uint32_t fork) {
                              const SourceComparison& each = comparisons_[fork];
                              return each.constant == 0 &&
                                     (each.relation == Relation::Less || each.relation == Relation::GreaterOrEqual);
                          });
    for (const auto& [value, is_written] : std::map(values)) {
        // A neighbour past the end of `int` would wrap round in the code.
        values.try_emplace(value != std::numeric_limits<std::int32_t>::max() ? value + 1 : value);
        const bool is_least = value == 0 ? !needs_negative : value == std::numeric_limits<std::int32_t>::min();
        values.try_emplace(is_least ? value : value - 1);
    }
    std::vector<DispatchTrial> trials;
    trials.reserve(values.size());
    for (const auto& [value, is_written] : values) {
        trials.push_back(trial_of(forks, value, is_written));
    }
    return trials;
}

DispatchTrial TrialMaker::trial_of(const std::vector<std::uint32_t>& forks, std::int64_t value, bool is_written) const {
    DispatchTrial trial{value, is_written};
    for (const std::uint32_t fork : forks) {
        trial.outcomes.push_back(comparisons_[fork].outcome_for(nodes_[fork], value));
    }
    return trial;
}

} // namespace emucov
