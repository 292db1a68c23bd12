#pragma once

#include "loader/elf_file.hpp"

#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

namespace emucov {

/// The symbol that each entry of the PLT calls, in the entries' order; empty for one that has no name.
std::vector<std::string_view> plt_symbols(const ElfFile& file);

/// The symbol whose address the dynamic linker puts in each slot of the GOT, by the slot's address.
std::map<std::uint64_t, std::string_view> got_symbols(const ElfFile& file);

/// The address in the file itself that a relocation's addend gives each slot of the GOT. LLD leaves such a slot empty.
std::map<std::uint64_t, std::uint64_t> got_addends(const ElfFile& file);

} // namespace emucov
