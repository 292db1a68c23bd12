#pragma once

#include "report/source/flow_graph.hpp"

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

namespace emucov {

/// Where a function's body is written.
struct BodyRange {
    std::uint32_t first = 0; ///< Its opening brace, or the colon before a constructor's initialisers.
    std::uint32_t last = 0;  ///< One past its last token.
    bool named = false;      ///< The function's own name was found before it.
};

/// The bodies that may belong to a function which DWARF declares on this line. There are several if the line has
/// several functions, and none if a macro or `= default` defines the function.
std::vector<BodyRange> find_bodies(Tokens tokens, Language language, std::uint32_t line, std::string_view name);

/// The body of the lambda or closure that starts at a token, if one does.
std::optional<BodyRange> closure_at(Tokens tokens, Language language, std::uint32_t token);

/// Tells a function's name from a macro's.
using IsFunction = std::function<bool(std::string_view name)>;

/// What one use of a macro brings into the switch around it.
struct MacroCases {
    std::vector<std::vector<FlowNode::LabelWords>> groups; ///< Of labels that stand together.
    bool has_statements = false;
    bool falls_through = false; ///< Its last case goes on to what follows the macro.
    bool returns = false;       ///< Some case ends in a `return`.
    bool breaks = false;        ///< Some case ends in another jump.
};

/// Describes the macro that is used in the tokens [first, last). The result is empty if its definition is not known.
using CasesOfMacro = std::function<std::optional<MacroCases>(std::uint32_t first, std::uint32_t last)>;

/// Throws an Error that gives the cause and its line if the body cannot be parsed.
FlowGraph parse_body(Tokens tokens, Language language, const BodyRange& body, const IsFunction& is_function,
                     const CasesOfMacro& cases_of = {});

} // namespace emucov
