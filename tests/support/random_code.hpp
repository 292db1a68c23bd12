#pragma once

#include <cstdint>
#include <random>
#include <vector>

namespace emucov::test {

using Code = std::vector<std::uint8_t>;

Code bytes_of(std::uint32_t word);

// Random bytes that are fairly likely to start with an instruction.
Code random_aarch64(std::mt19937& random);
Code random_a32(std::mt19937& random);
Code random_thumb(std::mt19937& random);
Code random_x86(std::mt19937& random);

} // namespace emucov::test
