#pragma once

#include "report/verdicts/evidence.hpp"

#include <span>
#include <vector>

namespace emucov {

/// A token in the body of a copy.
struct Place {
    std::uint32_t copy = 0;
    std::uint32_t token = no_token;
    std::uint32_t node = no_node;
};

/// Finds where in the source the instructions of a compiled function belong.
class Placer {
public:
    /// Of the `evidence`, it reads only which copy holds the code of each.
    Placer(const MachineGraph& machine, const CompiledFunction& compiled, const DebugUnit& unit,
           const CopyFinder& finder, std::span<const CopySource> sources, std::span<const CopyEvidence> evidence)
        : machine_(machine), code_(machine.code), copies_(compiled.copies), unit_(unit), finder_(finder),
          sources_(sources), evidence_(evidence), argument_copies_(find_argument_copies()) {}

    [[nodiscard]] std::uint32_t parent_of(std::uint32_t copy) const;
    [[nodiscard]] Place place_in(std::uint32_t copy, std::uint32_t file, std::uint32_t line, std::uint32_t column,
                                 bool is_branch = false) const;
    [[nodiscard]] const FlowNode* node_at(const Place& place) const;
    [[nodiscard]] bool is_in_macro(const Place& place) const;
    /// The place of the condition that a jump or a select decides, given its own place. Its node is no_node if that is
    /// not a decision of the source.
    [[nodiscard]] Place decided_by(std::uint32_t index, Place own) const;
    /// On ARM, LLVM chains nested tests as `tst; cmpne; bne`, and the jump has the place of the last one. If that
    /// comparison never took effect, the jump only ever read the flags of an earlier one, and is no sign that its own
    /// place was reached.
    [[nodiscard]] Place place_that_ran(std::uint32_t index) const;

private:
    [[nodiscard]] std::vector<std::uint32_t> find_argument_copies() const;
    [[nodiscard]] Place place_of(std::uint32_t index) const;
    [[nodiscard]] bool is_fork(const Place& place) const;
    [[nodiscard]] std::uint32_t comparison_before(std::uint32_t index) const;
    [[nodiscard]] std::uint32_t first_nested_condition(const Place& place) const;
    [[nodiscard]] std::uint32_t loop_closed_by(std::uint32_t index, const Place& own, std::uint32_t comparison) const;
    [[nodiscard]] std::uint32_t do_loop_starting_at(const Place& place) const;
    [[nodiscard]] Place as_placed_by_llvm(std::uint32_t index, Place place) const;
    [[nodiscard]] bool stays_in_macro(std::uint32_t index) const;

    const MachineGraph& machine_;
    const FunctionCode& code_;
    const std::vector<FunctionCopy>& copies_;
    const DebugUnit& unit_;
    const CopyFinder& finder_;
    std::span<const CopySource> sources_;
    std::span<const CopyEvidence> evidence_;
    /// For each instruction, the inlined call whose arguments it copies under another statement's row, or else 0. It
    /// is empty if there can be none.
    std::vector<std::uint32_t> argument_copies_;
};

} // namespace emucov
