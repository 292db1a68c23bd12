#include "tests/support/random_code.hpp"

#include <array>

namespace emucov::test {

Code bytes_of(std::uint32_t word) {
    return {static_cast<std::uint8_t>(word), static_cast<std::uint8_t>(word >> 8),
            static_cast<std::uint8_t>(word >> 16), static_cast<std::uint8_t>(word >> 24)};
}

Code random_aarch64(std::mt19937& random) {
    constexpr std::uint32_t load_or_store = 0x08000000;
    return bytes_of(random() % 2 == 0 ? random() : (random() | load_or_store) & ~0x02000000U);
}

Code random_a32(std::mt19937& random) {
    return bytes_of(random() | 0xe0000000); // Unconditional.
}

Code random_thumb(std::mt19937& random) {
    return bytes_of(random() | (random() % 4 == 0 ? 0 : 0xe000));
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
