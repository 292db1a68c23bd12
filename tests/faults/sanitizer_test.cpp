#include "tests/support/process.hpp"

#include <gtest/gtest-spi.h>

namespace emucov::test {
namespace {

#ifdef EMUCOV_SANITIZED
TEST(Sanitizers, FailATestThatSeesNeitherTheStatusNorTheMessage) {
    // Opening the pipe waits until emucov reads it, and so until AddressSanitizer is there to report the signal.
    const std::string script = R"(mkfifo pipe; "$0" report pipe 2>/dev/null & exec 3>pipe; kill -SEGV $!; wait)";
    EXPECT_NONFATAL_FAILURE(output_of({"sh", "-c", script, emucov_path()}), "AddressSanitizer");
}
#endif

} // namespace
} // namespace emucov::test
