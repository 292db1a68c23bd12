#include "profile/merge.hpp"

#include <gtest/gtest.h>

namespace emucov::test {
namespace {

/// Every kind of count, each another multiple of `unit`.
Profile profile_in(std::uint64_t unit) {
    const CacheMisses misses{unit, 2 * unit, 3 * unit, 4 * unit, 5 * unit, 6 * unit};
    const Cost cost{7 * unit, 8 * unit, 9 * unit, 10 * unit, 11 * unit, misses};
    return {.modules = {{.instructions = {{0, 13 * unit, 12 * unit, 4}},
                         .jumps = {{0, 4, 14 * unit}},
                         .misses = {{0, misses}}}},
            .calls = {{.count = 15 * unit, .inclusive = cost}},
            .stubs = {{.count = 16 * unit, .misses = misses}}};
}

// A merge that kept the larger count would be associative and commutative too.
TEST(Merging, AddsUpEveryCount) {
    Profile total = profile_in(1);
    merge(total, profile_in(100));
    EXPECT_TRUE(total == profile_in(101));
}

} // namespace
} // namespace emucov::test
