// Verdicts that depend on what a jump or a select compares. Each guest says in its comments what ran.

#include "report/source/constants.hpp"
#include "support/text.hpp"
#include "tests/model/marked_verdicts.hpp"
#include "tests/support/firmware.hpp"

namespace emucov::test {
namespace {

std::optional<std::int64_t> value_of(std::string_view text) {
    return evaluate_constant(split(text, ' '), [](std::string_view name) {
        return name == "FIVE" ? std::optional<std::int64_t>(5) : std::nullopt;
    });
}

TEST(Constants, AreEvaluatedAsInC) {
    EXPECT_EQ(value_of("1 << 4 | FIVE"), 1 << 4 | 5);
    EXPECT_EQ(value_of("( unsigned char ) 0x1Fu - 010 * 2"), 0x1F - 010 * 2);
    EXPECT_EQ(value_of("- ( Kind :: FIVE + 1 )"), -6);
    EXPECT_EQ(value_of(R"('\n' + '\x41' + '\0' + 'a')"), '\n' + '\x41' + 'a');
    EXPECT_EQ(value_of("FIVE / 2 == 2 && ! ( 8 >> 4 ) ? 7 % 4 : 9"), 3);
    for (const char* unknown : {"SIX", "1.5", "( 1", "1 +", "1 / 0", "- 1 < 2U", "'ab'", "'", ""}) {
        EXPECT_EQ(value_of(unknown), std::nullopt) << unknown;
    }
}

/// Checks a guest in optimised builds for all architectures, by both compilers.
void expect_marked_verdicts_everywhere(const std::string& source) {
    expect_marked_verdicts(measure_built_by({"clang-19", "-O2"}, "main.c", source));
    for (const Toolchain& toolchain : {x86_64(), aarch64(), thumb()}) {
        SCOPED_TRACE(toolchain.name);
        expect_marked_verdicts(measure(build_c(toolchain, source, {"-Os"})));
    }
}

TEST(Comparisons, TellWhichWayASelectWent) {
    expect_marked_verdicts_everywhere(R"(
volatile int zero, seven = 7, sink;
__attribute__((noinline)) int width_of(int asked, int usual) {
    if (asked == 0)
        asked = usual; // missed
    return asked;
}
__attribute__((noinline)) int level_of(int load, int low, int high) {
    if (load > 3)
        return high; // ran
    return low; // missed
}
int main(void) { sink = width_of(seven, zero) + level_of(seven, zero, seven); }
)");
}

TEST(Comparisons, DoNotTakeAValueAtTheLimitForOneThatWasClamped) {
    const Model model = measure_built_by({"clang-19", "-O2"}, "main.c", R"(
volatile unsigned inputs[] = {3, 17}, sink;
__attribute__((noinline)) unsigned limited(unsigned digits) {
    if (digits > 17)
        digits = 17; // never
    return digits;
}
int main(void) { sink = limited(inputs[0]) + limited(inputs[1]); }
)");
    EXPECT_EQ(count_of(model, "// never"), 0);
}

TEST(Comparisons, AreSeenThroughMacrosThatHaveNoDecision) {
    expect_marked_verdicts_everywhere(R"(
#define IS(text, letter) ((text)[0] == (char)(letter))
volatile int sink;
__attribute__((noinline)) void scan(const char *text) {
    if (IS(text, '#') || IS(text, ',')
        || IS(text, '[') || IS(text, ']') // ran
        || IS(text, '{') || IS(text, '}') // ran
        || IS(text, '&') || IS(text, '*') || IS(text, '!') || IS(text, '|')) // ran
        sink = 1; // missed
    sink = 2;
}
const char *volatile input = "x5B";
int main(void) { scan(input), scan(input + 1), scan(input + 2); }
)");
}

TEST(Comparisons, TellWhichCasesAValueCanHaveChosen) {
    expect_marked_verdicts_everywhere(R"(
enum kind { NUMBER = 3, WORD = 90, SPACE = 1400 };
#define END (5 << 12)
volatile int input[] = {'\t', 'q', WORD, END}, sink;
__attribute__((noinline)) void note(int value) { sink = value; }
__attribute__((noinline)) void scan(int c) {
    if (c == ' ') {
        note(1); // missed
    } else if (c == '\t') {
        note(1); // ran
    } else if (c >= '0' && c <= '9') {
        note(1); // missed
    } else {
        sink = c; // ran
    }
}
__attribute__((noinline)) void release(int kind) {
    switch (kind) {
    case NUMBER:
        note(5); // missed
        break;
    case WORD:
        note(5); // ran
        break;
    case SPACE:
        sink = 2; // missed
        break;
    case END:
        sink = 2; // ran
        break;
    }
    sink = 0;
}
int main(void) {
    scan(input[0]);
    scan(input[1]);
    release(input[2]);
    release(input[3]);
}
)");
}

TEST(Verdicts, TwoJumpsAtOneOperatorAreNotARoundOfTheLoop) {
    expect_marked_verdicts_everywhere(R"(
#define AT(offset) (text[(offset)])
#define _T(character) character
const char *volatile input = "word";
volatile unsigned sink, four = 4;
__attribute__((noinline)) void skip_blanks(const char *text, unsigned at, unsigned end) {
    while (at < end && AT(at) == _T(' ')) // ran
        at++; // missed
    sink = at;
}
int main(void) { skip_blanks(input, 0, four); }
)");
}

TEST(Verdicts, AJumpDoesNotStandForAConditionThatASelectTestsAfterIt) {
    expect_marked_verdicts(measure(build_firmware(cortex_m4(), {{"main.c", R"(
__attribute__((noipa)) int choose(int a, int b) {
    if (a == 7 || b != -1)
        return 51; // ran
    return 2; // missed
}
int main(void) { return choose(7, 0) - choose(1, 0); }
)"}},
                                                  {"-Os"})));
}

TEST(Verdicts, EachConditionOfAnArgumentHasItsOwnJumpWithoutAnOptimiser) {
    const Model model = measure(build_c(aarch64(), R"(
volatile int sink;
int same(int value) { return value; }
void note(int value) { sink = value; }
void test(int a, int b, int c) {
    note(((a == 7 && same(b)) || c > 3)); // three conditions
}
int main(void) { test(1, 0, 0); return 0; }
)",
                                        {"-O0"}));
    std::vector<Counts> outcomes;
    for (const Branch& branch : line_with(model, "// three conditions").branches) {
        outcomes.push_back(branch.outcomes);
    }
    EXPECT_EQ(outcomes, (std::vector<Counts>{{0, 1}, {0, 0}, {0, 1}}));
}

TEST(Verdicts, AVariableInALoopsTestHasItsOutcomesWithClang) {
    const Model model = measure_built_by({"clang-19"}, "main.c", R"(
volatile int sink;
void wait_for(int a, int b) {
    while (!(a && b)) { // two variables
        sink = 1;
        break;
    }
}
int main(void) { wait_for(1, 1); wait_for(1, 1); wait_for(1, 0); }
)");
    const Line line = line_with(model, "// two variables");
    EXPECT_EQ(line.branches.at(0).outcomes, (Counts{3, 0}));
    EXPECT_EQ(line.branches.at(1).outcomes, (Counts{2, 1}));
}

TEST(Verdicts, MergedConditionsCoverNoOutcomeThatNeverCameUp) {
    const std::string source = R"(
volatile int sink;
__attribute__((noipa)) void test(int a, int b, int c) {
    if ((a & 4) || !b || (c & 4)) // only the first is evaluated
        sink = 1;
}
int main(void) { test(4, 1, 0); test(4, 1, 0); return 0; }
)";
    for (const Toolchain& toolchain : {x86_64(), aarch64(), thumb()}) {
        const Line line = line_with(measure(build_c(toolchain, source, {"-O2"})), "// only the first");
        EXPECT_EQ(line.branches.at(0).outcomes.at(1), 0) << toolchain;
        EXPECT_EQ(line.branches.at(1).outcomes, (Counts{0, 0})) << toolchain;
        EXPECT_EQ(line.branches.at(2).outcomes, (Counts{0, 0})) << toolchain;
    }
}

TEST(Verdicts, AMacroThatBringsItsOwnCasesCanBeReached) {
    expect_marked_verdicts_everywhere(R"(
#define DIGIT_CASES(step) case '0': case '1': sink += step; break;
volatile int sink, one = '1';
__attribute__((noinline)) void scan(int c) {
    switch (c) {
        DIGIT_CASES(3) // ran
    case 'x':
        sink = 9; // missed
        break;
    }
}
int main(void) { scan(one); }
)");
}

TEST(Verdicts, AnArithmeticRoutineIsNoCallOfTheSource) {
    const Model model = measure(build_firmware(cortex_m0(), {{"main.c", R"(
volatile double one = 1, two = 2;
volatile int sink;
static int is_near(double a, double b) {
    double larger = a > b ? a : b; // ran
    return a - b <= larger * 0.01; // ran
}
int main(void) {
    if (is_near(two, one))
        sink = 1; // missed
    return 0;
}
)"}},
                                               {"-Os"}));
    expect_marked_verdicts(model);
}

TEST(Verdicts, AVectorStoreWithoutAnActiveLaneIsMissed) {
    expect_marked_verdicts(measure(build_c(aarch64(), R"(
float in[100], out[100];
__attribute__((noipa)) void scale(int count) {
    for (int index = 0; index < count; ++index)
        if (in[index] > 3) // ran
            out[index] = in[index] * 2; // missed
}
int main(void) { scale(99); }
)",
                                           {"-O3", "-march=armv9-a"})));
}

TEST(Verdicts, AVectorisedArmThatNoLaneTookIsNotCovered) {
    const std::string source = R"(
int a[300], b[300], c[300];
volatile int length = 259, sink;
__attribute__((noinline)) int count(int n) {
    int found = 0;
    for (int i = 0; i < n; i++)
        if (a[i] == -5)
            found++; // counts
    return found;
}
__attribute__((noinline)) void blend(int n) {
    for (int i = 0; i < n; i++)
        if (a[i] < 0)
            c[i] = b[i] + 9; // blends
        else
            c[i] = a[i] ^ 3;
}
__attribute__((noinline)) void sort(int n) {
    for (int i = 0; i < n; i++)
        if (a[i] >= 0)
            c[i] = 1;
        else
            b[i] = 2; // sorts
}
int main(void) { sink = count(length); blend(length); sort(length); }
)";
    const auto check = [](const Model& model) {
        for (const char* marker : {"// counts", "// blends", "// sorts"}) {
            EXPECT_EQ(count_of(model, marker), 0) << marker;
        }
        EXPECT_NE(count_of(model, "a[i] == -5"), 0);
    };
    check(measure_built_by({"clang-19", "-O3", "-march=x86-64-v3"}, "main.c", source));
    check(measure_built_by({"clang-19", "-O3", "--target=aarch64-linux-gnu", "-march=armv9-a", "-static"}, "main.c",
                           source));
    check(measure(build_rdimon(cortex_m55(), {{"main.c", source}}, {"-O3"})));
    write_scratch("main.c", source);
    output_of(
        {"clang-19", "-O3", "-g", "--target=arm-none-eabi", "-mcpu=cortex-m55", "-mfloat-abi=hard", "-c", "main.c"});
    output_of(
        {"arm-none-eabi-gcc", "-mcpu=cortex-m55", "-mfloat-abi=hard", "--specs=rdimon.specs", "main.o", "-o", "m55"});
    check(measure(guest_in_scratch("m55")));
}

TEST(Verdicts, AnArmThatOnlyVectorLanesTookIsNotMissed) {
    for (const std::string length : {"256", "259"}) {
        const Model model = measure_built_by({"gcc", "-O3", "-march=x86-64-v3", "-DLENGTH=" + length}, "main.c", R"(
int a[300] = {[7] = -1}, b[300], c[300];
volatile int length = LENGTH;
__attribute__((noipa)) void scale(int n) {
    for (int i = 0; i < n; i++)
        if (a[i] < 0)
            c[i] = b[i] * 3;
}
int main(void) { scale(length); }
)");
        EXPECT_NE(line_with(model, "a[i] < 0").state(), LineState::Missed) << length;
        EXPECT_NE(line_with(model, "b[i] * 3").state(), LineState::Missed) << length;
    }
}

TEST(Verdicts, NothingIsUndecidedWithoutAnOptimiser) {
    const Model model = measure_built_by({"gcc"}, "main.c", R"(
volatile int zero, sink;
int main(void) {
    int err = zero;
    if (err) {
        goto out; // no statement
    }
out:
    sink = 1; // ran
    return 0;
}
)");
    expect_marked_verdicts(model);
    EXPECT_EQ(model.totals.lines, (Ratio{4, 4}));
}

} // namespace
} // namespace emucov::test
