// Helium's floating-point instructions, except comparisons.

#include "targets/arm/v81m/standard_status.hpp"

namespace emucov::arm::v81m {
namespace {

using fp::FloatStatus;
using fp::Half;
using fp::Rounding;
using fp::Single;

/// Sets the active lanes of Qd to `compute(n, m, d, index, status)`, where the first three are arrays of lanes.
template <typename Compute>
void compute_lanes(MveExecution& x, const Compute& compute) {
    with_standard_status(x, [&]<typename F>(FloatStatus& status) {
        const Lanes<F> n = lanes_of<F>(x.n);
        const Lanes<F> m = lanes_of<F>(x.m);
        const Lanes<F> d = x.read<F>(x.qd());
        x.write_each<F>([&](unsigned index) {
            return for_lane<F>(x, index, status, [&](FloatStatus& own) -> F { return compute(n, m, d, index, own); });
        });
    });
}

template <const auto& Operation>
void each(MveExecution& x) {
    compute_lanes(x, [](const auto& n, const auto& m, const auto& d, unsigned index, FloatStatus& status) {
        return Operation(n[index], m[index], d[index], status);
    });
}

/// Sets the active lanes of Qd to `compute(lane of Qm, status)`.
template <typename Compute>
void convert(MveExecution& x, const Compute& compute) {
    compute_lanes(x, [&](const auto&, const auto& m, const auto&, unsigned index, FloatStatus& status) {
        return compute(m[index], status);
    });
}

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared.
#define EMUCOV_FLOAT_OPERATION(name, result) \
    constexpr auto name = []<typename F>([[maybe_unused]] F n, F m, [[maybe_unused]] F d, [[maybe_unused]] FloatStatus& s) -> F { return result; }
// NOLINTEND(bugprone-macro-parentheses)

EMUCOV_FLOAT_OPERATION(add, fp::add(n, m, s));
EMUCOV_FLOAT_OPERATION(subtract, fp::subtract(n, m, s));
EMUCOV_FLOAT_OPERATION(multiply, fp::multiply(n, m, s));
EMUCOV_FLOAT_OPERATION(absolute_difference, fp::absolute(fp::subtract(n, m, s)));
EMUCOV_FLOAT_OPERATION(maximum, fp::max_number(n, m, s));
EMUCOV_FLOAT_OPERATION(minimum, fp::min_number(n, m, s));
EMUCOV_FLOAT_OPERATION(maximum_absolute, fp::max_number(fp::absolute(d), fp::absolute(m), s));
EMUCOV_FLOAT_OPERATION(minimum_absolute, fp::min_number(fp::absolute(d), fp::absolute(m), s));
EMUCOV_FLOAT_OPERATION(multiply_add, fp::multiply_add(n, m, d, s));
EMUCOV_FLOAT_OPERATION(multiply_subtract, fp::multiply_add(fp::negate(n), m, d, s));
EMUCOV_FLOAT_OPERATION(multiply_add_scalar, fp::multiply_add(n, d, m, s));
EMUCOV_FLOAT_OPERATION(absolute, fp::absolute(m));
EMUCOV_FLOAT_OPERATION(negate, fp::negate(m));
// clang-format on

template <const auto& Operation>
void complex_multiply(MveExecution& x, unsigned quarter_turns) {
    compute_lanes(x, [&](const auto& n, const auto& m, const auto& d, unsigned index, FloatStatus& status) {
        const lanes::ComplexTerm term(index, quarter_turns);
        return Operation(n[term.n], term.negates ? fp::negate(m[term.m]) : m[term.m], d[index], status);
    });
}

unsigned vcmul_turns(Bits bits) {
    return bits(12, 12) * 2 + bits(0, 0);
}

void vcmul(MveExecution& x) {
    complex_multiply<multiply>(x, vcmul_turns(x.bits));
}

void vcmla(MveExecution& x) {
    complex_multiply<multiply_add>(x, x.bits(24, 23));
}

void vcadd(MveExecution& x) {
    compute_lanes(x, [&](const auto& n, const auto& m, const auto&, unsigned index, FloatStatus& status) {
        const lanes::ComplexTerm term(index, x.bits[24] ? 3 : 1);
        return fp::add(n[index], term.negates ? fp::negate(m[term.m]) : m[term.m], status);
    });
}

void from_fixed(MveExecution& x, bool is_unsigned, int fraction) {
    convert(x, [&]<typename F>(F value, FloatStatus& status) {
        return fp::from_fixed<F>(is_unsigned ? std::int64_t{value} : sign_extend(value, 8 * sizeof value), fraction,
                                 status);
    });
}

void to_fixed(MveExecution& x, bool is_unsigned, int fraction, Rounding rounding) {
    convert(x, [&](auto value, FloatStatus& status) {
        return fp::to_fixed(value, 8 * sizeof value, is_unsigned, fraction, rounding, status);
    });
}

void vcvt_from_fixed(MveExecution& x) {
    from_fixed(x, x.is_unsigned(), right_shift_count(x.bits, x.size));
}

void vcvt_to_fixed(MveExecution& x) {
    to_fixed(x, x.is_unsigned(), right_shift_count(x.bits, x.size), Rounding::ToZero);
}

void vcvt_from_integer(MveExecution& x) {
    from_fixed(x, x.bits[7], 0);
}

template <Rounding Mode>
void vcvt_to_integer(MveExecution& x) {
    to_fixed(x, x.bits[7], 0, Mode);
}

template <Rounding Mode, bool Exact = false>
void vrint(MveExecution& x) {
    convert(x, [](auto value, FloatStatus& status) { return fp::round_to_integral(value, Mode, Exact, status); });
}

bool has_ieee_halves(const State& state) {
    return !Bits(state.fpscr)[26]; // FPSCR.AHP
}

void vcvt_to_half(MveExecution& x) {
    Lanes<Half> result = x.read<Half>(x.qd());
    for (unsigned index = 0; index < Lanes<Single>().size(); ++index) {
        result[2 * index + x.bits(12, 12)] =
            for_lane<Single>(x, index, x.state.standard_fp_status, [&](FloatStatus& status) {
                return fp::to_half(lanes_of<Single>(x.m)[index], has_ieee_halves(x.state), status);
            });
    }
    x.write(x.qd(), result, x.mask);
}

void vcvt_from_half(MveExecution& x) {
    x.write_each<Single>([&](unsigned index) {
        const unsigned source = 2 * index + x.bits(12, 12);
        return for_lane<Half>(x, source, x.state.standard_fp_status, [&](FloatStatus& status) {
            return fp::to_single(lanes_of<Half>(x.m)[source], has_ieee_halves(x.state), status);
        });
    });
}

/// vmaxnmv and vminnmv, and their forms for absolute values. They take a signalling NaN for a quiet one.
void extreme_across(MveExecution& x) {
    std::uint32_t& result = x.state.regs[x.bits(15, 12)];
    with_standard_status(x, [&]<typename F>(FloatStatus& status) {
        const auto quieten = [&](F value) -> F {
            status.flags |= fp::is_signalling(value) ? fp::Invalid : 0;
            return fp::is_signalling(value) ? value | fp::quiet_bit<F> : value;
        };
        F best = result;
        for (unsigned index = 0; index < Lanes<F>().size(); ++index) {
            if (x.is_active<F>(index)) {
                const F lane = quieten(lanes_of<F>(x.m)[index]);
                const F value = x.bits[17] ? lane : fp::absolute(lane);
                best = x.bits[7] ? fp::min_number(quieten(best), value, status)
                                 : fp::max_number(quieten(best), value, status);
            }
        }
        result = best;
    });
}

constexpr Special vcmul_angle{.text = [](Bits bits) { return std::to_string(90 * vcmul_turns(bits)); }};
constexpr Special vcmla_angle{.text = [](Bits bits) { return std::to_string(90 * bits(24, 23)); }};
constexpr Special fixed_point{.allows = [](Bits bits) { return bits[9] || bits[20]; }};
constexpr Special integer_sign{.text = [](Bits bits) { return std::string(bits[7] ? "u" : "s"); }};

using enum InstructionClass;
using enum Form;

// clang-format off
constexpr Encoding rows[] = {
    {"1110 1111 000. ...0 ...0 1101 0100 ...0", "vadd.f{size} {qd}, {qn}, {qm}", Float, Vectors, Size::HalfIf20, each<add>},
    {"1110 1111 001. ...0 ...0 1101 0100 ...0", "vsub.f{size} {qd}, {qn}, {qm}", Float, Vectors, Size::HalfIf20, each<subtract>},
    {"1111 1111 000. ...0 ...0 1101 0101 ...0", "vmul.f{size} {qd}, {qn}, {qm}", Float, Vectors, Size::HalfIf20, each<multiply>},
    {"1111 1111 001. ...0 ...0 1101 0100 ...0", "vabd.f{size} {qd}, {qn}, {qm}", Float, Vectors, Size::HalfIf20, each<absolute_difference>},
    {"1111 1111 000. ...0 ...0 1111 0101 ...0", "vmaxnm.f{size} {qd}, {qn}, {qm}", Float, Vectors, Size::HalfIf20, each<maximum>},
    {"1111 1111 001. ...0 ...0 1111 0101 ...0", "vminnm.f{size} {qd}, {qn}, {qm}", Float, Vectors, Size::HalfIf20, each<minimum>},
    {"1110 1111 000. ...0 ...0 1100 0101 ...0", "vfma.f{size} {qd}, {qn}, {qm}", Float, Vectors, Size::HalfIf20, each<multiply_add>},
    {"1110 1111 001. ...0 ...0 1100 0101 ...0", "vfms.f{size} {qd}, {qn}, {qm}", Float, Vectors, Size::HalfIf20, each<multiply_subtract>},
    {"111. 1110 0011 1111 ...0 1110 1000 ...1", "vmaxnma.f{size} {qd}, {qm}", Float, Vectors, Size::HalfIf28, each<maximum_absolute>},
    {"111. 1110 0011 1111 ...1 1110 1000 ...1", "vminnma.f{size} {qd}, {qm}", Float, Vectors, Size::HalfIf28, each<minimum_absolute>},
    {"1111 1111 1011 ..01 ...0 0111 0100 ...0", "vabs.f{size} {qd}, {qm}", Float, Vectors, Size::Float18, each<absolute>},
    {"1111 1111 1011 ..01 ...0 0111 1100 ...0", "vneg.f{size} {qd}, {qm}", Float, Vectors, Size::Float18, each<negate>},

    {"111. 1110 0011 ...0 ...0 1111 0100 ....", "vadd.f{size} {qd}, {qn}, {r0}", Float, Scalar, Size::HalfIf28, each<add>},
    {"111. 1110 0011 ...0 ...1 1111 0100 ....", "vsub.f{size} {qd}, {qn}, {r0}", Float, Scalar, Size::HalfIf28, each<subtract>},
    {"111. 1110 0011 ...1 ...0 1110 0110 ....", "vmul.f{size} {qd}, {qn}, {r0}", Float, Scalar, Size::HalfIf28, each<multiply>},
    {"111. 1110 0011 ...1 ...0 1110 0100 ....", "vfma.f{size} {qd}, {qn}, {r0}", Float, Scalar, Size::HalfIf28, each<multiply_add>},
    {"111. 1110 0011 ...1 ...1 1110 0100 ....", "vfmas.f{size} {qd}, {qn}, {r0}", Float, Scalar, Size::HalfIf28, each<multiply_add_scalar>},

    {"1111 1100 100. ...0 ...0 1000 0100 ...0", "vcadd.f{size} {qd}, {qn}, {qm}, #90", Float, Vectors, Size::WordIf20, vcadd},
    {"1111 1101 100. ...0 ...0 1000 0100 ...0", "vcadd.f{size} {qd}, {qn}, {qm}, #270", Float, Vectors, Size::WordIf20, vcadd},
    {"1111 110. .01. ...0 ...0 1000 0100 ...0", "vcmla.f{size} {qd}, {qn}, {qm}, #{special}", Float, Vectors, Size::WordIf20, vcmla, &vcmla_angle},
    {"111. 1110 0011 ...0 .... 1110 0000 ....", "vcmul.f{size} {qd}, {qn}, {qm}, #{special}", Float, Vectors, Size::WordIf28, vcmul, &vcmul_angle},

    {"111. 1110 1110 1110 .... 1111 0000 ...0", "vmaxnmv.f{size} {r12}, {qm}", Float, Vectors, Size::HalfIf28, extreme_across},
    {"111. 1110 1110 1110 .... 1111 1000 ...0", "vminnmv.f{size} {r12}, {qm}", Float, Vectors, Size::HalfIf28, extreme_across},
    {"111. 1110 1110 1100 .... 1111 0000 ...0", "vmaxnmav.f{size} {r12}, {qm}", Float, Vectors, Size::HalfIf28, extreme_across},
    {"111. 1110 1110 1100 .... 1111 1000 ...0", "vminnmav.f{size} {r12}, {qm}", Float, Vectors, Size::HalfIf28, extreme_across},

    {"1110 1110 0011 1111 .... 1110 0000 ...1", "vcvt{top}.f16.f32 {qd}, {qm}", Float, Vectors, Size::Word, vcvt_to_half},
    {"1111 1110 0011 1111 .... 1110 0000 ...1", "vcvt{top}.f32.f16 {qd}, {qm}", Float, Vectors, Size::Word, vcvt_from_half},
    {"111. 1111 101. .... ...0 11.0 0101 ...0", "vcvt.f{size}.{type} {qd}, {qm}, #{right}", Float, Vectors, Size::WordIf9, vcvt_from_fixed, &fixed_point},
    {"111. 1111 101. .... ...0 11.1 0101 ...0", "vcvt.{type}.f{size} {qd}, {qm}, #{right}", Float, Vectors, Size::WordIf9, vcvt_to_fixed, &fixed_point},
    {"1111 1111 1011 ..11 ...0 0110 .100 ...0", "vcvt.f{size}.{special}{size} {qd}, {qm}", Float, Vectors, Size::Float18, vcvt_from_integer, &integer_sign},
    {"1111 1111 1011 ..11 ...0 0111 .100 ...0", "vcvt.{special}{size}.f{size} {qd}, {qm}", Float, Vectors, Size::Float18, vcvt_to_integer<Rounding::ToZero>, &integer_sign},
    {"1111 1111 1011 ..11 ...0 0000 .100 ...0", "vcvta.{special}{size}.f{size} {qd}, {qm}", Float, Vectors, Size::Float18, vcvt_to_integer<Rounding::TiesAway>, &integer_sign},
    {"1111 1111 1011 ..11 ...0 0001 .100 ...0", "vcvtn.{special}{size}.f{size} {qd}, {qm}", Float, Vectors, Size::Float18, vcvt_to_integer<Rounding::NearestEven>, &integer_sign},
    {"1111 1111 1011 ..11 ...0 0010 .100 ...0", "vcvtp.{special}{size}.f{size} {qd}, {qm}", Float, Vectors, Size::Float18, vcvt_to_integer<Rounding::Up>, &integer_sign},
    {"1111 1111 1011 ..11 ...0 0011 .100 ...0", "vcvtm.{special}{size}.f{size} {qd}, {qm}", Float, Vectors, Size::Float18, vcvt_to_integer<Rounding::Down>, &integer_sign},
    {"1111 1111 1011 ..10 ...0 0100 0100 ...0", "vrintn.f{size} {qd}, {qm}", Float, Vectors, Size::Float18, vrint<Rounding::NearestEven>},
    {"1111 1111 1011 ..10 ...0 0100 1100 ...0", "vrintx.f{size} {qd}, {qm}", Float, Vectors, Size::Float18, vrint<Rounding::NearestEven, true>},
    {"1111 1111 1011 ..10 ...0 0101 0100 ...0", "vrinta.f{size} {qd}, {qm}", Float, Vectors, Size::Float18, vrint<Rounding::TiesAway>},
    {"1111 1111 1011 ..10 ...0 0101 1100 ...0", "vrintz.f{size} {qd}, {qm}", Float, Vectors, Size::Float18, vrint<Rounding::ToZero>},
    {"1111 1111 1011 ..10 ...0 0110 1100 ...0", "vrintm.f{size} {qd}, {qm}", Float, Vectors, Size::Float18, vrint<Rounding::Down>},
    {"1111 1111 1011 ..10 ...0 0111 1100 ...0", "vrintp.f{size} {qd}, {qm}", Float, Vectors, Size::Float18, vrint<Rounding::Up>},
};
// clang-format on

} // namespace

constinit const std::span<const Encoding> float_encodings = rows;

} // namespace emucov::arm::v81m
