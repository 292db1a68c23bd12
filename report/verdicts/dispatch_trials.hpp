#pragma once

#include "report/verdicts/evidence.hpp"

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace emucov {

/// A value to try on a dispatch (see dispatch.cpp), and what the source and the machine code do with it.
struct DispatchTrial {
    /// An instruction on its way that counts how often it found what the trial brings.
    struct Witness {
        std::uint32_t index = 0;
        std::uint64_t value = 0; ///< That of a range check's register, or 1 or 0 for the condition of a select.
        std::uint64_t count = 0;
        std::size_t arcs_before = 0; ///< How many the trial had taken.
    };

    std::int64_t value = 0;
    bool is_written = false; ///< The source tests for equality with it.
    std::vector<std::uint32_t> outcomes;
    std::vector<const MachineGraph::Arc*> arcs;
    /// For each arc, whether the trial has by then met a witness that never found what it brings.
    std::vector<bool> is_refuted_after;
    std::optional<Witness> check; ///< The first recorded range check that admitted it.
    std::vector<Witness> witnesses;
};

/// Finds the forks of the source that sort one value, and the values that tell their outcomes apart.
class TrialMaker {
public:
    TrialMaker(std::span<const SourceComparison> comparisons, const CopyEvidence& copy)
        : comparisons_(comparisons), copy_(copy), nodes_(copy.graph->nodes) {}

    /// The jump of `a == 1 || a == 2` may be placed at either condition.
    [[nodiscard]] std::uint32_t first_of_decision(std::uint32_t node) const;
    /// The forks that test the same value as the first, which leads the list.
    [[nodiscard]] std::vector<std::uint32_t> forks_from(std::uint32_t first) const;
    [[nodiscard]] std::vector<DispatchTrial> trials_for(const std::vector<std::uint32_t>& forks) const;
    [[nodiscard]] DispatchTrial trial_of(const std::vector<std::uint32_t>& forks, std::int64_t value,
                                         bool is_written) const;

private:
    [[nodiscard]] bool has_same_subject(std::uint32_t one, std::uint32_t other) const;
    [[nodiscard]] bool keeps(std::uint32_t node, const std::string& subject) const;

    std::span<const SourceComparison> comparisons_;
    const CopyEvidence& copy_;
    const std::vector<FlowNode>& nodes_;
};

} // namespace emucov
