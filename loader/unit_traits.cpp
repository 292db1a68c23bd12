#include "loader/unit_traits.hpp"

#include "loader/dwarf_file.hpp"

#include <dwarf.h>

namespace emucov {
namespace {

/// Unoptimised code keeps each variable at one place in its frame. rustc keeps a few elsewhere even then.
bool has_optimised_variables(const Dwarf_Die& unit) {
    constexpr int enough = 500;
    int in_frame = 0;
    int elsewhere = 0;
    for (DieWalker walker(unit); in_frame + elsewhere < enough && walker.next();) {
        Dwarf_Attribute attribute;
        Dwarf_Block location{};
        const int tag = dwarf_tag(walker.die());
        if ((tag != DW_TAG_variable && tag != DW_TAG_formal_parameter) ||
            dwarf_attr(walker.die(), DW_AT_location, &attribute) == nullptr) {
            continue;
        }
        const bool is_fixed = dwarf_formblock(&attribute, &location) == 0 && location.length != 0;
        const std::uint8_t operation = is_fixed ? location.data[0] : std::uint8_t{DW_OP_regx};
        if (operation == DW_OP_fbreg || (operation >= DW_OP_breg0 && operation <= DW_OP_breg31)) {
            ++in_frame;
        } else if (operation == DW_OP_regx || (operation >= DW_OP_reg0 && operation <= DW_OP_reg31)) {
            ++elsewhere;
        }
    }
    return 3 * elsewhere >= in_frame;
}

/// Clang describes a function's calls if and only if it optimises, from DWARF 4 on.
bool describes_calls(const Dwarf_Die& unit) {
    for (DieWalker walker(unit); walker.next();) {
        if (dwarf_tag(walker.die()) == DW_TAG_subprogram && dwarf_hasattr(walker.die(), DW_AT_frame_base) != 0) {
            return dwarf_hasattr(walker.die(), DW_AT_call_all_calls) != 0 ||
                   dwarf_hasattr(walker.die(), DW_AT_GNU_all_call_sites) != 0;
        }
    }
    return true;
}

} // namespace

Language language_of(Dwarf_Die unit) {
    // These came after DWARF 5, and older headers lack them.
    constexpr int cxx_17 = 0x2A;
    constexpr int cxx_20 = 0x2B;
    constexpr int c_17 = 0x2C;
    switch (dwarf_srclang(&unit)) {
    case DW_LANG_C89:
    case DW_LANG_C:
    case DW_LANG_C99:
    case DW_LANG_C11:
    case c_17:
        return Language::C;
    case DW_LANG_C_plus_plus:
    case DW_LANG_C_plus_plus_03:
    case DW_LANG_C_plus_plus_11:
    case DW_LANG_C_plus_plus_14:
    case cxx_17:
    case cxx_20:
        return Language::Cxx;
    case DW_LANG_Rust:
        return Language::Rust;
    case DW_LANG_Go:
        return Language::Go;
    default:
        return Language::Other;
    }
}

bool is_optimised(Dwarf_Die unit) {
    const std::string_view producer = inherited_text(&unit, DW_AT_producer);
    // GCC records its options by default, and the last level counts. With link-time optimisation they are the linker's.
    if (const std::size_t level = producer.rfind(" -O"); level != std::string_view::npos) {
        return !producer.substr(level).starts_with(" -O0");
    }
    if (producer.starts_with("GNU ") && producer.find(" -g") != std::string_view::npos) {
        return producer.starts_with("GNU GIMPLE");
    }
    if (producer.starts_with("Go ")) {
        return producer.find(" -N") == std::string_view::npos;
    }
    Dwarf_Half version = 0;
    dwarf_cu_info(unit.cu, &version, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
    const bool is_clang = producer.find("clang version") != std::string_view::npos;
    return is_clang && version >= 4 ? describes_calls(unit) : has_optimised_variables(unit);
}

} // namespace emucov
