// Values that have different outcomes in the source may leave a dispatch by one arc:
//
//     if (c == ' ' || c == '\t')        cmp   r0, #32
//                                       cmpne r0, #9       It took effect 7 times out of 10,
//                                       beq   blank        and this jump was taken 5 times.
//
// Only a space skips the second comparison, so there were 3 spaces. That leaves 2 for the tab. The histogram of a range
// check tells values apart in the same way.

#include "report/verdicts/dispatch_exits.hpp"

#include <algorithm>
#include <set>

namespace emucov {
namespace {

using Arc = MachineGraph::Arc;
using Outcomes = std::vector<std::uint32_t>;
/// An instruction and what it found.
using Finding = std::pair<std::uint32_t, std::uint64_t>;

struct Group {
    std::vector<const DispatchTrial*> trials; ///< Those that lead to the finding.
    std::uint64_t count = 0;
};

/// The findings that only trials with the same outcomes and the same exit lead to.
std::vector<Group> telling_findings(const MachineGraph& machine, const TrialsByExit& exits) {
    std::map<Finding, Group> groups;
    std::set<Finding> unusable;
    for (const auto& [arc, trials] : exits) {
        for (const DispatchTrial* trial : trials) {
            for (const DispatchTrial::Witness& witness : trial->witnesses) {
                Group& group = groups[{witness.index, witness.value}];
                group.trials.push_back(trial);
                group.count = witness.count;
                // Other code than the dispatch may run an instruction that does not lead straight to one of its jumps.
                const DispatchTrial& first = *group.trials.front();
                if (witness.arcs_before >= trial->arcs.size() ||
                    trial->arcs[witness.arcs_before]->from != machine.next_anchor(witness.index) ||
                    first.outcomes != trial->outcomes || first.arcs.back() != arc) {
                    unusable.emplace(witness.index, witness.value);
                }
            }
        }
    }
    std::vector<Group> telling;
    for (auto& [finding, group] : groups) {
        if (!unusable.contains(finding)) {
            telling.push_back(std::move(group));
        }
    }
    return telling;
}

} // namespace

std::vector<CopyEvidence::Dispatch::Exit> divide_exits(const MachineGraph& machine, const TrialsByExit& exits) {
    std::set<const DispatchTrial*> counted;
    std::map<const Arc*, std::map<Outcomes, std::uint64_t>> shares;
    for (const Group& group : telling_findings(machine, exits)) {
        if (std::ranges::none_of(group.trials, [&](const DispatchTrial* trial) { return counted.contains(trial); })) {
            counted.insert(group.trials.begin(), group.trials.end());
            shares[group.trials.front()->arcs.back()][group.trials.front()->outcomes] += group.count;
        }
    }
    std::vector<CopyEvidence::Dispatch::Exit> divided;
    for (const auto& [arc, trials] : exits) {
        std::set<Outcomes> all;
        std::set<Outcomes> uncounted;
        for (const DispatchTrial* trial : trials) {
            all.insert(trial->outcomes);
            if (!counted.contains(trial)) {
                uncounted.insert(trial->outcomes);
            }
        }
        std::uint64_t total = 0;
        for (const auto& [outcomes, count] : shares[arc]) {
            total += count;
        }
        if (all.size() == 1 || total > arc->count || (total < arc->count && uncounted.empty())) {
            divided.push_back({*arc, {all.begin(), all.end()}});
            continue;
        }
        for (const auto& [outcomes, count] : shares[arc]) {
            divided.push_back({{arc->from, arc->to, count}, {outcomes}});
        }
        if (total < arc->count) {
            divided.push_back({{arc->from, arc->to, arc->count - total}, {uncounted.begin(), uncounted.end()}});
        }
    }
    return divided;
}

} // namespace emucov
