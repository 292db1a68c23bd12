#include "report/analysis/call_stacks.hpp"

#include "report/analysis/call_graph.hpp"
#include "report/analysis/figures.hpp"

#include <algorithm>
#include <cmath>

namespace emucov {

/// The number of paths through a call graph can be exponential, so only stacks with a visible share of the run are
/// unfolded further. Every routine below the others then gets a single stack.
class Unfolder {
public:
    Unfolder(const Model& model, CallStacks& stacks)
        : model_(model), graph_(model), stacks_(stacks), on_path_(model.routines.size()),
          least_weight_(static_cast<double>(model.cost.instructions) * least_share) {}

    void unfold() {
        for (const CallGraph::Neighbour& root : graph_.roots()) {
            add_tree({root.routine, no_index, static_cast<double>(root.ir)}, 0);
        }
        add_missing_callees(0);
        for (std::uint32_t routine = 0; routine < model_.routines.size(); ++routine) {
            if (stacks_.frames_of(routine).empty() && (is_static(model_) || model_.routines[routine].self != Cost{})) {
                add_missing_callees(add({routine, no_index, 1}));
            }
        }
    }

private:
    static constexpr double least_share = 1e-4;
    static constexpr unsigned deepest = 128;

    std::uint32_t add(CallStacks::Frame frame) {
        stacks_.by_routine_[frame.routine].push_back(stacks_.frames_.size());
        stacks_.frames_.push_back(frame);
        return stacks_.frames_.size() - 1;
    }

    void add_tree(CallStacks::Frame frame, unsigned depth) {
        const std::uint32_t index = add(frame);
        if (frame.weight <= least_weight_ || depth == deepest) {
            return;
        }
        on_path_[frame.routine] = true;
        const std::vector<CallGraph::Neighbour>& callees = graph_.callees(frame.routine);
        auto whole = static_cast<double>(model_.routines[frame.routine].inclusive.instructions);
        double below = 0;
        for (const CallGraph::Neighbour& callee : callees) {
            below += on_path_[callee.routine] ? 0 : static_cast<double>(callee.ir);
        }
        whole = std::max(whole, below);
        for (const CallGraph::Neighbour& callee : callees) {
            if (!on_path_[callee.routine] && callee.ir != 0) {
                add_tree({callee.routine, index, frame.weight * static_cast<double>(callee.ir) / whole}, depth + 1);
            }
        }
        on_path_[frame.routine] = false;
    }

    /// Gives a stack to each routine that has none and is called from one of the frames from `first` on.
    void add_missing_callees(std::uint32_t first) {
        for (std::uint32_t index = first; index < stacks_.frames_.size(); ++index) {
            const std::uint32_t routine = stacks_.frames_[index].routine;
            if (stacks_.frames_of(routine).front() != index) {
                continue;
            }
            for (const CallGraph::Neighbour& callee : graph_.callees(routine)) {
                if (stacks_.frames_of(callee.routine).empty()) {
                    add({callee.routine, index, 1});
                }
            }
        }
    }

    const Model& model_;
    CallGraph graph_;
    CallStacks& stacks_;
    std::vector<bool> on_path_;
    double least_weight_;
};

CallStacks::CallStacks(const Model& model) : by_routine_(model.routines.size()) {
    Unfolder(model, *this).unfold();
}

std::vector<std::uint64_t> CallStacks::divide(std::uint32_t routine, std::uint64_t amount) const {
    const std::vector<std::uint32_t>& stacks = by_routine_[routine];
    double total = 0;
    for (const std::uint32_t frame : stacks) {
        total += frames_[frame].weight;
    }
    // Rounding the running sum, and not each share, keeps the errors from adding up.
    std::vector<std::uint64_t> shares;
    shares.reserve(stacks.size());
    double passed = 0;
    std::uint64_t given = 0;
    for (const std::uint32_t frame : stacks) {
        passed += frames_[frame].weight;
        const std::uint64_t sum =
            passed < total ? static_cast<std::uint64_t>(std::round(static_cast<double>(amount) * (passed / total)))
                           : amount;
        shares.push_back(std::clamp(sum, given, amount) - given);
        given += shares.back();
    }
    return shares;
}

} // namespace emucov
