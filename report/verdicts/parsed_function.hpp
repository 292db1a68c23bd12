#pragma once

#include "report/mcdc/test_vectors.hpp"
#include "report/source/flow_graph.hpp"
#include "report/source/results.hpp"
#include "report/verdicts/verdict.hpp"

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace emucov {

/// The two counts of a decision that a macro hides, for each distinct piece of machine code that has it. Which edge is
/// which outcome is known only within one such piece.
using HiddenCounts = std::map<std::uint64_t, std::array<std::uint64_t, 2>>;

/// A statement or a test whose branches are those that it has once its macros are expanded.
struct ExpandedSite {
    struct Fork {
        std::uint32_t place = 0; ///< The token at which it is reported.
        std::string text;
        bool is_switch = false;
        Verdict reached;
        std::vector<Verdict> outcomes;
        std::vector<std::string> labels; ///< For each outcome of a switch.
    };

    std::vector<std::uint32_t> nodes; ///< Those of the function's graph that it stands for.
    bool keeps_written = false;       ///< Its forks come in addition to those nodes.
    std::vector<Fork> forks;
};

/// A function's source, with what all its copies in one binary did. The instances of a template are one of these.
struct ParsedFunction {
    struct Node {
        Verdict verdict;
        bool has_code = false;
        bool has_decision = false; ///< Some copy has a jump or a select for it.
        bool code_ran = false;
        bool never_returns = false;
    };

    FlowGraph graph;
    std::uint32_t file = 0; ///< In the SourceCatalog.
    std::uint32_t line = 0; ///< Of its declaration.
    Language language = Language::Other;
    std::uint32_t described = 0; ///< The first of DebugInfo::functions that it was parsed for.
    std::vector<Node> nodes;
    /// For each node, whether it calls a function of which the binary has no inlined copy.
    std::vector<bool> calls_out_of_line;
    SourceValues values; ///< Empty until a copy that ran needs them.
    /// By node, and by their order in it.
    std::map<std::pair<std::uint32_t, std::uint32_t>, HiddenCounts> hidden;
    std::vector<ExpandedSite> expanded_sites; ///< Filled in once the verdicts are final.
    std::vector<MeasuredDecision> decisions;  ///< For MC/DC. Filled in once the verdicts are final.
    bool optimised = false;                   ///< Whether any copy is.
    bool was_evaluated = false;  ///< A call of it was reached, and the compiler left no code for that call.
    bool is_async = false;       ///< A Rust `async fn`, whose body runs in a closure and not in the function itself.
    bool has_copy = false;       ///< False if the linker discarded them all.
    bool was_removed = false;    ///< The binary has no trace of it; see removed_functions.cpp.
    bool is_method = false;      ///< As in OutlinedFunction. It is set only if the function was removed.
    bool has_async_body = false; ///< The binary has a copy of the closure that an `async fn` returns.
    bool is_nested = false;      ///< It was removed, and lies in a function that was not.
    /// The names of the functions that share its code, if that code ran and so may have run as any of them.
    std::string folded_with;

    [[nodiscard]] std::uint32_t last_line() const { return graph.tokens[graph.last - 1].line; }
};

} // namespace emucov
