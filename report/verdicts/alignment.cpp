// Aligns a run of machine code with the source that it was compiled from.
//
// The line table cannot be trusted on most instructions of optimised code, which are hoisted, sunk, merged and deleted.
// It can be trusted on anchors: calls and conditional jumps, which run only if the source says so, and in its order.
// So if the machine went from one anchor straight to another, then the source went from the first one's node to the
// second one's, along a path that has no anchors of its own:
//
//     err = read();        bl   read        The edge from `cbnz` to `bl write` was taken, and the only path from
//     if (err)             cbnz r0, 1f      `if (err)` to `write()` is the false outcome. The edge to the return was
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
// - The two edges of a jump may lead to the same anchor. They still stand for opposite outcomes, and the line-table
// rows
//   of the instructions that only one of them runs tell which is which (fork_hints.hpp).
//
// The aligner starts at the entry and follows every machine edge that was taken. Because of twins, it keeps track of
// pairs of an anchor and the node that the anchor ran for, which it calls states. The paths that it finds for each edge
// become verdicts only at the end, when it is known which anchors are shared.

#include "report/verdicts/alignment.hpp"

#include "report/verdicts/fork_hints.hpp"
#include "report/verdicts/path_costs.hpp"
#include "report/verdicts/path_search.hpp"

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
                  .one_way = std::vector<bool>(graph_.nodes.size())},
          search_(graph_, result_.costs), states_at_(evidence.anchors.size()),
          hints_(machine, evidence, entry.optimised) {}

    Alignment run() {
        follow_entries();
        follow_pending();
        // An anchor may have run although no path leads to it, as in a `catch` or after a macro's `goto`. It is then
        // taken to have run for the node that the line table names.
        for (const Anchor& anchor : evidence_.anchors) {
            if (anchor.node < graph_.nodes.size() && count_of(anchor) != 0 && states_at_[position_of(anchor)].empty()) {
                states_[add_state(anchor, anchor.node)].is_trusted = !evidence_.nodes[anchor.node].was_skipped();
                follow_pending();
            }
        }
        spread_trust();
        apply_paths();
        return std::move(result_);
    }

private:
    /// An anchor that ran, and a node that it ran for: the one that the line table names, or a twin of that.
    struct State {
        const Anchor* anchor = nullptr; ///< Null for the entry.
        std::uint32_t node = FlowGraph::entry;
        /// The times that the anchor was reached by an edge whose cheapest paths end at this node alone.
        std::uint64_t arrivals = 0;
        /// A likely path leads to it from the entry. If not, the anchor may have run for a statement that shares it.
        bool is_trusted = false;
        std::vector<std::uint32_t> vouches_for; ///< The states that a likely path leads to from this one.
    };

    /// The paths through the source that one machine edge, from a state to the next anchor, may stand for.
    struct EdgePaths {
        std::uint32_t state = 0;
        std::uint64_t count = 0;
        bool is_sure = true; ///< If not, even the nodes on all the paths only may have run.
        PathSearch::Paths paths;
    };

    /// Anchors that an edge leads to; null stands for the exit.
    using Targets = std::vector<const Anchor*>;

    [[nodiscard]] std::uint64_t count_of(const Anchor& anchor) const { return machine_.code.steps[anchor.index].count; }
    [[nodiscard]] std::size_t position_of(const Anchor& anchor) const { return &anchor - evidence_.anchors.data(); }

    /// Looks past the anchors that tell nothing, such as those of a destructor that runs at a closing brace.
    Targets targets_of(const MachineGraph::Edge& first, bool only_taken) {
        constexpr std::size_t most_anchors = 200;
        Targets targets;
        std::vector<std::uint32_t> seen;
        for (std::vector<std::uint32_t> pending{first.to}; !pending.empty() && seen.size() < most_anchors;) {
            const std::uint32_t to = pending.back();
            pending.pop_back();
            const std::uint32_t index = to != no_index ? machine_.next_anchor(to) : no_index;
            if (to != no_index && (index == no_index || std::ranges::count(seen, index) != 0 ||
                                   machine_.code.steps[index].exemption == Exemption::LandingPad ||
                                   (only_taken && machine_.code.steps[index].count == 0))) {
                continue;
            }
            seen.push_back(index);
            const Anchor* anchor = to != no_index ? evidence_.anchor_at(index) : nullptr;
            if (anchor != nullptr && anchor->node == no_node) {
                for (const MachineGraph::Edge& edge : machine_.edges_from(index)) {
                    if (edge.count != 0 || !only_taken) {
                        pending.push_back(edge.to);
                    }
                }
            } else if (std::ranges::count(targets, anchor) == 0) {
                targets.push_back(anchor);
            }
        }
        return targets;
    }

    /// Tells a search at which nodes it may end, if the machine code came to `target`.
    [[nodiscard]] PathSearch::EndCost end_cost(const Anchor* target, bool any_may_be_twin = false) const {
        return [this, target, any_may_be_twin](std::uint32_t node) {
            return path_cost::of_ending(evidence_, entry_.optimised, target, node, any_may_be_twin);
        };
    }

    std::uint32_t add_state(const Anchor& anchor, std::uint32_t node) {
        std::vector<std::uint32_t>& known = states_at_[position_of(anchor)];
        const auto found = std::ranges::find(known, node, [&](std::uint32_t state) { return states_[state].node; });
        if (found != known.end()) {
            return *found;
        }
        states_.push_back({&anchor, node});
        return known.emplace_back(states_.size() - 1);
    }

    void arrive(std::uint32_t from, const Anchor& anchor, std::uint32_t node, std::uint64_t count, bool is_likely) {
        const std::uint32_t state = add_state(anchor, node);
        states_[state].arrivals += count;
        if (is_likely) {
            states_[from].vouches_for.push_back(state);
        }
    }

    /// Whether an anchor that no likely path leads to may have run for another statement, as the tail that they share.
    [[nodiscard]] bool may_be_shared(const State& from, const Anchor& target, std::uint32_t node) const {
        if (!entry_.optimised || node != target.node) {
            return node != target.node;
        }
        const bool came_from_anywhere =
            graph_.nodes[from.node].may_jump || (from.anchor == nullptr && entry_.is_split_part);
        return evidence_.nodes[node].was_skipped() || !came_from_anywhere;
    }

    /// Trusts each state that a chain of likely paths leads to from a trusted one.
    void spread_trust() {
        std::vector<std::uint32_t> pending;
        for (std::uint32_t state = 0; state < states_.size(); ++state) {
            const State& each = states_[state];
            // A mark that was passed shows that a statement began, however its anchors were reached.
            const bool began = each.anchor != nullptr && evidence_.nodes[each.node].max_mark_count != 0 &&
                               !evidence_.nodes[each.node].has_unused_code &&
                               states_at_[position_of(*each.anchor)].size() == 1;
            if (each.is_trusted || began) {
                states_[state].is_trusted = true;
                pending.push_back(state);
            }
        }
        while (!pending.empty()) {
            const std::uint32_t state = pending.back();
            pending.pop_back();
            for (const std::uint32_t next : states_[state].vouches_for) {
                if (!std::exchange(states_[next].is_trusted, true)) {
                    pending.push_back(next);
                }
            }
        }
    }

    void follow_entries() {
        states_.push_back({.is_trusted = true});
        followed_ = 1;
        std::uint64_t entries = 0;
        for (const Anchor& anchor : evidence_.anchors) {
            for (const MachineGraph::Edge& edge : machine_.arrivals_at(anchor.index)) {
                if (edge.from == no_index || evidence_.anchor_at(edge.from) == nullptr) {
                    entries += edge.count;
                    result_.verdicts[FlowGraph::entry].add(edge.count);
                    follow_edge(0, edge, edge.count, entry_.is_resumed ? Targets() : targets_of(edge, true), {});
                }
            }
        }
        // The calls that met no anchor went from the entry to the exit on a path that has none.
        if (entry_.call.may_have_run && !entry_.is_resumed && (entries == 0 || entry_.call.count > entries)) {
            const std::uint64_t calls_without_anchor = entry_.call.count - std::min(entries, entry_.call.count);
            result_.verdicts[FlowGraph::entry] += {calls_without_anchor, entry_.call.ran, true};
            PathSearch::Paths paths = search_.find(FlowGraph::entry, end_cost(nullptr));
            const bool is_sure = entry_.call.ran && paths.cost <= (entries == 0 ? doubtful - 1 : unlikely);
            if (entries == 0 || is_sure) {
                edge_paths_.push_back({0, calls_without_anchor, is_sure, std::move(paths)});
            }
        }
    }

    void follow_pending() {
        for (; followed_ < states_.size(); ++followed_) {
            const State state = {states_[followed_].anchor, states_[followed_].node};
            const std::span<const MachineGraph::Edge> edges = machine_.edges_from(state.anchor->index);
            if (graph_.nodes[state.node].kind == Kind::Condition && edges.size() == 2 &&
                follow_test(followed_, edges)) {
                continue;
            }
            for (const MachineGraph::Edge& edge : edges) {
                if (edge.count != 0) {
                    follow_edge(followed_, edge, edge.count, targets_of(edge, true),
                                edges.size() > 1 ? hints_.tolls_for(state.node, edge) : Tolls());
                }
            }
        }
    }

    /// Whether control goes from one anchor of a node to another without leaving the node.
    bool stays(const State& from, const Anchor* target) {
        if (target == nullptr || from.anchor == nullptr || target->node != from.anchor->node ||
            target->node >= graph_.nodes.size()) {
            return false;
        }
        const FlowNode& node = graph_.nodes[from.node];
        const bool may_loop = !entry_.is_resumed && from.anchor->own && target->own && !from.anchor->in_macro &&
                              (target->index <= from.anchor->index ||
                               (node.tests_loop && entry_.optimised && !from.anchor->is_call && !target->is_call));
        return !may_loop || search_.cheapest(from.node, end_cost(target)) > unlikely;
    }

    /// Where the cheapest paths differ, those that need a store which is not on the edge are dropped. The store is then
    /// in another copy of the code, one that jump threading made for the other outcome.
    void avoid_absent_stores(std::uint32_t start, const MachineGraph::Edge& edge, const Anchor* target, Tolls tolls,
                             PathSearch::Paths& paths) {
        const std::uint32_t anchor = machine_.next_anchor(edge.to);
        const bool is_direct = target != nullptr ? anchor == target->index : machine_.edges_from(anchor).size() <= 1;
        if (!is_direct || paths.on_some.size() == paths.on_all.size()) {
            return;
        }
        std::set<std::uint32_t> present(paths.on_all.begin(), paths.on_all.end());
        for (std::uint32_t index = edge.to; index != anchor; index = machine_.next(index)) {
            for (const CopyEvidence::Row& row :
                 std::ranges::equal_range(evidence_.rows, index, {}, &CopyEvidence::Row::index)) {
                present.insert(row.node);
            }
        }
        const std::size_t given = tolls.size();
        for (const std::uint32_t node : paths.on_some) {
            if (evidence_.nodes[node].has_store && !evidence_.nodes[node].has_anchor() && !present.contains(node)) {
                tolls.push_back({node, 1});
            }
        }
        if (tolls.size() != given) {
            if (PathSearch::Paths fewer = search_.find(start, end_cost(target), tolls); fewer.cost == paths.cost) {
                paths = std::move(fewer);
            }
        }
    }

    /// Where the optimiser knows that a loop runs at least once, it drops the first test. An edge to the loop's jump
    /// has then been through the body already, which shows in that it passes the target of that jump.
    [[nodiscard]] bool enters_rotated_loop(const MachineGraph::Edge& edge, const Anchor& test) const {
        const FlowNode& node = graph_.nodes[test.node];
        const std::uint32_t top = machine_.code.steps[test.index].target;
        if (!entry_.optimised || !test.own || !node.tests_loop || top == no_index || edge.to == no_index ||
            machine_.next_anchor(edge.to) != test.index) {
            return false;
        }
        std::uint32_t index = edge.to;
        while (index != top && index != test.index) {
            index = machine_.next(index);
        }
        // The top may also be the start of the condition. An access to memory shows that it is the body.
        return index == top &&
               (node.starts_true || hints_.accesses_memory_in({test.index, top}, node.successors.front()));
    }

    /// Finds the source's paths for a machine edge that was taken `count` times, and the states that they end in.
    void follow_edge(std::uint32_t state, const MachineGraph::Edge& edge, std::uint64_t count, const Targets& targets,
                     const Tolls& tolls) {
        const State from = {states_[state].anchor, states_[state].node};
        for (const Anchor* target : targets) {
            if (target != nullptr && target->node == CopyEvidence::split_part_call) {
                continue;
            }
            if (stays(from, target)) {
                arrive(state, *target, from.node, count, true);
                // The jumps of a macro or of an inlined call may also be those of a loop around it.
                if (entry_.optimised && (target->index <= from.anchor->index || !target->own)) {
                    PathSearch::Paths cycle = search_.find(from.node, end_cost(target));
                    if (cycle.cost == 0) {
                        edge_paths_.push_back({state, 0, false, std::move(cycle)});
                    }
                }
                continue;
            }
            const bool is_named = target != nullptr && target->node < graph_.nodes.size();
            // An expression may make some of its calls before it comes to a decision that is nested in it.
            if (is_named && graph_.nodes[target->node].outer != no_node &&
                graph_.outermost(target->node) == from.node) {
                arrive(state, *target, target->node, count, true);
                result_.verdicts[target->node].add(count);
                counted_twice_.emplace_back(from.node, count);
                continue;
            }
            EdgePaths found{state, targets.size() == 1 ? count : 0, true,
                            search_.find(from.node, end_cost(target), tolls)};
            if (found.paths.ends.empty() && targets.size() == 1 && !graph_.nodes[from.node].may_jump) {
                found.paths = search_.find(from.node, end_cost(target, true), tolls);
            }
            const int cost = found.paths.cost - toll_paid(found.paths, tolls);
            if (entry_.optimised && targets.size() == 1 && edge.to != no_index) {
                avoid_absent_stores(from.node, edge, target, tolls, found.paths);
            }
            // A macro may jump anywhere, and an edge that forks on its way may not have been taken to each target.
            const bool may_jump = graph_.nodes[from.node].may_jump && evidence_.nodes[from.node].has_branch;
            found.is_sure = cost < (may_jump || targets.size() > 1 ? 1 + path_cost::twin : doubtful);
            if (may_jump && target == nullptr && may_return(from)) {
                found.is_sure = false;
            }
            if (!found.is_sure && cost > unlikely && (may_jump || targets.size() > 1)) {
                found.paths = {};
            }
            for (const std::uint32_t end : target != nullptr ? found.paths.ends : std::vector<std::uint32_t>()) {
                const bool is_likely =
                    (cost < suspicious && !evidence_.nodes[end].was_skipped()) || !may_be_shared(from, *target, end);
                arrive(state, *target, end, found.paths.ends.size() == 1 ? count : 0, is_likely);
                found.is_sure &= is_likely;
            }
            if (found.paths.ends.empty() && is_named && targets.size() == 1) {
                arrive(state, *target, target->node, count, !may_be_shared(from, *target, target->node));
            }
            const bool reaches_test = is_named && found.is_sure && found.paths.ends == std::vector{target->node};
            edge_paths_.push_back(std::move(found));
            if (reaches_test && targets.size() == 1 && target->node != from.node &&
                enters_rotated_loop(edge, *target)) {
                if (PathSearch::Paths round = search_.find(target->node, end_cost(target)); round.cost == 0) {
                    edge_paths_.push_back({state, count, true, std::move(round)});
                }
            }
        }
    }

    /// Whether an edge from a macro to the exit may be a `return` in the macro. Some edge that leaves the macro goes on
    /// to the next statement, and that may be one which was never taken.
    bool may_return(const State& from) {
        for (const Anchor& anchor : may_return_.empty() ? std::span(evidence_.anchors) : std::span<const Anchor>()) {
            const auto leaves = [&](const Anchor* target) { return target == nullptr || target->node != anchor.node; };
            bool& may = may_return_[anchor.node];
            for (const MachineGraph::Edge& edge : machine_.edges_from(anchor.index)) {
                may = may || (anchor.node < graph_.nodes.size() && graph_.nodes[anchor.node].may_jump &&
                              edge.count == 0 && std::ranges::any_of(targets_of(edge, false), leaves));
            }
        }
        return may_return_[from.anchor->node];
    }

    /// The part of the paths' cost that only steered the search, and says nothing against them.
    static int toll_paid(const PathSearch::Paths& paths, const Tolls& tolls) {
        int paid = 0;
        for (const PathSearch::Toll& toll : tolls) {
            if (toll.cost < impossible && std::ranges::count(paths.on_all, toll.node) != 0) {
                paid += toll.cost;
            }
        }
        return paths.cost < impossible ? paid : 0;
    }

    /// Works out which edge of a jump is which outcome of its condition. Returns false if the jump is not the test of
    /// the condition but a part of it, or tests something else.
    bool follow_test(std::uint32_t state, std::span<const MachineGraph::Edge> edges) {
        const State from = {states_[state].anchor, states_[state].node};
        const std::array<std::vector<std::uint32_t>, 2> sides = hints_.sides_of(from.node);
        std::array<Tolls, 2> only; // Each closes the other side.
        for (const int side : {0, 1}) {
            for (const std::uint32_t outcome : sides[1 - side]) {
                only[side].push_back({outcome, impossible});
            }
        }
        std::array<Targets, 2> targets;
        std::array<std::array<int, 2>, 2> costs{}; // By edge and side.
        std::array<std::array<int, 2>, 2> scores{};
        for (const int edge : {0, 1}) {
            targets[edge] = targets_of(edges[edge], edges[edge].count != 0);
            if (std::ranges::any_of(targets[edge], [&](const Anchor* target) { return stays(from, target); })) {
                return false;
            }
            for (const int side : {0, 1}) {
                costs[edge][side] = impossible;
                for (const Anchor* target : targets[edge]) {
                    costs[edge][side] =
                        std::min(costs[edge][side], search_.cheapest(from.node, end_cost(target), only[side]));
                }
                if (costs[edge][side] == impossible && targets[edge].size() == 1) {
                    costs[edge][side] = search_.cheapest(from.node, end_cost(targets[edge].front(), true), only[side]);
                }
                scores[edge][side] = costs[edge][side] - hints_.support(edges[edge], sides[side].front());
            }
        }
        // Either edge 0 is side 0 and edge 1 is side 1, or they are the other way round. The lower score wins.
        const int score_in_order = scores[0][0] + scores[1][1];
        const int score_swapped = scores[0][1] + scores[1][0];
        const bool went_both_ways = edges[0].count != 0 && edges[1].count != 0;
        const auto side_of = [&](int edge) { return score_in_order <= score_swapped ? edge : 1 - edge; };
        for (const int edge : {0, 1}) {
            if (costs[edge][side_of(edge)] >
                costs[edge][1 - side_of(edge)] + (from.anchor->own ? doubtful : unlikely)) {
                return false;
            }
        }
        if (score_in_order == score_swapped && !(went_both_ways && from.anchor->own)) {
            result_.one_way[from.node] = from.anchor->own && sides[0].size() + sides[1].size() == 2;
            return false;
        }
        for (const int edge : {0, 1}) {
            const std::uint64_t count =
                score_in_order != score_swapped ? edges[edge].count : std::min(edges[0].count, edges[1].count);
            if (count == 0) {
                continue;
            }
            const std::vector<std::uint32_t>& side = sides[side_of(edge)];
            const std::size_t known = edge_paths_.size();
            const auto is_sure = [](const EdgePaths& found) { return found.is_sure && !found.paths.ends.empty(); };
            follow_edge(state, edges[edge], count, targets[edge], only[side_of(edge)]);
            // The outcome is known even where the rest of the path is not.
            if (side.size() == 1 && std::none_of(edge_paths_.begin() + known, edge_paths_.end(), is_sure)) {
                edge_paths_.push_back({state, count, true, {.cost = 0, .on_all = side}});
            }
        }
        return true;
    }

    /// Turns the paths and states into verdicts.
    void apply_paths() {
        std::vector<Verdict>& verdicts = result_.verdicts;
        const auto is_alone = [&](const State& state) {
            return state.anchor == nullptr || states_at_[position_of(*state.anchor)].size() == 1;
        };
        for (const EdgePaths& found : edge_paths_) {
            const State& from = states_[found.state];
            // Where nodes share an anchor, one of them took an edge only if the others cannot account for it.
            const std::uint64_t others =
                is_alone(from) ? 0 : count_of(*from.anchor) - std::min(count_of(*from.anchor), from.arrivals);
            const bool is_sure = found.is_sure && from.is_trusted && (others == 0 || found.count > others);
            const std::uint64_t count = found.count - std::min(found.count, others);
            for (const std::uint32_t node : found.paths.on_some) {
                verdicts[node].may_have_run = true;
                result_.one_way[node] = false; // Control has also passed it without its jump.
            }
            for (const std::uint32_t node : found.paths.ends) {
                verdicts[node] += {is_sure && found.paths.ends.size() == 1 ? count : 0, false, true};
            }
            for (const std::uint32_t node : found.paths.on_all) {
                // The head of a split function has already counted what comes before the part that was split off.
                const bool counted_by_head =
                    entry_.is_split_part && found.state == 0 && !evidence_.nodes[node].has_code;
                verdicts[node] += {is_sure && !counted_by_head ? count : 0, is_sure, true};
            }
        }
        for (const State& state : std::span(states_).subspan(1)) {
            verdicts[state.node] += {0, state.is_trusted && (is_alone(state) || state.arrivals != 0), true};
        }
        for (const auto& [node, count] : counted_twice_) {
            verdicts[node].count -= std::min(verdicts[node].count, count);
        }
        for (const State& state : std::span(states_).subspan(1)) {
            if (is_alone(state) && state.is_trusted && state.anchor->own && !state.anchor->in_macro &&
                (state.anchor->is_call || (!entry_.optimised && graph_.nodes[state.node].is_fork()))) {
                verdicts[state.node].count = std::max(verdicts[state.node].count, count_of(*state.anchor));
            }
        }
        verdicts[FlowGraph::exit] = {};
    }

    const MachineGraph& machine_;
    const CopyEvidence& evidence_;
    const FlowGraph& graph_;
    const CopyEntry& entry_;
    Alignment result_;
    PathSearch search_;
    std::vector<State> states_;
    std::uint32_t followed_ = 0;                        ///< The states before this one have had their edges followed.
    std::vector<std::vector<std::uint32_t>> states_at_; ///< For each anchor.
    std::vector<EdgePaths> edge_paths_;
    /// Statements that were reached before a decision nested in them and again after it, and how often.
    std::vector<std::pair<std::uint32_t, std::uint64_t>> counted_twice_;
    ForkHints hints_;
    std::map<std::uint32_t, bool> may_return_;
};

} // namespace

Alignment align(const MachineGraph& machine, const CopyEvidence& evidence, const CopyEntry& entry) {
    return Aligner(machine, evidence, entry).run();
}

} // namespace emucov
