#pragma once

#include "report/source/tokens.hpp"

#include <cstdint>
#include <string>
#include <vector>

namespace emucov {

/// A function that a file defines outside any other function, and in C++ outside any class.
struct OutlinedFunction {
    std::string_view name;
    /// With its namespaces and class, its Rust modules and type, or its Go receiver, as in `(*Reader).Read`.
    std::string qualified_name;
    std::uint32_t line = 0; ///< That of its name.
    std::uint32_t last_line = 0;
    /// The lines of the innermost Rust item around it that has a `#[cfg]` or `#[test]`, or 0 if there is none.
    std::uint32_t first_configured_line = 0;
    std::uint32_t last_configured_line = 0;
    bool is_inline = false;        ///< It is declared `inline` or `constexpr`, or with a macro that is named so.
    bool is_static = false;        ///< It is declared `static` without any macro, or lies in an unnamed namespace.
    bool is_method = false;        ///< In Rust or Go, so that its bare name does not call it.
    bool implements_trait = false; ///< Rust may then call it where no statement names it.
};

/// The functions of a file, in order. C++ templates and operators are left out, and so is all that a macro defines.
std::vector<OutlinedFunction> outline(Tokens tokens, Language language);

} // namespace emucov
