// See "Relocation" in ELF for the Arm Architecture (AAELF32). A 32-bit Thumb instruction is two halfwords, so the one
// that the architecture manual prints first is in bits 15 to 0 here.

#include "targets/relocations.hpp"

#include "targets/arm/target.hpp"
#include "targets/bits.hpp"

#include <elf.h>

namespace emucov {
namespace {

std::uint32_t encode_a32_branch(std::uint32_t instruction, std::uint32_t value) {
    return with_bits(instruction, 23, 0, value >> 2);
}

std::int64_t decode_a32_branch(std::uint32_t instruction) {
    return sign_extend(Bits(instruction)(23, 0) << 2, 26);
}

// The distance of `bl` and `b.w` is S:I1:I2:imm10:imm11:0, where each I is 1 if its J equals S.

std::uint32_t encode_thumb_branch(std::uint32_t instruction, std::uint32_t value) {
    const Bits distance(value);
    instruction = with_bits(instruction, 10, 0, distance(24, 24) << 10 | distance(21, 12));
    instruction = with_bits(instruction, 29, 29, distance[23] == distance[24] ? 1 : 0);
    instruction = with_bits(instruction, 27, 27, distance[22] == distance[24] ? 1 : 0);
    return with_bits(instruction, 26, 16, distance(11, 1));
}

std::int64_t decode_thumb_branch(std::uint32_t instruction) {
    const Bits bits(instruction);
    const std::uint32_t high = bits(10, 10) << 2 | (bits[29] == bits[10] ? 2 : 0) | (bits[27] == bits[10] ? 1 : 0);
    return sign_extend(high << 22 | bits(9, 0) << 12 | bits(26, 16) << 1, 25);
}

// That of `b<cond>.w` is S:J2:J1:imm6:imm11:0.

std::uint32_t encode_thumb_conditional(std::uint32_t instruction, std::uint32_t value) {
    const Bits distance(value);
    instruction = with_bits(with_bits(instruction, 10, 10, distance(20, 20)), 5, 0, distance(17, 12));
    instruction = with_bits(with_bits(instruction, 27, 27, distance(19, 19)), 29, 29, distance(18, 18));
    return with_bits(instruction, 26, 16, distance(11, 1));
}

std::int64_t decode_thumb_conditional(std::uint32_t instruction) {
    const Bits bits(instruction);
    return sign_extend(
        bits(10, 10) << 20 | bits(27, 27) << 19 | bits(29, 29) << 18 | bits(5, 0) << 12 | bits(26, 16) << 1, 21);
}

} // namespace

std::span<const RelocationType> arm_relocation_types() {
    using enum RelocationType::Value;
    // <elf.h> has R_ARM_THM_CALL under its former name, R_ARM_THM_PC22.
    static constexpr RelocationType types[] = {
        {R_ARM_ABS32, Absolute, 4},
        {R_ARM_REL32, Relative, 4},
        {R_ARM_CALL, Relative, 4, encode_a32_branch, decode_a32_branch},
        {R_ARM_JUMP24, Relative, 4, encode_a32_branch, decode_a32_branch},
        {R_ARM_THM_PC22, Relative, 4, encode_thumb_branch, decode_thumb_branch},
        {R_ARM_THM_JUMP24, Relative, 4, encode_thumb_branch, decode_thumb_branch},
        {R_ARM_THM_JUMP19, Relative, 4, encode_thumb_conditional, decode_thumb_conditional},
    };
    return types;
}

} // namespace emucov
