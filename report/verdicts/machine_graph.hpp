#pragma once

#include "report/model/function_code.hpp"

#include <cstdint>
#include <span>
#include <vector>

namespace emucov {

/// One function's machine code, reduced to its anchors: the calls, returns and jumps other than plain ones inside the
/// function. An optimiser moves other instructions freely, but does not run an anchor on speculation.
class MachineGraph {
public:
    struct Edge {
        std::uint32_t from = no_index; ///< An anchor; no_index for the function's entry.
        std::uint32_t to = no_index;   ///< The next instruction; no_index if control leaves the function.
        std::uint64_t count = 0;
    };

    /// `entry` is the function's first instruction, or no_index.
    MachineGraph(const FunctionCode& function, std::uint32_t entry);

    [[nodiscard]] bool is_anchor(std::uint32_t index) const { return next_anchor_[index] == index; }
    /// Whether it calls a function, perhaps by a jump. A predicated call is no anchor.
    [[nodiscard]] bool is_call(std::uint32_t index) const;
    /// The anchor that control comes to from an instruction, which may be that instruction; no_index if there is none.
    [[nodiscard]] std::uint32_t next_anchor(std::uint32_t index) const { return next_anchor_[index]; }
    /// The instruction after one that is not an anchor; no_index if there is none.
    [[nodiscard]] std::uint32_t next(std::uint32_t index) const;
    [[nodiscard]] std::span<const Edge> edges_from(std::uint32_t anchor) const;
    /// The edges that were taken and whose next anchor is this one.
    [[nodiscard]] std::span<const Edge> arrivals_at(std::uint32_t anchor) const;
    /// Whether control can come to an instruction from more than one place.
    [[nodiscard]] bool is_join(std::uint32_t index) const { return predecessors_[index] > 1; }

    const FunctionCode& code;

private:
    void add_edges(std::uint32_t index, const std::vector<std::uint64_t>& jumped_to);
    void find_next_anchors();

    std::vector<std::uint32_t> next_anchor_;
    std::vector<std::uint32_t> predecessors_;
    std::vector<Edge> edges_;    ///< By `from`.
    std::vector<Edge> arrivals_; ///< By the next anchor.
};

} // namespace emucov
