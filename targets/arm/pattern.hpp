#pragma once

#include "targets/bits.hpp"

#include <cstdint>
#include <stdexcept>

namespace emucov::arm {

/// An encoding as the architecture manuals draw it, from bit 31 down. '0' and '1' are fixed bits, '.' is a bit of an
/// operand, and spaces are for the reader.
struct Pattern {
    consteval Pattern(const char* text) {
        unsigned count = 0;
        for (; *text != '\0'; ++text) {
            if (*text != ' ') {
                mask = mask << 1 | (*text != '.' ? 1 : 0);
                value = value << 1 | (*text == '1' ? 1 : 0);
                ++count;
            }
        }
        if (count != 32) {
            throw std::logic_error("a pattern has 32 bits");
        }
    }

    [[nodiscard]] constexpr bool matches(Bits bits) const { return bits.matches(mask, value); }

    std::uint32_t mask = 0;
    std::uint32_t value = 0;
};

} // namespace emucov::arm
