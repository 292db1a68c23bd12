#pragma once

#include "support/files.hpp"

#include <cstddef>
#include <cstdint>

namespace emucov {

/// An instruction word, read the way that the architecture manuals write its fields.
class Bits {
public:
    constexpr explicit Bits(std::uint32_t value) : value_(value) {}

    /// Bits `high` down to `low`.
    [[nodiscard]] constexpr std::uint32_t operator()(unsigned high, unsigned low) const {
        return (value_ >> low) & (~std::uint32_t{0} >> (31 - high + low));
    }
    [[nodiscard]] constexpr bool operator[](unsigned bit) const { return ((value_ >> bit) & 1) != 0; }
    [[nodiscard]] constexpr bool matches(std::uint32_t mask, std::uint32_t pattern) const {
        return (value_ & mask) == pattern;
    }
    [[nodiscard]] constexpr std::uint32_t value() const { return value_; }

private:
    std::uint32_t value_;
};

constexpr std::int64_t sign_extend(std::uint64_t value, unsigned width) {
    return static_cast<std::int64_t>(value << (64 - width)) >> (64 - width);
}

/// The first `size` bytes, which must be there, as a number.
constexpr std::uint32_t little_endian(Bytes bytes, std::size_t size) {
    std::uint32_t value = 0;
    for (std::size_t index = 0; index < size; ++index) {
        value |= std::uint32_t{bytes[index]} << (8 * index);
    }
    return value;
}

} // namespace emucov
