// A call to a shared library goes through a slot of the global offset table (GOT), either directly or by way of a stub
// in the procedure linkage table (PLT). Neither has a symbol. The callee's name is in the relocation with which the
// dynamic linker fills the slot. See "Dynamic Linking" in the System V ABI.

#include "loader/imports.hpp"

#include "loader/elf_bytes.hpp"
#include "targets/target.hpp"

#include <elf.h>

#include <ranges>

namespace emucov {
namespace {

using Slots = std::map<std::uint64_t, std::string_view>;

/// The symbol that each relocation puts in its slot. If `table` is given, only slots in that section are returned.
template <typename Relocation, typename SymbolRecord>
Slots symbols_by_slot(const ElfFile& file, Bytes relocations, const Section* table) {
    constexpr unsigned symbol_shift = sizeof(Relocation::r_info) == 8 ? 32 : 8; // ELF64_R_SYM or ELF32_R_SYM
    constexpr std::size_t longest_name = 1 << 16;
    const Bytes symbols = file.section_bytes(".dynsym");
    const Bytes names = file.section_bytes(".dynstr");
    Slots slots;
    for (std::uint64_t offset = 0; fits(relocations, offset, sizeof(Relocation)); offset += sizeof(Relocation)) {
        const auto relocation = record_at<Relocation>(relocations, offset);
        if (table != nullptr && relocation.r_offset - table->address >= table->size) {
            continue;
        }
        const std::uint64_t index = relocation.r_info >> symbol_shift;
        const auto symbol = record_at<SymbolRecord>(symbols, index * sizeof(SymbolRecord));
        slots[relocation.r_offset] = string_at(names, symbol.st_name, longest_name);
    }
    return slots;
}

Slots relocated_by(const ElfFile& file, const std::string& suffix, const Section* table) {
    const bool is_64_bit = file.target().word_size == 8;
    if (file.target().toolchain.relocations_have_addends) {
        const Bytes relocations = file.section_bytes(".rela" + suffix);
        return is_64_bit ? symbols_by_slot<Elf64_Rela, Elf64_Sym>(file, relocations, table)
                         : symbols_by_slot<Elf32_Rela, Elf32_Sym>(file, relocations, table);
    }
    const Bytes relocations = file.section_bytes(".rel" + suffix);
    return is_64_bit ? symbols_by_slot<Elf64_Rel, Elf64_Sym>(file, relocations, table)
                     : symbols_by_slot<Elf32_Rel, Elf32_Sym>(file, relocations, table);
}

} // namespace

std::vector<std::string_view> plt_symbols(const ElfFile& file) {
    // Entries are in the order of the slots that they jump through, which need not be that of the relocations.
    const Slots slots = relocated_by(file, ".plt", nullptr);
    const auto names = std::views::values(slots);
    return {names.begin(), names.end()};
}

Slots got_symbols(const ElfFile& file) {
    const Section* table = file.find_section(".got");
    return table != nullptr ? relocated_by(file, ".dyn", table) : Slots();
}

std::map<std::uint64_t, std::uint64_t> got_addends(const ElfFile& file) {
    const Section* table = file.find_section(".got");
    const Bytes relocations =
        table != nullptr && file.target().word_size == 8 ? file.section_bytes(".rela.dyn") : Bytes();
    std::map<std::uint64_t, std::uint64_t> addends;
    for (std::uint64_t offset = 0; fits(relocations, offset, sizeof(Elf64_Rela)); offset += sizeof(Elf64_Rela)) {
        const auto relocation = record_at<Elf64_Rela>(relocations, offset);
        if (relocation.r_offset - table->address < table->size && ELF64_R_SYM(relocation.r_info) == 0) {
            addends[relocation.r_offset] = relocation.r_addend;
        }
    }
    return addends;
}

} // namespace emucov
