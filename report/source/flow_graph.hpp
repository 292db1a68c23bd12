#pragma once

#include "report/source/tokens.hpp"

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace emucov {

inline constexpr std::uint32_t no_node = 0xFFFFFFFF;

/// A place in a function that control can pass. Each way out of a fork is an Outcome node of its own, and every other
/// node has at most one successor, so a count for each node gives a count for each edge too.
struct FlowNode {
    /// The tokens of a label of a switch, without the colon: {"case", "1"} or {"default"}.
    using LabelWords = std::vector<std::string>;

    enum class Kind : std::uint8_t {
        Entry,
        Exit,
        Join,      ///< It has no text: a label, or the place after an `if`.
        Statement, ///< Or an arm of `?:`. It comes after the conditions that are nested in it.
        Condition, ///< A fork whose successors are its true and its false outcome.
        Switch,    ///< A fork with an outcome for each group of labels.
        Macro,     ///< A fork that may run, repeat or skip the statement after it, as `FOR_EACH(item) {...}` does.
        Outcome,
    };

    Kind kind = Kind::Join;
    bool does_work = false;      ///< It assigns, jumps or calls a function, whatever its macros expand to.
    bool may_work = true;        ///< False if its macros are known to do no work, whichever definitions they have.
    bool has_effect = false;     ///< It calls a function or writes through a pointer, which takes instructions.
    bool is_jump = false;        ///< A `break`, `continue`, `goto` or bare `return`, which may take no instruction.
    bool has_macro = false;      ///< It uses a macro, which may hide decisions.
    bool may_jump = false;       ///< It may also hide a `return` or a `goto`.
    bool looks_constant = false; ///< A condition or switch in which nothing is written like a variable.
    bool tests_loop = false;
    bool starts_true = false; ///< It tests a loop that counts up to a constant, as in `for (i = 0; i < 4; ++i)`.
    bool has_unknown_predecessor =
        false;               ///< Control can arrive without an edge: a `catch`, or a label that no `goto` names.
    std::uint32_t first = 0; ///< It is written as the tokens [first, last), with the nodes nested in it.
    std::uint32_t last = 0;
    std::uint32_t outer = no_node;    ///< The node in whose expression it is nested.
    std::uint32_t decision = no_node; ///< For a condition, its index in FlowGraph::decisions.
    std::uint32_t on_break = no_node; ///< If it has a macro, where a `break` in that would go.
    std::uint32_t on_continue = no_node;
    std::uint32_t on_next = no_node;       ///< If its macro may jump away, the outcome in which it does not.
    std::string label;                     ///< For an outcome of a switch, as "case 1, case 2", or of a `?`.
    std::vector<LabelWords> case_labels;   ///< For a switch, each label as C writes it, even if a macro brings it.
    std::vector<std::string_view> callees; ///< The unqualified names of the functions and macros that it calls.
    std::vector<std::uint32_t> successors;
    std::vector<std::uint32_t> predecessors;

    [[nodiscard]] bool is_fork() const { return kind >= Kind::Condition && kind <= Kind::Macro; }
    [[nodiscard]] bool has_text() const { return kind >= Kind::Statement && kind <= Kind::Macro; }
};

/// A Boolean expression: one condition, or several that `&&` and `||` join.
struct FlowDecision {
    std::uint32_t first = 0; ///< Its tokens are [first, last).
    std::uint32_t last = 0;
    std::vector<std::uint32_t> conditions; ///< In the order of evaluation.
    std::uint32_t if_true = no_node;       ///< The joins that its conditions lead to in the end.
    std::uint32_t if_false = no_node;
};

/// The control-flow graph of one function's source.
struct FlowGraph {
    static constexpr std::uint32_t entry = 0;
    static constexpr std::uint32_t exit = 1;

    struct TokenUse {
        std::uint32_t node = no_node; ///< no_node for braces, and for the bodies of lambdas and local classes.
        bool in_macro = false;        ///< It is a macro's name or part of its arguments.
        bool ends_do_body = false;    ///< It is the brace before the `while` of a `do` loop.
        bool claimed = false;         ///< Whether `node` is final. Only the parser reads this.
    };

    Tokens tokens;           ///< Those of the whole file.
    std::uint32_t first = 0; ///< The body, with a constructor's initialisers, is the tokens [first, last).
    std::uint32_t last = 0;
    std::vector<TokenUse> uses; ///< For each token of the body.
    std::vector<FlowNode> nodes;
    std::vector<FlowDecision> decisions;
    std::map<std::string_view, std::uint32_t> labels; ///< The join of each.

    /// The token of the body at a place that DWARF names; no_token if the place is outside the body. Where the column
    /// is not known, the line's first condition stands for a branch, and its first statement for anything else.
    [[nodiscard]] std::uint32_t token_at(std::uint32_t line, std::uint32_t column, bool is_branch) const;
    [[nodiscard]] const TokenUse& use_of(std::uint32_t token) const { return uses[token - first]; }
    [[nodiscard]] std::uint32_t line_of(std::uint32_t node) const { return tokens[nodes[node].first].line; }
    /// Whether a node is the condition that Rust's `?` stands for. Its false outcome returns.
    [[nodiscard]] bool is_try(std::uint32_t node) const {
        return nodes[node].kind == FlowNode::Kind::Condition && !nodes[nodes[node].successors.front()].label.empty();
    }
    /// The node that stands for the whole statement or condition that a node is nested in.
    [[nodiscard]] std::uint32_t outermost(std::uint32_t node) const;
};

} // namespace emucov
