// The limits of docs/limits.md, tried on the real executable.

#include "profile/compression.hpp"
#include "support/files.hpp"
#include "tests/support/guests.hpp"

#include <gmock/gmock.h>

namespace emucov::test {
namespace {

using testing::HasSubstr;

Guest freestanding(const Toolchain& toolchain, const std::string& source, const Arguments& flags = {}) {
    return build_c(toolchain, source, Arguments{"-static", "-nostdlib"} + flags);
}

void expect_refusal(const Arguments& arguments, int status, const std::string& cause) {
    const Finished finished = emucov(arguments);
    EXPECT_EQ(finished.status, status) << testing::PrintToString(arguments);
    EXPECT_THAT(finished.err, HasSubstr(cause));
}

TEST(Limits, OfFilesAreFoundWithoutReadingThem) {
    // All but its start is a hole, which takes no room.
    const std::filesystem::path huge = write_scratch("huge", "{");
    resize_file(huge, (std::uint64_t{32} << 30) + 1);
    for (const std::string command : {"run", "static", "locstats"}) {
        expect_refusal({command, huge}, 126, "past the limit of 32 GiB");
    }
    expect_refusal({"report", huge}, 125, "past the limit of 1 GiB");
    expect_refusal({"diff", huge, huge}, 125, "past the limit of 4 GiB");
    remove(huge);

    expect_refusal({"report", "/dev/zero"}, 125, "it is a device");
    expect_refusal({"diff", "/dev/zero", "/dev/zero"}, 125, "it is a device");
}

TEST(Limits, OfASegmentIsTheAddressSpace) {
    const Guest guest = freestanding(x86_64(), "char array[1L << 41]; void _start(void) {}", {"-mcmodel=large"});
    expect_refusal({"run", guest.program}, 126, "the limit is 1 TiB");
}

TEST(Limits, OfCallsEndsTheRunAndKeepsItsCounts) {
    // The program brings a stack that is large enough, and never touches it.
    const Guest guest = freestanding(aarch64(), R"(
        __asm__(".global _start; _start: ldr x0, =top; mov sp, x0; bl deeper;"
                ".type deeper, %function; deeper: sub sp, sp, #16; bl deeper; ret;"
                ".bss; .skip 1 << 29; top: .text");)");
    expect_refusal({"run", "--world=linux", guest.program}, 125, "nested past the limit of 16,777,216");
    EXPECT_EQ(emucov({"report", "-q"}).status, 0);
}

TEST(Limits, OfACache) {
    for (const std::string cache : {"--LL=2147483648,16,64", "--LL=1048576,2048,64"}) {
        expect_refusal({"run", cache, "/bin/true"}, 125, "past the limit");
    }
}

TEST(Limits, AProfileMayNotClaimFarMoreThanItsSize) {
    // A zstd header that promises 512 MiB, and an empty last block.
    write_scratch("claim.emucov", std::string("\x28\xb5\x2f\xfd\xa0\0\0\0\x20\x01\0\0", 12));
    expect_refusal({"report", "claim.emucov"}, 125, "it claims to hold 536870912 bytes");
}

TEST(Limits, AProfileThatRepeatsItselfIsNoSuchClaim) {
    const std::string sizes_of_straight_code(20'000'000, '4');
    EXPECT_TRUE(decompress(compress(sizes_of_straight_code)) == sizes_of_straight_code);
}

} // namespace
} // namespace emucov::test
