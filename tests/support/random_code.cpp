#include "tests/support/random_code.hpp"

#include <array>

namespace emucov::test {

namespace {

/// A word that has the value's bits where the mask has, for one of the pairs.
std::uint32_t random_word(std::mt19937& random, std::initializer_list<std::pair<std::uint32_t, std::uint32_t>> groups) {
    const auto [mask, value] = groups.begin()[random() % groups.size()];
    return (random() & ~mask) | value;
}

} // namespace

Code bytes_of(std::uint32_t word) {
    return {static_cast<std::uint8_t>(word), static_cast<std::uint8_t>(word >> 8),
            static_cast<std::uint8_t>(word >> 16), static_cast<std::uint8_t>(word >> 24)};
}

Code random_aarch64(std::mt19937& random) {
    // Anything; loads and stores; then the crowded corners of vectors, scalars, floating point, ciphers and integers.
    return bytes_of(random_word(random, {{0, 0},
                                         {0x0a000000, 0x08000000},
                                         {0x9f000000, 0x0e000000},
                                         {0x9f2e0c00, 0x0e200800},
                                         {0xde000000, 0x5e000000},
                                         {0xdf2e0c00, 0x5e200800},
                                         {0x7f200000, 0x1e200000},
                                         {0x7f207c00, 0x1e204000},
                                         {0x7f20fc00, 0x1e200000},
                                         {0xcfbe0c00, 0x4e280800},
                                         {0x3fe08000, 0x1ac00000},
                                         {0x7fffe000, 0x5ac00000}}));
}

Code random_a32(std::mt19937& random) {
    // Anything that is not conditional; media and multiplies; VFP; NEON.
    return bytes_of(random_word(random, {{0xe0000000, 0xe0000000},
                                         {0xe0000000, 0xe0000000},
                                         {0xfe000f10, 0xe6000f10},
                                         {0xfe000080, 0xe0000080},
                                         {0xef000c00, 0xee000800},
                                         {0xefb00c10, 0xeeb00800},
                                         {0xfe000000, 0xf2000000},
                                         {0xffb00810, 0xf3b00000}}));
}

Code random_thumb(std::mt19937& random) {
    // Likewise. The first halfword is the low one.
    return bytes_of(random_word(random, {{0, 0},
                                         {0xe000, 0xe000},
                                         {0xe000, 0xe000},
                                         {0xf000ff00, 0xf000fa00},
                                         {0xff00, 0xfb00},
                                         {0x0c00ef00, 0x0800ee00},
                                         {0x0c10efb0, 0x0800eeb0},
                                         {0xef00, 0xef00},
                                         {0x0810ffb0, 0xffb0}}));
}

Code random_x86(std::mt19937& random) {
    const std::array<Code, 6> prefixes{{{}, {}, {0x66}, {0x66}, {0xf3}, {0xf2}}};
    const std::array<Code, 7> maps{{{}, {}, {0x0f}, {0x0f}, {0x0f}, {0x0f, 0x38}, {0x0f, 0x3a}}};
    Code code = prefixes[random() % prefixes.size()];
    if (random() % 3 == 0) {
        code.push_back(0x40 + random() % 16);
    }
    const Code& map = maps[random() % maps.size()];
    code.insert(code.end(), map.begin(), map.end());
    code.push_back(random() % (map.size() == 2 && random() % 4 != 0 ? 0x44 : 0x100));
    while (code.size() < 15) {
        code.push_back(random());
    }
    return code;
}

} // namespace emucov::test
