#pragma once

#include "report/model/function_code.hpp"
#include "targets/lifter.hpp"

#include <cstdint>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace emucov {

/// One function's machine code, reduced to its anchors: the calls, returns and jumps other than plain ones inside the
/// function. An optimiser moves other instructions freely, but does not run an anchor on speculation.
class MachineGraph {
public:
    /// A way out of an anchor, and how often it was taken.
    struct Arc {
        std::uint32_t from = no_index; ///< An anchor; no_index for the function's entry.
        std::uint32_t to = no_index;   ///< The next instruction; no_index if control leaves the function.
        std::uint64_t count = 0;
    };

    /// `entry` is the function's first instruction, or no_index.
    MachineGraph(const FunctionCode& function, std::uint32_t entry, bool is_optimised);

    [[nodiscard]] bool is_anchor(std::uint32_t index) const { return next_anchor_[index] == index; }
    /// Whether it calls a function, perhaps by a jump. A predicated call is no anchor, and nor is one of
    /// an arithmetic routine, which the compiler moves as it does an instruction.
    [[nodiscard]] bool is_call(std::uint32_t index) const;
    /// The anchor that control comes to from an instruction, which may be that instruction; no_index if there is none.
    [[nodiscard]] std::uint32_t next_anchor(std::uint32_t index) const { return next_anchor_[index]; }
    /// The instruction after one that is not an anchor; no_index if there is none.
    [[nodiscard]] std::uint32_t next(std::uint32_t index) const;
    [[nodiscard]] std::span<const Arc> arcs_from(std::uint32_t anchor) const;
    /// The arcs that were taken and whose next anchor is this one.
    [[nodiscard]] std::span<const Arc> arrivals_at(std::uint32_t anchor) const;
    /// The instructions that ran just before one. If that never ran, those that can.
    [[nodiscard]] std::vector<std::uint32_t> came_from(std::uint32_t index) const;
    /// Whether control can come to an instruction from more than one place.
    [[nodiscard]] bool is_join(std::uint32_t index) const { return predecessors_[index] > 1; }
    /// The same, but without the jump that closes a loop of one block.
    [[nodiscard]] bool is_merge(std::uint32_t index) const { return predecessors_[index] - latches_[index] > 1; }
    /// Whether control comes to an instruction from the one before it, and from nowhere else.
    [[nodiscard]] bool is_only_fallen_into(std::uint32_t index) const {
        return index != 0 && !is_join(index) && code.steps[index - 1].falls_through;
    }
    /// The first instruction from this one on that is neither a nop nor a plain jump. It passes no_index through.
    [[nodiscard]] std::uint32_t landing(std::uint32_t index) const;
    /// If a conditional jump ran, and the last comparison before it is predicated and never took effect, this is the
    /// earlier comparison that did. Otherwise it is no_index.
    [[nodiscard]] std::uint32_t comparison_in_force(std::uint32_t jump) const;
    /// Null if the instruction does not jump through a table.
    [[nodiscard]] const FunctionCode::Table* table_at(std::uint32_t index) const;
    [[nodiscard]] const lifted::Operation& operation(std::uint32_t index) const;
    /// Empty if the call is indirect, other than through the GOT, or its target has no symbol.
    [[nodiscard]] std::string_view symbol_called(std::uint32_t index) const;
    /// The name that the source would call the function by; empty if the call is indirect or it has no symbol.
    [[nodiscard]] std::string_view callee(std::uint32_t index) const;

    const FunctionCode& code;
    bool optimised;

private:
    void add_arcs(std::uint32_t index, const std::vector<std::uint64_t>& jumped_to);
    void find_next_anchors();

    std::vector<std::uint32_t> next_anchor_;
    std::vector<std::uint32_t> predecessors_;
    std::vector<std::uint32_t> latches_; ///< For each instruction, the jumps of that kind to it.
    std::vector<Arc> arcs_;              ///< By `from`.
    std::vector<Arc> arrivals_;          ///< By the next anchor.
    /// The target and the source of each jump, sorted. Empty until came_from() needs it.
    mutable std::vector<std::pair<std::uint32_t, std::uint32_t>> jumps_;
    mutable std::unordered_map<std::uint32_t, lifted::Operation> operations_;
    mutable std::unordered_map<std::uint32_t, std::string> callees_;
};

} // namespace emucov
