#include "ring.hpp"

#include <gtest/gtest.h>

#include <thread>

TEST(Ring, KeepsTheOrder) {
    Ring ring;
    ring.push(1);
    ring.push(2);
    EXPECT_EQ(ring.pop(), 1);
    EXPECT_EQ(ring.pop(), 2);
}

TEST(Ring, IsFilledByTwoThreads) {
    Ring ring;
    const auto push_two = [&] { EXPECT_TRUE(ring.push(1) && ring.push(2)); };
    std::thread other(push_two);
    push_two();
    other.join();
    EXPECT_FALSE(ring.push(3));
}

TEST(RingDeathTest, AbortsIfEmpty) {
    EXPECT_DEATH(Ring().pop(), "empty ring");
}

TEST(RingDeathTest, AbortsIfEmptyInAFreshProcess) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    EXPECT_DEATH(Ring().pop(), "empty ring");
}
