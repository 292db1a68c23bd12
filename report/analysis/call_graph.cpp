#include "report/analysis/call_graph.hpp"

#include <algorithm>
#include <map>

namespace emucov {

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

} // namespace emucov
