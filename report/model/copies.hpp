#pragma once

#include "loader/debug_info.hpp"
#include "report/model/function_code.hpp"
#include "report/model/sources.hpp"
#include "report/model/statements.hpp"

#include <vector>

namespace emucov {

/// Tells which copy of a function a statement belongs to: the body, or one of the calls inlined into it. DWARF says
/// so only for instructions, and in optimised code most statements own none.
class CopyFinder {
public:
    CopyFinder(const FunctionCode& code, const CompiledFunction& compiled, const DebugInfo& info,
               BinarySources& sources);

    [[nodiscard]] std::uint32_t copy_of(const Statement& statement) const;
    /// The innermost copy that an instruction lies in.
    [[nodiscard]] std::uint32_t owner(std::uint32_t index) const { return owners_[index]; }
    /// Times control came to the copy's entry from outside it.
    [[nodiscard]] std::uint64_t entries(std::uint32_t copy) const;

private:
    /// The copies of the functions that are defined at one place, by entry.
    struct Origin {
        std::uint32_t file = 0;
        std::uint32_t line = 0;
        std::uint32_t last_line = 0; ///< Of the instructions that they own.
        std::vector<std::uint32_t> copies;
    };

    [[nodiscard]] const Origin* origin_of(const Statement& statement) const;
    [[nodiscard]] bool is_inside(std::uint32_t index, std::uint32_t copy) const;

    const FunctionCode& code_;
    const std::vector<FunctionCopy>& copies_;
    std::vector<std::uint32_t> owners_;
    std::vector<Origin> origins_;                ///< By file and line.
    std::vector<std::uint32_t> origin_indices_;  ///< For each copy.
    std::vector<std::uint32_t> last_descendant_; ///< For each copy. Those between are its descendants too.
    std::vector<Jump> jumps_by_target_;
};

} // namespace emucov
