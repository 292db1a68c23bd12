#pragma once

#include "loader/elf_file.hpp"
#include "loader/elf_headers.hpp"

#include <cstdint>
#include <vector>

namespace emucov {

/// `$a`, `$t`, `$x` or `$d`: ARM and AArch64 assemblers mark each change between instructions and data.
struct MappingSymbol {
    std::uint64_t address = 0;
    bool code = false;
    bool thumb = false;
};

/// The symbol table, each part by address.
struct ElfSymbols {
    std::vector<Symbol> symbols;
    std::vector<MappingSymbol> mapping; ///< Those in executable sections.
};

ElfSymbols read_elf_symbols(const ElfHeaders& headers);

/// The mapping symbol in force at an address of a section, or null.
const MappingSymbol* mapping_at(const std::vector<MappingSymbol>& mapping, const Section& section,
                                std::uint64_t address);

/// The sections that hold instructions, by address and without overlaps. A file without section headers gets one
/// for each executable segment.
std::vector<Section> code_sections(const ElfHeaders& headers);

} // namespace emucov
