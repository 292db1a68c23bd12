#pragma once

#include "loader/elf_file.hpp"

#include <cstdint>
#include <string>
#include <vector>

namespace emucov {

/// What is known of an address. Unknown parts are empty or 0.
struct SourceFrame {
    std::string function; ///< Demangled.
    std::string file;
    std::uint32_t line = 0;
};

/// The source position of one address, then those of the calls that it was inlined through. Never empty, and never
/// throws: it explains crashes, so without usable DWARF it falls back to symbols.
std::vector<SourceFrame> symbolize(const ElfFile& file, std::uint64_t address);

} // namespace emucov
