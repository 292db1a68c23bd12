#pragma once

#include "report/source/constants.hpp"
#include "report/source/flow_graph.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace emucov {

/// What a condition or a switch tests: `count > 3` has the subject `count` and the constant 3. `if (p)` is `p != 0`.
struct SourceComparison {
    enum class Relation : std::uint8_t { Unknown, Equal, NotEqual, Less, GreaterOrEqual, Greater, LessOrEqual, Switch };

    struct Case {
        std::int64_t value = 0;
        std::uint32_t outcome = 0;
    };

    Relation relation = Relation::Unknown;
    std::string subject;                  ///< In a normal form, so that `*p` equals `p[0]`.
    Tokens written_subject;               ///< Empty if a macro gives it.
    std::optional<std::int64_t> constant; ///< The other operand, if its value is known.
    bool is_with_constant = false;        ///< The other operand is written like a constant, known or not.
    bool is_implicit = false;             ///< No operator is written.
    bool masks = false;                   ///< The subject is a bitwise `&`.
    bool changes_subject = false;         ///< The subject has a side effect, as `*p++` has.
    /// Even an unoptimised compiler may turn `<` into `<=` here: it may fold a constant addend, or form a minimum.
    bool may_lose_strictness = true;
    /// Set instead of the rest for a variable that holds the result of a comparison, since an optimiser makes that
    /// comparison in its place. It is the value that the condition has if the variable is not 0.
    std::optional<bool> if_flag_is_set;
    std::vector<Case> cases;           ///< By value.
    std::uint32_t otherwise = no_node; ///< The outcome of a switch for any other value.

    /// Whether outcome_for() may be called.
    [[nodiscard]] bool has_values() const { return constant || relation == Relation::Switch; }
    /// The outcome that the fork takes if its subject has this value.
    [[nodiscard]] std::uint32_t outcome_for(const FlowNode& fork, std::int64_t value) const;
};

/// One for each node. The relation is Unknown for all but the forks whose form is understood.
std::vector<SourceComparison> find_comparisons(const FlowGraph& graph, const ValueOfName& value_of);

} // namespace emucov
