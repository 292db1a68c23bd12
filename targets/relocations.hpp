#pragma once

#include <cstdint>

namespace emucov {

/// A kind of relocation in object files. Each architecture lists those that debug information, calls, jumps and jump
/// tables use, which is all that reading an object's code needs. In its psABI, S is the symbol's address, A the addend
/// and P the address of the place that is relocated.
struct RelocationType {
    enum class Value : std::uint8_t {
        Absolute, ///< S + A
        Relative, ///< S + A - P
        Page,     ///< Page(S + A) - Page(P), for pages of 4 KiB
    };

    std::uint32_t number = 0;
    Value value = Value::Absolute;
    std::uint8_t size = 0; ///< Of the place, in bytes.
    /// Puts the value into the instruction at the place. Null if the place holds nothing but the value.
    std::uint32_t (*encode)(std::uint32_t instruction, std::uint32_t value) = nullptr;
    /// The reverse, for REL records, which keep their addend in the place.
    std::int64_t (*decode)(std::uint32_t instruction) = nullptr;
};

/// `word` with its bits `high` down to `low` replaced by the low bits of `field`.
constexpr std::uint32_t with_bits(std::uint32_t word, unsigned high, unsigned low, std::uint32_t field) {
    const std::uint32_t mask = (~std::uint32_t{0} >> (31 - high + low)) << low;
    return (word & ~mask) | (field << low & mask);
}

} // namespace emucov
