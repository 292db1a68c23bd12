#pragma once

#include "report/verdicts/evidence.hpp"
#include "report/verdicts/path_search.hpp"

#include <array>
#include <map>
#include <set>
#include <vector>

namespace emucov {

/// Tells which outcome of a fork a machine arc stands for, by the instructions that only this arc leads to. Their
/// rows are too weak to prove that a statement ran, but good enough to choose between the arcs of one jump.
class ForkHints {
public:
    using Arc = MachineGraph::Arc;

    ForkHints(const MachineGraph& machine, const CopyEvidence& evidence, bool optimised);

    /// How much it speaks for an outcome of a condition that its jump's condition code agrees. The unit is that of path
    /// costs.
    [[nodiscard]] int polarity_weight(std::uint32_t condition) const;
    /// How much speaks for an arc being this outcome of a condition; 0 if nothing does.
    [[nodiscard]] int support(const Arc& arc, std::uint32_t outcome) const;
    /// Whether the code that an arc leads straight to reads or writes memory for the arm of this outcome.
    [[nodiscard]] bool accesses_memory_in(const Arc& arc, std::uint32_t outcome) const;
    /// Makes a search from an arc prefer the outcome whose rows it has, or else those whose rows no other arc has.
    std::vector<PathSearch::Toll> tolls_for(std::uint32_t fork, const Arc& arc);
    /// One jump may test several conditions at once, as when `a && b` is compiled as `a & b`. Finds the largest such
    /// group that holds this condition, and returns the outcomes that lead to each of its two successors.
    [[nodiscard]] std::array<std::vector<std::uint32_t>, 2> sides_of(std::uint32_t condition, std::uint32_t jump) const;

private:
    void find_arms();
    [[nodiscard]] bool joins_arm(const Arc& arc, std::uint32_t arm) const;
    [[nodiscard]] bool is_later_test(std::uint32_t index, const Arc& arc) const;
    [[nodiscard]] bool is_stray_row(std::uint32_t node, const Arc& arc) const;
    [[nodiscard]] std::map<std::uint32_t, int> arms_on(const Arc& arc) const;
    const std::set<std::uint32_t>& arms_entered_from(std::uint32_t fork);
    [[nodiscard]] bool joins_short_circuit(const Arc& arc, std::uint32_t outcome) const;
    [[nodiscard]] std::uint32_t next_of(std::uint32_t node) const { return graph_.nodes[node].successors.front(); }
    [[nodiscard]] bool is_join(std::uint32_t node) const { return graph_.nodes[node].predecessors.size() > 1; }

    const MachineGraph& machine_;
    const CopyEvidence& evidence_;
    const FlowGraph& graph_;
    bool optimised_;
    std::vector<std::uint32_t> arm_of_; ///< For each node, the first node of its arm, or no_node.
    std::map<std::uint32_t, std::set<std::uint32_t>> arms_entered_;
};

} // namespace emucov
