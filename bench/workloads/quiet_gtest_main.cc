// Runs GoogleTest's tests without printing their times, so that every build prints the same.

#include <gtest/gtest.h>

int main(int count, char** arguments) {
    testing::InitGoogleTest(&count, arguments);
    GTEST_FLAG_SET(print_time, false);
    return RUN_ALL_TESTS();
}
