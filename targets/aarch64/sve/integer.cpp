// SVE2's integer arithmetic, and I8MM.

#include "targets/aarch64/sve/encoding.hpp"
#include "targets/arm/lanes.hpp"

namespace emucov::aarch64::sve {
namespace {

using namespace arm::lanes;

// A template's `Sign` is one of these, or the number of the bit that is set for unsigned lanes.
constexpr int always_signed = -1;
constexpr int always_unsigned = -2;

template <int Sign, unsigned Smallest = 0, typename Function>
void with_lanes(const SveExecution& x, unsigned size, const Function& function) {
    if constexpr (Sign < 0) {
        with_type<Sign == always_signed, Smallest, 3>(size, function);
    } else if (x.bits[Sign]) {
        with_type<false, Smallest, 3>(size, function);
    } else {
        with_type<true, Smallest, 3>(size, function);
    }
}

/// Sets each lane of the result to `compute(lane, index)`.
template <typename T, typename Compute>
void compute_lanes(SveExecution& x, const Compute& compute) {
    const Lanes<T> n = lanes_of<T>(x.n);
    const Lanes<T> m = lanes_of<T>(x.m);
    const Lanes<T> d = lanes_of<T>(x.d);
    x.set_each<T>([&](unsigned index) {
        Lane<T> lane{n[index], m[index], d[index]};
        return compute(lane, index);
    });
}

template <int Sign, const auto& Operation, unsigned Smallest = 0>
void each(SveExecution& x) {
    with_lanes<Sign, Smallest>(
        x, x.size, [&]<typename T>() { compute_lanes<T>(x, [](Lane<T>& lane, unsigned) { return Operation(lane); }); });
}

template <const auto& Operation>
void bitwise(SveExecution& x) {
    each<always_unsigned, Operation, 3>(x);
}

/// Even lanes of the result combine a pair of lanes of `n`, and odd lanes a pair of `m`.
template <int Sign, const auto& Operation>
void pairwise(SveExecution& x) {
    with_lanes<Sign>(x, x.size, [&]<typename T>() {
        compute_lanes<T>(x, [&](Lane<T>& lane, unsigned index) {
            const Lanes<T> source = lanes_of<T>(index % 2 == 0 ? x.n : x.m);
            lane.n = source[index & ~1U];
            lane.m = source[index | 1];
            return Operation(lane);
        });
    });
}

/// Which halves of each lane a widening instruction takes. Bit 10 chooses the top.
enum Halves : std::uint8_t { Same, Opposite, BottomAndTop, WholeAndHalf };

template <int Sign, const auto& Operation, Halves Which = Same>
void widening(SveExecution& x) {
    const bool top = x.bits[10];
    with_lanes<Sign, 1>(x, x.size, [&]<typename T>() {
        compute_lanes<T>(x, [&](Lane<T>& lane, unsigned) {
            lane.n = Which == WholeAndHalf ? lane.n : half_of(lane.n, Which != BottomAndTop && top);
            lane.m = half_of(lane.m, Which == BottomAndTop || top != (Which == Opposite));
            return Operation(lane);
        });
    });
}

void shift_left_long(SveExecution& x) {
    const int count = x.m[0];
    with_lanes<11, 1>(x, x.size + 1, [&]<typename T>() {
        compute_lanes<T>(
            x, [&](Lane<T>& lane, unsigned) { return shift_left(half_of(lane.n, x.bits[10]), count, false); });
    });
}

/// Puts `compute(lane)` in the bottom half of each lane and clears the top, or with bit 10 puts it in the top half.
template <int Sign, typename Compute>
void narrowing(SveExecution& x, unsigned wide_size, const Compute& compute) {
    with_lanes<Sign, 1>(x, wide_size, [&]<typename T>() {
        using Half = std::make_unsigned_t<Narrower<T>>;
        compute_lanes<T>(x, [&](Lane<T>& lane, unsigned) -> T {
            const std::uint64_t half = static_cast<Half>(compute(lane));
            return x.bits[10] ? half << width<Half> | static_cast<Half>(lane.d) : half;
        });
    });
}

template <int Sign, Narrowing How>
void shift_narrow(SveExecution& x) {
    const int count = -static_cast<std::int8_t>(x.m[0]);
    narrowing<Sign>(x, x.size + 1, [&](auto& lane) { return narrow<How>(lane, count, x.bits[11]); });
}

template <int Sign, Narrowing How>
void extract_narrow(SveExecution& x) {
    narrowing<Sign>(x, x.size + 1, [](auto& lane) { return narrow<How>(lane, 0, false); });
}

/// addhn, subhn and their rounding forms.
void high_narrow(SveExecution& x) {
    narrowing<always_unsigned>(x, x.size, [&]<typename T>(Lane<T>& lane) {
        return shift_right<Wide<T>>(x.bits[12] ? subtract(lane) : add(lane), width<T> / 2, x.bits[11]);
    });
}

template <const auto& Add, const auto& Subtract>
void complex_add(SveExecution& x) {
    with_lanes<always_signed>(x, x.size, [&]<typename T>() {
        compute_lanes<T>(x, [&](Lane<T>& lane, unsigned index) {
            const ComplexTerm term(index, x.bits[10] ? 3 : 1);
            lane.m = lanes_of<T>(x.m)[term.m];
            return term.negates ? Subtract(lane) : Add(lane);
        });
    });
}

/// An indexed form picks a pair of lanes, so its encoding gives the size of the pair.
template <const auto& Add, const auto& Subtract>
void complex_multiply_add(SveExecution& x) {
    with_lanes<always_signed>(x, x.size - x.bits(21, 21), [&]<typename T>() {
        compute_lanes<T>(x, [&](Lane<T>& lane, unsigned index) {
            const ComplexTerm term(index, x.bits(11, 10));
            lane.n = lanes_of<T>(x.n)[term.n];
            lane.m = lanes_of<T>(x.m)[term.m];
            return term.negates ? Subtract(lane) : Add(lane);
        });
    });
}

void cdot(SveExecution& x) {
    const unsigned turns = x.bits(11, 10);
    with_lanes<always_signed, 2>(x, x.size, [&]<typename T>() {
        using Part = Narrower<Narrower<T>>;
        const Lanes<Part> n = lanes_of<Part>(x.n);
        const Lanes<Part> m = lanes_of<Part>(x.m);
        compute_lanes<T>(x, [&](Lane<T>& lane, unsigned index) {
            std::uint64_t sum = lane.d;
            for (unsigned part = 4 * index; part < 4 * index + 4; ++part) {
                const std::uint64_t term = product(n[part], m[part ^ (turns & 1)]);
                sum += part % 2 == 1 && (turns == 0 || turns == 3) ? -term : term;
            }
            return sum;
        });
    });
}

/// Adds to each word the products of some bytes: four at the word's own place, or for a matrix a row of eight from `n`
/// and a column of eight from `m`.
template <typename N, typename M, bool Matrix>
void dot_product(SveExecution& x) {
    const Lanes<N> n = lanes_of<N>(x.n);
    const Lanes<M> m = lanes_of<M>(x.m);
    constexpr unsigned terms = Matrix ? 8 : 4;
    compute_lanes<std::uint32_t>(x, [&](Lane<std::uint32_t>& lane, unsigned index) {
        for (unsigned term = 0; term < terms; ++term) {
            lane.d += n[terms * (Matrix ? index / 2 : index) + term] * m[terms * (Matrix ? index % 2 : index) + term];
        }
        return lane.d;
    });
}

/// eorbt writes the even lanes from the odd ones of `m`, and eortb the other way round.
void interleaving_xor(SveExecution& x) {
    with_lanes<always_unsigned>(x, x.size, [&]<typename T>() {
        compute_lanes<T>(x, [&](Lane<T>& lane, unsigned index) {
            return index % 2 == x.bits(10, 10) ? lane.n ^ lanes_of<T>(x.m)[index ^ 1] : lane.d;
        });
    });
}

/// adclb, adclt, sbclb and sbclt. Of each pair of lanes, the even one is a sum and the odd one its carry.
void add_with_carry(SveExecution& x) {
    with_lanes<always_unsigned, 2>(x, x.size, [&]<typename T>() {
        const Lanes<T> d = lanes_of<T>(x.d);
        x.set_each<T>([&](unsigned index) {
            const unsigned pair = index & ~1U;
            const T operand = lanes_of<T>(x.n)[pair + x.bits(10, 10)];
            const Wide<T> sum =
                Wide<T>{d[pair]} + T(x.bits[23] ? ~operand : operand) + (lanes_of<T>(x.m)[pair + 1] & 1);
            return index == pair ? sum : sum >> width<T>;
        });
    });
}

void histseg(SveExecution& x) {
    x.set_each<std::uint8_t>([&](unsigned index) { return std::ranges::count(x.m, x.n[index]); });
}

/// The bits of the value where the mask has ones, packed together.
constexpr std::uint64_t extract_bits(std::uint64_t value, std::uint64_t mask) {
    std::uint64_t result = 0;
    for (unsigned place = 0; mask != 0; mask &= mask - 1, ++place) {
        result |= (value >> std::countr_zero(mask) & 1) << place;
    }
    return result;
}

constexpr std::uint64_t deposit_bits(std::uint64_t value, std::uint64_t mask) {
    std::uint64_t result = 0;
    for (; mask != 0; mask &= mask - 1, value >>= 1) {
        result |= (value & 1) << std::countr_zero(mask);
    }
    return result;
}

/// The manual's UnsignedRecipEstimate.
constexpr std::uint32_t reciprocal_estimate(std::uint32_t value) {
    return value >> 31 == 0 ? ~0U : ((1U << 19) / (2 * (value >> 23) + 1) + 1) / 2 << 23;
}

/// The manual's UnsignedRSqrtEstimate.
constexpr std::uint32_t reciprocal_root_estimate(std::uint32_t value) {
    if (value >> 30 == 0) {
        return ~0U;
    }
    const std::uint32_t top = value >> 23;
    const std::uint64_t scaled = top < 256 ? 2 * top + 1 : 2 * (top | 1);
    std::uint32_t root = 512;
    while (scaled * (root + 1) * (root + 1) < 1U << 28) {
        ++root;
    }
    return (root + 1) / 2 << 23;
}

// clang-format off
// In the instructions with three sources, `n` is the selector that the manual calls Zk.
EMUCOV_LANE_OPERATION(eor3, x.d ^ x.m ^ x.n);
EMUCOV_LANE_OPERATION(bcax, x.d ^ (x.m & ~x.n));
EMUCOV_LANE_OPERATION(bsl, (x.d & x.n) | (x.m & ~x.n));
EMUCOV_LANE_OPERATION(bsl1n, (~x.d & x.n) | (x.m & ~x.n));
EMUCOV_LANE_OPERATION(bsl2n, (x.d & x.n) | (~x.m & ~x.n));
EMUCOV_LANE_OPERATION(nbsl, ~bsl(x));
EMUCOV_LANE_OPERATION(xar, std::rotl<T>(x.d ^ x.n, count_in<std::int8_t>(x.m)));
EMUCOV_LANE_OPERATION(bext, extract_bits(x.n, x.m));
EMUCOV_LANE_OPERATION(bdep, deposit_bits(x.n, x.m));
EMUCOV_LANE_OPERATION(bgrp, bext(x) | shift_left<T>(extract_bits(x.n, T(~x.m)), std::popcount(x.m), false));
EMUCOV_LANE_OPERATION(urecpe, reciprocal_estimate(x.m));
EMUCOV_LANE_OPERATION(ursqrte, reciprocal_root_estimate(x.m));
EMUCOV_LANE_OPERATION(suqadd, x.saturate(Wide<T>{x.n} + static_cast<std::make_unsigned_t<T>>(x.m)));
EMUCOV_LANE_OPERATION(usqadd, x.saturate(Wide<T>{x.n} + static_cast<std::make_signed_t<T>>(x.m)));
EMUCOV_LANE_OPERATION(accumulate_pair, Wide<T>{x.d} + half_of(x.m, false) + half_of(x.m, true));
EMUCOV_LANE_OPERATION(accumulate_shifted, Wide<T>{x.d} + shift_left(x.n, count_in<std::int8_t>(x.m), false));
EMUCOV_LANE_OPERATION(accumulate_rounded, Wide<T>{x.d} + shift_left(x.n, count_in<std::int8_t>(x.m), true));
// clang-format on

using enum Form;
using enum Narrowing;
using enum Size;
using std::int8_t;
using std::uint8_t;
constexpr int s = always_signed;
constexpr int u = always_unsigned;
constexpr auto sqdmulh = each<s, doubling_multiply_high<false, 0>>;
constexpr auto sqrdmulh = each<s, doubling_multiply_high<true, 0>>;
constexpr auto sqrdmlah = each<s, doubling_multiply_high<true, 1>>;
constexpr auto sqrdmlsh = each<s, doubling_multiply_high<true, -1>>;
constexpr auto cmla = complex_multiply_add<multiply_add, multiply_subtract>;
constexpr auto sqrdcmlah = complex_multiply_add<doubling_multiply_high<true, 1>, doubling_multiply_high<true, -1>>;

// clang-format off
constexpr Encoding rows[] = {
    // Without a predicate
    {"0000 0100 ..1. .... 0110 00.. .... ....", Vectors, Any, each<u, multiply>},
    {"0000 0100 001. .... 0110 01.. .... ....", Vectors, Any, each<u, polynomial_multiply>},
    {"0000 0100 ..1. .... 0110 1... .... ....", Vectors, Any, each<10, multiply_high<false>>},
    {"0000 0100 ..1. .... 0111 00.. .... ....", Vectors, Any, sqdmulh},
    {"0000 0100 ..1. .... 0111 01.. .... ....", Vectors, Any, sqrdmulh},
    {"0100 0100 ..0. .... 0111 00.. .... ....", Vectors, Any, sqrdmlah},
    {"0100 0100 ..0. .... 0111 01.. .... ....", Vectors, Any, sqrdmlsh},
    {"0100 0101 ..0. .... 1111 1... .... ....", Vectors, Any, each<10, accumulate_difference>},
    {"0000 0100 001. .... 0011 10.. .... ....", Vectors, Double, bitwise<eor3>},
    {"0000 0100 011. .... 0011 10.. .... ....", Vectors, Double, bitwise<bcax>},
    {"0000 0100 001. .... 0011 11.. .... ....", Vectors, Double, bitwise<bsl>},
    {"0000 0100 011. .... 0011 11.. .... ....", Vectors, Double, bitwise<bsl1n>},
    {"0000 0100 101. .... 0011 11.. .... ....", Vectors, Double, bitwise<bsl2n>},
    {"0000 0100 111. .... 0011 11.. .... ....", Vectors, Double, bitwise<nbsl>},
    {"0100 0101 ..0. .... 1001 0... .... ....", Vectors, Any, interleaving_xor},
    {"0100 0101 ..0. .... 1011 00.. .... ....", Vectors, Any, each<u, bext>},
    {"0100 0101 ..0. .... 1011 01.. .... ....", Vectors, Any, each<u, bdep>},
    {"0100 0101 ..0. .... 1011 10.. .... ....", Vectors, Any, each<u, bgrp>},
    {"0100 0101 ..0. .... 1101 0... .... ....", Vectors, Bit22, add_with_carry},
    {"0100 0101 001. .... 1010 00.. .... ....", Vectors, Any, histseg},

    // With a predicate
    {"0100 0100 ..00 001. 100. .... .... ....", Predicated, Any, each<16, shift<void, true>>},
    {"0100 0100 ..00 011. 100. .... .... ....", PredicatedReversed, Any, each<16, shift<void, true>>},
    {"0100 0100 ..00 100. 100. .... .... ....", Predicated, Any, each<16, saturating_shift<void, false>>},
    {"0100 0100 ..00 110. 100. .... .... ....", PredicatedReversed, Any, each<16, saturating_shift<void, false>>},
    {"0100 0100 ..00 101. 100. .... .... ....", Predicated, Any, each<16, saturating_shift<void, true>>},
    {"0100 0100 ..00 111. 100. .... .... ....", PredicatedReversed, Any, each<16, saturating_shift<void, true>>},
    {"0100 0100 ..01 000. 100. .... .... ....", Predicated, Any, each<16, halving_add>},
    {"0100 0100 ..01 001. 100. .... .... ....", Predicated, Any, each<16, halving_subtract>},
    {"0100 0100 ..01 010. 100. .... .... ....", Predicated, Any, each<16, rounding_halving_add>},
    {"0100 0100 ..01 011. 100. .... .... ....", PredicatedReversed, Any, each<16, halving_subtract>},
    {"0100 0100 ..01 100. 100. .... .... ....", Predicated, Any, each<16, saturating_add>},
    {"0100 0100 ..01 101. 100. .... .... ....", Predicated, Any, each<16, saturating_subtract>},
    {"0100 0100 ..01 111. 100. .... .... ....", PredicatedReversed, Any, each<16, saturating_subtract>},
    {"0100 0100 ..01 1100 100. .... .... ....", Predicated, Any, each<s, suqadd>},
    {"0100 0100 ..01 1101 100. .... .... ....", Predicated, Any, each<u, usqadd>},
    {"0100 0100 1000 0000 101. .... .... ....", Predicated, Word, each<u, urecpe, 2>},
    {"0100 0100 1000 0001 101. .... .... ....", Predicated, Word, each<u, ursqrte, 2>},
    {"0100 0100 ..00 010. 101. .... .... ....", Predicated, NotByte, each<16, accumulate_pair, 1>},
    {"0100 0100 ..00 1000 101. .... .... ....", Predicated, Any, each<s, saturating_absolute>},
    {"0100 0100 ..00 1001 101. .... .... ....", Predicated, Any, each<s, saturating_negate>},
    {"0100 0100 ..01 0001 101. .... .... ....", Predicated, Any, pairwise<u, add>},
    {"0100 0100 ..01 010. 101. .... .... ....", Predicated, Any, pairwise<16, maximum>},
    {"0100 0100 ..01 011. 101. .... .... ....", Predicated, Any, pairwise<16, minimum>},

    // Shifts by an immediate
    {"0000 0100 ..00 011. 100. .... .... ....", PredicatedShiftLeft, PredicatedShift, each<16, saturating_shift<void, false>>},
    {"0000 0100 ..00 110. 100. .... .... ....", PredicatedShiftRight, PredicatedShift, each<16, shift<void, true>>},
    {"0000 0100 ..00 1111 100. .... .... ....", PredicatedShiftLeft, PredicatedShift, each<s, saturating_shift_to_unsigned>},
    {"0000 0100 ..1. .... 0011 01.. .... ....", ShiftRight, Shift, each<u, xar>},
    {"0100 0101 ..0. .... 1110 0... .... ....", ShiftRight, Shift, each<10, accumulate_shifted>},
    {"0100 0101 ..0. .... 1110 1... .... ....", ShiftRight, Shift, each<10, accumulate_rounded>},
    {"0100 0101 ..0. .... 1111 00.. .... ....", ShiftRight, Shift, each<u, shift_and_insert>},
    {"0100 0101 ..0. .... 1111 01.. .... ....", ShiftLeft, Shift, each<u, shift_and_insert>},
    {"0100 0101 0.0. .... 1010 .... .... ....", ShiftLeft, Shift, shift_left_long},

    // Narrowing
    {"0100 0101 0.1. .... 0000 .... .... ....", ShiftRight, Shift, shift_narrow<s, SaturateToUnsigned>},
    {"0100 0101 0.1. .... 0001 .... .... ....", ShiftRight, Shift, shift_narrow<u, Truncate>},
    {"0100 0101 0.1. .... 001. .... .... ....", ShiftRight, Shift, shift_narrow<12, Saturate>},
    {"0100 0101 0010 1000 0100 .... .... ....", Vectors, Shift, extract_narrow<11, Saturate>},
    {"0100 0101 0011 0000 0100 .... .... ....", Vectors, Shift, extract_narrow<11, Saturate>},
    {"0100 0101 0110 0000 0100 .... .... ....", Vectors, Shift, extract_narrow<11, Saturate>},
    {"0100 0101 0010 1000 0101 0... .... ....", Vectors, Shift, extract_narrow<s, SaturateToUnsigned>},
    {"0100 0101 0011 0000 0101 0... .... ....", Vectors, Shift, extract_narrow<s, SaturateToUnsigned>},
    {"0100 0101 0110 0000 0101 0... .... ....", Vectors, Shift, extract_narrow<s, SaturateToUnsigned>},
    {"0100 0101 ..1. .... 011. .... .... ....", Vectors, NotByte, high_narrow},

    // Widening
    {"0100 0101 ..0. .... 0000 .... .... ....", Vectors, NotByte, widening<11, add>},
    {"0100 0101 ..0. .... 0001 .... .... ....", Vectors, NotByte, widening<11, subtract>},
    {"0100 0101 ..0. .... 0011 .... .... ....", Vectors, NotByte, widening<11, absolute_difference>},
    {"0100 0101 ..0. .... 1100 .... .... ....", Vectors, NotByte, widening<11, accumulate_difference>},
    {"0100 0101 ..0. .... 0100 .... .... ....", Vectors, NotByte, widening<11, add, WholeAndHalf>},
    {"0100 0101 ..0. .... 0101 .... .... ....", Vectors, NotByte, widening<11, subtract, WholeAndHalf>},
    {"0100 0101 ..0. .... 1000 00.. .... ....", Vectors, NotByte, widening<s, add, Opposite>},
    {"0100 0101 ..0. .... 1000 1... .... ....", Vectors, NotByte, widening<s, subtract, Opposite>},
    {"0100 0101 ..0. .... 0110 0... .... ....", Vectors, NotByte, widening<s, doubling_multiply>},
    {"0100 0101 .10. .... 0110 1... .... ....", Vectors, NotByte, widening<u, polynomial_multiply>},
    {"0100 0101 ..0. .... 0111 .... .... ....", Vectors, NotByte, widening<11, multiply>},
    {"0100 0100 ..0. .... 0100 .... .... ....", Vectors, NotByte, widening<11, multiply_add>},
    {"0100 0100 ..0. .... 0101 .... .... ....", Vectors, NotByte, widening<11, multiply_subtract>},
    {"0100 0100 ..0. .... 0110 0... .... ....", Vectors, NotByte, widening<s, doubling_multiply_add>},
    {"0100 0100 ..0. .... 0110 1... .... ....", Vectors, NotByte, widening<s, doubling_multiply_subtract>},
    {"0100 0100 ..0. .... 0000 10.. .... ....", Vectors, NotByte, widening<s, doubling_multiply_add, BottomAndTop>},
    {"0100 0100 ..0. .... 0000 11.. .... ....", Vectors, NotByte, widening<s, doubling_multiply_subtract, BottomAndTop>},

    // By an indexed lane
    {"0100 0100 ..1. .... 1111 10.. .... ....", Indexed, HalfIfIndexed, each<u, multiply>},
    {"0100 0100 ..1. .... 0000 10.. .... ....", Indexed, HalfIfIndexed, each<u, multiply_add>},
    {"0100 0100 ..1. .... 0000 11.. .... ....", Indexed, HalfIfIndexed, each<u, multiply_subtract>},
    {"0100 0100 ..1. .... 1111 00.. .... ....", Indexed, HalfIfIndexed, sqdmulh},
    {"0100 0100 ..1. .... 1111 01.. .... ....", Indexed, HalfIfIndexed, sqrdmulh},
    {"0100 0100 ..1. .... 0001 00.. .... ....", Indexed, HalfIfIndexed, sqrdmlah},
    {"0100 0100 ..1. .... 0001 01.. .... ....", Indexed, HalfIfIndexed, sqrdmlsh},
    {"0100 0100 ..1. .... 0010 .... .... ....", IndexedLong, WordOrDouble, widening<s, doubling_multiply_add>},
    {"0100 0100 ..1. .... 0011 .... .... ....", IndexedLong, WordOrDouble, widening<s, doubling_multiply_subtract>},
    {"0100 0100 ..1. .... 100. .... .... ....", IndexedLong, WordOrDouble, widening<12, multiply_add>},
    {"0100 0100 ..1. .... 101. .... .... ....", IndexedLong, WordOrDouble, widening<12, multiply_subtract>},
    {"0100 0100 ..1. .... 110. .... .... ....", IndexedLong, WordOrDouble, widening<12, multiply>},
    {"0100 0100 ..1. .... 1110 .... .... ....", IndexedLong, WordOrDouble, widening<s, doubling_multiply>},

    // Complex numbers
    {"0100 0101 ..00 0000 1101 1... .... ....", Destructive, Any, complex_add<add, subtract>},
    {"0100 0101 ..00 0001 1101 1... .... ....", Destructive, Any, complex_add<saturating_add, saturating_subtract>},
    {"0100 0100 ..0. .... 0001 .... .... ....", Vectors, WordOrDouble, cdot},
    {"0100 0100 ..0. .... 0010 .... .... ....", Vectors, Any, cmla},
    {"0100 0100 ..0. .... 0011 .... .... ....", Vectors, Any, sqrdcmlah},
    {"0100 0100 ..1. .... 0100 .... .... ....", Indexed, WordOrDouble, cdot},
    {"0100 0100 ..1. .... 0110 .... .... ....", Indexed, WordOrDouble, cmla},
    {"0100 0100 ..1. .... 0111 .... .... ....", Indexed, WordOrDouble, sqrdcmlah},

    // I8MM: usdot, sudot, smmla, usmmla and ummla
    {"0100 0100 100. .... 0111 10.. .... ....", Vectors, Word, dot_product<uint8_t, int8_t, false>, Sve | I8mm},
    {"0100 0100 101. .... 0001 10.. .... ....", Indexed, Word, dot_product<uint8_t, int8_t, false>, Sve | I8mm},
    {"0100 0100 101. .... 0001 11.. .... ....", Indexed, Word, dot_product<int8_t, uint8_t, false>, Sve | I8mm},
    {"0100 0101 000. .... 1001 10.. .... ....", Vectors, Word, dot_product<int8_t, int8_t, true>, Sve | I8mm},
    {"0100 0101 100. .... 1001 10.. .... ....", Vectors, Word, dot_product<uint8_t, int8_t, true>, Sve | I8mm},
    {"0100 0101 110. .... 1001 10.. .... ....", Vectors, Word, dot_product<uint8_t, uint8_t, true>, Sve | I8mm},
    {"0.00 1110 100. .... 1001 11.. .... ....", Neon, Word, dot_product<uint8_t, int8_t, false>, I8mm},
    {"0.00 1111 10.. .... 1111 .0.. .... ....", NeonIndexed, Word, dot_product<uint8_t, int8_t, false>, I8mm},
    {"0.00 1111 00.. .... 1111 .0.. .... ....", NeonIndexed, Word, dot_product<int8_t, uint8_t, false>, I8mm},
    {"0100 1110 100. .... 1010 01.. .... ....", Neon, Word, dot_product<int8_t, int8_t, true>, I8mm},
    {"0100 1110 100. .... 1010 11.. .... ....", Neon, Word, dot_product<uint8_t, int8_t, true>, I8mm},
    {"0110 1110 100. .... 1010 01.. .... ....", Neon, Word, dot_product<uint8_t, uint8_t, true>, I8mm},
};
// clang-format on

} // namespace

constinit const std::span<const Encoding> integer_encodings = rows;

} // namespace emucov::aarch64::sve
