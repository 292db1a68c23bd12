#pragma once

// Every option that names a function takes the same patterns. A pattern is a glob, and may match the symbol, the whole
// demangled name, or the name without its parameters, template arguments and any number of its outer scopes. So `push`,
// `Ring::push` and `pu*` all match `void ns::Ring<int>::push(long)`. The optimiser's clones of a function, such as
// `parse.constprop.0`, go by its name too.

#include "loader/elf_file.hpp"

#include <span>
#include <string>
#include <string_view>

namespace emucov {

/// `name` is the demangled form of `symbol`.
bool names_function(const std::string& pattern, const std::string& name, const std::string& symbol);

/// Whether any of the patterns matches the function with this symbol.
bool names_symbol(std::span<const std::string> patterns, std::string_view symbol);

/// Whether any of the patterns matches a function of the file, under its own name or an alias.
bool names_function_of(std::span<const std::string> patterns, const ElfFile& file, const Symbol& function);

/// A demangled name without its return type, template arguments and parameters.
std::string bare_function_name(std::string_view name);

/// The name without the suffixes that mark a clone, such as `.part.0`. A Go name such as `main.parse` is left whole.
std::string_view without_clone_suffix(std::string_view name);

} // namespace emucov
