// Scalar half precision. A number is in the low half of an S register, and a result clears the upper half. Unlike
// Helium, these obey FPSCR's modes.

#include "targets/arm/encodings.hpp"
#include "targets/arm/v81m/encoding.hpp"
#include "targets/facts.hpp"

#include <fmt/format.h>

namespace emucov::arm::v81m {
namespace {

using fp::Half;
using fp::Rounding;

std::uint32_t read(const MveExecution& x, unsigned number) {
    return x.read<std::uint32_t>(number / 4)[number % 4];
}

void write(const MveExecution& x, unsigned number, std::uint32_t value) {
    std::memcpy(x.state.vectors.bytes + 4 * number, &value, sizeof value);
}

template <const auto& Operation>
void compute(MveExecution& x) {
    write(x, sd(x.bits),
          Operation(read(x, sn(x.bits)), read(x, sm(x.bits)), read(x, sd(x.bits)), x.state.fp_status_f16));
}

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared.
#define EMUCOV_HALF_OPERATION(name, result) \
    constexpr auto name = []([[maybe_unused]] Half n, Half m, [[maybe_unused]] Half d, [[maybe_unused]] fp::FloatStatus& s) -> Half { return result; }
// NOLINTEND(bugprone-macro-parentheses)

EMUCOV_HALF_OPERATION(vadd, fp::add(n, m, s));
EMUCOV_HALF_OPERATION(vsub, fp::subtract(n, m, s));
EMUCOV_HALF_OPERATION(vmul, fp::multiply(n, m, s));
EMUCOV_HALF_OPERATION(vnmul, fp::negate(fp::multiply(n, m, s)));
EMUCOV_HALF_OPERATION(vdiv, fp::divide(n, m, s));
EMUCOV_HALF_OPERATION(vmla, fp::add(d, vmul(n, m, d, s), s));
EMUCOV_HALF_OPERATION(vmls, fp::add(d, vnmul(n, m, d, s), s));
EMUCOV_HALF_OPERATION(vnmls, vmla(n, m, fp::negate(d), s));
EMUCOV_HALF_OPERATION(vnmla, vmls(n, m, fp::negate(d), s));
EMUCOV_HALF_OPERATION(vfma, fp::multiply_add(n, m, d, s));
EMUCOV_HALF_OPERATION(vfms, fp::multiply_add(fp::negate(n), m, d, s));
EMUCOV_HALF_OPERATION(vfnms, vfma(n, m, fp::negate(d), s));
EMUCOV_HALF_OPERATION(vfnma, vfms(n, m, fp::negate(d), s));
EMUCOV_HALF_OPERATION(vmaxnm, fp::max_number(n, m, s));
EMUCOV_HALF_OPERATION(vminnm, fp::min_number(n, m, s));
EMUCOV_HALF_OPERATION(vabs, fp::absolute(m));
EMUCOV_HALF_OPERATION(vneg, fp::negate(m));
EMUCOV_HALF_OPERATION(vsqrt, fp::square_root(m, s));
EMUCOV_HALF_OPERATION(vrintr, fp::round_to_integral(m, s.rounding, false, s));
EMUCOV_HALF_OPERATION(vrintx, fp::round_to_integral(m, s.rounding, true, s));
EMUCOV_HALF_OPERATION(vrintz, fp::round_to_integral(m, Rounding::ToZero, false, s));
// clang-format on

constexpr Rounding directed_roundings[] = {Rounding::TiesAway, Rounding::NearestEven, Rounding::Up, Rounding::Down};

void vrint_directed(MveExecution& x) {
    write(x, sd(x.bits),
          fp::round_to_integral<Half>(read(x, sm(x.bits)), directed_roundings[x.bits(17, 16)], false,
                                      x.state.fp_status_f16));
}

void to_integer(const MveExecution& x, bool is_signed, Rounding rounding) {
    write(x, sd(x.bits), fp::to_fixed<Half>(read(x, sm(x.bits)), 32, !is_signed, 0, rounding, x.state.fp_status_f16));
}

void vcvt_directed(MveExecution& x) {
    to_integer(x, x.bits[7], directed_roundings[x.bits(17, 16)]);
}

void vcvt_to_integer(MveExecution& x) {
    to_integer(x, x.bits[16], x.bits[7] ? Rounding::ToZero : x.state.fp_status_f16.rounding);
}

void vcvt_from_integer(MveExecution& x) {
    const std::uint32_t value = read(x, sm(x.bits));
    write(x, sd(x.bits),
          fp::from_fixed<Half>(x.bits[7] ? sign_extend(value, 32) : std::int64_t{value}, 0, x.state.fp_status_f16));
}

unsigned fixed_width(Bits bits) {
    return bits[7] ? 32 : 16;
}

int fraction_bits(Bits bits) {
    return static_cast<int>(fixed_width(bits) - (bits(3, 0) * 2 + bits(5, 5)));
}

void vcvt_to_fixed(MveExecution& x) {
    write(x, sd(x.bits),
          fp::to_fixed<Half>(read(x, sd(x.bits)), fixed_width(x.bits), x.bits[16], fraction_bits(x.bits),
                             Rounding::ToZero, x.state.fp_status_f16));
}

void vcvt_from_fixed(MveExecution& x) {
    const std::uint32_t word = read(x, sd(x.bits));
    const unsigned width = fixed_width(x.bits);
    const std::int64_t value = x.bits[16] ? std::int64_t{Bits(word)(width - 1, 0)} : sign_extend(word, width);
    write(x, sd(x.bits),
          fp::with_changed(
              x.state.fp_status_f16, [](fp::FloatStatus& status) { status.rounding = Rounding::NearestEven; },
              [&](fp::FloatStatus& status) { return fp::from_fixed<Half>(value, fraction_bits(x.bits), status); }));
}

void vcmp(MveExecution& x) {
    const Half left = read(x, sd(x.bits));
    const Half right = x.bits[16] ? 0 : read(x, sm(x.bits));
    const fp::Relation relation = x.bits[7] ? fp::compare(left, right, x.state.fp_status_f16)
                                            : fp::compare_quiet(left, right, x.state.fp_status_f16);
    constexpr std::uint32_t nzcv[] = {0b1000, 0b0110, 0b0010, 0b0011}; // Less, equal, greater, unordered.
    x.state.fpscr = Bits(x.state.fpscr)(27, 0) | nzcv[static_cast<int>(relation) + 1] << 28;
}

/// In ARM's numbering: eq, vs, ge or gt.
unsigned vsel_condition(Bits bits) {
    constexpr unsigned conditions[] = {0, 6, 10, 12};
    return conditions[bits(21, 20)];
}

void vsel(MveExecution& x) {
    write(x, sd(x.bits), Half(read(x, condition_holds(vsel_condition(x.bits), x.state) ? sn(x.bits) : sm(x.bits))));
}

Half immediate_of(Bits bits) {
    return bits(19, 19) << 15 | (bits[18] ? 0x3000 : 0x4000) | bits(17, 16) << 10 | bits(3, 0) << 6;
}

void vmov_immediate(MveExecution& x) {
    write(x, sd(x.bits), immediate_of(x.bits));
}

void vmov_to_core(MveExecution& x) {
    x.state.regs[x.bits(15, 12)] = Half(read(x, sn(x.bits)));
}

void vmov_from_core(MveExecution& x) {
    write(x, sn(x.bits), Half(x.state.regs[x.bits(15, 12)]));
}

void vmovx(MveExecution& x) {
    write(x, sd(x.bits), read(x, sm(x.bits)) >> 16);
}

void vins(MveExecution& x) {
    write(x, sd(x.bits), read(x, sm(x.bits)) << 16 | Half(read(x, sd(x.bits))));
}

std::int32_t offset_of(Bits bits) {
    return static_cast<std::int32_t>(bits(7, 0)) * (bits[23] ? 2 : -2);
}

void transfer(MveExecution& x) {
    const unsigned base = x.bits(19, 16);
    const std::uint32_t address =
        (base == program_counter ? (x.address + 4) & ~3U : x.state.regs[base]) + offset_of(x.bits);
    if (address % 2 != 0) {
        x.cpu.raise(Trap::Misaligned, address);
    }
    std::array<std::uint8_t, 2> bytes = std::bit_cast<std::array<std::uint8_t, 2>>(Half(read(x, sd(x.bits))));
    if (x.bits[20]) {
        x.cpu.load(address, bytes);
        write(x, sd(x.bits), std::bit_cast<Half>(bytes));
    } else {
        x.cpu.store(address, bytes);
    }
}

std::string fixed_type(Bits bits) {
    return fmt::format("{}{}", bits[16] ? 'u' : 's', fixed_width(bits));
}

std::string fixed_text(Bits bits) {
    return fmt::format("{}.{} s{}, s{}, #{}", bits[18] ? fixed_type(bits) : "f16", bits[18] ? "f16" : fixed_type(bits),
                       sd(bits), sd(bits), fraction_bits(bits));
}

std::string immediate_text(Bits bits) {
    fp::FloatStatus status{};
    return fmt::format("{:e}", std::bit_cast<float>(fp::to_single(immediate_of(bits), true, status)));
}

constexpr Special fixed{.text = fixed_text};
constexpr Special immediate{.text = immediate_text};
constexpr Special rounding{.text = [](Bits bits) { return std::string(1, "anpm"[bits(17, 16)]); }};
constexpr Special selection{.describe = [](Bits bits, Instruction& out) { set_select(out, vsel_condition(bits)); },
                            .text = [](Bits bits) { return std::string(condition_name(vsel_condition(bits))); }};
constexpr Special memory{
    .describe = [](Bits bits, Instruction& out) { set_transfer(out, bits[20], 1, 2); },
    .text = [](Bits bits) { return address_text(register_name(bits(19, 16)), offset_of(bits), bits); }};

using enum InstructionClass;
using enum Form;

// clang-format off
constexpr Encoding rows[] = {
    {"1110 1110 0.00 .... .... 1001 .0.0 ....", "vmla{if}.f16 {sd}, {sn}, {sm}", Float, Fpu, Size::None, compute<vmla>},
    {"1110 1110 0.00 .... .... 1001 .1.0 ....", "vmls{if}.f16 {sd}, {sn}, {sm}", Float, Fpu, Size::None, compute<vmls>},
    {"1110 1110 0.01 .... .... 1001 .0.0 ....", "vnmls{if}.f16 {sd}, {sn}, {sm}", Float, Fpu, Size::None, compute<vnmls>},
    {"1110 1110 0.01 .... .... 1001 .1.0 ....", "vnmla{if}.f16 {sd}, {sn}, {sm}", Float, Fpu, Size::None, compute<vnmla>},
    {"1110 1110 0.10 .... .... 1001 .0.0 ....", "vmul{if}.f16 {sd}, {sn}, {sm}", Float, Fpu, Size::None, compute<vmul>},
    {"1110 1110 0.10 .... .... 1001 .1.0 ....", "vnmul{if}.f16 {sd}, {sn}, {sm}", Float, Fpu, Size::None, compute<vnmul>},
    {"1110 1110 0.11 .... .... 1001 .0.0 ....", "vadd{if}.f16 {sd}, {sn}, {sm}", Float, Fpu, Size::None, compute<vadd>},
    {"1110 1110 0.11 .... .... 1001 .1.0 ....", "vsub{if}.f16 {sd}, {sn}, {sm}", Float, Fpu, Size::None, compute<vsub>},
    {"1110 1110 1.00 .... .... 1001 .0.0 ....", "vdiv{if}.f16 {sd}, {sn}, {sm}", Float, Fpu, Size::None, compute<vdiv>},
    {"1110 1110 1.01 .... .... 1001 .0.0 ....", "vfnms{if}.f16 {sd}, {sn}, {sm}", Float, Fpu, Size::None, compute<vfnms>},
    {"1110 1110 1.01 .... .... 1001 .1.0 ....", "vfnma{if}.f16 {sd}, {sn}, {sm}", Float, Fpu, Size::None, compute<vfnma>},
    {"1110 1110 1.10 .... .... 1001 .0.0 ....", "vfma{if}.f16 {sd}, {sn}, {sm}", Float, Fpu, Size::None, compute<vfma>},
    {"1110 1110 1.10 .... .... 1001 .1.0 ....", "vfms{if}.f16 {sd}, {sn}, {sm}", Float, Fpu, Size::None, compute<vfms>},
    {"1111 1110 1.00 .... .... 1001 .0.0 ....", "vmaxnm.f16 {sd}, {sn}, {sm}", Float, Fpu, Size::None, compute<vmaxnm>},
    {"1111 1110 1.00 .... .... 1001 .1.0 ....", "vminnm.f16 {sd}, {sn}, {sm}", Float, Fpu, Size::None, compute<vminnm>},
    {"1111 1110 0... .... .... 1001 .0.0 ....", "vsel{special}.f16 {sd}, {sn}, {sm}", Move, Fpu, Size::None, vsel, &selection},

    {"1110 1110 1.11 0000 .... 1001 11.0 ....", "vabs{if}.f16 {sd}, {sm}", Float, Fpu, Size::None, compute<vabs>},
    {"1110 1110 1.11 0001 .... 1001 01.0 ....", "vneg{if}.f16 {sd}, {sm}", Float, Fpu, Size::None, compute<vneg>},
    {"1110 1110 1.11 0001 .... 1001 11.0 ....", "vsqrt{if}.f16 {sd}, {sm}", Float, Fpu, Size::None, compute<vsqrt>},
    {"1110 1110 1.11 0100 .... 1001 01.0 ....", "vcmp{if}.f16 {sd}, {sm}", Float, Fpu, Size::None, vcmp},
    {"1110 1110 1.11 0100 .... 1001 11.0 ....", "vcmpe{if}.f16 {sd}, {sm}", Float, Fpu, Size::None, vcmp},
    {"1110 1110 1.11 0101 .... 1001 0100 0000", "vcmp{if}.f16 {sd}, #0", Float, Fpu, Size::None, vcmp},
    {"1110 1110 1.11 0101 .... 1001 1100 0000", "vcmpe{if}.f16 {sd}, #0", Float, Fpu, Size::None, vcmp},
    {"1110 1110 1.11 0110 .... 1001 01.0 ....", "vrintr{if}.f16 {sd}, {sm}", Float, Fpu, Size::None, compute<vrintr>},
    {"1110 1110 1.11 0110 .... 1001 11.0 ....", "vrintz{if}.f16 {sd}, {sm}", Float, Fpu, Size::None, compute<vrintz>},
    {"1110 1110 1.11 0111 .... 1001 01.0 ....", "vrintx{if}.f16 {sd}, {sm}", Float, Fpu, Size::None, compute<vrintx>},
    {"1111 1110 1.11 10.. .... 1001 01.0 ....", "vrint{special}.f16 {sd}, {sm}", Float, Fpu, Size::None, vrint_directed, &rounding},

    {"1110 1110 1.11 1000 .... 1001 01.0 ....", "vcvt{if}.f16.u32 {sd}, {sm}", Float, Fpu, Size::None, vcvt_from_integer},
    {"1110 1110 1.11 1000 .... 1001 11.0 ....", "vcvt{if}.f16.s32 {sd}, {sm}", Float, Fpu, Size::None, vcvt_from_integer},
    {"1110 1110 1.11 1100 .... 1001 01.0 ....", "vcvtr{if}.u32.f16 {sd}, {sm}", Float, Fpu, Size::None, vcvt_to_integer},
    {"1110 1110 1.11 1100 .... 1001 11.0 ....", "vcvt{if}.u32.f16 {sd}, {sm}", Float, Fpu, Size::None, vcvt_to_integer},
    {"1110 1110 1.11 1101 .... 1001 01.0 ....", "vcvtr{if}.s32.f16 {sd}, {sm}", Float, Fpu, Size::None, vcvt_to_integer},
    {"1110 1110 1.11 1101 .... 1001 11.0 ....", "vcvt{if}.s32.f16 {sd}, {sm}", Float, Fpu, Size::None, vcvt_to_integer},
    {"1111 1110 1.11 11.. .... 1001 01.0 ....", "vcvt{special}.u32.f16 {sd}, {sm}", Float, Fpu, Size::None, vcvt_directed, &rounding},
    {"1111 1110 1.11 11.. .... 1001 11.0 ....", "vcvt{special}.s32.f16 {sd}, {sm}", Float, Fpu, Size::None, vcvt_directed, &rounding},
    {"1110 1110 1.11 101. .... 1001 .1.0 ....", "vcvt{if}.{special}", Float, Fpu, Size::None, vcvt_from_fixed, &fixed},
    {"1110 1110 1.11 111. .... 1001 .1.0 ....", "vcvt{if}.{special}", Float, Fpu, Size::None, vcvt_to_fixed, &fixed},

    {"1110 1110 1.11 .... .... 1001 0000 ....", "vmov{if}.f16 {sd}, #{special}", Move, Fpu, Size::None, vmov_immediate, &immediate},
    {"1110 1110 0000 .... .... 1001 .001 0000", "vmov{if}.f16 {sn}, {r12}", Move, Fpu, Size::None, vmov_from_core},
    {"1110 1110 0001 .... .... 1001 .001 0000", "vmov{if}.f16 {r12}, {sn}", Move, Fpu, Size::None, vmov_to_core},
    {"1111 1110 1.11 0000 .... 1010 01.0 ....", "vmovx.f16 {sd}, {sm}", Move, Fpu, Size::None, vmovx},
    {"1111 1110 1.11 0000 .... 1010 11.0 ....", "vins.f16 {sd}, {sm}", Move, Fpu, Size::None, vins},
    {"1110 1101 ..00 .... .... 1001 .... ....", "vstr{if}.16 {sd}, {special}", Memory, Fpu, Size::None, transfer, &memory},
    {"1110 1101 ..01 .... .... 1001 .... ....", "vldr{if}.16 {sd}, {special}", Memory, Fpu, Size::None, transfer, &memory},
};
// clang-format on

} // namespace

constinit const std::span<const Encoding> half_precision_encodings = rows;

} // namespace emucov::arm::v81m
