#pragma once

#include <cstdint>

namespace emucov {

/// Returns a mask of the low `count` bits, for a count from 0 to 64.
constexpr std::uint64_t low_bits(unsigned count) {
    return count >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << count) - 1;
}

} // namespace emucov
