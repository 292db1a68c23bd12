#pragma once

#include "report/source/flow_graph.hpp"

#include <functional>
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

/// Tells a function's name from a macro's.
using IsFunction = std::function<bool(std::string_view name)>;

/// Throws an Error that gives the cause and its line if the body cannot be parsed.
FlowGraph parse_body(Tokens tokens, Language language, const BodyRange& body, const IsFunction& is_function);

} // namespace emucov
