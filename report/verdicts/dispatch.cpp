// A dispatch is a group of jumps that sort one value by comparing it with constants. It comes from a `switch`, or from
// conditions such as `c == ' ' || c == '\t'` and `c >= '0' && c <= '9'`. An optimiser rebuilds such tests freely, as
// trees of comparisons, range checks, bit masks and jump tables, and gives all the jumps the line of the first. Single
// jumps then stand for nothing in the source.
//
// What the group computes is unchanged, though. So this file takes each constant of the source and its two neighbours
// as trial values, and runs every one through both the source's forks and the machine code:
//
//     if (c >= '0' && c <= '9')         sub  r1, r0, #48       trial   source         machine
//         digit();                      cmp  r1, #9            47      false          to 1f
//                                       bhi  1f                48, 57  true, true     on
//                                       bl   digit             58      true, false    to 1f
//
// That tells which outcomes each arc out of the group can stand for. The register that holds the value is a guess. It
// is accepted only if the trials explain every arc that was taken, and if those that the source treats alike end up in
// the same place.
//
// Many values may take one arc, as when the cases only choose a result from a table. The profile then has the values
// that the range check found (emu/record/range_checks.hpp). Those become trials too, and the others are ruled out.

#include "report/verdicts/dispatch.hpp"

#include "report/verdicts/checked_switches.hpp"
#include "report/verdicts/dispatch_exits.hpp"
#include "report/verdicts/interpreter.hpp"
#include "report/verdicts/register_constants.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

namespace emucov {
namespace {

using Anchor = CopyEvidence::Anchor;
using Arc = MachineGraph::Arc;
using Kind = FlowNode::Kind;
using lifted::Operand;
using lifted::Operation;

constexpr std::size_t longest_walk = 200;

/// A guess at where the value is: in an operand just before an instruction.
struct Origin {
    std::uint32_t index = 0;
    Operand place;
    std::int64_t offset = 0; ///< What has been subtracted from the value before that.
};

class DispatchFinder {
public:
    DispatchFinder(const MachineGraph& machine, std::span<const SourceComparison> comparisons, CopyEvidence& copy)
        : machine_(machine), comparisons_(comparisons), copy_(copy), nodes_(copy.graph->nodes),
          source_(comparisons, copy) {}

    void run() {
        for (const Anchor& anchor : copy_.anchors) {
            if (anchor.own && !anchor.is_borrowed && !anchor.is_call && anchor.node < nodes_.size() &&
                !members_.contains(anchor.index) && comparisons_[anchor.node].has_values() &&
                machine_.code.steps[anchor.index].count != 0 && machine_.code.instructions[anchor.index].conditional) {
                try_head(anchor.index, source_.first_of_decision(anchor.node));
            }
        }
        // GCC gives the switch that it makes of a chain of comparisons the line of whatever came before. The chain's
        // statement mark still leads to its first jump.
        for (const CopyEvidence::Row& row : copy_.rows) {
            const Anchor* anchor = row.is_mark && comparisons_[row.node].has_values() &&
                                           !copy_.nodes[row.node].has_branch && !emptied_.contains(row.node)
                                       ? copy_.anchor_at(machine_.next_anchor(row.index))
                                       : nullptr;
            if (anchor != nullptr && anchor->own && !anchor->is_borrowed && !members_.contains(anchor->index) &&
                (anchor->node >= nodes_.size() || !nodes_[anchor->node].is_fork()) &&
                machine_.code.steps[anchor->index].count != 0 &&
                machine_.code.instructions[anchor->index].conditional) {
                try_head(anchor->index, row.node);
            }
        }
        for (const Anchor& anchor : copy_.anchors) {
            emptied_.erase(anchor.own && !anchor.is_call ? anchor.node : no_node);
        }
        for (const std::uint32_t node : emptied_) {
            copy_.nodes[node].has_branch = false;
            copy_.nodes[node].is_dispatched = true;
        }
        std::ranges::sort(copy_.dispatches, {}, &CopyEvidence::Dispatch::head);
    }

private:
    /// The values that the trials' range checks found, and that are not yet among them.
    [[nodiscard]] std::set<std::int64_t> untried_values(const std::vector<DispatchTrial>& trials) const {
        std::set<std::uint32_t> checks;
        std::set<std::int64_t> values;
        for (const DispatchTrial& trial : trials) {
            if (trial.check && checks.insert(trial.check->index).second) {
                const std::int64_t offset = trial.value - static_cast<std::int64_t>(trial.check->value);
                for (const FunctionCode::Check& found : machine_.code.checks_at(trial.check->index)) {
                    values.insert(offset + static_cast<std::int64_t>(found.value));
                    // The last count is also for the values below the range.
                    if (found.value > machine_.operation(found.index).right.value && offset != 0) {
                        values.insert(offset - 1);
                    }
                }
            }
        }
        for (const DispatchTrial& trial : trials) {
            values.erase(trial.value);
        }
        return values;
    }

    /// Returns false if an instruction is a range check that never found the trial's value.
    bool pass_check(DispatchTrial& trial, std::uint32_t index, const Interpreter& state) const {
        const std::span<const FunctionCode::Check> found = machine_.code.checks_at(index);
        const Operation& operation = machine_.operation(index);
        const std::optional<std::uint64_t> value = state.read(operation.left, operation.bits);
        if (found.empty() || !value || operation.kind != Operation::Kind::Subtract) {
            return true;
        }
        const std::uint64_t limit = operation.right.value;
        const auto same = std::ranges::find(found, std::min(*value, limit + 1), &FunctionCode::Check::value);
        if (*value <= limit && !trial.check) {
            trial.check = {index, *value, same != found.end() ? same->count : 0, trial.arcs.size()};
            trial.witnesses.push_back(*trial.check);
        }
        return same != found.end();
    }

    /// Follows the jump's comparison back through copies and offsets. Returns the guesses, the earliest first.
    [[nodiscard]] std::vector<Origin> origins_of(std::uint32_t jump, std::uint32_t start) const {
        std::vector<Origin> origins;
        std::vector<Operand> wanted;
        bool wants_flags = true;
        for (std::uint32_t at = jump + 1; at-- > start;) {
            const Operation& operation = machine_.operation(at);
            const bool gives_flags =
                wants_flags && (operation.sets_flags || (at == jump && operation.tests_own_result));
            if (std::erase(wanted, operation.destination) == 0 && !gives_flags) {
                continue;
            }
            wants_flags = (wants_flags && !gives_flags) ||
                          (operation.condition != lifted::Condition::Always && !operation.tests_own_result);
            for (const Operand& operand : {operation.right, operation.left}) {
                if (operation.kind != Operation::Kind::Opaque && operand.kind != Operand::Kind::None &&
                    !operand.is_constant()) {
                    origins.push_back({at, operand});
                    wanted.push_back(operand);
                }
            }
        }
        std::ranges::reverse(origins);
        return origins;
    }

    /// The arc that a jump takes, if the interpreter knows.
    [[nodiscard]] const Arc* arc_taken(std::uint32_t index, const Interpreter& state) const {
        const std::span<const Arc> arcs = machine_.arcs_from(index);
        const std::optional<bool> is_taken = state.holds(machine_.operation(index));
        const FunctionCode::Table* table = machine_.table_at(index);
        if (!is_taken || arcs.size() < 2 || machine_.is_call(index)) {
            return nullptr;
        }
        if (!*is_taken) {
            return &arcs.back();
        }
        if (table == nullptr) {
            return machine_.code.instructions[index].conditional && arcs.size() == 2 ? &arcs.front() : nullptr;
        }
        const std::optional<std::uint64_t> entry = state.last_compared();
        return entry && *entry < table->entries.size() ? &*std::ranges::find(arcs, table->entries[*entry], &Arc::to)
                                                       : nullptr;
    }

    /// Returns false if an instruction is a select, or is predicated, and never went the way that the trial does.
    bool pass_select(DispatchTrial& trial, std::uint32_t index, std::optional<bool> way) const {
        const Instruction& instruction = machine_.code.instructions[index];
        const FunctionCode::Step& step = machine_.code.steps[index];
        if (!way || (instruction.selects ? step.held + step.failed == 0 : !instruction.predicated)) {
            return true;
        }
        const std::uint64_t count =
            instruction.selects ? (*way ? step.held : step.failed) : (*way ? step.passes : step.count - step.passes);
        trial.witnesses.push_back({index, *way ? 1U : 0U, count, trial.arcs.size()});
        return count != 0;
    }

    /// If an instruction combines the trial's value with a register that was set earlier, this looks that up.
    void supply_constant(std::uint32_t index, Interpreter& state) const {
        const Operation& operation = machine_.operation(index);
        const auto is_tried = [&](const Operand& each) { return each.is_register() && state.knows(each); };
        const Operand& other = is_tried(operation.left) ? operation.right : operation.left;
        if (operation.kind == Operation::Kind::Opaque || !other.is_register() || state.knows(other) ||
            !(is_tried(operation.left) || is_tried(operation.right))) {
            return;
        }
        const auto [known, is_new] = constants_.try_emplace({index, other.value});
        if (is_new) {
            known->second = constant_before(machine_, index, other.value);
        }
        if (known->second) {
            state.assume(other, *known->second);
        }
    }

    /// Runs a trial until it comes to an anchor that it does not decide.
    void trace(DispatchTrial& trial, std::uint32_t start, const Origin& origin, std::uint32_t head) const {
        trial.arcs.clear();
        trial.is_refuted_after.clear();
        trial.check.reset();
        trial.witnesses.clear();
        Interpreter state;
        bool is_refuted = false;
        for (std::uint32_t index = start, length = 0; index != no_index && length < longest_walk; ++length) {
            const bool has_begun = !trial.arcs.empty();
            if (!has_begun && index == origin.index) {
                state.assume(origin.place, trial.value - origin.offset);
            }
            if (!machine_.is_anchor(index) || (!has_begun && index != head)) {
                const Operation& operation = machine_.operation(index);
                supply_constant(index, state);
                is_refuted |= !machine_.is_anchor(index) && !pass_select(trial, index, state.holds(operation));
                is_refuted |= !pass_check(trial, index, state);
                state.run(machine_.code.instructions[index], operation);
                index = has_begun ? machine_.next(index) : index + 1;
            } else {
                const auto is_from_here = [&](const Arc* arc) { return arc->from == index; };
                const Anchor* anchor = copy_.anchor_at(index);
                const Arc* arc = arc_taken(index, state);
                if (arc == nullptr || anchor == nullptr || !anchor->own || members_.contains(index) ||
                    std::ranges::any_of(trial.arcs, is_from_here)) {
                    return;
                }
                trial.arcs.push_back(arc);
                trial.is_refuted_after.push_back(false);
                index = arc->to;
            }
            if (!trial.arcs.empty()) {
                trial.is_refuted_after.back() = is_refuted;
            }
        }
    }

    /// Cuts the trials' routes short before each jump that they do not wholly explain.
    void trim(std::vector<DispatchTrial>& trials, std::uint32_t head) const {
        for (bool has_changed = true; std::exchange(has_changed, false);) {
            std::set<const Arc*> used;
            std::map<std::uint32_t, std::uint64_t> arrivals; // At each jump, from the others.
            std::set<std::pair<const Arc*, bool>> continues;
            for (const DispatchTrial& trial : trials) {
                for (std::size_t at = 0; at < trial.arcs.size(); ++at) {
                    const Arc* arc = trial.arcs[at];
                    if (used.insert(arc).second && arc->to != no_index) {
                        arrivals[machine_.next_anchor(arc->to)] += arc->count;
                    }
                    continues.emplace(arc, at + 1 < trial.arcs.size());
                }
            }
            std::map<std::uint32_t, bool> is_explained;
            for (const Arc* arc : used) {
                const auto is_used = [&](const Arc& each) {
                    return used.contains(&each) || (each.count == 0 && machine_.table_at(each.from) != nullptr);
                };
                if (!is_explained.contains(arc->from)) {
                    is_explained[arc->from] =
                        std::ranges::all_of(machine_.arcs_from(arc->from), is_used) &&
                        (arc->from == head || arrivals[arc->from] == machine_.code.steps[arc->from].count);
                }
            }
            for (const Arc* arc : used) {
                if (continues.contains({arc, true}) && continues.contains({arc, false})) {
                    is_explained[machine_.next_anchor(arc->to)] = false;
                }
            }
            for (DispatchTrial& trial : trials) {
                const auto cut =
                    std::ranges::find_if(trial.arcs, [&](const Arc* arc) { return !is_explained[arc->from]; });
                has_changed |= cut != trial.arcs.end();
                trial.arcs.erase(cut, trial.arcs.end());
            }
        }
    }

    /// A table of results also holds the default's, in the gaps between the cases. Its range check shows in that the
    /// last value which it admits is that of a case, and that it turns no case away.
    [[nodiscard]] std::set<std::uint32_t> checks_of_result_tables(const std::vector<DispatchTrial>& trials) const {
        std::set<std::uint32_t> checks;
        std::set<std::uint32_t> refusing_jumps;
        for (const DispatchTrial& trial : trials) {
            if (!trial.is_written || trial.arcs.empty()) {
                continue;
            }
            const std::uint32_t jump = trial.arcs.back()->from;
            if (!trial.check && nodes_[nodes_[trial.outcomes.front()].predecessors.front()].kind == Kind::Switch) {
                refusing_jumps.insert(jump);
            } else if (trial.check && machine_.table_at(jump) == nullptr &&
                       trial.check->value == greatest_admitted(machine_, trial.check->index)) {
                checks.insert(trial.check->index);
            }
        }
        std::erase_if(checks,
                      [&](std::uint32_t index) { return refusing_jumps.contains(machine_.next_anchor(index)); });
        return checks;
    }

    /// Whether the trials that only the default catches, or that lie in the same ranges, all end up in one place.
    [[nodiscard]] bool is_consistent(const std::vector<DispatchTrial>& trials) const {
        const std::set<std::uint32_t> tables = checks_of_result_tables(trials);
        std::map<std::vector<std::uint32_t>, std::uint32_t> landings;
        for (const DispatchTrial& trial : trials) {
            if (trial.arcs.empty()) {
                return false;
            }
            const std::uint32_t landing = machine_.landing(trial.arcs.back()->to);
            const std::uint32_t known = trial.is_written || (trial.check && tables.contains(trial.check->index))
                                            ? landing
                                            : landings.try_emplace(trial.outcomes, landing).first->second;
            if (known != landing && !are_copies(known, landing)) {
                return false;
            }
        }
        return true;
    }

    /// Whether the code tells several constants of the source, and all of them, from every other value. The guess is
    /// then right even if the other values end up in different places.
    static bool singles_out_written(const std::vector<DispatchTrial>& trials) {
        std::array<std::set<const Arc*>, 2> exits; // For the other values, and for the written ones.
        for (const DispatchTrial& trial : trials) {
            if (trial.arcs.empty()) {
                return false;
            }
            exits[trial.is_written ? 1 : 0].insert(trial.arcs.back());
        }
        return exits[1].size() > 1 &&
               std::ranges::none_of(exits[0], [&](const Arc* arc) { return exits[1].contains(arc); });
    }

    /// Tail duplication gives a place several copies, which lead to the same statement.
    [[nodiscard]] bool are_copies(std::uint32_t one, std::uint32_t other) const {
        if (one == no_index || other == no_index) {
            return false;
        }
        const FunctionCode::Step& first = machine_.code.steps[one];
        const FunctionCode::Step& second = machine_.code.steps[other];
        return first.line != 0 && first.line == second.line && first.column == second.column;
    }

    void try_head(std::uint32_t head, std::uint32_t first) {
        const std::vector<std::uint32_t> forks =
            comparisons_[first].changes_subject ? std::vector{first} : source_.forks_from(first);
        const std::vector<DispatchTrial> first_trials = source_.trials_for(forks);
        if (first_trials.empty()) {
            return;
        }
        constexpr std::uint32_t longest_look_back = 16;
        std::uint32_t start = head;
        while (head - start < longest_look_back && machine_.is_only_fallen_into(start)) {
            --start;
        }
        std::vector<Origin> origins = origins_of(head, start);
        // The subtraction of the lowest case may have been moved out of a loop.
        if (const std::vector<SourceComparison::Case>& cases = comparisons_[first].cases;
            !origins.empty() && !cases.empty() && cases.front().value != 0) {
            origins.push_back({origins.back().index, origins.back().place, cases.front().value});
        }
        for (const Origin& origin : origins) {
            std::vector<DispatchTrial> trials = first_trials;
            for (DispatchTrial& trial : trials) {
                trace(trial, start, origin, head);
            }
            for (const std::int64_t value : untried_values(trials)) {
                trace(trials.emplace_back(source_.trial_of(forks, value, false)), start, origin, head);
            }
            trim(trials, head);
            const auto ends_range = [&](const DispatchTrial& trial) {
                return trial.value == comparisons_[first].cases.back().value && trial.check &&
                       trial.check->value == greatest_admitted(machine_, trial.check->index);
            };
            if ((origin.offset == 0 || std::ranges::any_of(trials, ends_range)) &&
                (is_consistent(trials) || singles_out_written(trials)) && add(head, forks, trials)) {
                return;
            }
        }
    }

    /// Returns false if an arc was taken that no trial can have come to.
    bool add(std::uint32_t head, const std::vector<std::uint32_t>& forks, const std::vector<DispatchTrial>& trials) {
        TrialsByExit exits;
        std::set<std::uint32_t> jumps;
        for (const DispatchTrial& trial : trials) {
            for (const Arc* arc : trial.arcs) {
                jumps.insert(arc->from);
            }
            if (trial.arcs.back()->count != 0) {
                auto& possible = exits[trial.arcs.back()];
                if (!trial.is_refuted_after[trial.arcs.size() - 1] &&
                    std::ranges::none_of(trial.arcs, [](const Arc* arc) { return arc->count == 0; })) {
                    possible.push_back(&trial);
                }
            }
        }
        CopyEvidence::Dispatch dispatch{.head = head, .forks = forks, .jumps = {jumps.begin(), jumps.end()}};
        if (std::ranges::any_of(exits, [](const auto& exit) { return exit.second.empty(); })) {
            return false;
        }
        dispatch.exits = divide_exits(machine_, exits);
        for (const std::uint32_t jump : jumps) {
            Anchor& anchor = *std::ranges::lower_bound(copy_.anchors, jump, {}, &Anchor::index);
            if (anchor.node < nodes_.size()) {
                emptied_.insert(anchor.node);
            }
            anchor.node = forks.front();
            members_.insert(jump);
        }
        // The later conditions of its decision may never have had a jump of their own.
        for (const std::uint32_t fork : forks) {
            if (!copy_.nodes[fork].has_branch && nodes_[fork].decision != no_node &&
                nodes_[fork].decision == nodes_[forks.front()].decision) {
                emptied_.insert(fork);
            }
        }
        copy_.nodes[forks.front()].has_branch = copy_.nodes[forks.front()].has_code = true;
        copy_.dispatches.push_back(std::move(dispatch));
        return true;
    }

    const MachineGraph& machine_;
    std::span<const SourceComparison> comparisons_;
    CopyEvidence& copy_;
    const std::vector<FlowNode>& nodes_;
    TrialMaker source_;
    std::set<std::uint32_t> members_; ///< The jumps of the dispatches so far.
    std::set<std::uint32_t> emptied_; ///< The nodes that some of those jumps were taken from.
    /// By instruction and register.
    mutable std::map<std::pair<std::uint32_t, std::uint64_t>, std::optional<std::uint64_t>> constants_;
};

} // namespace

void find_dispatches(const MachineGraph& machine, std::span<const SourceComparison> comparisons, CopyEvidence& copy) {
    DispatchFinder(machine, comparisons, copy).run();
}

PathSearch::Paths decided_path(const FlowGraph& graph, const CopyEvidence::Dispatch& dispatch,
                               const std::vector<std::uint32_t>& outcomes) {
    PathSearch::Paths path{.cost = 0};
    for (std::uint32_t node = dispatch.forks.front(); path.on_all.size() <= 4 * outcomes.size();) {
        const auto fork = std::ranges::find(dispatch.forks, node);
        if (fork == dispatch.forks.end() && (graph.nodes[node].has_text() || graph.nodes[node].successors.empty())) {
            break;
        }
        if (!path.on_all.empty() && fork == dispatch.forks.begin()) {
            break;
        }
        if (fork != dispatch.forks.begin()) {
            path.on_all.push_back(node);
        }
        node = fork != dispatch.forks.end() ? outcomes[fork - dispatch.forks.begin()]
                                            : graph.nodes[node].successors.front();
    }
    path.on_some = path.on_all;
    return path;
}

} // namespace emucov
