// Decodes Thumb, which Arm now calls T32. See chapter A6 of the Armv7-A and R Architecture Reference Manual (DDI 0406).
//
// An instruction is one or two little-endian halfwords. If the top five bits of the first are 11101, 11110 or 11111,
// a second follows. Nothing marks a halfword as a second one, so code can be decoded only forwards from a known start.
//
// Few instructions have a condition of their own. Instead `it` ("if-then") makes up to four following instructions
// conditional: `ite eq` runs the next one if Z is set and the one after if it is not. The CPU keeps the condition and
// the remaining length in ITSTATE, and decoder.cpp does the same. An IT block also changes the meaning of an encoding:
// the 16-bit `adds` sets the flags outside a block, and is a plain `add` inside one.
//
// PC is register 15, and reads as the instruction's address plus 4. So besides `b` and `bx`, a `pop`, `ldr`, `mov` or
// `add` that writes it is a branch. Bit 0 of an address that is loaded into PC chooses the instruction set, with 1 for
// Thumb.
//
// The functions here follow the manual's encoding tables, from the top bits down. An instruction to which they give no
// class keeps the default, System. The instructions that are new in Armv8.1-M are decoded in v81m/ instead.

#include "targets/arm/encodings.hpp"
#include "targets/facts.hpp"

#include <array>
#include <bit>

namespace emucov::arm {
namespace {

using enum InstructionClass;

/// PC reads as the instruction's address plus this.
constexpr unsigned pc_read_offset = 4;

void set_jump(Instruction& out, std::int64_t halfwords) {
    set_branch(out, Flow::Jump, displaced(out.address + pc_read_offset, halfwords * 2));
}

/// `cbz` and `cbnz` test a register instead of the flags, so they leave `condition` at 0, which then means nothing.
void set_conditional_jump(Instruction& out, std::int64_t halfwords, unsigned condition = 0) {
    set_jump(out, halfwords);
    out.conditional = true;
    out.condition = condition;
}

void decode_high_registers(Bits bits, Instruction& out) {
    enum Opcode : std::uint8_t { Add, Cmp, Mov, Bx };
    const unsigned opcode = bits(9, 8);
    const bool writes_pc = bits(7, 7) * 8 + bits(2, 0) == program_counter;
    if (opcode == Bx && bits[7]) {
        set_branch(out, Flow::Call);
    } else if (opcode == Bx || (opcode == Mov && writes_pc)) {
        set_register_branch(out, bits(6, 3));
    } else if (opcode == Add && writes_pc) {
        set_branch(out, Flow::Jump);
    } else if (bits.value() == 0x46c0) { // mov r8, r8
        out.kind = Nop;
    } else {
        out.kind = move_or_integer(opcode == Mov);
    }
}

void decode_miscellaneous16(Bits bits, Instruction& out) {
    if (bits[8] && !bits[10]) { // cbz, cbnz
        set_conditional_jump(out, bits(9, 9) * 32 + bits(7, 3));
    } else if (bits(10, 9) == 0b10) { // push, pop
        set_transfer(out, bits[11], std::popcount(bits(8, 0)), 4);
        if (bits[11] && bits[8]) {
            set_branch(out, Flow::Return);
        }
    } else if (bits(11, 8) == 0b1111) { // it, or a hint
        out.opens_it_block = bits(3, 0) != 0;
        out.kind = nop_or_system(bits(7, 0) == 0);
    } else if (bits(11, 8) == 0b0010) { // sxth, sxtb, uxth, uxtb
        out.kind = Move;
    } else if (bits(11, 8) == 0 || (bits(11, 8) == 0b1010 && bits(7, 6) != 0b10)) { // add sp, sub sp, rev
        out.kind = Integer;
    }
}

void decode_multiple_or_dual(Bits bits, Instruction& out) {
    const bool load = bits[20];
    if (!bits[22] && bits[24] != bits[23]) {
        decode_multiple(bits, out);
    } else if (!bits[22]) { // rfe, srs
        set_transfer(out, load, 2, 4);
        if (load) {
            set_branch(out, Flow::Return);
        }
    } else if (bits.value() == 0xe97fe97f || bits.matches(0xfff0f000, 0xe840f000)) { // sg, tt
        out.kind = System;
    } else if (bits[24] || bits[21]) { // ldrd, strd
        set_transfer(out, load, 2, 4);
    } else if (!bits[23]) {
        set_exclusive(out, load, 2);
    } else if (load && bits(7, 5) == 0) { // tbb, tbh
        set_transfer(out, true, 1, bits[4] ? 2 : 1);
        set_branch(out, Flow::Jump);
    } else {
        set_exclusive(out, load, bits(5, 4));
    }
}

InstructionClass classify_immediate(Bits bits) {
    const bool rn_is_15 = bits(19, 16) == program_counter;
    if (!bits[25]) { // orr and orn with no first operand are mov and mvn.
        return move_or_integer(bits(24, 22) == 0b001 && rn_is_15);
    }
    const unsigned opcode = bits(24, 20);
    const bool movw_or_movt = opcode == 0b00100 || opcode == 0b01100;
    const bool adr = (opcode == 0b00000 || opcode == 0b01010) && rn_is_15;
    return move_or_integer(movw_or_movt || adr);
}

/// In halfwords, of b.w, bl and blx.
std::int64_t long_offset(Bits bits) {
    const unsigned sign = bits(26, 26);
    const unsigned upper = sign << 2 | (bits(13, 13) ^ sign ^ 1) << 1 | (bits(11, 11) ^ sign ^ 1);
    return sign_extend(upper << 21 | bits(25, 16) << 11 | bits(10, 0), 24);
}

void decode_branch_or_control(Bits bits, Instruction& out) {
    if (bits[14]) { // bl, or blx to A32 code
        const std::uint64_t base = bits[12] ? out.address : out.address & ~std::uint64_t{3};
        set_branch(out, Flow::Call, displaced(base + pc_read_offset, long_offset(bits) * 2));
    } else if (bits[12]) {
        set_jump(out, long_offset(bits));
    } else if (bits(25, 22) < condition_always) {
        const unsigned upper = bits(26, 26) << 2 | bits(11, 11) << 1 | bits(13, 13);
        set_conditional_jump(out, sign_extend(upper << 17 | bits(21, 16) << 11 | bits(10, 0), 20), bits(25, 22));
    } else if (bits(26, 20) == 0b0111100) { // bxj
        set_register_branch(out, bits(19, 16));
    } else if (bits(26, 20) == 0b0111101) { // subs pc, lr
        out.sets_flags = true;
        set_branch(out, Flow::Return);
    } else {
        out.kind = nop_or_system(bits.value() == 0xf3af8000);
    }
}

void decode_single(Bits bits, Instruction& out) {
    const bool load = bits[20];
    const unsigned scale = bits(22, 21);
    const bool to_pc = load && bits(15, 12) == program_counter;
    out.valid = scale != 3;
    if (to_pc && scale < 2) { // pld, pli
        return;
    }
    set_transfer(out, load, 1, 1U << scale);
    if (to_pc) {
        set_loaded_branch(out, bits(19, 16));
    }
}

/// In an IT block, the short forms of arithmetic leave the flags alone.
bool sets_flags16(Bits bits, bool in_it_block) {
    const bool tst = bits.matches(0xffc0, 0x4200);
    const bool cmp_or_cmn = bits.matches(0xf800, 0x2800) || bits.matches(0xff80, 0x4280) || bits(15, 8) == 0x45;
    const bool arithmetic = bits.value() < 0x4400;
    return tst || cmp_or_cmn || (arithmetic && !in_it_block);
}

bool sets_flags32(Bits bits) {
    const bool with_register = bits.matches(0xfe100000, 0xea100000);
    const bool with_immediate = bits.matches(0xfa108000, 0xf0100000);
    const bool shift = bits.matches(0xff90f0f0, 0xfa10f000);
    const bool msr_to_apsr = bits.matches(0xfff0f8fc, 0xf3808800);
    return with_register || with_immediate || shift || msr_to_apsr;
}

} // namespace

void decode_thumb16(Bits bits, Instruction& out) {
    out.sets_flags = sets_flags16(bits, out.in_it_block);
    const bool load = bits[11];
    switch (bits(15, 12)) {
    case 0x0:
    case 0x1: // Shifts, add and sub; to shift by 0 or add 0 is to copy.
        out.kind = move_or_integer(bits(12, 6) == 0 || bits(12, 6) == 0b1110000);
        break;
    case 0x2: // mov, cmp
    case 0xa: // adr, add sp
        out.kind = move_or_integer(!bits[11]);
        break;
    case 0x3:
        out.kind = Integer;
        break;
    case 0x4:
        if (load) { // From a literal pool.
            set_transfer(out, true, 1, 4);
        } else if (bits[10]) {
            decode_high_registers(bits, out);
        } else {
            out.kind = Integer;
        }
        break;
    case 0x5: { // str, strh, strb, ldrsb, ldr, ldrh, ldrb, ldrsh
        constexpr std::array<std::uint8_t, 8> sizes{4, 2, 1, 1, 4, 2, 1, 2};
        set_transfer(out, bits(11, 9) >= 3, 1, sizes[bits(11, 9)]);
        break;
    }
    case 0x6:
    case 0x9:
        set_transfer(out, load, 1, 4);
        break;
    case 0x7:
        set_transfer(out, load, 1, 1);
        break;
    case 0x8:
        set_transfer(out, load, 1, 2);
        break;
    case 0xb:
        decode_miscellaneous16(bits, out);
        break;
    case 0xc:
        set_transfer(out, load, std::popcount(bits(7, 0)), 4);
        break;
    case 0xd:
        if (bits(11, 8) < condition_always) { // The rest are udf and svc.
            set_conditional_jump(out, sign_extend(bits(7, 0), 8), bits(11, 8));
        }
        break;
    default:
        set_jump(out, sign_extend(bits(10, 0), 11));
    }
}

void decode_thumb32(Bits bits, Instruction& out) {
    out.sets_flags = sets_flags32(bits);
    if (bits(28, 27) == 0b10) {
        if (bits[15]) {
            decode_branch_or_control(bits, out);
        } else {
            out.kind = classify_immediate(bits);
        }
    } else if (bits(26, 24) == 0b111) {
        out.kind = classify_neon(bits, bits[28]);
    } else if (bits[26]) {
        decode_coprocessor(bits, bits[28], out);
    } else if (bits[25]) { // Data processing on registers, multiply and divide.
        const bool mov = bits.matches(0xffef70f0, 0xea4f0000);
        const bool extend = bits.matches(0xff8ff080, 0xfa0ff080);
        const bool sel = bits.matches(0xfff0f0f0, 0xfaa0f080);
        out.kind = move_or_integer(mov || extend || sel);
    } else if (!bits[28]) {
        decode_multiple_or_dual(bits, out);
    } else if (bits[24] && !bits[20]) {
        decode_neon_transfer(bits, out);
    } else {
        decode_single(bits, out);
    }
}

} // namespace emucov::arm
