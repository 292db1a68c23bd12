// Macros that bring the cases of a switch. What ran is worked out from each guest's source and input.

#include "tests/model/marked_verdicts.hpp"

#include <fmt/format.h>

namespace emucov::test {
namespace {

using testing::ElementsAre;

const std::string guest = R"(
#define NAME(e) case e: return #e
#define STEP(e, n) case e: note(n); break;
#define ON(e) case e:
#define on(e) case e:
#define BOTH(a, b) ON(a) ON(b)
#define OTHERWISE default:
#define LIST(X) X(1) X(2) X(3)
#define AS_NAME(e) case e: return #e;
volatile int sink, one = 1;
__attribute__((noinline)) void note(int value) { sink += value; }
__attribute__((noinline)) const char *names(int x) {
    switch (x) { // names
    NAME(0); // not chosen: a name
    NAME(1); // chosen: a name
    NAME(2);
    NAME(3);
    }
    return "unknown"; // not chosen: no name
}
__attribute__((noinline)) void steps(int x) {
    switch (x) { // steps
    case 7:
        note(70); // not chosen: a written step
        break;
    STEP(0, 5) // not chosen: a step
    STEP(1, 6) // chosen: a step
    STEP(2, 8)
    }
}
__attribute__((noinline)) void labels(int x) {
    switch (x) { // labels
    ON(0)
        note(11); // not chosen: a label
        break;
    ON(1) {
        note(12); // chosen: a block
        sink = 3;
        break;
    }
    on(2)
        note(13); // not chosen: small letters
    BOTH(3, 4)
        note(14); // chosen: two labels
        break;
    OTHERWISE
        note(15); // not chosen: the default
    }
}
__attribute__((noinline)) const char *list(int x) {
    switch (x) { // list
    case 9:
        return "nine"; // not chosen: beside a list
    LIST(AS_NAME) // chosen: a list
    }
    note(2); // not chosen: after a list
    return "none";
}
int main(void) {
    steps(one), labels(one), labels(one + 2);
    return *names(one) != *list(one);
}
)";

TEST(MacroCases, AreNeverCoveredUnlessChosenAndNeverMissedIfChosen) {
    for (const char* compiler : {"gcc", "clang-19"}) {
        for (const char* level : {"-O0", "-Os", "-O2"}) {
            SCOPED_TRACE(fmt::format("{} {}", compiler, level));
            const Model model = measure_built_by({compiler, level}, "main.c", guest);
            for (const char* what : {"a name", "no name", "a written step", "a step", "a label", "small letters",
                                     "the default", "beside a list", "after a list"}) {
                const Line line = line_with(model, fmt::format("// not chosen: {}", what));
                EXPECT_TRUE(line.state() == LineState::Missed || line.state() == LineState::Undecided) << what;
            }
            for (const char* what : {"a name", "a step", "a block", "two labels", "a list"}) {
                const Line line = line_with(model, fmt::format("// chosen: {}", what));
                EXPECT_TRUE(line.state() == LineState::Hit || line.state() == LineState::Partial ||
                            (line.state() == LineState::Undecided && std::string_view(level) != "-O0"))
                    << what;
            }
        }
    }
}

TEST(MacroCases, AreOutcomesOfTheSwitch) {
    const Model model = measure_built_by({"gcc", "-O0"}, "main.c", guest);
    const auto switch_on = [&](const std::string& marker) { return line_with(model, marker).branches.at(0); };
    EXPECT_THAT(switch_on("// names").outcomes, ElementsAre(0, 1, 0, 0, 0));
    EXPECT_THAT(switch_on("// steps").outcomes, ElementsAre(0, 0, 1, 0, 0));
    EXPECT_THAT(switch_on("// labels").outcomes, ElementsAre(0, 1, 0, 1, 0));
    EXPECT_THAT(switch_on("// labels").labels, ElementsAre("case 0", "case 1", "case 2", "case 3, case 4", "default"));
    EXPECT_THAT(switch_on("// list").labels, ElementsAre("case 9", "case 1", "case 2", "case 3", "default"));
}

TEST(MacroCases, ComeFromTheFilesOwnDefinitionAndNotFromOneThatAHeaderHasUndefined) {
    write_scratch("list.h", "#define XX(name) name,\nenum { XX(RED) XX(BLUE) };\n#undef XX\n");
    write_scratch("first.c", "#include \"list.h\"\n#define ONE 1\nint first(void) { return ONE + RED; }\n");
    const Model model = measure_built_by({"gcc", "first.c"}, "main.c", R"(
#include "list.h"
volatile int sink = 5;
int main(void) {
    switch (sink) { // switch
#define XX(name) case name: sink = 1; break;
        XX(RED)
        XX(BLUE)
#undef XX
    default:
        sink = 2; // ran
    }
    return 0;
}
)");
    expect_marked_verdicts(model);
    EXPECT_THAT(line_with(model, "// switch").branches.at(0).outcomes, ElementsAre(0, 0, 1));
}

TEST(MacroBraces, LeaveAFunctionUnparsedOnlyIfTheyPairWithWrittenOnes) {
    const Model model = measure_built_by({"gcc"}, "main.c", R"(
#define IF(test) if (test) {
#define END }
volatile int sink;
int halved(int value) {
    IF(value)
        sink = 1; // missed
    } else {
        sink = 2; // ran
    }
    return sink; // ran
}
int main(void) {
    IF(sink == 0)
        halved(sink); // ran
    END
    return 0;
}
)");
    expect_marked_verdicts(model);
    ASSERT_EQ(model.unparsed.size(), 1);
    EXPECT_EQ(model.unparsed[0].name, "halved");
}

} // namespace
} // namespace emucov::test
