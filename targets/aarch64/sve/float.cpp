// SVE2's floating-point arithmetic, and BF16. A BFloat16 number is the upper half of a single-precision one.

#include "targets/aarch64/sve/encoding.hpp"
#include "targets/arm/lanes.hpp"

namespace emucov::aarch64::sve {
namespace {

namespace fp = arm::fp;
using BFloat = std::uint16_t;
using fp::FloatStatus;
using fp::Half;
using fp::Rounding;
using fp::Single;

/// Sets each active lane to `compute(index)`. The others must not be computed, since that would raise flags.
template <typename T, typename Compute>
void set_active(SveExecution& x, const Compute& compute) {
    x.set_each<T>([&](unsigned index) { return Bits(x.mask)[index * sizeof(T)] ? T(compute(index)) : T{0}; });
}

/// Calls `function.operator()<F>(status)` for the instruction's precision.
template <typename Function>
void with_precision(const SveExecution& x, const Function& function) {
    arm::lanes::with_type<false, 1, 3>(x.size, [&]<typename F>() {
        function.template operator()<F>(x.size == 1 ? x.state.fp_status_f16 : x.state.fp_status);
    });
}

/// faddp, fmaxnmp, fminnmp, fmaxp and fminp.
void pairwise(SveExecution& x) {
    with_precision(x, [&]<typename F>(FloatStatus& status) {
        using Operation = F (*)(F, F, FloatStatus&);
        constexpr Operation extremes[] = {fp::max_number, fp::min_number, fp::max, fp::min};
        const Operation operation = x.bits[18] ? extremes[x.bits(17, 16)] : fp::add<F>;
        set_active<F>(x, [&](unsigned index) {
            const Lanes<F> source = lanes_of<F>(index % 2 == 0 ? x.n : x.m);
            return operation(source[index & ~1U], source[index | 1], status);
        });
    });
}

/// The exponent of each lane, as an integer.
void flogb(SveExecution& x) {
    with_precision(x, [&]<typename F>(FloatStatus& status) {
        constexpr std::int64_t bias = fp::infinity<F> >> (fp::fraction_bits<F> + 1);
        set_active<F>(x, [&](unsigned index) -> F {
            const F value = fp::absolute(lanes_of<F>(x.m)[index]);
            const bool is_flushed = fp::is_denormal(value) && status.flush_inputs_to_zero;
            if (value == 0 || is_flushed || fp::is_nan(value)) {
                status.flags |= fp::Invalid | (is_flushed ? fp::InputDenormal : 0);
                return fp::sign_bit<F>;
            }
            if (fp::is_denormal(value)) {
                return std::int64_t(std::bit_width(value)) - fp::fraction_bits<F> - bias;
            }
            return value == fp::infinity<F> ? fp::sign_bit<F> - 1 : (value >> fp::fraction_bits<F>)-bias;
        });
    });
}

/// The manual's FPConvertBF.
BFloat to_bfloat(Single value, FloatStatus& status) {
    if (fp::is_nan(value)) {
        status.flags |= fp::is_signalling(value) ? fp::Invalid : 0;
        return (status.default_nan_mode ? fp::default_nan<Single> : value | fp::quiet_bit<Single>) >> 16;
    }
    const bool negative = value >= fp::sign_bit<Single>;
    if (fp::is_denormal(value) && status.flush_inputs_to_zero) {
        status.flags |= fp::InputDenormal;
        return negative ? fp::sign_bit<BFloat> : 0;
    }
    const BFloat kept = value >> 16;
    const unsigned lost = value & 0xffff;
    if (lost == 0) {
        return kept;
    }
    const bool away = status.rounding == Rounding::NearestEven
                          ? lost + (kept & 1) > 0x8000
                          : status.rounding == (negative ? Rounding::Down : Rounding::Up);
    const BFloat result = kept + (away ? 1 : 0);
    const bool overflows = fp::absolute(Single{result} << 16) == fp::infinity<Single>;
    status.flags |= fp::Inexact | (overflows ? fp::Overflow : 0) | (fp::is_denormal(value) ? fp::Underflow : 0);
    return result;
}

Half to_half(Single value, FloatStatus& status) {
    return fp::to_half(value, true, status);
}

Single to_single(fp::Double value, FloatStatus& status) {
    return fp::to_single(value, status);
}

Single to_single_rounding_to_odd(fp::Double value, FloatStatus& status) {
    return fp::with_changed(
        status, [](FloatStatus& changed) { changed.rounding = Rounding::ToOdd; },
        [&](FloatStatus& changed) { return fp::to_single(value, changed); });
}

/// Converts each lane into its own bottom half. The forms with bit 24 clear write the top half, and keep the bottom.
template <typename From, auto Convert>
void convert_narrow(SveExecution& x) {
    const Lanes<From> d = lanes_of<From>(x.d);
    set_active<From>(x, [&](unsigned index) {
        const From half = Convert(lanes_of<From>(x.m)[index], x.state.fp_status);
        return x.bits[24] ? half : half << 4 * sizeof(From) | arm::lanes::half_of(d[index], false);
    });
}

void fcvtlt_from_half(SveExecution& x) {
    set_active<Single>(
        x, [&](unsigned index) { return fp::to_single(lanes_of<Half>(x.m)[2 * index + 1], true, x.state.fp_status); });
}

void fcvtlt_from_single(SveExecution& x) {
    set_active<fp::Double>(
        x, [&](unsigned index) { return fp::to_double(lanes_of<Single>(x.m)[2 * index + 1], x.state.fp_status); });
}

void bfcvt_scalar(SveExecution& x) {
    x.set_each<BFloat>(
        [&](unsigned index) { return index == 0 ? to_bfloat(lanes_of<Single>(x.n)[0], x.state.fp_status) : 0; });
}

/// bfcvtn fills the low half of the register, and bfcvtn2 the high half.
void bfcvtn(SveExecution& x) {
    const Lanes<BFloat> d = lanes_of<BFloat>(x.d);
    x.set_each<BFloat>([&](unsigned index) {
        return index / 4 == x.bits(30, 30) ? to_bfloat(lanes_of<Single>(x.n)[index % 4], x.state.fp_status) : d[index];
    });
}

/// Widens exactly and without raising anything, so that a signalling NaN stays one.
Single widen_half(Half value, const State& state) {
    const Single sign = Single{value} >> 15 << 31;
    if (fp::is_nan(value)) {
        return sign | fp::infinity<Single> | Bits(value)(9, 0) << 13;
    }
    FloatStatus scratch{};
    const bool is_flushed = fp::is_denormal(value) && state.fp_status_f16.flush_inputs_to_zero;
    return is_flushed ? sign : fp::to_single(value, true, scratch);
}

Single widen_bfloat(BFloat value, const State& /*state*/) {
    return Single{value} << 16;
}

template <auto Widen>
void multiply_add_long(SveExecution& x, unsigned top, bool subtracts) {
    const Lanes<Single> d = lanes_of<Single>(x.d);
    x.set_each<Single>([&](unsigned index) {
        const Single n = Widen(lanes_of<Half>(x.n)[2 * index + top], x.state);
        const Single m = Widen(lanes_of<Half>(x.m)[2 * index + top], x.state);
        return fp::multiply_add(subtracts ? fp::negate(n) : n, m, d[index], x.state.fp_status);
    });
}

void fmlal(SveExecution& x) {
    multiply_add_long<widen_half>(x, x.bits(10, 10), x.bits[13]);
}

template <unsigned TopBit>
void bfmlal(SveExecution& x) {
    multiply_add_long<widen_bfloat>(x, x.bits(TopBit, TopBit), false);
}

/// A step of `bfdot` or `bfmmla`, which ignore FPCR and raise no flags. They flush denormals, give default NaNs and
/// round to odd, but overflow to infinity.
Single rounded_to_odd(Single (*operation)(Single, Single, FloatStatus&), Single left, Single right) {
    FloatStatus status{
        .rounding = Rounding::ToOdd, .flush_to_zero = true, .flush_inputs_to_zero = true, .default_nan_mode = true};
    const Single result = operation(left, right, status);
    return (status.flags & fp::Overflow) != 0 ? (result & fp::sign_bit<Single>) | fp::infinity<Single> : result;
}

/// Adds to a sum the products of two pairs of BFloat16 numbers.
Single add_dot_product(Single sum, std::uint32_t left, std::uint32_t right) {
    const Single low = rounded_to_odd(fp::soft_mul, left << 16, right << 16);
    const Single high = rounded_to_odd(fp::soft_mul, left & 0xffff0000, right & 0xffff0000);
    return rounded_to_odd(fp::soft_add, sum, rounded_to_odd(fp::soft_add, low, high));
}

void bfdot(SveExecution& x) {
    const Lanes<Single> d = lanes_of<Single>(x.d);
    x.set_each<Single>([&](unsigned index) {
        return add_dot_product(d[index], lanes_of<Single>(x.n)[index], lanes_of<Single>(x.m)[index]);
    });
}

void bfmmla(SveExecution& x) {
    const Lanes<Single> n = lanes_of<Single>(x.n);
    const Lanes<Single> m = lanes_of<Single>(x.m);
    const Lanes<Single> d = lanes_of<Single>(x.d);
    x.set_each<Single>([&](unsigned index) {
        const unsigned row = index / 2 * 2;
        const unsigned column = index % 2 * 2;
        return add_dot_product(add_dot_product(d[index], n[row], m[column]), n[row + 1], m[column + 1]);
    });
}

using enum Form;
using enum Size;
constexpr InstructionClass floating = InstructionClass::Float;

// clang-format off
constexpr Encoding rows[] = {
    {"0110 0100 ..01 0000 100. .... .... ....", Predicated, NotByte, pairwise, Sve2, floating},
    {"0110 0100 ..01 01.. 100. .... .... ....", Predicated, NotByte, pairwise, Sve2, floating},
    {"0110 0101 0001 1..0 101. .... .... ....", Predicated, NotByteAt17, flogb, Sve2, floating},
    {"0110 010. 0000 1010 101. .... .... ....", Predicated, Double, convert_narrow<fp::Double, to_single_rounding_to_odd>, Sve2, floating},
    {"0110 0100 1100 1010 101. .... .... ....", Predicated, Double, convert_narrow<fp::Double, to_single>, Sve2, floating},
    {"0110 0100 1000 1000 101. .... .... ....", Predicated, Word, convert_narrow<Single, to_half>, Sve2, floating},
    {"0110 0100 1000 1001 101. .... .... ....", Predicated, Word, fcvtlt_from_half, Sve2, floating},
    {"0110 0100 1100 1011 101. .... .... ....", Predicated, Double, fcvtlt_from_single, Sve2, floating},
    {"0110 0100 101. .... 10.0 0... .... ....", Vectors, Word, fmlal, Sve2, floating},
    {"0110 0100 101. .... 01.0 .... .... ....", IndexedLong, Word, fmlal, Sve2, floating},

    {"0110 010. 1000 1010 101. .... .... ....", Predicated, Word, convert_narrow<Single, to_bfloat>, Sve | Bf16, floating},
    {"0110 0100 111. .... 1000 0... .... ....", Vectors, Word, bfmlal<10>, Sve | Bf16, floating},
    {"0110 0100 111. .... 0100 .... .... ....", IndexedLong, Word, bfmlal<10>, Sve | Bf16, floating},
    {"0110 0100 011. .... 1000 00.. .... ....", Vectors, Word, bfdot, Sve | Bf16, floating},
    {"0110 0100 011. .... 0100 00.. .... ....", Indexed, Word, bfdot, Sve | Bf16, floating},
    {"0110 0100 011. .... 1110 01.. .... ....", Vectors, Word, bfmmla, Sve | Bf16, floating},

    {"0001 1110 0110 0011 0100 00.. .... ....", Neon, Word, bfcvt_scalar, Bf16, floating},
    {"0.00 1110 1010 0001 0110 10.. .... ....", Neon, Word, bfcvtn, Bf16, floating},
    {"0.10 1110 110. .... 1111 11.. .... ....", NeonFull, Word, bfmlal<30>, Bf16, floating},
    {"0.00 1111 11.. .... 1111 .0.. .... ....", NeonIndexedLong, Word, bfmlal<30>, Bf16, floating},
    {"0.10 1110 010. .... 1111 11.. .... ....", Neon, Word, bfdot, Bf16, floating},
    {"0.00 1111 01.. .... 1111 .0.. .... ....", NeonIndexed, Word, bfdot, Bf16, floating},
    {"0110 1110 010. .... 1110 11.. .... ....", Neon, Word, bfmmla, Bf16, floating},
};
// clang-format on

} // namespace

constinit const std::span<const Encoding> float_encodings = rows;

} // namespace emucov::aarch64::sve
