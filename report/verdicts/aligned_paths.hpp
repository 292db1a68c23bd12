#pragma once

#include "report/verdicts/alignment.hpp"
#include "report/verdicts/path_search.hpp"

#include <vector>

namespace emucov {

/// Collects what the aligner finds, and turns it into verdicts at the end, when it is known which anchors are shared.
class AlignedPaths {
public:
    using Anchor = CopyEvidence::Anchor;

    /// An anchor that ran, and a node that it ran for: the one that the line table names, or a twin of that.
    struct State {
        const Anchor* anchor = nullptr; ///< Null for the entry.
        std::uint32_t node = FlowGraph::entry;
        /// A lower bound on the times that the anchor ran for this node. It is known only at the end.
        std::uint64_t arrivals = 0;
        /// A likely path leads to it from the entry. If not, the anchor may have run for a statement that shares it.
        bool is_trusted = false;
        std::vector<std::uint32_t> likely_successors; ///< The states that a likely path leads to from this one.
    };

    /// The paths through the source that one machine arc, from a state to the next anchor, may stand for.
    struct ArcPaths {
        std::uint32_t state = 0;
        std::uint64_t count = 0;
        bool is_sure = true; ///< If not, even the nodes on all the paths only may have run.
        PathSearch::Paths paths;
    };

    /// It starts with the entry as state 0.
    AlignedPaths(const MachineGraph& machine, const CopyEvidence& evidence, const CopyEntry& entry);

    [[nodiscard]] bool has_state(const Anchor& anchor) const { return !states_at_[position_of(anchor)].empty(); }
    /// Whether an anchor ran for one node only.
    [[nodiscard]] bool is_alone(const Anchor& anchor) const {
        return states_at_[position_of(anchor)].size() == 1 && !anchor.is_borrowed && !is_shared_[position_of(anchor)];
    }
    /// Records that an anchor also ran for another function.
    void share(const Anchor& anchor) { is_shared_[position_of(anchor)] = true; }
    /// Returns the state's index, whether it is new or not.
    std::uint32_t add_state(const Anchor& anchor, std::uint32_t node);
    /// Records that control came `count` times from a state to an anchor, which then ran for this node.
    void arrive(std::uint32_t from, const Anchor& anchor, std::uint32_t node, std::uint64_t count, bool is_likely);
    void apply_to(Alignment& result);

    std::vector<State> states;
    std::vector<ArcPaths> arcs;
    /// Statements that were reached before a decision nested in them and again after it, and how often.
    std::vector<std::pair<std::uint32_t, std::uint64_t>> counted_twice;

private:
    /// An arc of the machine code that leads from one state to another.
    struct Step {
        std::uint32_t from = 0;
        std::uint32_t to = 0;
        std::uint64_t count = 0;
    };

    [[nodiscard]] std::uint64_t count_of(const Anchor& anchor) const { return machine_.code.steps[anchor.index].count; }
    [[nodiscard]] std::size_t position_of(const Anchor& anchor) const { return &anchor - evidence_.anchors.data(); }
    [[nodiscard]] std::uint64_t runs_for_others(const State& state) const;
    void count_arrivals();
    void spread_trust();

    const MachineGraph& machine_;
    const CopyEvidence& evidence_;
    const CopyEntry& entry_;
    std::vector<std::vector<std::uint32_t>> states_at_; ///< For each anchor.
    std::vector<bool> is_shared_;
    std::vector<Step> steps_;
};

} // namespace emucov
