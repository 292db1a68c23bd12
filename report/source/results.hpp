#pragma once

#include "report/source/comparisons.hpp"

#include <span>

namespace emucov {

/// What is known about the value that a `return` gives, or that a fork tests.
struct SourceResult {
    std::optional<std::int64_t> constant;
    bool is_nonzero = false;      ///< As in `if (err) return err;`.
    std::uint32_t call = no_node; ///< If the value is the result of a call, the node that makes it.
    std::string_view callee;
    bool follows_call = false; ///< No other fork lies between that call and this node.
};

/// What a function's forks compare and its statements return. Each list has an entry for each node.
struct SourceValues {
    std::vector<SourceComparison> comparisons;
    std::vector<SourceResult> results;
};

std::vector<SourceResult> find_results(const FlowGraph& graph, std::span<const SourceComparison> comparisons,
                                       const ValueOfName& value_of);

} // namespace emucov
