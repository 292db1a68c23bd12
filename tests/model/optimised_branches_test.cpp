// Optimised conditions whose code is easily read the wrong way round. Each outcome is worked out from the source.

#include "tests/model/marked_verdicts.hpp"

namespace emucov::test {
namespace {

/// Each letter stands for a condition of the line: `T` or `F` if it only had that outcome, `-` if it was not reached.
void expect_no_other_outcomes(const Model& model, const std::string& marker, std::string_view happened) {
    const std::vector<Branch> branches = line_with(model, marker).branches;
    ASSERT_EQ(branches.size(), happened.size()) << marker;
    for (std::size_t index = 0; index < branches.size(); ++index) {
        const Branch& branch = branches[index];
        SCOPED_TRACE(marker + ": " + branch.text);
        if (branch.labels[0] == "one way") {
            EXPECT_NE(happened[index], '-');
            continue;
        }
        for (const std::size_t side : {0, 1}) {
            const bool has_happened = happened[index] == "TF"[side];
            EXPECT_TRUE(has_happened ? branch.outcomes[side] != 0 || branch.undecided[side]
                                     : branch.outcomes[side] == 0);
        }
    }
}

TEST(OptimisedBranches, AConditionalTailCallStandsForTheStatementThatMakesIt) {
    const Model model = measure_built_by({"clang-19", "-Os"}, "main.c", R"(
volatile int sink;
#define OWN __attribute__((noinline))
OWN int send(int value) { return sink = value; }
OWN int taken(int a, int b) {
    if (a > b) // taken
        return send(a); // ran
    return 9; // missed
}
OWN int skipped(int a, int b) {
    if (a < b) // skipped
        return send(a); // missed
    return 8; // ran
}
int main(void) { return taken(sink + 2, sink) + skipped(sink + 2, sink) - 10; }
)");
    expect_marked_verdicts(model);
    EXPECT_EQ(line_with(model, "// taken").branches.at(0).outcomes, (Counts{1, 0}));
    EXPECT_EQ(line_with(model, "// skipped").branches.at(0).outcomes, (Counts{0, 1}));
}

TEST(OptimisedBranches, TheSelectsOfSeveralBitTestsEachBelongToTheirGuard) {
    const Model model = measure_built_by({"gcc", "-O2"}, "main.c", R"(
__attribute__((noipa)) int translate(unsigned flags, int result) {
    if (flags & 2) // first
        result |= 64; // ran
    if (flags & 16) // second
        result += 3; // missed
    if (flags & 4) // third
        result ^= 9; // ran
    return result;
}
int main(void) { return translate(6, 0) + translate(2, 0) - 137; }
)");
    expect_marked_verdicts(model);
    EXPECT_EQ(outcomes_on(model, "// first"), (Outcomes{{2, 0}}));
    EXPECT_EQ(outcomes_on(model, "// second"), (Outcomes{{0, 2}}));
    EXPECT_EQ(outcomes_on(model, "// third"), (Outcomes{{1, 1}}));
}

TEST(OptimisedBranches, HaveNoOutcomeThatNeverHappened) {
    const std::string source = R"(
volatile int zero;
int global;
#define OWN __attribute__((noipa))
OWN int wide(int a, long long b) {
    int result = 9;
    if (b != a - 1) result = -1; // wide
    return result;
}
OWN int nested(int a, int b, int* p) {
    int value = *p > a ? a - *p : (a != global ? *p & b : wide(*p, 0)); // nested
    return value + 9;
}
OWN int converted(int a, int* p, long long b) {
    return global >= *p ? a - 2 : b; // converted
}
int main(void) {
    int one = zero + 1, minus = zero - 1;
    wide(zero, 5);
    nested(zero + 2, 3, &one);
    converted(1, &minus, 2);
    return 0;
}
)";
    for (const Arguments& compiler :
         {Arguments{"gcc", "-O2"}, Arguments{"g++", "-Og"}, Arguments{"arm-linux-gnueabihf-gcc", "-static", "-Og"}}) {
        SCOPED_TRACE(compiler.front());
        const Model model = measure_built_by(compiler, "main.c", source);
        expect_no_other_outcomes(model, "// wide", "T");
        expect_no_other_outcomes(model, "// nested", "FT");
        expect_no_other_outcomes(model, "// converted", "T");
    }
}

} // namespace
} // namespace emucov::test
