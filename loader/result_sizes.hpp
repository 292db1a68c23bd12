#pragma once

#include "loader/elf_file.hpp"

#include <cstdint>
#include <map>

namespace emucov {

/// How many bytes each function returns, by its address; 0 for `void`. One that returns a structure is left out, as
/// are all of which the DWARF is missing or damaged, or has no types.
std::map<std::uint64_t, std::uint64_t> read_result_sizes(const ElfFile& file);

} // namespace emucov
