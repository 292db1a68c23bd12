#include "loader/imports.hpp"

#include "loader/elf_bytes.hpp"

#include <elf.h>

#include <map>

namespace emucov {
namespace {

/// Entries are in the order of the slots that they jump through, which need not be that of the relocations.
template <typename Relocation, typename SymbolRecord>
std::vector<std::string_view> symbols_by_slot(const ElfFile& file, Bytes relocations, unsigned symbol_shift) {
    constexpr std::size_t longest_name = 1 << 16;
    const Bytes symbols = file.section_bytes(".dynsym");
    const Bytes names = file.section_bytes(".dynstr");
    std::map<std::uint64_t, std::string_view> slots;
    for (std::uint64_t offset = 0; fits(relocations, offset, sizeof(Relocation)); offset += sizeof(Relocation)) {
        const auto relocation = record_at<Relocation>(relocations, offset);
        const std::uint64_t index = relocation.r_info >> symbol_shift;
        const auto symbol = record_at<SymbolRecord>(symbols, index * sizeof(SymbolRecord));
        slots[relocation.r_offset] = string_at(names, symbol.st_name, longest_name);
    }
    std::vector<std::string_view> result;
    result.reserve(slots.size());
    for (const auto& [slot, name] : slots) {
        result.push_back(name);
    }
    return result;
}

} // namespace

std::vector<std::string_view> plt_symbols(const ElfFile& file) {
    if (file.bytes()[EI_CLASS] == ELFCLASS64) {
        return symbols_by_slot<Elf64_Rela, Elf64_Sym>(file, file.section_bytes(".rela.plt"), 32);
    }
    return symbols_by_slot<Elf32_Rel, Elf32_Sym>(file, file.section_bytes(".rel.plt"), 8);
}

} // namespace emucov
