#pragma once

#include "loader/elf_file.hpp"

#include <elfutils/libdw.h>

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace emucov {

/// A compilation unit.
struct DwarfUnit {
    Dwarf_Die header{}; ///< Has the line table and the compilation folder. With split DWARF, the skeleton.
    Dwarf_Die root{};   ///< Has the functions and variables. The same as `header` unless they are in a .dwo file.
    std::string missing_split_file; ///< The .dwo file, if there is one and it cannot be found.
};

/// The DWARF of an ELF file, wherever it is kept: in the file, compressed or not, in a separate debug file, or in
/// .dwo and .dwp files. Damage throws an Error that gives the cause but not the file's name.
class DwarfFile {
public:
    /// Null if the file has no debug information.
    static std::unique_ptr<DwarfFile> open(const ElfFile& file);

    DwarfFile(const DwarfFile&) = delete;
    DwarfFile& operator=(const DwarfFile&) = delete;
    ~DwarfFile();

    [[nodiscard]] Dwarf* handle() const { return handle_; }
    /// Type units are left out.
    [[nodiscard]] std::vector<DwarfUnit> units() const;
    /// The uncompressed bytes of a section such as ".debug_line"; empty if there is none.
    [[nodiscard]] Bytes section(std::string_view name) const;

private:
    DwarfFile() = default;

    int descriptor_ = -1;
    Elf* image_ = nullptr; ///< In place of the descriptor, for an ElfFile that is in no file.
    Dwarf* handle_ = nullptr;
};

/// Throws an Error with libdw's account of its last failure.
[[noreturn]] void fail_with_dwarf_error();

/// A string attribute of an entry, or of one that it is a copy or the definition of; empty if there is none.
std::string_view inherited_text(Dwarf_Die* die, unsigned name);
std::string_view linkage_name_of(Dwarf_Die* die);
/// A function's linkage name, or else its name.
std::string_view symbol_name_of(Dwarf_Die* die);

/// The entry that an attribute refers to.
Dwarf_Die referred_to_by(Dwarf_Attribute* attribute);
/// The entry that this one is a copy of, or else itself.
Dwarf_Die original_of(Dwarf_Die die);

/// Calls `visit(begin, end)` for each of an entry's address ranges, even an empty one.
template <typename Visit>
void for_each_range(Dwarf_Die* die, Visit visit) {
    Dwarf_Addr base = 0;
    Dwarf_Addr begin = 0;
    Dwarf_Addr end = 0;
    for (std::ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &begin, &end)) != 0;) {
        if (next < 0) {
            fail_with_dwarf_error();
        }
        visit(begin, end);
    }
}

/// The paths of a unit's file table, by file number, each joined to the compilation folder. Empty without a table.
/// If that folder is relative, the joint is "//": a prefix map has been at work, and may have cut the rest short too.
std::vector<std::string> unit_files(Dwarf_Die unit);

/// Visits every entry below a unit's root, parents first, in one pass and without recursion.
class DieWalker {
public:
    explicit DieWalker(const Dwarf_Die& root);

    /// Moves to the next entry. False after the last.
    bool next();
    [[nodiscard]] Dwarf_Die* die() { return &die_; }
    /// 1 for a child of the root.
    [[nodiscard]] std::size_t depth() const { return depth_; }

private:
    Dwarf_Die die_;
    const std::uint8_t* end_ = nullptr;
    std::size_t depth_ = 0;
};

} // namespace emucov
