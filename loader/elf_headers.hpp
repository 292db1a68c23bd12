#pragma once

#include "loader/elf_file.hpp"
#include "targets/target.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace emucov {

/// What the ELF, program and section headers say. Every file range in it lies inside the file.
struct ElfHeaders {
    bool is_64_bit = false;
    const Target* target = nullptr;
    std::uint32_t flags = 0;
    std::uint64_t entry = 0;
    bool position_independent = false;
    bool dynamic = false;
    bool executable_stack = false;
    std::optional<std::string> interpreter;
    std::uint64_t program_header_offset = 0;
    std::uint64_t program_header_count = 0;
    std::uint64_t program_header_end = 0;
    std::vector<Segment> segments;
    std::vector<Section> sections; ///< Indexed as in the file.
    Bytes symbol_table;            ///< .symtab, or else .dynsym.
    Bytes symbol_names;
    bool debug_only = false;
    bool stripped = true; ///< There is no .symtab.
};

/// Throws an Error whose message is the cause alone, such as "is an object file; link it first".
ElfHeaders read_elf_headers(Bytes file);

} // namespace emucov
