#pragma once

#include "loader/elf_file.hpp"
#include "loader/language.hpp"
#include "loader/line_program.hpp"

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace emucov {

class DwarfFile;

/// A function of the source. Each unit that has code of it has an entry of its own.
struct DebugFunction {
    std::string_view name;
    std::string_view linkage_name; ///< Empty in C, and where GCC gives a C++ function internal linkage.
    std::uint32_t file = no_file;
    std::uint32_t line = 0;
    std::uint32_t unit = 0; ///< In DebugInfo::units.
    bool implicit = false;  ///< Nobody wrote it: an implicit constructor, say, or the initialiser of a file's globals.
    bool discarded = false; ///< The linker dropped a copy of it. Others may remain.
    bool bodiless = false;  ///< The compiler neither inlined it nor gave it code of its own.
    bool undescribed = false; ///< It is not in the DWARF. A report has found it in the source, and appended it.

    [[nodiscard]] std::string_view symbol() const { return linkage_name.empty() ? name : linkage_name; }
};

/// A function's out-of-line body, or one place where it was inlined.
struct FunctionCopy {
    std::uint32_t function = 0; ///< In DebugInfo::functions.
    std::uint32_t parent = 0;   ///< The copy that it was inlined into; 0 for the body itself.
    std::uint32_t call_file = no_file;
    std::uint32_t call_line = 0;
    std::uint32_t call_column = 0;
    std::uint64_t entry = 0;
    std::uint32_t entry_view = 0; ///< How many of the line rows at `entry` come before it is entered.
};

struct CopyRange {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    std::uint32_t copy = 0;
};

/// An out-of-line function that the linker kept, with all that was inlined into it.
struct CompiledFunction {
    std::vector<FunctionCopy> copies;  ///< Its own body first, and parents before their children.
    std::vector<CopyRange> ranges;     ///< By copy. The body has several if a cold part was split off.
    std::vector<std::uint32_t> folded; ///< Other functions that have this very code; see find_folded_functions.
    std::uint32_t unit = 0;

    [[nodiscard]] const FunctionCopy& body() const { return copies.front(); }
};

/// A symbol with code that DWARF does not describe, although it declares the function. GCC leaves such code, most often
/// one jump, where it has folded a function that needs an address of its own.
struct Wrapper {
    std::uint64_t address = 0;
    std::uint32_t function = 0;
};

struct DebugUnit {
    std::uint32_t main_file = no_file;
    std::vector<std::uint32_t> files;
    Language language = Language::Other;
    bool assembly = false;
    bool optimised = false;
    /// Whether a statement row is where a statement of the source begins, as with GCC. With LLVM it only means that the
    /// line number differs from that of the instruction before.
    bool marks_statements = false;
};

/// What DWARF says about the lines and functions of one ELF file. All addresses are those of code that is really there.
struct DebugInfo {
    /// As the compiler recorded them: perhaps relative, perhaps from Windows, and one file perhaps under two paths.
    std::vector<std::string> files;
    std::vector<DebugUnit> units;
    std::vector<LineRow> rows;           ///< By address. Where lines stop, there is a row without a file.
    std::vector<LineRow> discarded_rows; ///< Those of code that the linker dropped. Their addresses mean nothing.
    std::vector<DebugFunction> functions;
    std::vector<CompiledFunction> compiled;
    std::vector<Wrapper> wrappers;                ///< By address.
    std::vector<CopyRange> bodies;                ///< By address, without overlaps; `copy` is an index into `compiled`.
    std::vector<std::string_view> no_return;      ///< The symbols of functions that are declared not to return.
    std::vector<std::string_view> declared_names; ///< Of the functions that are only declared, outside any class.
    /// The values of enumerators, by name. It is empty where two of them have one name and different values.
    std::unordered_map<std::string_view, std::optional<std::int64_t>> enumerators;
    /// The file and line of each static local that is initialised when first reached.
    std::vector<std::pair<std::uint32_t, std::uint32_t>> guarded_statics;
    std::vector<std::string> missing_split_files;
    std::shared_ptr<const DwarfFile> dwarf; ///< Owns the names.

    /// The row that owns an address; null if the address has no line.
    [[nodiscard]] const LineRow* row_at(std::uint64_t address) const;
    [[nodiscard]] const CompiledFunction* compiled_at(std::uint64_t address) const;
};

using UnitProgress = std::function<void(std::size_t done, std::size_t total)>;

/// Empty if the file has no debug information. `symbols` is the file with its symbol table: itself, or else its debug
/// file. Throws an Error that gives the cause if the DWARF is damaged.
std::optional<DebugInfo> read_debug_info(const ElfFile& file, const ElfFile& symbols,
                                         const UnitProgress& progress = {});

} // namespace emucov
