#include "loader/elf_identity.hpp"

#include "loader/elf_bytes.hpp"
#include "support/error.hpp"

#include <elf.h>

#include <algorithm>

namespace emucov {
namespace {

using namespace std::string_view_literals;

struct Signature {
    std::string_view start;
    std::string_view what;
};

constexpr Signature foreign_signatures[] = {
    {"#!", "a script; give its interpreter as the program"},
    {"!<arch>", "an archive (a static library); link it into a program"},
    {"!<thin>", "an archive (a static library); link it into a program"},
    {":0", "an Intel HEX image; give the ELF file that it was made from"},
    {":1", "an Intel HEX image; give the ELF file that it was made from"},
    {":2", "an Intel HEX image; give the ELF file that it was made from"},
    {"S0", "an S-record image; give the ELF file that it was made from"},
    {"UF2\n", "a UF2 image; give the ELF file that it was made from"},
    {"MZ", "a Windows program"},
    {"\xcf\xfa\xed\xfe", "a macOS program"},
    {"\0asm"sv, "a WebAssembly module"},
    {"BC\xc0\xde", "LLVM bitcode; link it into a program"},
    {"\x1f\x8b", "compressed with gzip"},
    {"version https://git-lfs", "a Git LFS pointer; fetch the file that it stands for"},
};

struct ForeignMachine {
    std::uint16_t machine;
    std::string_view name;
};

constexpr ForeignMachine foreign_machines[] = {
    {EM_386, "32-bit x86"}, {EM_RISCV, "RISC-V"},  {EM_MIPS, "MIPS"}, {EM_PPC, "PowerPC"},   {EM_PPC64, "PowerPC"},
    {EM_S390, "s390"},      {EM_XTENSA, "Xtensa"}, {EM_AVR, "AVR"},   {EM_MSP430, "MSP430"}, {EM_SPARC, "SPARC"},
    {EM_SPARCV9, "SPARC"},  {EM_68K, "m68k"},      {EM_SH, "SuperH"}, {EM_BPF, "BPF"},
};

[[noreturn]] void refuse(std::string_view cause) {
    fail(Status::NotLoadable, "{}", cause);
}

[[noreturn]] void refuse_other_format(Bytes file) {
    if (file.empty()) {
        refuse("is empty");
    }
    for (const Signature& signature : foreign_signatures) {
        if (as_text(file).starts_with(signature.start)) {
            refuse(fmt::format("is not an ELF file but {}", signature.what));
        }
    }
    constexpr std::size_t sample_size = 256;
    const bool is_text = as_text(file).substr(0, sample_size).find('\0') == std::string_view::npos;
    refuse(is_text ? "is not an ELF file but text"
                   : "is not an ELF file; for a raw .bin image, give the ELF file that it was made from");
}

void require_supported_machine(std::uint16_t machine, std::uint8_t elf_class) {
    const Target* target = find_target(machine);
    if (target == nullptr) {
        const auto* known = std::ranges::find(foreign_machines, machine, &ForeignMachine::machine);
        refuse(fmt::format("is built for {}; emucov runs {}",
                           known != std::end(foreign_machines) ? std::string(known->name)
                                                               : fmt::format("ELF machine {}", machine),
                           all_target_titles()));
    }
    if (target->word_size == 8 && elf_class == ELFCLASS32) {
        refuse("uses 32-bit pointers on a 64-bit architecture (x32 or ILP32), which emucov does not run");
    }
    if (elf_class != (target->word_size == 4 ? ELFCLASS32 : ELFCLASS64)) {
        refuse("is damaged: its ELF class does not fit its architecture");
    }
}

bool has_instruction(const ElfFile& file, std::span<const std::uint32_t> encodings) {
    for (const Segment& segment : file.segments()) {
        const Bytes code = segment.executable ? slice(file.bytes(), segment.file_offset, segment.file_size) : Bytes{};
        for (std::size_t offset = 0; offset < code.size(); offset += sizeof(std::uint32_t)) {
            if (std::ranges::count(encodings, record_at<std::uint32_t>(code, offset)) != 0) {
                return true;
            }
        }
    }
    return false;
}

/// Linkers for Linux load the ELF header, above the unmapped first 64 KiB, and put the first section right after it.
bool has_linux_layout(const ElfHeaders& headers) {
    constexpr std::uint64_t lowest_mappable_address = 0x10000;
    constexpr std::uint64_t largest_usual_alignment = 64;
    const Segment& first = headers.segments.front();
    if (first.file_offset != 0 || first.address < lowest_mappable_address) {
        return false;
    }
    return headers.sections.empty() || std::ranges::any_of(headers.sections, [&](const Section& section) {
               return section.allocated &&
                      section.file_offset <=
                          headers.program_header_end + std::max(largest_usual_alignment, section.alignment);
           });
}

} // namespace

void require_supported_elf(Bytes file) {
    if (!as_text(file).starts_with(ELFMAG)) {
        refuse_other_format(file);
    }
    if (file.size() < sizeof(Elf64_Ehdr)) {
        refuse(fmt::format("is truncated: it ends after {} bytes, inside its ELF header", file.size()));
    }
    if (file[EI_DATA] == ELFDATA2MSB) {
        refuse(fmt::format("is big-endian; emucov runs little-endian {}", all_target_titles()));
    }
    if (file[EI_DATA] != ELFDATA2LSB) {
        refuse("is damaged: its ELF header names no byte order");
    }
    // These fields are at the same place in both classes.
    const auto header = record_at<Elf32_Ehdr>(file, 0);
    require_supported_machine(header.e_machine, file[EI_CLASS]);
    if (header.e_type == ET_REL) {
        refuse("is an object file; link it into a program");
    }
    if (header.e_type == ET_CORE) {
        refuse("is a core dump, not a program");
    }
    if (header.e_type != ET_EXEC && header.e_type != ET_DYN) {
        refuse(fmt::format("has ELF type {}, which is neither a program nor a shared library", header.e_type));
    }
}

bool was_linked_for_linux(const ElfFile& file, const ElfHeaders& headers) {
    const ToolchainConventions& toolchain = headers.target->toolchain;
    if (headers.target->bare_metal_abi == nullptr || file.find_section(".note.ABI-tag") != nullptr) {
        return true;
    }
    const bool copied_from_flash = std::ranges::any_of(headers.segments, [](const Segment& each) {
        return each.load_address != each.address && each.load_address != 0;
    });
    if (file.default_cpu().microcontroller || copied_from_flash) {
        return false;
    }
    if (headers.interpreter || (headers.position_independent && headers.dynamic && headers.entry == 0) ||
        file.find_symbol("__libc_start_main") != nullptr) {
        return true;
    }
    const bool has_newlib = file.find_symbol("_impure_ptr") != nullptr;
    if (has_newlib || has_instruction(file, toolchain.semihosting_instructions)) {
        return false;
    }
    const bool starts_in_thumb = toolchain.has_thumb_bit && (headers.entry & 1) != 0;
    return headers.position_independent || has_linux_layout(headers) ||
           (!starts_in_thumb && has_instruction(file, toolchain.syscall_instructions));
}

} // namespace emucov
