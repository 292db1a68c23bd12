#pragma once

#include "loader/language.hpp"

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace emucov {

inline constexpr std::uint32_t no_token = 0xFFFFFFFF;

/// A token of a source file, as written: macros are not expanded.
struct Token {
    enum class Kind : std::uint8_t { Name, Literal, Punctuation };

    std::string_view text; ///< Points into the file's text, except for the semicolons that Go leaves out.
    std::uint32_t line = 0;
    std::uint32_t column = 0;         ///< In bytes from 1, as in DWARF.
    std::uint32_t partner = no_token; ///< For a bracket, the index of the bracket that matches it.
    Kind kind = Kind::Punctuation;
    bool follows_include = false; ///< An `#include` stands between it and the token before.

    [[nodiscard]] bool is_name() const { return kind == Kind::Name; }
    [[nodiscard]] bool opens() const { return text == "(" || text == "[" || text == "{"; }
    [[nodiscard]] bool closes() const { return text == ")" || text == "]" || text == "}"; }
};

using Tokens = std::span<const Token>;

/// Whether a macro is sure to be defined, and not as 0.
using IsSet = std::function<bool(std::string_view macro)>;

/// Splits any text into tokens, without its comments and preprocessor directives. The compiler's command line is not
/// known, so `lines_with_code`, which is sorted, and `is_set` tell which arms of an `#if` to keep. See
/// inactive_arms.cpp.
std::vector<Token> tokenize(std::string_view text, Language language, std::span<const std::uint32_t> lines_with_code,
                            const IsSet& is_set = {});

/// The tokens [first, last) on one line, cut short if they are many. The result may not be valid UTF-8.
std::string spell(Tokens tokens, std::uint32_t first, std::uint32_t last);

/// Whether `word` is one of `words`, in which each word has a space on either side.
bool is_among(std::string_view word, std::string_view words);

/// Whether a name has capitals and no small letters, as macros and constants do by convention.
bool is_in_capitals(std::string_view name);

} // namespace emucov
