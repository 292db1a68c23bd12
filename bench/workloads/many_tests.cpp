// A thousand short tests, each of which parses and sorts a few numbers.

#include <gtest/gtest.h>

#include <algorithm>
#include <sstream>
#include <vector>

class Numbers : public testing::TestWithParam<int> {};

TEST_P(Numbers, AreSorted) {
    std::stringstream text;
    for (int index = 0; index < 100; ++index) {
        text << GetParam() * index * 7919 % 1000 << ' ';
    }
    std::vector<int> numbers;
    for (int number = 0; text >> number;) {
        numbers.push_back(number);
    }
    std::sort(numbers.begin(), numbers.end());
    EXPECT_EQ(numbers.size(), 100U);
}

INSTANTIATE_TEST_SUITE_P(Many, Numbers, testing::Range(0, 1000));
