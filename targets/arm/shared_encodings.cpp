// What A32 and Thumb encode alike.

#include "targets/arm/encodings.hpp"
#include "targets/facts.hpp"

#include <algorithm>
#include <array>
#include <bit>

namespace emucov::arm {
namespace {

using enum InstructionClass;

enum Coprocessor : std::uint8_t { Complex = 8, Half = 9, Single = 10, Double = 11, DotProduct = 13 };

void decode_vfp_transfer(Bits bits, Instruction& out) {
    const unsigned size = 2U << (bits(11, 8) - Half);
    const bool load = bits[20];
    if (bits(24, 21) == 0b0010 || bits(24, 21) == 0b0000) { // vmov of two core registers
        out.kind = Move;
    } else if (bits[24] && !bits[21]) { // vldr, vstr
        set_transfer(out, load, 1, size);
    } else if (bits(24, 23) != 0) { // vldm, vstm, vpush, vpop; the rest are vlldm and vlstm, which are lazy.
        set_transfer(out, load, bits(7, 0) * 4 / size, size);
    }
}

InstructionClass classify_vfp(Bits bits, bool extension) {
    if (bits[4]) { // vmrs and vmsr, or a move to or from a core register
        return bits(23, 21) == 0b111 && bits(11, 8) == Single ? System : Move;
    }
    if (extension) { // vsel, or vmaxnm, vrint and vcvt
        return move_or_float(!bits[23]);
    }
    const bool other = bits[23] && bits(21, 20) == 0b11;
    return move_or_float(other && (!bits[6] || (bits(19, 16) == 0 && !bits[7])));
}

InstructionClass classify_three_same(Bits bits, bool u_bit) {
    const unsigned opcode = bits(11, 8);
    if (opcode == 0b0001 && bits[4]) {
        const bool select = u_bit && bits(21, 20) != 0;
        const bool vmov = !u_bit && bits(21, 20) == 0b10 && bits(19, 16) == bits(3, 0) && bits[7] == bits[5];
        return move_or_integer(select || vmov);
    }
    const bool fused = opcode == 0b1100 && bits[4] && !u_bit;
    return float_or_integer(opcode >= 0b1101 || fused);
}

InstructionClass classify_two_registers(Bits bits) {
    const unsigned opcode = bits(10, 7);
    switch (bits(17, 16)) {
    case 0b00: // vrev first
        return move_or_integer(opcode <= 0b0010);
    case 0b01: // Comparisons with zero, vabs and vneg.
        return float_or_integer(bits[10]);
    case 0b10: // vswp, vtrn, vuzp, vzip and vmovn first; vrint and vcvt last.
        return bits(10, 6) <= 0b01000 ? Move : float_or_integer(bits[10]);
    default: // Conversions and estimates, of which two are of unsigned integers.
        return float_or_integer(bits(10, 8) != 0b100);
    }
}

} // namespace

void decode_coprocessor(Bits bits, bool extension, Instruction& out) {
    const unsigned coprocessor = bits(11, 8);
    const bool vfp = coprocessor >= Half && coprocessor <= Double;
    const bool transfer = !bits[25];
    out.sets_flags = !transfer && bits[20] && bits[4] && bits(15, 12) == program_counter; // vmrs or mrc to APSR
    if (extension && (coprocessor == Complex || coprocessor == DotProduct)) {
        out.kind = float_or_integer(coprocessor == Complex);
        // In vcmla and vcadd, Unicorn flushes small halves to zero, and by a scalar it always writes two registers.
        const bool is_right = transfer ? bits[20] : bits[23] && bits[6];
        out.unsupported = coprocessor == Complex && !bits[4] && !is_right;
    } else if (vfp && transfer) {
        decode_vfp_transfer(bits, out);
    } else if (vfp) {
        out.kind = classify_vfp(bits, extension);
        if (extension && !bits[23] && !bits[6] && !bits[4]) {
            constexpr std::uint8_t vsel_conditions[] = {0, 6, 10, 12}; // EQ, VS, GE and GT
            out.selects = true;
            out.condition = vsel_conditions[bits(21, 20)];
        }
    } else if (transfer && (bits(24, 23) != 0 || bits[21])) { // ldc, stc
        set_transfer(out, bits[20], 1, 4);
    }
}

InstructionClass classify_neon(Bits bits, bool u_bit) {
    const unsigned opcode = bits(11, 8);
    if (!bits[23]) {
        return classify_three_same(bits, u_bit);
    }
    if (bits[4]) {
        if (bits(21, 19) == 0 && !bits[7]) { // Modified immediate: vorr and vbic, or a constant.
            return move_or_integer(opcode >= 12 || opcode % 2 == 0);
        }
        return float_or_integer(opcode >= 0b1100); // Fixed-point conversions, or shifts.
    }
    if (bits(21, 20) != 0b11) { // By a scalar, or of different lengths.
        return float_or_integer(bits[6] && (opcode == 0b0001 || opcode == 0b0101 || opcode == 0b1001));
    }
    return u_bit && !bits[11] ? classify_two_registers(bits) : Move; // vext, vtbl, vdup
}

void decode_neon_transfer(Bits bits, Instruction& out) {
    const bool load = bits[21];
    if (!bits[23]) {
        constexpr std::array<std::uint8_t, 16> registers_by_type{4, 4, 4, 4, 3, 3, 3, 1, 2, 2, 2};
        const unsigned registers = registers_by_type[bits(11, 8)];
        out.valid = registers != 0;
        set_transfer(out, load, registers, 8);
        return;
    }
    const bool all_lanes = bits(11, 10) == 0b11;
    const unsigned scale = all_lanes ? std::min(bits(7, 6), 2U) : bits(11, 10);
    set_transfer(out, load, bits(9, 8) + 1, 1U << scale);
}

void decode_multiple(Bits bits, Instruction& out) {
    const bool load = bits[20];
    set_transfer(out, load, std::popcount(bits(15, 0)), 4);
    if (load && bits[program_counter]) {
        // The old procedure call standard returns with `ldmdb fp, {fp, sp, pc}`.
        const unsigned base = bits(19, 16);
        set_loaded_branch(out, base == frame_pointer ? stack_pointer : base);
    }
}

void set_loaded_branch(Instruction& out, unsigned base) {
    set_branch(out, base == stack_pointer ? Flow::Return : Flow::Jump);
}

void set_register_branch(Instruction& out, unsigned source) {
    set_branch(out, source == link_register ? Flow::Return : Flow::Jump);
}

void set_exclusive(Instruction& out, bool load, unsigned scale) {
    const bool pair = scale == 3;
    set_transfer(out, load, pair ? 2 : 1, pair ? 4 : 1U << scale);
}

} // namespace emucov::arm
