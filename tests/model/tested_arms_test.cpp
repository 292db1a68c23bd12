// A `?:` whose arm the compiler tests with a jump. Each count is worked out from the guest's source.

#include "tests/model/marked_verdicts.hpp"

namespace emucov::test {
namespace {

TEST(TestedArms, DoNotCoverTheTestOfTheirChoiceInOptimisedCode) {
    for (const char* level : {"-Og", "-O2"}) {
        SCOPED_TRACE(level);
        const Model model = measure_built_by({"aarch64-linux-gnu-gcc", level, "-static"}, "main.c", R"(
volatile int sink;
__attribute__((noipa)) _Bool above(const int *p) { return p ? *p > 1 : 0; } // one condition
__attribute__((noipa)) _Bool within(const int *p) { return p ? *p > 0 && *p < 2 : 0; } // two conditions
int main(void) {
    for (int i = 0; i < 3; ++i)
        sink = above(&i) + within(&i);
}
)");
        for (const char* marker : {"// one condition", "// two conditions"}) {
            ASSERT_FALSE(line_with(model, marker).branches.empty());
            EXPECT_EQ(line_with(model, marker).branches.front().outcomes, (Counts{3, 0})) << marker;
        }
    }
}

} // namespace
} // namespace emucov::test
