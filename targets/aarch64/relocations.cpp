// See "Relocation" in ELF for the Arm 64-bit Architecture (AAELF64).

#include "targets/relocations.hpp"

#include "targets/aarch64/target.hpp"

#include <elf.h>

namespace emucov {
namespace {

/// A branch holds its distance in words.
template <unsigned High, unsigned Low>
std::uint32_t encode_branch(std::uint32_t instruction, std::uint32_t value) {
    return with_bits(instruction, High, Low, value >> 2);
}

std::uint32_t encode_adr(std::uint32_t instruction, std::uint32_t value) {
    return with_bits(with_bits(instruction, 30, 29, value), 23, 5, value >> 2);
}

std::uint32_t encode_adrp(std::uint32_t instruction, std::uint32_t value) {
    return encode_adr(instruction, static_cast<std::int32_t>(value) >> 12);
}

std::uint32_t encode_add(std::uint32_t instruction, std::uint32_t value) {
    return with_bits(instruction, 21, 10, value);
}

} // namespace

std::span<const RelocationType> aarch64_relocation_types() {
    using enum RelocationType::Value;
    static constexpr RelocationType types[] = {
        {R_AARCH64_ABS64, Absolute, 8},
        {R_AARCH64_ABS32, Absolute, 4},
        {R_AARCH64_PREL64, Relative, 8},
        {R_AARCH64_PREL32, Relative, 4},
        {R_AARCH64_CALL26, Relative, 4, encode_branch<25, 0>},
        {R_AARCH64_JUMP26, Relative, 4, encode_branch<25, 0>},
        {R_AARCH64_CONDBR19, Relative, 4, encode_branch<23, 5>},
        {R_AARCH64_TSTBR14, Relative, 4, encode_branch<18, 5>},
        {R_AARCH64_ADR_PREL_LO21, Relative, 4, encode_adr},
        {R_AARCH64_ADR_PREL_PG_HI21, Page, 4, encode_adrp},
        {R_AARCH64_ADD_ABS_LO12_NC, Absolute, 4, encode_add},
    };
    return types;
}

} // namespace emucov
