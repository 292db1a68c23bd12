// The "(literal)" encodings of LDR, LDRB, LDRH, LDRSB, LDRSH, LDRD and VLDR in the Arm Architecture Reference Manual,
// and ADR. Each adds an offset to the PC, which reads as the instruction's address plus 8 (A32) or plus 4 (Thumb) and
// is rounded down to a word. Bit 23, U, says whether the offset is added or subtracted.

#include "targets/arm/literals.hpp"

#include "targets/bits.hpp"

#include <bit>

namespace emucov::arm {
namespace {

constexpr unsigned pc = 15;
constexpr unsigned lr = 14;

std::int64_t with_sign(Bits bits, std::uint32_t offset) {
    return bits[23] ? std::int64_t{offset} : -std::int64_t{offset};
}

bool is_vldr(Bits bits) {
    return bits.matches(0x0F300E00, 0x0D100A00);
}

std::optional<std::int64_t> thumb16_offset(Bits bits) {
    const bool is_ldr_or_adr = bits(15, 11) == 0b01001 || bits(15, 11) == 0b10100;
    return is_ldr_or_adr ? std::optional<std::int64_t>(bits(7, 0) * 4) : std::nullopt;
}

std::optional<std::int64_t> thumb32_offset(Bits bits) {
    if (bits.matches(0xFBFF8000, 0xF20F0000) && bits(11, 8) != lr) { // adr.w
        return bits(26, 26) << 11 | bits(14, 12) << 8 | bits(7, 0);
    }
    if (bits(19, 16) != pc) {
        return std::nullopt;
    }
    if (bits.matches(0xFE100000, 0xF8100000) && bits(15, 12) != pc) {
        return with_sign(bits, bits(11, 0));
    }
    if (bits.matches(0xFF700000, 0xE9500000) || (bits(31, 28) == 0b1110 && is_vldr(bits))) { // ldrd, vldr
        return with_sign(bits, bits(7, 0) * 4);
    }
    return std::nullopt;
}

std::optional<std::int64_t> a32_offset(Bits bits) {
    if (bits(19, 16) != pc || bits(31, 28) == 0b1111) {
        return std::nullopt;
    }
    if (bits.matches(0x0FF00000, 0x02800000) && bits(15, 12) < lr) { // adr, which is `add Rd, pc, #n`
        return std::rotr(bits(7, 0), static_cast<int>(2 * bits(11, 8)));
    }
    if (bits.matches(0x0F300000, 0x05100000)) { // ldr, ldrb
        return with_sign(bits, bits(11, 0));
    }
    if (bits.matches(0x0F600090, 0x01400090) && bits(6, 5) != 0) { // ldrh, ldrsb, ldrsh, ldrd
        return with_sign(bits, bits(11, 8) << 4 | bits(3, 0));
    }
    return is_vldr(bits) ? std::optional(with_sign(bits, bits(7, 0) * 4)) : std::nullopt;
}

} // namespace

std::optional<Literal> literal_of(const Instruction& instruction, Bytes bytes) {
    if (!instruction.valid || bytes.size() < instruction.size) {
        return std::nullopt;
    }
    const std::uint32_t word = little_endian(bytes, instruction.size);
    const std::optional<std::int64_t> offset = !instruction.thumb      ? a32_offset(Bits(word))
                                               : instruction.size == 2 ? thumb16_offset(Bits(word))
                                                                       : thumb32_offset(Bits(std::rotl(word, 16)));
    if (!offset) {
        return std::nullopt;
    }
    const std::uint64_t base = (instruction.address + (instruction.thumb ? 4 : 8)) & ~std::uint64_t{3};
    return Literal{base + *offset, instruction.reads.bytes()};
}

} // namespace emucov::arm
