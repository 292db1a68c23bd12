#pragma once

#include "loader/elf_file.hpp"

#include <compare>
#include <cstdint>
#include <deque>
#include <memory>
#include <memory_resource>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace emucov {

class DwarfFile;

inline constexpr std::uint32_t no_entry = 0xFFFFFFFF;

struct AddressRange {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;

    auto operator<=>(const AddressRange&) const = default;
};

/// The range of a location that holds wherever its variable is in scope.
inline constexpr AddressRange everywhere{0, ~std::uint64_t{0}};

/// An entry value is what a register held when the function was entered. A debugger finds it in the caller's frame,
/// if the DWARF of the call says where.
enum class EntryValue : std::uint8_t { NotUsed, DescribedByNoCall, DescribedBySomeCalls, DescribedByEveryCall };

/// Where a variable can be found during some of the code.
struct LocationEntry {
    AddressRange range;
    bool empty = false; ///< Its expression is empty, which says that there is no value.
    EntryValue entry_value = EntryValue::NotUsed;
};

/// A function or variable of the source, shared by all its copies in all units.
struct SourceDeclaration {
    std::uint32_t function = no_entry; ///< The one that declares a variable.
    std::uint32_t line = 0;
    std::string_view name; ///< Of a function, the linkage name if it has one.
    std::string_view file;
    bool artificial = false; ///< The compiler made it up.

    bool operator==(const SourceDeclaration&) const = default;
};

/// A function, or an entry inside one that can hold variables.
struct VariableScope {
    enum class Kind : std::uint8_t {
        Function,
        Inlined,
        Block,
        Other, ///< Such as a local class, or GCC's parameter pack.
    };

    Kind kind = Kind::Other;
    bool abstract = false;    ///< It has DW_AT_inline: the pattern that copies refer to.
    bool declaration = false; ///< It has DW_AT_declaration. Those without an origin are left out.
    bool linked = false;      ///< It is part of a function whose code the linker kept.
    bool has_ranges = false;  ///< It says which its code is, if only that it has none.
    std::uint32_t parent = no_entry;
    std::uint32_t copy = no_entry; ///< The nearest function or inlined call, which may be this scope.
    std::uint32_t unit = 0;
    std::uint64_t offset = 0;             ///< In its section.
    std::optional<std::uint64_t> origin;  ///< DW_AT_abstract_origin as it is stored: usually counted from the unit.
    std::span<const AddressRange> ranges; ///< In no order, and perhaps overlapping.

    [[nodiscard]] bool is_copy() const { return kind == Kind::Function || kind == Kind::Inlined; }
};

/// One copy of a variable.
struct DebugVariable {
    enum class Kind : std::uint8_t { Local, Parameter, ConstantMember };

    Kind kind = Kind::Local;
    bool located = false;  ///< Its own entry has a location or a value. If not, `locations` are its origin's.
    bool external = false; ///< It only declares a global.
    bool dropped = false;  ///< It has no entry: the function declares it, and this copy does not mention it.
    std::uint32_t scope = 0;
    std::uint32_t declaration = no_entry; ///< Known where the scope is linked, except for a global.
    std::uint64_t offset = 0;             ///< As in VariableScope, and so is `origin`.
    std::optional<std::uint64_t> origin;
    std::span<LocationEntry> locations;
};

/// What DWARF says about the variables and parameters of one ELF file's functions.
struct VariableInfo {
    /// Owns the ranges and locations, which are millions of short lists in a large program.
    std::pmr::monotonic_buffer_resource arena;
    std::pmr::deque<VariableScope> scopes{&arena}; ///< In the file's order, so parents come first.
    std::pmr::deque<DebugVariable> variables{&arena};
    std::vector<SourceDeclaration> declarations;
    std::vector<std::string> missing_split_files;
    std::shared_ptr<const DwarfFile> dwarf; ///< Owns the names.
};

/// Null if the file has no debug information. Throws an Error that gives the cause if the DWARF is damaged.
std::unique_ptr<const VariableInfo> read_variables(const ElfFile& file);

} // namespace emucov
