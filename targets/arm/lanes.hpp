#pragma once

// Integer arithmetic on one lane of a vector, which Helium and SVE2 share. The definitions are those of the pseudocode
// in the Arm Architecture Reference Manuals (DDI 0553 and DDI 0487): compute the exact result in a wider type, and
// then either cut it to the lane's width or saturate it.
//
// Each operation is a function of a Lane, whose type gives the width and the signedness. `n` and `m` are the sources
// and `d` is what the destination held, as in the manuals.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace emucov::arm::lanes {

template <typename T>
constexpr int width = 8 * sizeof(T);

/// For counting active lanes. The baseline x86-64 host has no instruction for that.
inline constexpr auto bits_in_byte = [] {
    std::array<std::uint8_t, 256> counts{};
    for (unsigned byte = 0; byte < counts.size(); ++byte) {
        counts[byte] = std::popcount(byte);
    }
    return counts;
}();

/// A signed type that holds any sum, difference or signed product of two lanes.
template <typename T>
using Wide = std::conditional_t<sizeof(T) == 8, __int128, std::int64_t>;

/// The type of half or twice the width, with the same signedness.
template <typename T, std::size_t Size>
using Resized = std::conditional_t<
    std::is_signed_v<T>,
    std::conditional_t<
        Size == 1, std::int8_t,
        std::conditional_t<Size == 2, std::int16_t, std::conditional_t<Size == 4, std::int32_t, std::int64_t>>>,
    std::conditional_t<
        Size == 1, std::uint8_t,
        std::conditional_t<Size == 2, std::uint16_t, std::conditional_t<Size == 4, std::uint32_t, std::uint64_t>>>>;
template <typename T>
using Narrower = Resized<T, sizeof(T) / 2>;
template <typename T>
using Wider = Resized<T, sizeof(T) * 2>;

template <typename T>
struct Lane {
    T n;
    T m;
    T d;
    bool saturated = false;

    template <typename Result = T, typename Exact>
    Result saturate(Exact exact) {
        const Exact kept =
            std::clamp<Exact>(exact, std::numeric_limits<Result>::min(), std::numeric_limits<Result>::max());
        saturated |= kept != exact;
        return static_cast<Result>(kept);
    }
};

/// The bottom or the top half of a lane, extended.
template <typename T>
constexpr T half_of(T value, bool top) {
    return static_cast<Narrower<T>>(top ? value >> width<T> / 2 : value);
}

/// The count is from 0 to one more than the width of the lane that the value came from.
template <typename Exact>
constexpr Exact shift_right(Exact value, int count, bool rounds) {
    return (value + (rounds && count > 0 ? Exact{1} << (count - 1) : 0)) >> count;
}

/// A negative count shifts right.
template <typename T>
constexpr T shift_left(T value, std::int64_t count, bool rounds) {
    if (count < 0) {
        return shift_right<Wide<T>>(value, -std::max<std::int64_t>(count, -width<T> - 1), rounds);
    }
    return count < width<T> ? static_cast<std::uint64_t>(value) << count : 0;
}

template <typename Result, typename T>
Result saturating_shift_left(Lane<T>& lane, std::int64_t count, bool rounds) {
    if (count < 0) {
        return lane.template saturate<Result>(Wide<T>{shift_left(lane.n, count, rounds)});
    }
    // Any number but 0 overflows when it is shifted by the whole width, so its sign can stand for it.
    const Wide<T> value = lane.n; // NOLINT(bugprone-signed-char-misuse): a signed byte is meant to keep its sign.
    return lane.template saturate<Result>(count < width<T> ? value << count
                                                           : Wide<T>{(value > 0) - (value < 0)} << (width<T> + 1));
}

/// The high half of `2 * product + (addend << width)`, saturated.
template <typename T>
T doubled_high_half(Lane<T>& lane, Wide<T> product, T addend, bool rounds) {
    return lane.saturate(addend + shift_right(product, width<T> - 1, rounds));
}

/// Multiplication without carries, of polynomials over GF(2).
constexpr std::uint64_t polynomial_product(std::uint64_t left, std::uint64_t right) {
    std::uint64_t product = 0;
    for (; right != 0; right &= right - 1) {
        product ^= left << std::countr_zero(right);
    }
    return product;
}

template <typename T>
constexpr Wide<T> distance(T left, T right) {
    return left > right ? Wide<T>{left} - right : Wide<T>{right} - left;
}

/// The low 64 bits of a product, which do not depend on signedness.
constexpr std::uint64_t product(std::uint64_t left, std::uint64_t right) {
    return left * right;
}

// clang-format off
#define EMUCOV_LANE_OPERATION(name, result) inline constexpr auto name = []<typename T>(Lane<T>& x) -> T { return result; }

EMUCOV_LANE_OPERATION(add, Wide<T>{x.n} + x.m);
EMUCOV_LANE_OPERATION(subtract, Wide<T>{x.n} - x.m);
EMUCOV_LANE_OPERATION(multiply, product(x.n, x.m));
EMUCOV_LANE_OPERATION(multiply_add, x.d + product(x.n, x.m));
EMUCOV_LANE_OPERATION(multiply_subtract, x.d - product(x.n, x.m));
EMUCOV_LANE_OPERATION(polynomial_multiply, polynomial_product(x.n, x.m));
EMUCOV_LANE_OPERATION(maximum, std::max(x.n, x.m));
EMUCOV_LANE_OPERATION(minimum, std::min(x.n, x.m));
EMUCOV_LANE_OPERATION(absolute_difference, distance(x.n, x.m));
EMUCOV_LANE_OPERATION(accumulate_difference, x.d + distance(x.n, x.m));
EMUCOV_LANE_OPERATION(halving_add, (Wide<T>{x.n} + x.m) >> 1);
EMUCOV_LANE_OPERATION(halving_subtract, (Wide<T>{x.n} - x.m) >> 1);
EMUCOV_LANE_OPERATION(rounding_halving_add, (Wide<T>{x.n} + x.m + 1) >> 1);
EMUCOV_LANE_OPERATION(saturating_add, x.saturate(Wide<T>{x.n} + x.m));
EMUCOV_LANE_OPERATION(saturating_subtract, x.saturate(Wide<T>{x.n} - x.m));
EMUCOV_LANE_OPERATION(saturating_absolute, x.saturate(distance(x.m, T{0})));
EMUCOV_LANE_OPERATION(saturating_negate, x.saturate(-Wide<T>{x.m}));
/// For sources that were widened from half the width.
EMUCOV_LANE_OPERATION(doubling_multiply, x.saturate(2 * Wide<T>{x.n} * x.m));
EMUCOV_LANE_OPERATION(doubling_multiply_add, x.saturate(Wide<T>{x.d} + doubling_multiply(x)));
EMUCOV_LANE_OPERATION(doubling_multiply_subtract, x.saturate(Wide<T>{x.d} - doubling_multiply(x)));
// clang-format on

template <bool Rounds>
inline constexpr auto multiply_high = []<typename T>(Lane<T>& x) -> T {
    using Unsigned = std::conditional_t<sizeof(T) == 8, unsigned __int128, std::uint64_t>;
    using Exact = std::conditional_t<std::is_signed_v<T>, Wide<T>, Unsigned>;
    return shift_right(Exact{x.n} * x.m, width<T>, Rounds);
};

/// `Sign` is 1 to add the product to the destination, -1 to subtract it, and 0 to ignore the destination.
template <bool Rounds, int Sign>
inline constexpr auto doubling_multiply_high = []<typename T>(Lane<T>& x) -> T {
    const Wide<T> exact = Wide<T>{x.n} * x.m;
    return doubled_high_half(x, Sign < 0 ? -exact : exact, Sign == 0 ? T{0} : x.d, Rounds);
};

// The shifts move `n` left by `m`, or right if that is negative. `Count` is the part of `m` that counts: Helium takes
// its low byte, and SVE2 (void) all of it.

template <typename Count, typename T>
constexpr std::int64_t count_in(T value) {
    return static_cast<std::conditional_t<std::is_void_v<Count>, std::make_signed_t<T>, Count>>(value);
}

template <typename Count, bool Rounds>
inline constexpr auto shift = []<typename T>(Lane<T>& x) -> T { return shift_left(x.n, count_in<Count>(x.m), Rounds); };

template <typename Count, bool Rounds>
inline constexpr auto saturating_shift =
    []<typename T>(Lane<T>& x) -> T { return saturating_shift_left<T>(x, count_in<Count>(x.m), Rounds); };

inline constexpr auto saturating_shift_to_unsigned = []<typename T>(Lane<T>& x) -> T {
    return saturating_shift_left<std::make_unsigned_t<T>>(x, count_in<std::int8_t>(x.m), false);
};

/// For unsigned lanes: the bits that the shift empties are kept from the destination.
inline constexpr auto shift_and_insert = []<typename T>(Lane<T>& x) -> T {
    const std::int64_t count = count_in<std::int8_t>(x.m);
    return shift_left(x.n, count, false) | (x.d & ~shift_left(std::numeric_limits<T>::max(), count, false));
};

enum class Narrowing : std::uint8_t { Truncate, Saturate, SaturateToUnsigned };

/// Shifts `n` right, and gives half as many bits.
template <Narrowing How, typename T>
std::make_unsigned_t<Narrower<T>> narrow(Lane<T>& lane, int count, bool rounds) {
    const Wide<T> exact = shift_right<Wide<T>>(lane.n, count, rounds);
    if constexpr (How == Narrowing::Truncate) {
        return exact;
    } else if constexpr (How == Narrowing::Saturate) {
        return lane.template saturate<Narrower<T>>(exact);
    } else {
        return lane.template saturate<std::make_unsigned_t<Narrower<T>>>(exact);
    }
}

/// A complex number is a pair of lanes, with the real part first. Multiplying by one part of `n` and rotating by some
/// quarter turns takes, for the result's lane, these lanes of the sources, and perhaps negates the product.
struct ComplexTerm {
    ComplexTerm(unsigned lane, unsigned quarter_turns)
        : n((lane & ~1U) | (quarter_turns & 1)), m(lane ^ (quarter_turns & 1)),
          negates(lane % 2 == 0 ? quarter_turns == 1 || quarter_turns == 2 : quarter_turns >= 2) {}

    unsigned n;
    unsigned m;
    bool negates;
};

/// Calls `function.operator()<T>()` for the type of `1 << size` bytes, which must be from `Smallest` to `Largest`.
template <bool Signed, unsigned Smallest, unsigned Largest, typename Function>
void with_type(unsigned size, const Function& function) {
    if constexpr (Smallest < Largest) {
        if (size != Largest) {
            return with_type<Signed, Smallest, Largest - 1>(size, function);
        }
    }
    function.template operator()<Resized<std::conditional_t<Signed, int, unsigned>, 1U << Largest>>();
}

} // namespace emucov::arm::lanes
