#pragma once

#include "report/model.hpp"

#include <cstdint>
#include <vector>

namespace emucov {

/// The model's arcs, added up over the call sites of each caller.
class CallGraph {
public:
    struct Neighbour {
        std::uint32_t routine = 0;
        std::uint64_t calls = 0;
        std::uint64_t ir = 0; ///< Inclusive.
    };

    explicit CallGraph(const Model& model);

    /// Costliest first.
    [[nodiscard]] const std::vector<Neighbour>& callers(std::uint32_t routine) const { return callers_[routine]; }
    [[nodiscard]] const std::vector<Neighbour>& callees(std::uint32_t routine) const { return callees_[routine]; }
    /// Entry points, threads and handlers.
    [[nodiscard]] const std::vector<Neighbour>& roots() const { return roots_; }

private:
    std::vector<std::vector<Neighbour>> callers_;
    std::vector<std::vector<Neighbour>> callees_;
    std::vector<Neighbour> roots_;
};

} // namespace emucov
