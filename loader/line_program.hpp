#pragma once

#include "support/files.hpp"

#include <cstdint>
#include <span>
#include <vector>

namespace emucov {

inline constexpr std::uint32_t no_file = 0xFFFFFFFF;

/// The code from `address` up to the next row's comes from this line. A row may own no code at all: optimisers leave
/// one where a statement would have begun.
struct LineRow {
    std::uint64_t address = 0;
    std::uint32_t file = no_file;
    std::uint32_t line : 31 = 0; ///< 0 if the code comes from no line.
    std::uint32_t is_statement : 1 = 0;
    std::uint32_t column = 0; ///< From 1; 0 if unknown.
};

/// The rows of one section of an object file, by address. There is at least one, and all lie before `end`.
struct LineSequence {
    std::vector<LineRow> rows;
    std::uint64_t end = 0;

    [[nodiscard]] std::uint64_t begin() const { return rows.front().address; }
};

/// Runs the line program at an offset in `.debug_line`. Rows get `files[N]` for file number N. libdw is not used here
/// because it sorts all rows by address, which mixes those of discarded functions into live code.
/// Throws an Error if the program is damaged.
std::vector<LineSequence> run_line_program(Bytes section, std::uint64_t offset, std::span<const std::uint32_t> files);

} // namespace emucov
