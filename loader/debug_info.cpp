// Reads the two things that coverage needs from DWARF: which line each address comes from, and which function.
//
// The line table (DWARF 5, section 6.2) gives the first. The tree of debugging entries gives the second. A function
// that has code of its own is a DW_TAG_subprogram with address ranges (section 3.3). Each call that was inlined into it
// is a nested DW_TAG_inlined_subroutine, with its own ranges and the place of the call (section 3.3.8). Both kinds may
// refer through DW_AT_abstract_origin to one entry that holds the name and the line of declaration. That entry becomes
// a DebugFunction, and each entry with ranges becomes one of its copies.
//
// A linker that discards a function leaves its DWARF behind, with addresses that mean nothing and may overlap real
// code. LiveCode tells the two apart.

#include "loader/debug_info.hpp"

#include "loader/demangle.hpp"
#include "loader/dwarf_file.hpp"
#include "loader/live_code.hpp"
#include "loader/unit_traits.hpp"
#include "support/error.hpp"

#include <dwarf.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace emucov {
namespace {

std::uint64_t number_in(Dwarf_Attribute* attribute) {
    Dwarf_Word value = 0;
    return dwarf_formudata(attribute, &value) == 0 ? value : 0;
}

/// DW_AT_artificial alone does not tell: lambdas, coroutines and OpenMP regions have it too, and hold the user's code.
bool is_implicit(Dwarf_Die* die, const DebugFunction& function) {
    if (dwarf_hasattr_integrate(die, DW_AT_artificial) == 0) {
        return false;
    }
    const std::string_view name = function.name.empty() ? function.linkage_name : function.name;
    for (const char* start :
         {"_GLOBAL__", "__static_initialization", "__cxx_global", "__tls_init", "__tcf_", "_FUN", "__invoke", "_ZT"}) {
        if (name.starts_with(start)) {
            return true;
        }
    }
    if (name.find(".__await_suspend_wrapper") != std::string_view::npos) {
        return true;
    }
    return dwarf_hasattr_integrate(die, DW_AT_object_pointer) != 0 && !name.starts_with("operator()");
}

class DebugInfoReader {
public:
    DebugInfoReader(std::shared_ptr<const DwarfFile> dwarf, const ElfFile& file, const ElfFile& symbols)
        : live_(file, symbols), line_section_(dwarf->section(".debug_line")),
          ranges_left_(ranges_allowed_anyway + dwarf->section(".debug_info").size() + line_section_.size()) {
        info_.dwarf = std::move(dwarf);
        constexpr std::string_view guard_of_local = "_ZGVZ";
        for (const Symbol& symbol : symbols.symbols()) {
            if (symbol.name.starts_with(guard_of_local)) {
                const std::string name = demangle(original_symbol(symbol.name));
                guarded_names_.insert(name.substr(name.rfind(':') + 1));
            }
        }
    }

    DebugInfo read(const UnitProgress& progress) {
        std::vector<DwarfUnit> units = info_.dwarf->units();
        for (DwarfUnit& unit : units) {
            if (progress) {
                progress(info_.units.size(), units.size());
            }
            read_unit(unit);
        }
        live_.index_bodies(info_);
        live_.choose_rows(std::move(sequences_), info_);
        place_unplaced_functions();
        return std::move(info_);
    }

private:
    /// A function or inlined call that the walk is inside.
    struct Scope {
        std::size_t depth = 0;
        std::optional<std::uint32_t> compiled; ///< Empty if the linker discarded it.
        std::uint32_t copy = 0;
    };

    /// GCC gives a lambda no line of declaration, and a function with a prototype in a system header the prototype's.
    /// Go gives none to a function that it has inlined. The row at which such a function is entered has the right one.
    void place_unplaced_functions() {
        for (const CompiledFunction& compiled : info_.compiled) {
            for (const FunctionCopy& copy : compiled.copies) {
                DebugFunction& function = info_.functions[copy.function];
                const bool has_opening_row = &copy == &compiled.body() && info_.units[compiled.unit].marks_statements;
                if (function.line != 0 && !has_opening_row) {
                    continue;
                }
                const auto rows = std::ranges::equal_range(info_.rows, copy.entry, {}, &LineRow::address);
                const auto first = std::find_if(rows.begin() + std::min<std::size_t>(copy.entry_view, rows.size()),
                                                rows.end(), [](const LineRow& row) { return row.is_statement != 0; });
                const auto is_in_its_file = [&](const LineRow& row) { return row.file == function.file; };
                if (first != rows.end() && (function.line == 0 || std::ranges::none_of(rows, is_in_its_file))) {
                    function.file = first->file;
                    function.line = first->line;
                } else if (const LineRow* row = function.line == 0 ? info_.row_at(copy.entry) : nullptr;
                           row != nullptr && info_.units[compiled.unit].language == Language::Go) {
                    function.file = row->file;
                    function.line = row->line;
                }
            }
        }
    }

    void read_unit(DwarfUnit& unit) {
        const std::vector<std::uint32_t>& files = file_table(unit.header.cu);
        if (unit.root.cu != unit.header.cu) {
            file_tables_[unit.root.cu] = files;
        }
        if (!unit.missing_split_file.empty()) {
            info_.missing_split_files.push_back(unit.missing_split_file);
        }
        Dwarf_Attribute attribute;
        if (dwarf_attr(&unit.header, DW_AT_stmt_list, &attribute) != nullptr &&
            line_programs_.insert(number_in(&attribute)).second) {
            for (LineSequence& sequence : run_line_program(line_section_, number_in(&attribute), files)) {
                sequences_.push_back({std::move(sequence), static_cast<std::uint32_t>(info_.units.size())});
            }
        }
        const bool marks_statements = inherited_text(&unit.root, DW_AT_producer).starts_with("GNU ");
        read_functions(unit.root);
        info_.units.push_back({.main_file = main_file(unit.root, files),
                               .files = files,
                               .language = language_of(unit.root),
                               .assembly = dwarf_srclang(&unit.root) == DW_LANG_Mips_Assembler,
                               .optimised = is_optimised(unit.root),
                               .marks_statements = marks_statements});
    }

    std::uint32_t main_file(Dwarf_Die& root, const std::vector<std::uint32_t>& files) const {
        std::string_view name = inherited_text(&root, DW_AT_name);
        name.remove_prefix(name.find_last_of("/\\") + 1);
        const auto found = std::ranges::find_if(
            files, [&](std::uint32_t file) { return file != no_file && info_.files[file].ends_with(name); });
        return found != files.end() ? *found : no_file;
    }

    void read_functions(const Dwarf_Die& root) {
        std::vector<Scope> scopes;
        for (DieWalker walker(root); walker.next();) {
            Dwarf_Die* die = walker.die();
            while (!scopes.empty() && scopes.back().depth >= walker.depth()) {
                scopes.pop_back();
            }
            const int tag = dwarf_tag(die);
            if (tag == DW_TAG_subprogram) {
                if (dwarf_hasattr(die, DW_AT_noreturn) != 0) {
                    info_.no_return.push_back(symbol_name_of(die));
                }
                if (dwarf_hasattr(die, DW_AT_low_pc) != 0 || dwarf_hasattr(die, DW_AT_ranges) != 0) {
                    scopes.push_back({.depth = walker.depth(), .compiled = add_body(die)});
                } else if (dwarf_hasattr(die, DW_AT_declaration) == 0 && dwarf_hasattr(die, DW_AT_inline) == 0) {
                    const std::uint32_t function = function_of(die);
                    info_.functions[function].bodiless = true;
                } else if (walker.depth() == 1) {
                    info_.declared_names.push_back(inherited_text(die, DW_AT_name));
                }
            } else if (tag == DW_TAG_inlined_subroutine && !scopes.empty()) {
                const Scope outer = scopes.back();
                scopes.push_back({walker.depth(), outer.compiled, add_inlined(die, outer)});
            } else if (tag == DW_TAG_variable && walker.depth() > 1) {
                add_if_guarded(die);
            } else if (tag == DW_TAG_enumerator) {
                add_enumerator(die);
            }
        }
    }

    std::optional<std::uint32_t> add_body(Dwarf_Die* die) {
        const std::uint32_t function = function_of(die);
        CompiledFunction compiled{.unit = static_cast<std::uint32_t>(info_.units.size())};
        read_ranges(die, 0, compiled.ranges);
        std::erase_if(compiled.ranges,
                      [&](const CopyRange& range) { return !live_.holds(range, info_.functions[function]); });
        if (compiled.ranges.empty()) {
            info_.functions[function].discarded = true;
            return std::nullopt;
        }
        for (CopyRange& range : compiled.ranges) {
            range = live_.without_thumb_bit(range);
        }
        compiled.copies.push_back({.function = function, .entry = compiled.ranges.front().begin});
        info_.compiled.push_back(std::move(compiled));
        return info_.compiled.size() - 1;
    }

    std::uint32_t add_inlined(Dwarf_Die* die, const Scope& outer) {
        const std::uint32_t function = function_of(die);
        if (!outer.compiled) {
            info_.functions[function].discarded = true;
            return 0;
        }
        CompiledFunction& compiled = info_.compiled[*outer.compiled];
        const auto index = static_cast<std::uint32_t>(compiled.copies.size());
        const std::size_t first_range = compiled.ranges.size();
        read_ranges(die, index, compiled.ranges);

        Dwarf_Attribute attribute;
        FunctionCopy copy{.function = function, .parent = outer.copy};
        copy.call_file = file_in(dwarf_attr(die, DW_AT_call_file, &attribute));
        copy.call_line = number_in(dwarf_attr(die, DW_AT_call_line, &attribute));
        copy.call_column = number_in(dwarf_attr(die, DW_AT_call_column, &attribute));
        copy.entry_view = number_in(dwarf_attr(die, DW_AT_GNU_entry_view, &attribute));
        if (dwarf_entrypc(die, &copy.entry) != 0) {
            if (compiled.ranges.size() == first_range) {
                return outer.copy;
            }
            copy.entry = compiled.ranges[first_range].begin;
        }
        compiled.copies.push_back(copy);
        return index;
    }

    /// Compilers write a negative value as DW_FORM_sdata, so every other form is unsigned.
    void add_enumerator(Dwarf_Die* die) {
        Dwarf_Attribute attribute;
        const auto value = static_cast<std::int64_t>(number_in(dwarf_attr(die, DW_AT_const_value, &attribute)));
        std::optional<std::int64_t>& known =
            info_.enumerators.try_emplace(inherited_text(die, DW_AT_name), value).first->second;
        known = known == value ? known : std::nullopt;
    }

    void add_if_guarded(Dwarf_Die* variable) {
        Dwarf_Attribute attribute;
        Dwarf_Block location{};
        if (guarded_names_.empty() ||
            dwarf_formblock(dwarf_attr(variable, DW_AT_location, &attribute), &location) != 0 || location.length == 0) {
            return;
        }
        const std::uint8_t operation = location.data[0];
        const bool is_static = operation == DW_OP_addr || operation == DW_OP_addrx || operation == DW_OP_GNU_addr_index;
        if (is_static && guarded_names_.contains(std::string(inherited_text(variable, DW_AT_name)))) {
            const std::uint32_t file = file_in(dwarf_attr_integrate(variable, DW_AT_decl_file, &attribute));
            info_.guarded_statics.emplace_back(file,
                                               number_in(dwarf_attr_integrate(variable, DW_AT_decl_line, &attribute)));
        }
    }

    void read_ranges(Dwarf_Die* die, std::uint32_t copy, std::vector<CopyRange>& ranges) {
        for_each_range(die, [&](std::uint64_t begin, std::uint64_t end) {
            if (ranges_left_-- == 0) {
                fail("it has more address ranges than its size allows");
            }
            if (begin < end) {
                ranges.push_back({begin, end, copy});
            }
        });
    }

    std::uint32_t function_of(Dwarf_Die* die) {
        Dwarf_Die origin = original_of(*die);
        Dwarf_Attribute attribute;
        const auto [known, is_new] = functions_.try_emplace(origin.addr, info_.functions.size());
        if (is_new) {
            DebugFunction function{.name = inherited_text(&origin, DW_AT_name),
                                   .linkage_name = linkage_name_of(&origin)};
            if (function.linkage_name.empty()) {
                function.linkage_name = linkage_name_of(die);
            }
            function.file = file_in(dwarf_attr_integrate(&origin, DW_AT_decl_file, &attribute));
            function.line = number_in(dwarf_attr_integrate(&origin, DW_AT_decl_line, &attribute));
            function.unit = info_.units.size();
            function.implicit = is_implicit(die, function);
            info_.functions.push_back(function);
        }
        return known->second;
    }

    /// After link-time optimisation an attribute may come from another unit, and numbers files as that unit does.
    std::uint32_t file_in(Dwarf_Attribute* attribute) {
        if (attribute == nullptr) {
            return no_file;
        }
        const std::vector<std::uint32_t>& files = file_table(attribute->cu);
        const std::uint64_t number = number_in(attribute);
        return number < files.size() ? files[number] : no_file;
    }

    const std::vector<std::uint32_t>& file_table(Dwarf_CU* unit) {
        const auto [table, is_new] = file_tables_.try_emplace(unit);
        Dwarf_Die die;
        if (is_new && dwarf_cu_die(unit, &die, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr) != nullptr) {
            for (const std::string& path : unit_files(die)) {
                table->second.push_back(path.empty() ? no_file : file_index(path));
            }
        }
        return table->second;
    }

    std::uint32_t file_index(const std::string& path) {
        const auto [known, is_new] = file_indices_.try_emplace(path, info_.files.size());
        if (is_new) {
            info_.files.push_back(path);
        }
        return known->second;
    }

    /// Many entries can share one long range list, so the number of ranges is limited in proportion to the file's size.
    /// This many are always allowed, because with split DWARF the main file is small.
    static constexpr std::size_t ranges_allowed_anyway = 1 << 20;

    DebugInfo info_;
    LiveCode live_;
    Bytes line_section_;
    std::size_t ranges_left_;
    std::vector<UnitSequence> sequences_;
    std::unordered_set<std::string> guarded_names_; ///< Of the static locals that have a guard variable.
    std::unordered_set<std::uint64_t> line_programs_;
    std::unordered_map<std::string, std::uint32_t> file_indices_;
    std::unordered_map<Dwarf_CU*, std::vector<std::uint32_t>> file_tables_;
    std::unordered_map<const void*, std::uint32_t> functions_;
};

} // namespace

const LineRow* DebugInfo::row_at(std::uint64_t address) const {
    const auto after = std::ranges::upper_bound(rows, address, {}, &LineRow::address);
    return after != rows.begin() && std::prev(after)->line != 0 ? &*std::prev(after) : nullptr;
}

const CompiledFunction* DebugInfo::compiled_at(std::uint64_t address) const {
    const auto after = std::ranges::upper_bound(bodies, address, {}, &CopyRange::begin);
    return after != bodies.begin() && address < std::prev(after)->end ? &compiled[std::prev(after)->copy] : nullptr;
}

std::optional<DebugInfo> read_debug_info(const ElfFile& file, const ElfFile& symbols, const UnitProgress& progress) {
    std::shared_ptr<const DwarfFile> dwarf = DwarfFile::open(file);
    if (!dwarf) {
        return std::nullopt;
    }
    return DebugInfoReader(std::move(dwarf), file, symbols).read(progress);
}

} // namespace emucov
