// The examples, and a real test framework.

#include "support/files.hpp"
#include "tests/firmware/common.hpp"

namespace emucov::test {
namespace {

/// What a report says of the one part of the example that its tests miss: two lines and the function that they call.
testing::Matcher<std::string> shows_the_gap() {
    const unsigned line = line_of(read_file(source_path("examples/unit_test/frame.c")), "frame_abandon(decoder);");
    return testing::ContainsRegex("frame\\.c[^\n]* " + std::to_string(line) + "-" + std::to_string(line + 1));
}

TEST(Examples, Demo) {
    const Finished demo = run_command({source_path("examples/demo.sh"), emucov_path(), "out"});
    ASSERT_EQ(demo.status, 0) << demo;
    EXPECT_EQ(demo.err, "");
    const std::size_t second_half = demo.out.find("$ aarch64-linux-gnu-gcc");
    for (const std::string& half : {demo.out.substr(0, second_half), demo.out.substr(second_half)}) {
        EXPECT_THAT(half, HasSubstr("6 tests, 0 failures"));
        EXPECT_THAT(half, shows_the_gap());
    }
    EXPECT_THAT(demo.out, testing::ContainsRegex("byte \\^= 0x20;[^\n]*eor"));
}

TEST(Examples, Stm32) {
    const Finished run = run_command({source_path("examples/stm32/run.sh"), emucov_path(), "out"});
    ASSERT_EQ(run.status, 0) << run;
    EXPECT_THAT(run.out, HasSubstr("6 tests, 0 failures"));
    EXPECT_THAT(run.out, shows_the_gap());
    EXPECT_THAT(run.err, Not(HasSubstr("unknown peripheral")));

    const std::string image = scratch() / "out/stm32.elf";
    ASSERT_EQ(emucov({"run", "--learn-board", "learned.toml", image}).status, 0);
    for (const std::string& file : {source_path("examples/stm32/board.toml").string(), std::string("learned.toml")}) {
        EXPECT_THAT(record_once({image}, {"--board", file}).out, HasSubstr("6 tests, 0 failures"));
    }

    const Recording without_board = record({image});
    EXPECT_EQ(without_board.status, gave_up);
    EXPECT_THAT(without_board.err, HasSubstr("address = 0x40023800\n  follows = { 17 = 16, 25 = 24 }"));
}

TEST(Frameworks, DoctestWithExceptions) {
    const std::string source = R"(
        #define DOCTEST_CONFIG_IMPLEMENT
        #define DOCTEST_CONFIG_NO_POSIX_SIGNALS
        #define DOCTEST_CONFIG_NO_MULTITHREADING
        #define DOCTEST_CONFIG_COLORS_NONE
        #include "doctest.h"
        #include <stdexcept>
        #include <vector>
        extern "C" int getentropy(void*, size_t) { return -1; }
        extern "C" int parse(int digit) {
            if (digit > '9') throw std::out_of_range("not a digit");
            return digit - '0';
        }
        TEST_CASE("throws") { CHECK_THROWS_AS(parse('x'), std::out_of_range); CHECK(parse('4') == 4); }
        TEST_CASE("fails") { REQUIRE(std::vector<int>{parse('1')}.at(0) == 2); parse('2'); }
        TEST_CASE("escapes") { parse('y'); }
        int main() { return doctest::Context().run(); })";
    const SourceFile header{"doctest.h", read_file("/usr/include/doctest/doctest.h")};
    const Guest guest = build_firmware(cortex_m3(), {{"main.cpp", source}, header}, {"-g1", "-D_DEFAULT_SOURCE"});
    const Finished qemu = run_on_qemu(cortex_m3(), guest);
    const Recording run = record(guest);
    EXPECT_EQ(run.status, 1) << run;
    EXPECT_EQ(run.out, qemu.out);
    EXPECT_THAT(run.out, HasSubstr("THREW exception: not a digit"));
    EXPECT_EQ(run.count_at("parse"), 4);
}

} // namespace
} // namespace emucov::test
