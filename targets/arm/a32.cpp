#include "targets/arm/encodings.hpp"
#include "targets/facts.hpp"

#include <array>

namespace emucov::arm {
namespace {

using enum InstructionClass;

/// PC reads as the instruction's address plus this.
constexpr unsigned pc_read_offset = 8;

std::uint64_t branch_target(Bits bits, const Instruction& out) {
    return displaced(out.address + pc_read_offset, sign_extend(bits(23, 0), 24) * 4);
}

void decode_unconditional(Bits bits, Instruction& out) {
    if (bits(27, 25) == 0b001) {
        out.kind = classify_neon(bits, bits[24]);
    } else if (bits(27, 24) == 0b0100 && !bits[20]) {
        decode_neon_transfer(bits, out);
    } else if (bits(27, 25) == 0b100) { // rfe, srs
        set_transfer(out, bits[20], 2, 4);
        if (bits[20]) {
            set_branch(out, Flow::Return);
        }
    } else if (bits(27, 25) == 0b101) { // blx
        set_branch(out, Flow::Call, branch_target(bits, out) + bits(24, 24) * 2);
    } else if (bits(27, 24) == 0b1111) {
        out.valid = false;
    } else if (bits(27, 26) == 0b11) {
        decode_coprocessor(bits, true, out);
    }
}

void decode_multiply_or_extra_transfer(Bits bits, Instruction& out) {
    const bool load = bits[20];
    const unsigned opcode = bits(6, 5);
    if (opcode != 0) {
        if (load || opcode == 0b01) { // ldrh, ldrsb, ldrsh, strh
            set_transfer(out, load, 1, opcode == 0b10 ? 1 : 2);
        } else { // ldrd, strd
            set_transfer(out, opcode == 0b10, 2, 4);
        }
    } else if (!bits[24]) {
        out.kind = Integer;
        out.sets_flags = bits[20];
    } else if (bits[23]) {
        constexpr std::array<std::uint8_t, 4> scales{2, 3, 0, 1};
        set_exclusive(out, load, scales[bits(22, 21)]);
    } else { // swp
        set_exchange(out, 1, bits[22] ? 1 : 4);
    }
}

void decode_miscellaneous(Bits bits, Instruction& out) {
    const unsigned group = bits(22, 21);
    const unsigned opcode = bits(7, 4);
    if (group == 0b01 && (opcode == 0b0001 || opcode == 0b0010)) { // bx, bxj
        set_register_branch(out, bits(3, 0));
    } else if (group == 0b01 && opcode == 0b0011) { // blx
        set_branch(out, Flow::Call);
    } else if (group == 0b11 && opcode == 0b0110) { // eret
        set_branch(out, Flow::Return);
    } else if (bits[7] || opcode == 0b0001 || opcode == 0b0100 || opcode == 0b0101) { // smulxy, clz, crc32, qadd
        out.kind = Integer;
    }
}

void decode_data_processing(Bits bits, Instruction& out) {
    enum Opcode : std::uint8_t { Sub = 2, Add = 4, Tst = 8, Cmn = 11, Mov = 13, Mvn = 15 };
    const unsigned opcode = bits(24, 21);
    const bool immediate = bits[25];
    const bool copy = opcode == Mov && !immediate && bits(11, 4) == 0;
    out.sets_flags = bits[20];
    if (bits(15, 12) == program_counter && (opcode < Tst || opcode > Cmn)) {
        const bool exception_return = bits[20];
        const bool returns = exception_return || (copy && bits(3, 0) == link_register);
        set_branch(out, returns ? Flow::Return : Flow::Jump);
    } else if (bits(27, 0) == 0x01a00000) { // mov r0, r0
        out.kind = Nop;
    } else {
        const bool adr = (opcode == Add || opcode == Sub) && bits(19, 16) == program_counter;
        out.kind = move_or_integer(copy || (immediate && (opcode == Mov || opcode == Mvn || adr)));
    }
}

void decode_data_group(Bits bits, Instruction& out) {
    const bool comparison_without_flags = bits(24, 23) == 0b10 && !bits[20];
    out.sets_flags = bits.matches(0x0ff8f2f0, 0x0128f000) || bits.matches(0x0ff8f000, 0x0328f000); // msr to APSR
    if (!bits[25] && bits[7] && bits[4]) {
        decode_multiply_or_extra_transfer(bits, out);
    } else if (!comparison_without_flags) {
        decode_data_processing(bits, out);
    } else if (!bits[25]) {
        decode_miscellaneous(bits, out);
    } else { // Hints and msr, or movw and movt.
        out.kind = bits[21] ? nop_or_system(bits(27, 0) == 0x0320f000) : Move;
    }
}

InstructionClass classify_media(Bits bits) {
    const bool udf = bits.matches(0x0ff000f0, 0x07f000f0);
    const bool extend = bits.matches(0x0f8f00f0, 0x068f0070);
    const bool sel = bits.matches(0x0ff000f0, 0x068000b0);
    return udf ? System : move_or_integer(extend || sel);
}

void decode_single(Bits bits, Instruction& out) {
    const bool load = bits[20];
    set_transfer(out, load, 1, bits[22] ? 1 : 4);
    if (load && bits(15, 12) == program_counter) {
        set_loaded_branch(out, bits(19, 16));
    }
}

} // namespace

void decode_a32(Bits bits, Instruction& out) {
    if (bits(31, 28) > condition_always) {
        decode_unconditional(bits, out);
    } else if (bits(27, 26) == 0b00) {
        decode_data_group(bits, out);
    } else if (bits(27, 25) == 0b011 && bits[4]) {
        out.kind = classify_media(bits);
    } else if (bits(27, 26) == 0b01) {
        decode_single(bits, out);
    } else if (bits(27, 25) == 0b100) {
        decode_multiple(bits, out);
    } else if (bits(27, 25) == 0b101) {
        set_branch(out, bits[24] ? Flow::Call : Flow::Jump, branch_target(bits, out));
    } else if (bits(27, 24) != 0b1111) { // All but svc.
        decode_coprocessor(bits, false, out);
    }
}

} // namespace emucov::arm
