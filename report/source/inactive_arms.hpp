#pragma once

#include "report/source/tokens.hpp"

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace emucov {

/// An `#if`, `#elif`, `#else` or `#endif`.
struct Directive {
    enum class Kind : std::uint8_t { If, Else, End };

    Kind kind = Kind::If;
    std::uint32_t line = 0;
    std::uint32_t next_token = 0;
    /// That of an `#if` or `#elif`, in a form that is the same for `#ifndef A`, `#if !defined(A)` and `#if !A`.
    std::string condition;

    /// Appends the next token of the condition.
    void add_to_condition(std::string_view word);
};

/// Removes the tokens of the arms that were not compiled. `lines_with_code` is sorted, and `is_set` may be empty.
void remove_inactive_arms(std::vector<Token>& tokens, std::span<const Directive> directives,
                          std::span<const std::uint32_t> lines_with_code, const IsSet& is_set);

} // namespace emucov
