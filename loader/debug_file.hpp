#pragma once

#include "loader/elf_file.hpp"

#include <memory>

namespace emucov {

/// Whether the file itself holds DWARF.
bool has_dwarf(const ElfFile& file);

/// The file that holds the debug information which was stripped from `file`, or null. It is looked for by build ID
/// and by `.gnu_debuglink` where GDB looks, on this machine only, and one from another build is never taken.
std::shared_ptr<const ElfFile> find_debug_file(const ElfFile& file);

/// That file if it holds a symbol table which `file` lacks, or else null.
std::shared_ptr<const ElfFile> find_symbol_file(const ElfFile& file);

} // namespace emucov
