#pragma once

#include "emu/record/block.hpp"
#include "loader/elf_file.hpp"

#include <functional>
#include <string>
#include <vector>

namespace emucov {

/// Whether one of the globs matches the function's name: mangled, demangled, or without its parameters.
bool has_name(const Symbol& function, const std::vector<std::string>& globs);

/// A test for blocks that start a function with such a name. Empty if there are no globs.
std::function<bool(const Block&)> starts_function_named(std::vector<std::string> globs);

} // namespace emucov
