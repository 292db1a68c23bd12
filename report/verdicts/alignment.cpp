// Aligns a run of machine code with the source that it was compiled from.
//
// The line table cannot be trusted on most instructions of optimised code, which are hoisted, sunk, merged and deleted.
// It can be trusted on anchors: calls and conditional jumps, which run only if the source says so, and in its order.
// So if the machine went from one anchor straight to another, then the source went from the first one's node to the
// second one's, along a path that has no anchors of its own:
//
//     err = read();        bl   read        The arc from `cbnz` to `bl write` was taken, and the only path from
//     if (err)             cbnz r0, 1f      `if (err)` to `write()` is the false outcome. The arc to the return was
//         return err;      bl   write       never taken, so `return err`, which has no instruction, lies on no path
//     write();          1: pop  {r4, pc}    and is missed.
//
// A node on all such paths ran. A node on only some of them may have run. A node on none is missed.
//
// Optimisers bend this in three ways. Paths therefore have costs (path_costs.hpp), and the cheapest are taken to be
// true.
//
// - Jump threading skips a test whose result is known. Passing a condition that has a jump elsewhere is cheap, but
//   passing a call that was not made is impossible.
// - Tail merging gives equal statements one call, with the line of only one of them. The others are that statement's
//   "twins". They have no call of their own, and a path may end at one of them instead.
// - The two arcs of a jump may lead to the same anchor. They still stand for opposite outcomes. The jump's condition
//   code (polarity.hpp) and the rows of the instructions that only one arc runs (fork_hints.hpp) tell which is which.
//
// The aligner starts at the entry and follows every machine arc that was taken. Because of twins, it keeps track of
// pairs of an anchor and the node that the anchor ran for, which it calls states. The paths that it finds for each arc
// become verdicts only at the end, when it is known which anchors are shared.

#include "report/verdicts/alignment.hpp"

#include "report/verdicts/aligned_paths.hpp"
#include "report/verdicts/arc_search.hpp"
#include "report/verdicts/arc_targets.hpp"
#include "report/verdicts/dispatch.hpp"
#include "report/verdicts/fork_hints.hpp"
#include "report/verdicts/path_costs.hpp"
#include "report/verdicts/polarity.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

namespace emucov {
namespace {

using Anchor = CopyEvidence::Anchor;
using Kind = FlowNode::Kind;
/// Extra costs for entering certain nodes, which steer one search towards or away from an outcome.
using Tolls = std::vector<PathSearch::Toll>;

using path_cost::doubtful;
using path_cost::impossible;
using path_cost::suspicious;
using path_cost::unlikely;

class Aligner {
public:
    Aligner(const MachineGraph& machine, const CopyEvidence& evidence, const CopyEntry& entry)
        : machine_(machine), evidence_(evidence), graph_(*evidence.graph), entry_(entry),
          result_{.verdicts = std::vector<Verdict>(graph_.nodes.size()),
                  .costs = path_cost::of_passing(evidence, entry.optimised),
                  .one_way = std::vector<bool>(graph_.nodes.size()),
                  .is_contested = std::vector<bool>(graph_.nodes.size())},
          search_(machine, evidence, entry.optimised, result_.costs), found_(machine, evidence, entry),
          hints_(machine, evidence, entry.optimised) {}

    Alignment run() {
        for (const CopyEvidence::Dispatch& dispatch : evidence_.dispatches) {
            std::ranges::remove_copy(dispatch.jumps, std::inserter(inner_jumps_, inner_jumps_.end()), dispatch.head);
        }
        follow_entries();
        follow_pending();
        // An anchor may have run although no path leads to it, as in a `catch` or after a macro's `goto`. It is then
        // taken to have run for the node that the line table names.
        for (const Anchor& anchor : evidence_.anchors) {
            if (!inner_jumps_.contains(anchor.index) && !anchor.is_borrowed && anchor.node < graph_.nodes.size() &&
                count_of(anchor) != 0 && !found_.has_state(anchor)) {
                const std::uint32_t state = found_.add_state(anchor, anchor.node);
                found_.states[state].is_trusted =
                    !evidence_.nodes[anchor.node].was_skipped() && found_.is_alone(anchor);
                follow_pending();
            }
        }
        found_.apply_to(result_);
        return std::move(result_);
    }

private:
    using State = AlignedPaths::State;
    using ArcPaths = AlignedPaths::ArcPaths;

    [[nodiscard]] std::uint64_t count_of(const Anchor& anchor) const { return machine_.code.steps[anchor.index].count; }

    /// No cheap path leads to this anchor. Returns whether tail merging can explain that: the instruction may have run
    /// on behalf of another statement that shares it.
    [[nodiscard]] bool may_be_shared(const State& from, const Anchor& target, std::uint32_t node) const {
        if (!entry_.optimised || node != target.node) {
            return node != target.node;
        }
        const bool came_from_anywhere =
            graph_.nodes[from.node].may_jump || (from.anchor == nullptr && entry_.is_split_part);
        return evidence_.nodes[node].was_skipped() || !came_from_anywhere;
    }

    void follow_entries() {
        struct Entrance {
            MachineGraph::Arc arc;
            const Anchor* anchor = nullptr;
            bool is_cheap = true;
        };
        std::vector<Entrance> entrances;
        std::uint64_t cheap_entries = 0;
        for (const Anchor& anchor : evidence_.anchors) {
            for (const MachineGraph::Arc& arc : machine_.arrivals_at(anchor.index)) {
                if (!anchor.is_borrowed && (arc.from == no_index || evidence_.anchor_at(arc.from) == nullptr)) {
                    const bool is_cheap = arc.from == no_index || !entry_.optimised || anchor.node == no_node ||
                                          search_.cheapest(FlowGraph::entry, &anchor) < unlikely;
                    entrances.push_back({arc, &anchor, is_cheap});
                    cheap_entries += is_cheap ? arc.count : 0;
                }
            }
        }
        std::uint64_t entries = 0;
        for (const auto& [arc, anchor, is_cheap] : entrances) {
            // If the other entrances account for all the calls, then another function jumps here to share a tail.
            if (!is_cheap && entry_.call.ran && cheap_entries >= entry_.call.times()) {
                found_.share(*anchor);
                continue;
            }
            entries += arc.count;
            result_.verdicts[FlowGraph::entry].add(arc.count);
            follow_arc(0, arc, arc.count, entry_.is_resumed ? Targets() : targets_of(machine_, evidence_, arc, true),
                       {Tolls()});
        }
        // The calls that met no anchor went from the entry to the exit on a path that has none.
        if (entry_.call.may_have_run && !entry_.is_resumed && (entries == 0 || entry_.call.count > entries)) {
            const std::uint64_t calls_without_anchor = entry_.call.count - std::min(entries, entry_.call.count);
            result_.verdicts[FlowGraph::entry] += {calls_without_anchor, entry_.call.ran, true};
            PathSearch::Paths paths = search_.find(FlowGraph::entry, nullptr);
            const bool is_sure = entry_.call.ran && paths.cost <= (entries == 0 ? doubtful - 1 : unlikely);
            result_.is_doubtful = entry_.optimised && entries == 0 && paths.cost >= suspicious &&
                                  std::ranges::none_of(evidence_.nodes, &NodeEvidence::has_run);
            if (entries == 0 || is_sure) {
                found_.arcs.push_back({0, calls_without_anchor, is_sure, std::move(paths)});
            }
        }
    }

    void follow_pending() {
        for (; followed_ < found_.states.size(); ++followed_) {
            const State state = {found_.states[followed_].anchor, found_.states[followed_].node};
            const std::span<const MachineGraph::Arc> arcs = machine_.arcs_from(state.anchor->index);
            if (follow_dispatch(followed_)) {
                continue;
            }
            if (graph_.nodes[state.node].kind == Kind::Condition && arcs.size() == 2 && follow_test(followed_, arcs)) {
                continue;
            }
            for (const MachineGraph::Arc& arc : arcs) {
                if (arc.count != 0) {
                    follow_arc(followed_, arc, arc.count, targets_of(machine_, evidence_, arc, true),
                               {arcs.size() > 1 ? hints_.tolls_for(state.node, arc) : Tolls()});
                }
            }
        }
    }

    /// Follows the arcs out of a dispatch as if it were one jump. Returns false if the state is no part of one.
    bool follow_dispatch(std::uint32_t state) {
        const State from = {found_.states[state].anchor, found_.states[state].node};
        const auto dispatch =
            std::ranges::lower_bound(evidence_.dispatches, from.anchor->index, {}, &CopyEvidence::Dispatch::head);
        if (from.node != from.anchor->node) {
            return false;
        }
        if (dispatch == evidence_.dispatches.end() || dispatch->head != from.anchor->index) {
            return false;
        }
        for (const CopyEvidence::Dispatch::Exit& exit : dispatch->exits) {
            const Targets targets = targets_of(machine_, evidence_, exit.arc, true);
            std::vector<Tolls> classes;
            std::vector<int> costs;
            for (const std::vector<std::uint32_t>& outcomes : exit.classes) {
                Tolls& tolls = classes.emplace_back();
                for (const std::uint32_t outcome : outcomes) {
                    tolls.push_back({outcome, PathSearch::only_this_outcome});
                }
                costs.push_back(targets.size() == 1 ? search_.cheapest(from.node, targets.front(), tolls) : 0);
            }
            // The trials may have passed a test that keeps some of them from ever coming to the head.
            const int least = std::ranges::min(costs);
            // If they cannot have come to the target, the dispatch also makes tests that are written before its forks.
            ArcPaths decided{state, exit.arc.count, least < doubtful || least == impossible};
            for (std::size_t position = classes.size(); position-- > 0;) {
                if (least <= unlikely && costs[position] >= least + unlikely) {
                    classes.erase(classes.begin() + position);
                } else {
                    decided.paths.merge(decided_path(graph_, *dispatch, exit.classes[position]));
                }
            }
            const std::size_t known = found_.arcs.size();
            follow_arc(state, exit.arc, exit.arc.count, targets, classes);
            // A later jump of the same fork counts the outcomes again.
            const bool goes_on = std::ranges::any_of(targets, [&](const Anchor* target) {
                return target != nullptr && target->node == from.node && !target->is_call && target != from.anchor &&
                       !leaves_node(from, *target);
            });
            decided.count = goes_on || has_sure_path_from(known) ? 0 : decided.count;
            found_.arcs.push_back(std::move(decided));
        }
        return true;
    }

    /// Whether any of the arcs that were recorded from this position on has a path that is sure.
    [[nodiscard]] bool has_sure_path_from(std::size_t position) const {
        return std::any_of(found_.arcs.begin() + position, found_.arcs.end(),
                           [](const ArcPaths& each) { return each.is_sure && !each.paths.ends.empty(); });
    }

    /// Whether a condition makes its call, and then goes on to a jump that tail merging has given to another condition.
    bool shares_test(const State& from, const Anchor* target) {
        return entry_.optimised && from.anchor != nullptr && from.anchor->is_call && target != nullptr && target->own &&
               target->node < graph_.nodes.size() && target->node != from.anchor->node &&
               machine_.code.instructions[target->index].conditional &&
               graph_.nodes[from.node].kind == Kind::Condition && !evidence_.nodes[from.node].has_branch &&
               graph_.nodes[target->node].kind == Kind::Condition && search_.cheapest(from.node, target) >= unlikely;
    }

    /// GCC may place some jumps of `MACRO(a) || MACRO(b)` at the first macro although they belong to the second.
    bool stays_in_macro(const State& from, const Anchor* target) {
        const FlowNode& node = graph_.nodes[from.node];
        return entry_.optimised && node.has_macro && node.decision != no_node && target != nullptr && target->own &&
               from.anchor->own && !target->is_call && target->node < from.node && target->index > from.anchor->index &&
               graph_.nodes[target->node].decision == node.decision && search_.cheapest(from.node, target) > 0;
    }

    /// Whether control goes from one anchor of a node to another without leaving the node.
    bool stays(const State& from, const Anchor* target) {
        if (shares_test(from, target) || stays_in_macro(from, target)) {
            return true;
        }
        if (target == nullptr || from.anchor == nullptr || target->node != from.anchor->node ||
            target->node >= graph_.nodes.size()) {
            return false;
        }
        const FlowNode& node = graph_.nodes[from.node];
        // A round of a loop may start with a call that was inlined into its test.
        const bool may_start_round = target->own || (!entry_.optimised && node.tests_loop && !from.anchor->is_call);
        const bool may_loop = !entry_.is_resumed && from.anchor->own && may_start_round && !from.anchor->in_macro &&
                              (target->index <= from.anchor->index ||
                               (node.tests_loop && entry_.optimised && !from.anchor->is_call && !target->is_call));
        // A later jump of a macro is more likely its next test than the end of a round that left no trace.
        const int most = node.has_macro && target->index > from.anchor->index ? 0 : unlikely;
        return !may_loop || search_.cheapest(from.node, target) > most;
    }

    /// Whether the way from a dispatch to a jump of its own first fork leads round a loop, and not to a part of the
    /// same test that was not understood.
    [[nodiscard]] bool leaves_node(const State& from, const Anchor& target) const {
        return std::ranges::binary_search(evidence_.dispatches, target.index, {}, &CopyEvidence::Dispatch::head) &&
               graph_.nodes[from.node].kind == Kind::Condition;
    }

    /// Where the optimiser knows that a loop runs at least once, it drops the first test. An arc to the loop's jump
    /// has then been through the body already, which shows in that it passes the target of that jump.
    [[nodiscard]] bool enters_rotated_loop(const MachineGraph::Arc& arc, const Anchor& test) const {
        const FlowNode& node = graph_.nodes[test.node];
        const std::uint32_t top = machine_.code.steps[test.index].target;
        if (!entry_.optimised || !test.own || !node.tests_loop || top == no_index || arc.to == no_index ||
            machine_.next_anchor(arc.to) != test.index) {
            return false;
        }
        std::uint32_t index = arc.to;
        while (index != top && index != test.index) {
            index = machine_.next(index);
        }
        // The top may also be the start of the condition. An access to memory shows that it is the body.
        return index == top &&
               (node.starts_true || hints_.accesses_memory_in({test.index, top}, node.successors.front()));
    }

    /// Finds the source's paths for a machine arc that was taken `count` times, and the states that they end in.
    /// There is one search for each of the `alternatives`, and the arc may stand for the paths of any of them.
    void follow_arc(std::uint32_t state, const MachineGraph::Arc& arc, std::uint64_t count, const Targets& targets,
                    const std::vector<Tolls>& alternatives) {
        const State from = {found_.states[state].anchor, found_.states[state].node};
        const bool leaves_dispatch =
            !alternatives.front().empty() && alternatives.front().front().cost == PathSearch::only_this_outcome;
        for (const Anchor* target : targets) {
            if (target != nullptr && target->node == CopyEvidence::split_part_call) {
                continue;
            }
            if (stays(from, target) && !(leaves_dispatch && leaves_node(from, *target))) {
                found_.arrive(state, *target, from.node, count, true);
                // The jumps of a macro or of an inlined call may also be those of a loop around it.
                PathSearch::Paths detour;
                if (entry_.optimised && graph_.nodes[from.node].tests_loop && arc.to != no_index &&
                    search_.fit_to_rows(from.node, arc, target, {}, detour)) {
                    found_.arcs.push_back({state, count, true, std::move(detour)});
                } else if (entry_.optimised && (target->index <= from.anchor->index || !target->own)) {
                    PathSearch::Paths cycle = search_.find(from.node, target);
                    if (cycle.cost == 0) {
                        found_.arcs.push_back({state, 0, false, std::move(cycle)});
                    }
                }
                continue;
            }
            const bool is_named = target != nullptr && target->node < graph_.nodes.size();
            // An expression may make some of its calls before it comes to a decision that is nested in it.
            if (is_named && graph_.nodes[target->node].outer != no_node &&
                graph_.outermost(target->node) == from.node) {
                found_.arrive(state, *target, target->node, count, true);
                result_.verdicts[target->node].add(count);
                found_.counted_twice.emplace_back(from.node, count);
                continue;
            }
            ArcPaths found{state, targets.size() == 1 ? count : 0, true};
            int cost = impossible;
            bool has_lost_class = false;
            for (const Tolls& tolls : alternatives) {
                PathSearch::Paths paths = search_.find(from.node, target, tolls);
                if (paths.ends.empty() && targets.size() == 1 && !graph_.nodes[from.node].may_jump) {
                    paths = search_.find(from.node, target, tolls, true);
                }
                int paid = paths.toll_paid(tolls);
                if (entry_.optimised && targets.size() == 1 && arc.to != no_index) {
                    const int before = paths.cost;
                    if (search_.fit_to_rows(from.node, arc, target, tolls, paths)) {
                        paid = std::max(paths.cost - std::min(before, unlikely), 0);
                    }
                }
                cost = std::min(cost, paths.cost - paid);
                if (entry_.optimised && targets.size() == 1 && paths.cost - paid >= doubtful &&
                    !graph_.nodes[from.node].may_jump && (state != 0 || !entry_.is_split_part)) {
                    found_.arcs.push_back(
                        {state, 0, false, {.cost = 0, .on_some = search_.conceivable(from.node, target, tolls)}});
                }
                has_lost_class |= paths.ends.empty();
                found.paths.merge(paths);
            }
            // A macro may jump anywhere, and an arc that forks on its way may not have been taken to each target.
            const bool may_jump = graph_.nodes[from.node].may_jump && evidence_.nodes[from.node].has_branch;
            found.is_sure = cost < (may_jump || targets.size() > 1 ? 1 + path_cost::twin : doubtful);
            // Other arcs may come to the same fork, and be the only ones to go on to this target.
            if (targets.size() > 1 && machine_.code.steps[machine_.next_anchor(arc.to)].count > count) {
                found.is_sure = false;
            }
            if (may_jump && target == nullptr && may_return(from)) {
                found.is_sure = false;
            }
            if (!found.is_sure && cost > unlikely && (may_jump || targets.size() > 1)) {
                found.paths = {};
            }
            for (const std::uint32_t end : target != nullptr ? found.paths.ends : std::vector<std::uint32_t>()) {
                if (end == FlowGraph::exit) {
                    continue;
                }
                const bool is_guess =
                    path_cost::of_ending(evidence_, entry_.optimised, target, end, true) == path_cost::any_twin;
                const bool is_likely = (cost < suspicious && !is_guess && !evidence_.nodes[end].was_skipped()) ||
                                       !may_be_shared(from, *target, end);
                found_.arrive(state, *target, end, found.paths.ends.size() == 1 ? count : 0, is_likely);
                found.is_sure &= is_likely;
            }
            if (found.paths.ends.empty() && is_named && targets.size() == 1 && !target->is_borrowed) {
                found_.arrive(state, *target, target->node, count, !may_be_shared(from, *target, target->node));
            }
            found.is_sure &= !has_lost_class;
            for (const std::uint32_t node : cost >= doubtful ? found.paths.on_some : found.paths.ends) {
                result_.is_contested[node] =
                    result_.is_contested[node] || cost >= doubtful || found.paths.ends.size() > 1;
            }
            const bool reaches_test = is_named && found.is_sure && found.paths.ends == std::vector{target->node};
            found_.arcs.push_back(std::move(found));
            if (reaches_test && targets.size() == 1 && target->node != from.node && enters_rotated_loop(arc, *target)) {
                if (PathSearch::Paths round = search_.find(target->node, target); round.cost == 0) {
                    found_.arcs.push_back({state, count, true, std::move(round)});
                }
            }
        }
    }

    /// Whether an arc from a macro to the exit may be a `return` inside the macro. That needs another arc that leaves
    /// the macro and was never taken, which can then stand for the path to the next statement.
    bool may_return(const State& from) {
        for (const Anchor& anchor : may_return_.empty() ? std::span(evidence_.anchors) : std::span<const Anchor>()) {
            const auto leaves = [&](const Anchor* target) { return target == nullptr || target->node != anchor.node; };
            bool& may = may_return_[anchor.node];
            for (const MachineGraph::Arc& arc : machine_.arcs_from(anchor.index)) {
                may =
                    may || (anchor.node < graph_.nodes.size() && graph_.nodes[anchor.node].may_jump && arc.count == 0 &&
                            std::ranges::any_of(targets_of(machine_, evidence_, arc, false), leaves));
            }
        }
        return may_return_[from.anchor->node];
    }

    /// A jump that combines two values, where the decision has one condition, also tests that of another statement.
    /// Either arc may then stand for either outcome.
    [[nodiscard]] bool also_tests_other_statement(const State& from) const {
        const FlowNode& node = graph_.nodes[from.node];
        return entry_.optimised && graph_.decisions[node.decision].conditions.size() == 1 && !node.has_macro &&
               !evidence_.nodes[from.node].has_inlined && combines_values(machine_, from.anchor->index);
    }

    /// Works out which arc of a jump is which outcome of its condition. Returns false if the jump is not the test of
    /// the condition but a part of it, or tests something else.
    bool follow_test(std::uint32_t state, std::span<const MachineGraph::Arc> arcs) {
        const State from = {found_.states[state].anchor, found_.states[state].node};
        const std::array<std::vector<std::uint32_t>, 2> sides = hints_.sides_of(from.node, from.anchor->index);
        std::array<Tolls, 2> only; // only[side] forbids the other side's outcomes.
        for (const int side : {0, 1}) {
            for (const std::uint32_t outcome : sides[1 - side]) {
                only[side].push_back({outcome, impossible});
            }
        }
        std::array<Targets, 2> targets;
        std::array<std::array<int, 2>, 2> costs{}; // By arc and side.
        std::array<std::array<int, 2>, 2> scores{};
        for (const int arc : {0, 1}) {
            targets[arc] = targets_of(machine_, evidence_, arcs[arc], arcs[arc].count != 0);
            if (std::ranges::any_of(targets[arc], [&](const Anchor* target) { return stays(from, target); })) {
                return false;
            }
            for (const int side : {0, 1}) {
                costs[arc][side] = impossible;
                for (const Anchor* target : targets[arc]) {
                    costs[arc][side] = std::min(costs[arc][side], search_.cheapest(from.node, target, only[side]));
                }
                if (costs[arc][side] == impossible && targets[arc].size() == 1) {
                    costs[arc][side] = search_.cheapest(from.node, targets[arc].front(), only[side], true);
                }
                scores[arc][side] = costs[arc][side] - hints_.support(arcs[arc], sides[side].front());
                // The first arc is the one of the jump taken.
                if (const std::optional<bool> polarity = from.anchor->polarity) {
                    const std::uint32_t outcome = graph_.nodes[from.node].successors[*polarity == (arc == 0) ? 0 : 1];
                    scores[arc][side] -=
                        std::ranges::count(sides[side], outcome) != 0 ? hints_.polarity_weight(from.node) : 0;
                }
            }
        }
        // Either arc 0 is side 0 and arc 1 is side 1, or they are the other way round. The lower score wins.
        const int score_in_order = scores[0][0] + scores[1][1];
        const int score_swapped = scores[0][1] + scores[1][0];
        const bool went_both_ways = arcs[0].count != 0 && arcs[1].count != 0;
        const bool is_surely_the_test = from.anchor->own && !(graph_.nodes[from.node].has_macro && entry_.optimised);
        const auto side_of = [&](int arc) { return score_in_order <= score_swapped ? arc : 1 - arc; };
        for (const int arc : {0, 1}) {
            if (costs[arc][side_of(arc)] > costs[arc][1 - side_of(arc)] + (is_surely_the_test ? doubtful : unlikely)) {
                return false;
            }
        }
        if (also_tests_other_statement(from)) {
            for (const int arc : {0, 1}) {
                const int least = std::min(costs[arc][0], costs[arc][1]);
                std::vector<Tolls> alternatives;
                for (const int side : {0, 1}) {
                    if (costs[arc][side] <= least + unlikely) {
                        alternatives.push_back(only[side]);
                    }
                }
                if (arcs[arc].count != 0) {
                    follow_arc(state, arcs[arc], arcs[arc].count, targets[arc], alternatives);
                }
            }
            return true;
        }
        if (score_in_order == score_swapped && !(went_both_ways && from.anchor->own)) {
            result_.one_way[from.node] = from.anchor->own && sides[0].size() + sides[1].size() == 2;
            return false;
        }
        for (const int arc : {0, 1}) {
            const std::uint64_t count =
                score_in_order != score_swapped ? arcs[arc].count : std::min(arcs[0].count, arcs[1].count);
            if (count == 0) {
                continue;
            }
            const std::vector<std::uint32_t>& side = sides[side_of(arc)];
            const std::size_t known = found_.arcs.size();
            follow_arc(state, arcs[arc], count, targets[arc], {only[side_of(arc)]});
            // The outcome is known even where the rest of the path is not.
            const int cost = costs[arc][side_of(arc)];
            const bool is_known = !entry_.optimised || cost < suspicious ||
                                  (cost == impossible && from.anchor->polarity && from.node == from.anchor->node);
            if (side.size() == 1 && !has_sure_path_from(known)) {
                found_.arcs.push_back({state, count, is_known, {.cost = 0, .on_all = side}});
            }
        }
        return true;
    }

    const MachineGraph& machine_;
    const CopyEvidence& evidence_;
    const FlowGraph& graph_;
    const CopyEntry& entry_;
    Alignment result_;
    ArcSearch search_;
    AlignedPaths found_;
    std::uint32_t followed_ = 1; ///< The states before this one have had their arcs followed.
    ForkHints hints_;
    std::set<std::uint32_t> inner_jumps_; ///< Those of the dispatches, but for their heads.
    std::map<std::uint32_t, bool> may_return_;
};

} // namespace

Alignment align(const MachineGraph& machine, const CopyEvidence& evidence, const CopyEntry& entry) {
    return Aligner(machine, evidence, entry).run();
}

} // namespace emucov
