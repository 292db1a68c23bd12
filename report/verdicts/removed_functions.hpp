#pragma once

#include "report/verdicts/parsed_sources.hpp"

#include <deque>
#include <span>
#include <string>
#include <vector>

namespace emucov {

/// The functions that the sources in scope define, and of which a binary has no code and no line.
class RemovedFunctions {
public:
    struct Removed {
        std::uint32_t function = 0;    ///< In DebugInfo::functions.
        bool needs_call = false;       ///< Like an `inline` function in gcov, it counts only if something calls it.
        bool implements_trait = false; ///< This and the next are as in OutlinedFunction.
        bool is_method = false;
    };

    struct Closure {
        std::uint32_t function = 0;
        ParsedFunction* parsed = nullptr;
        std::uint32_t node = 0; ///< The one that it is written in.
    };

    /// Appends those that DWARF does not describe to `info.functions`, with names that live as long as this object.
    RemovedFunctions(DebugInfo& info, ParsedSources& parsed, BinarySources& sources);

    [[nodiscard]] std::span<const Removed> all() const { return removed_; }

    /// Finds the closures in a function that have several lines and no code, as when the optimiser has reduced the
    /// comparison of a sort to one instruction. They are appended to `info.functions`, and parsed.
    std::vector<Closure> add_closures(const ParsedFunction& function);

private:
    DebugInfo& info_;
    ParsedSources& parsed_;
    std::deque<std::string> names_;
    std::vector<Removed> removed_;
};

} // namespace emucov
