// emucov runs guests only on the build of Unicorn that it was verified against.

#include "tests/support/recording.hpp"

#include <dlfcn.h>

#include <fstream>

namespace emucov::test {
namespace {

using testing::HasSubstr;

TEST(Verification, AcceptsAStrippedCopyOfUnicornAndRefusesItOnceItIsPatched) {
    Dl_info library{};
    ASSERT_NE(dladdr(dlsym(RTLD_NEXT, "arm_gen_test_cc_arm"), &library), 0);
    const std::filesystem::path copy = scratch() / "libunicorn.so.2";
    output_of({"strip", "-o", copy, library.dli_fname});
    const Launch launch{.environment = {"LD_PRELOAD=" + copy.string(),
                                        "XDG_CACHE_HOME=" + (scratch() / "cache").string(),
                                        "ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0"}};
    const Guest guest = build_c(thumb(), "int main(void) { return 7; }", {"-static"});
    EXPECT_EQ(emucov({"run", guest.program}, launch).status, 7);
    EXPECT_FALSE(std::filesystem::is_empty(scratch() / "cache/emucov/verified"));
    EXPECT_EQ(emucov({"run", guest.program}, launch).status, 7);

    // The function becomes a bare `ret`. In this library, an address in the code is also its offset in the file.
    std::fstream(copy).seekp(static_cast<char*>(library.dli_saddr) - static_cast<char*>(library.dli_fbase)).put('\xc3');
    const Finished refused = emucov({"run", guest.program}, launch);
    EXPECT_EQ(refused.status, 125);
    EXPECT_THAT(refused.err, HasSubstr(copy.string() + " is not the build that emucov was verified against"));
}

} // namespace
} // namespace emucov::test
