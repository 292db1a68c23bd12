#pragma once

// IEEE 754 arithmetic with Arm's NaNs, flushing and exception flags, from the SoftFloat library inside Unicorn. A
// number is its bits: std::uint16_t is half precision, std::uint32_t single and std::uint64_t double.

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

namespace emucov::arm::fp {

using Half = std::uint16_t;
using Single = std::uint32_t;
using Double = std::uint64_t;

enum class Rounding : std::int8_t { NearestEven, Down, Up, ToZero, TiesAway, ToOdd };
enum class Relation : int { Less = -1, Equal, Greater, Unordered };

enum Flag : std::uint8_t { Invalid = 1, Overflow = 8, Underflow = 16, Inexact = 32, InputDenormal = 64 };

/// QEMU's float_status.
struct FloatStatus {
    std::int8_t detect_tininess;
    Rounding rounding;
    std::uint8_t flags;
    std::int8_t extended_precision;
    bool flush_to_zero;
    bool flush_inputs_to_zero;
    bool default_nan_mode;
    bool snan_bit_is_one;
};

#define EMUCOV_SOFTFLOAT_FUNCTIONS(Type, name)                                                                         \
    Type soft_add(Type, Type, FloatStatus&) asm(name "_add_arm");                                                      \
    Type soft_sub(Type, Type, FloatStatus&) asm(name "_sub_arm");                                                      \
    Type soft_mul(Type, Type, FloatStatus&) asm(name "_mul_arm");                                                      \
    Type soft_muladd(Type, Type, Type, int negations, FloatStatus&) asm(name "_muladd_arm");                           \
    Type divide(Type, Type, FloatStatus&) asm(name "_div_arm");                                                        \
    Type square_root(Type, FloatStatus&) asm(name "_sqrt_arm");                                                        \
    Type max(Type, Type, FloatStatus&) asm(name "_max_arm");                                                           \
    Type min(Type, Type, FloatStatus&) asm(name "_min_arm");                                                           \
    Type max_number(Type, Type, FloatStatus&) asm(name "_maxnum_arm");                                                 \
    Type min_number(Type, Type, FloatStatus&) asm(name "_minnum_arm");                                                 \
    Type round_to_int(Type, FloatStatus&) asm(name "_round_to_int_arm");                                               \
    Relation compare(Type, Type, FloatStatus&) asm(name "_compare_arm");                                               \
    Relation compare_quiet(Type, Type, FloatStatus&) asm(name "_compare_quiet_arm");                                   \
    std::int16_t to_int16(Type, int rounding, int scale, FloatStatus&) asm(name "_to_int16_scalbn_arm");               \
    std::int32_t to_int32(Type, int rounding, int scale, FloatStatus&) asm(name "_to_int32_scalbn_arm");               \
    std::uint16_t to_uint16(Type, int rounding, int scale, FloatStatus&) asm(name "_to_uint16_scalbn_arm");            \
    std::uint32_t to_uint32(Type, int rounding, int scale, FloatStatus&) asm(name "_to_uint32_scalbn_arm");

EMUCOV_SOFTFLOAT_FUNCTIONS(Half, "float16")
EMUCOV_SOFTFLOAT_FUNCTIONS(Single, "float32")
EMUCOV_SOFTFLOAT_FUNCTIONS(Double, "float64")
#undef EMUCOV_SOFTFLOAT_FUNCTIONS

Half int_to_half(std::int64_t, int scale, FloatStatus&) asm("int64_to_float16_scalbn_arm");
Single int_to_single(std::int64_t, int scale, FloatStatus&) asm("int64_to_float32_scalbn_arm");
/// Without `ieee`, half precision is Arm's alternative format, which has no infinities or NaNs.
Single soft_to_single(Half, bool ieee, FloatStatus&) asm("float16_to_float32_arm");
Half soft_to_half(Single, bool ieee, FloatStatus&) asm("float32_to_float16_arm");
Single to_single(Double, FloatStatus&) asm("float64_to_float32_arm");
Double to_double(Single, FloatStatus&) asm("float32_to_float64_arm");

template <typename F>
constexpr unsigned fraction_bits = sizeof(F) == 2 ? 10 : (sizeof(F) == 4 ? 23 : 52);
template <typename F>
constexpr F sign_bit = F{1} << (8 * sizeof(F) - 1);
template <typename F>
constexpr F quiet_bit = F{1} << (fraction_bits<F> - 1);
template <typename F>
constexpr F infinity = sign_bit<F> - (F{1} << fraction_bits<F>);
template <typename F>
constexpr F default_nan = infinity<F> | quiet_bit<F>;

template <typename F>
constexpr F negate(F value) {
    return value ^ sign_bit<F>;
}
template <typename F>
constexpr F absolute(F value) {
    return value & (sign_bit<F> - 1);
}
template <typename F>
constexpr bool is_nan(F value) {
    return absolute(value) > infinity<F>;
}
template <typename F>
constexpr bool is_signalling(F value) {
    return is_nan(value) && (value & quiet_bit<F>) == 0;
}
template <typename F>
constexpr bool is_denormal(F value) {
    return absolute(value) != 0 && (value & infinity<F>) == 0;
}

/// Whether a result that the host computed is the guest's too, and raises no new flag: rounding is to nearest,
/// "inexact" is raised already, no input is denormal, and the result is a normal number.
template <typename... Inputs>
[[gnu::always_inline]] inline bool host_agrees(float result, const FloatStatus& status, Inputs... inputs) {
    return (status.flags & Inexact) != 0 && status.rounding == Rounding::NearestEven && !(is_denormal(inputs) || ...) &&
           std::abs(result) > std::numeric_limits<float>::min() &&
           std::abs(result) <= std::numeric_limits<float>::max();
}

template <typename F>
F add(F left, F right, FloatStatus& status) {
    if constexpr (std::is_same_v<F, Single>) {
        const float result = std::bit_cast<float>(left) + std::bit_cast<float>(right);
        if (host_agrees(result, status, left, right)) {
            return std::bit_cast<F>(result);
        }
    }
    return soft_add(left, right, status);
}

template <typename F>
F subtract(F left, F right, FloatStatus& status) {
    return is_nan(right) ? soft_sub(left, right, status) : add(left, negate(right), status);
}

template <typename F>
F multiply(F left, F right, FloatStatus& status) {
    if constexpr (std::is_same_v<F, Single>) {
        const float result = std::bit_cast<float>(left) * std::bit_cast<float>(right);
        if (host_agrees(result, status, left, right)) {
            return std::bit_cast<F>(result);
        }
    }
    return soft_mul(left, right, status);
}

/// `left * right + addend`, rounded once.
template <typename F>
F multiply_add(F left, F right, F addend, FloatStatus& status) {
    if constexpr (std::is_same_v<F, Single>) {
        const float result =
            std::fma(std::bit_cast<float>(left), std::bit_cast<float>(right), std::bit_cast<float>(addend));
        if (host_agrees(result, status, left, right, addend)) {
            return std::bit_cast<F>(result);
        }
    }
    return soft_muladd(left, right, addend, 0, status);
}

/// Runs an operation with a changed copy of the status, and keeps only the flags that it raised.
template <typename Change, typename Operation>
auto with_changed(FloatStatus& status, Change change, Operation operation) {
    FloatStatus changed = status;
    change(changed);
    const auto result = operation(changed);
    status.flags = changed.flags;
    return result;
}

/// A conversion never flushes its half-precision side to zero.
inline Single to_single(Half value, bool ieee, FloatStatus& status) {
    return with_changed(
        status, [](FloatStatus& changed) { changed.flush_inputs_to_zero = false; },
        [&](FloatStatus& changed) { return soft_to_single(value, ieee, changed); });
}

inline Half to_half(Single value, bool ieee, FloatStatus& status) {
    return with_changed(
        status, [](FloatStatus& changed) { changed.flush_to_zero = false; },
        [&](FloatStatus& changed) { return soft_to_half(value, ieee, changed); });
}

/// Only `exact` raises "inexact".
template <typename F>
F round_to_integral(F value, Rounding rounding, bool exact, FloatStatus& status) {
    FloatStatus changed = status;
    changed.rounding = rounding;
    changed.flags = 0;
    const F result = round_to_int(value, changed);
    status.flags |= exact ? changed.flags : changed.flags & ~Inexact;
    return result;
}

/// Converts to a fixed-point number of 16 or 32 bits, which is extended to 32. A NaN gives 0.
template <typename F>
std::uint32_t to_fixed(F value, unsigned width, bool is_unsigned, int fraction, Rounding rounding,
                       FloatStatus& status) {
    if (is_nan(value)) {
        status.flags |= Invalid;
        return 0;
    }
    const int mode = static_cast<int>(rounding);
    if (width == 16) {
        return is_unsigned ? to_uint16(value, mode, fraction, status) : to_int16(value, mode, fraction, status);
    }
    return is_unsigned ? to_uint32(value, mode, fraction, status) : to_int32(value, mode, fraction, status);
}

template <typename F>
F from_fixed(std::int64_t value, int fraction, FloatStatus& status) {
    if constexpr (std::is_same_v<F, Half>) {
        return int_to_half(value, -fraction, status);
    } else {
        return int_to_single(value, -fraction, status);
    }
}

} // namespace emucov::arm::fp
