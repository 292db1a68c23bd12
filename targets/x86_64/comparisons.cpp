#include "targets/x86_64/comparisons.hpp"

#include "targets/bits.hpp"
#include "targets/x86_64/state.hpp"

namespace emucov::x86_64 {

std::optional<ConstantComparison> comparison_of(Bytes bytes) {
    const bool is_16_bit = bytes.front() == 0x66;
    bytes = bytes.subspan(is_16_bit ? 1 : 0);
    const Bits rex(!bytes.empty() && (bytes.front() & 0xf0) == 0x40 ? bytes.front() : 0);
    bytes = bytes.subspan(rex.value() != 0 ? 1 : 0);
    if (bytes.size() < 2) {
        return std::nullopt;
    }
    const std::uint8_t opcode = bytes[0];
    const bool is_of_accumulator = opcode == 0x3c || opcode == 0x3d;
    const bool is_of_register = (opcode == 0x80 || opcode == 0x81 || opcode == 0x83) && (bytes[1] & 0xf8) == 0xf8;
    const unsigned size = opcode % 2 == 0 ? 1 : rex[3] ? 8 : is_16_bit ? 2 : 4;
    const unsigned number = is_of_accumulator ? 0 : rex(0, 0) << 3 | (bytes[1] & 7);
    // Without a REX prefix, the byte registers from 4 on are AH to BH.
    if ((!is_of_accumulator && !is_of_register) || (size == 1 && number >= 4 && rex.value() == 0)) {
        return std::nullopt;
    }
    const Bytes immediate = bytes.subspan(is_of_accumulator ? 1 : 2);
    const std::uint32_t constant = little_endian(immediate, immediate.size());
    if (immediate.size() < size && sign_extend(constant, 8 * immediate.size()) < 0) {
        return std::nullopt;
    }
    return ConstantComparison{general_register(number), size, constant};
}

bool tests_unsigned_order(const Instruction& instruction, Bytes bytes) {
    const bool is_short_jump = (bytes[0] & 0xf0) == 0x70;
    if (!instruction.selects && !is_short_jump && bytes[0] != 0x0f) {
        return false;
    }
    // The conditions are B, AE, BE and A.
    const unsigned condition = instruction.selects ? instruction.condition : bytes[is_short_jump ? 0 : 1] & 0xf;
    return condition / 2 == 1 || condition / 2 == 3;
}

} // namespace emucov::x86_64
