#include "report/analysis/call_graph.hpp"

#include <algorithm>
#include <map>

namespace emucov {
namespace {

constexpr double narrowest_box = 1.0 / 2000;
constexpr std::uint32_t deepest_box = 100;

class FlameBuilder {
public:
    FlameBuilder(const Model& model, const CallGraph& graph)
        : model_(model), graph_(graph), on_path_(model.routines.size()),
          narrowest_(static_cast<double>(model.cost.instructions) * narrowest_box) {}

    /// Lays out `scale` times the cost of each callee from `start` on, squeezed if need be to fit into `room`.
    void add_row(const std::vector<CallGraph::Neighbour>& callees, std::uint32_t depth, double start, double room,
                 double scale) {
        double total = 0;
        for (const CallGraph::Neighbour& callee : callees) {
            total += on_path_[callee.routine] ? 0 : static_cast<double>(callee.ir);
        }
        if (total == 0 || depth == deepest_box) {
            return;
        }
        scale = std::min(scale, room / total);
        for (const CallGraph::Neighbour& callee : callees) {
            const double width = static_cast<double>(callee.ir) * scale;
            if (!on_path_[callee.routine] && width > narrowest_) {
                add_box({callee.routine, depth, start, width});
                start += width;
            }
        }
    }

    std::vector<FlameBox> take() { return std::move(boxes_); }

private:
    void add_box(FlameBox box) {
        boxes_.push_back(box);
        const Routine& routine = model_.routines[box.routine];
        const double share =
            box.width / static_cast<double>(std::max<std::uint64_t>(routine.inclusive.instructions, 1));
        const double own = share * static_cast<double>(routine.self.instructions);
        on_path_[box.routine] = true;
        add_row(graph_.callees(box.routine), box.depth + 1, box.start, box.width - own, share);
        on_path_[box.routine] = false;
    }

    const Model& model_;
    const CallGraph& graph_;
    std::vector<bool> on_path_;
    double narrowest_;
    std::vector<FlameBox> boxes_;
};

} // namespace

CallGraph::CallGraph(const Model& model) : callers_(model.routines.size()), callees_(model.routines.size()) {
    std::map<std::pair<std::uint32_t, std::uint32_t>, Neighbour> pairs;
    for (const CallArc& arc : model.calls) {
        Neighbour& sum = pairs[{arc.caller, arc.callee}];
        sum.calls += arc.count;
        sum.ir += arc.inclusive.instructions;
    }
    for (const auto& [ends, sum] : pairs) {
        const auto [caller, callee] = ends;
        if (caller == no_index) {
            roots_.push_back({callee, sum.calls, sum.ir});
        } else {
            callees_[caller].push_back({callee, sum.calls, sum.ir});
            callers_[callee].push_back({caller, sum.calls, sum.ir});
        }
    }
    // Where recording began in mid-run, as with --toggle-collect, nothing calls the outermost functions.
    const bool has_roots = !roots_.empty();
    for (std::uint32_t index = 0; !has_roots && index < model.routines.size(); ++index) {
        if (const Routine& routine = model.routines[index]; routine.calls == 0 && routine.inclusive.instructions != 0) {
            roots_.push_back({index, 0, routine.inclusive.instructions});
        }
    }
    const auto rank = [](std::vector<Neighbour>& list) {
        std::ranges::stable_sort(list, std::greater{}, &Neighbour::ir);
    };
    std::ranges::for_each(callers_, rank);
    std::ranges::for_each(callees_, rank);
    rank(roots_);
}

std::vector<FlameBox> flame_graph(const Model& model, const CallGraph& graph) {
    FlameBuilder builder(model, graph);
    builder.add_row(graph.roots(), 0, 0, static_cast<double>(model.cost.instructions), 1);
    return builder.take();
}

} // namespace emucov
