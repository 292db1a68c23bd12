#pragma once

#include "loader/elf_file.hpp"

#include <string_view>
#include <vector>

namespace emucov {

/// The symbol that each entry of the PLT calls, in the entries' order; empty for one that has no name.
std::vector<std::string_view> plt_symbols(const ElfFile& file);

} // namespace emucov
