#pragma once

#include "report/source/tokens.hpp"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace emucov {

/// A token in a macro's definition or expansion, where lines and columns mean nothing.
struct MacroToken {
    std::string_view text;
    Token::Kind kind = Token::Kind::Punctuation;
    bool follows_space = false;
};

/// One `#define`.
struct MacroDefinition {
    std::string_view name;
    std::vector<std::string_view> parameters; ///< A `...` is named `__VA_ARGS__`.
    std::vector<MacroToken> body;
    std::uint32_t line = 0;
    std::uint32_t last_line = 0; ///< That of its `#undef`; 0 if it has none.
    bool takes_arguments = false;
    bool is_variadic = false;
    /// How many of the `#if` arms around it need something to be defined. A build without `-D` has those with 0.
    std::uint32_t options_needed = 0;
    /// A build may well lack it: it needs an option, or it only stands in for a system's macro, under `#ifndef NAME`.
    bool is_optional = false;
    bool is_unconditional = false; ///< No `#if` is around it, other than one that may be an include guard.
};

/// The directives of one file, from every arm of its `#if`s other than `#if 0`. Definitions point into the file's text.
struct Directives {
    std::vector<MacroDefinition> definitions;
    std::vector<std::string> includes; ///< As written, without the quotes or angle brackets.
};

Directives read_directives(std::string_view text);

} // namespace emucov
