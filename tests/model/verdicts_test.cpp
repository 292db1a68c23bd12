// Verdicts on optimised code. Each guest says in its comments what ran, as worked out from its source.

#include "tests/model/marked_verdicts.hpp"
#include "tests/support/firmware.hpp"

#include <algorithm>

namespace emucov::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

const std::string error_paths = R"(
#define LOG(...)
volatile int sink, zero;
__attribute__((noinline)) int io(int x) { sink = x; return zero; }
__attribute__((noinline)) int save(void) {
    int err = io(1);
    if (err) {
        return err; // missed
    }
    LOG("halfway"); // no statement
    err = io(2);
    if (err)
        goto fail; // missed
    if (sizeof(long) == 3) { // no statement
        io(3); // no statement
    }
    for (;;) {
        if (io(4) == 0)
            break; // ran
        io(5); // missed
    }
    return 0; // ran
fail:
    io(6); // missed
    return err; // missed
}
__attribute__((noinline)) void step(int state) {
    switch (state) { // the switch
    case 0: sink -= 1; break; // ran
    case 1: sink += 7; break; // missed
    case 2: sink ^= 3; break; // missed
    case 3: sink <<= 1; break; // missed
    case 4: sink *= sink; break; // missed
    case 5: sink = ~sink; break; // missed
    }
}
int main(void) {
    step(zero);
    step(zero + 9);
    return save();
}
)";

TEST(Verdicts, UntestedErrorPathsAndCasesAreMissedAtEveryLevel) {
    for (const Toolchain& toolchain : {cortex_m0(), cortex_m4()}) {
        for (const char* level : {"-O0", "-Og", "-Os"}) {
            SCOPED_TRACE(toolchain.name + level);
            const Model model = measure(build_firmware(toolchain, {{"main.c", error_paths}}, {level}));
            expect_marked_verdicts(model);
            const Branch cases = line_with(model, "// the switch").branches.at(0);
            EXPECT_THAT(cases.outcomes, ElementsAre(1, 0, 0, 0, 0, 0, 1));
            EXPECT_EQ(cases.labels.back(), "default");
        }
    }
    const Model model = measure_built_by({"clang-19", "-O2"}, "main.c", error_paths);
    expect_marked_verdicts(model);
    EXPECT_EQ(line_with(model, "        return err;").reason, "the test on line 7 never went this way");
}

TEST(Verdicts, ACallThatNeverRanIsNotHitForItsHoistedArguments) {
    const std::string source = R"(
struct item { struct item *next; const char *name; int dead; };
void drop_exact(void *, const char *), drop_loose(void *, const char *), keep(void *, const char *);
void apply(void *table, struct item *it, int exact) {
    for (; it; it = it->next) {
        if (it->dead) {
            if (exact)
                drop_exact(table, it->name); // missed
            else
                drop_loose(table, it->name); // ran
        } else
            keep(table, it->name); // ran
    }
}
)";
    const std::string driver = R"(
struct item { struct item *next; const char *name; int dead; };
void apply(void *, struct item *, int);
void drop_exact() { __builtin_trap(); }
void drop_loose() {}
void keep() {}
int main(void) { struct item b = {0, "b", 0}, a = {&b, "a", 1}; apply(0, &a, 0); }
)";
    expect_marked_verdicts(
        measure(build_guest(aarch64(), {{"apply.c", source}, {"main.c", driver}}, {"-O2", "-fno-ipa-icf"})));
}

TEST(Verdicts, ALoopWithoutItsFirstTestCountsItsFirstRound) {
    const Model model = measure(build_firmware(cortex_m4(), {{"main.c", R"(
__attribute__((noipa)) unsigned char crc_of(unsigned char crc) {
    for (int bit = 0; bit < 8; ++bit)
        crc = crc & 0x80 ? (crc << 1) ^ 7 : crc << 1; // body
    return crc;
}
int main(void) { return crc_of(1) != 7; }
)"}},
                                               {"-Os"}));
    EXPECT_EQ(count_of(model, "// body"), 8);
    EXPECT_THAT(line_with(model, "// body").branches.at(0).outcomes, ElementsAre(1, 7));
}

TEST(Verdicts, ABitTestAfterALoopsTestIsNotTakenForIt) {
    const Model model = measure(build_c(aarch64(), R"(
__attribute__((noipa)) unsigned char crc_of(unsigned char crc) {
    for (int bit = 0; bit < 8; ++bit) { // loop
        crc = crc & 0x80 ? crc << 1 ^ 7 : crc << 1; // body
    }
    return crc;
}
int main(void) { return crc_of(1) != 7; }
)",
                                        {"-Og", "-static"}));
    EXPECT_THAT(line_with(model, "// loop").branches.at(0).outcomes, ElementsAre(8, 1));
    EXPECT_THAT(line_with(model, "// body").branches.at(0).outcomes, ElementsAre(1, 7));
}

TEST(Verdicts, EachCaseOfAnInlinedTemplateHasTheVerdictOfItsOwnCall) {
    expect_marked_verdicts(measure_built_by({"g++"}, "main.cpp", R"(
volatile int sink;
void effect(int value) { sink = value; }
template <int Base> __attribute__((always_inline)) inline void choose(int key) {
    switch (key) {
    case 0: return effect(Base); // ran
    case 1: return effect(Base + 1); // missed
    case 2: return effect(Base + 2); // ran
    case 3: return effect(Base + 3); // ran
    case 4: return effect(Base + 4); // missed
    case 5: return effect(Base + 5); // ran
    }
}
int main() {
    for (int key = 0; key < 3; key += 2) choose<10>(key);
    for (int key = 3; key < 6; key += 2) choose<20>(key);
}
)"));
}

TEST(Verdicts, NothingRunsAfterACallThatDidNotReturn) {
    for (const char* level : {"-O0", "-O2"}) {
        expect_marked_verdicts(measure_built_by({"gcc", level}, "main.c", R"(
#include <stdlib.h>
void (*volatile leave)(int) = exit;
int main(int count, char **arguments) {
    int status = 0; // ran
    leave(status); // ran
    status = count; // missed
    return status; // missed
}
)"));
    }
}

TEST(Verdicts, WhatTheCodeDoesNotShowIsUndecidedAndNotCovered) {
    // The optimiser computes the result without any test.
    const Model model = measure_built_by({"gcc", "-O2"}, "main.c", R"(
__attribute__((noipa)) int sign_bit(int value) {
    if (value < 0)
        return 1; // never
    return 0;
}
int main(void) { return sign_bit(5); }
)");
    EXPECT_EQ(line_with(model, "// never").state(), LineState::Undecided);
    EXPECT_THAT(line_with(model, "// never").reason, HasSubstr("which way the test on line 3 went"));
    EXPECT_EQ(model.totals.lines, (Ratio{3, 5, 2}));
}

TEST(Verdicts, AFunctionThatWasFoldedAndInlinedIsNotCoveredByItsTwin) {
    const Model model = measure(build_c(aarch64(), R"(
volatile int level, sink;
static int check_read(int x) { // missed
    if (x > level) // missed
        return x * 3 + level; // missed
    return level - x;
}
static int check_write(int x) { // ran
    if (x > level)
        return x * 3 + level; // ran
    return level - x; // missed
}
int puts(const char *);
int main(int count, char **arguments) {
    if (count > 5)
        sink = check_read(count), puts("");
    else
        level = check_write(count);
    return 0;
}
)",
                                        {"-Os"}));
    expect_marked_verdicts(model);
    EXPECT_EQ(function_named(model, "check_read").count, 0);
}

TEST(Verdicts, AFunctionThatCannotBeParsedKeepsItsRowsAndIsListed) {
    const Model model = measure_built_by({"gcc"}, "main.c", R"(
int main(void) { return 0; }
int other(int count) {
#define WHEN if (count)
    WHEN count = 1; else count = 2; // missed
    return count;
}
)");
    expect_marked_verdicts(model);
    const auto other = std::ranges::find(model.unparsed, "other", &UnparsedFunction::name);
    ASSERT_NE(other, model.unparsed.end());
    EXPECT_EQ(other->reason, "an `else` without an `if` on line 5");
    EXPECT_EQ(line_with(model, "WHEN count").branches.at(0).kind, Branch::Kind::Conditional);
    EXPECT_FALSE(function_named(model, "other").parsed);
}

TEST(Verdicts, AFunctionThatCannotBeParsedKeepsTheLinesThatTheOptimiserMerged) {
    const Model model = measure_built_by({"clang-19", "-Os"}, "main.c", R"(
#define WHEN if (sink)
volatile int sink;
__attribute__((noinline)) int io(void) { return sink; }
int save(void) {
    WHEN sink = 1; else sink = 0;
    int err = io();
    if (err)
        return err; // first
    err = io();
    if (err)
        return err; // second
    sink = 2;
    return 0;
}
int (*volatile call)(void) = save;
int main(void) { return call(); }
)");
    ASSERT_EQ(model.unparsed.size(), 1);
    for (const char* marker : {"// first", "// second"}) {
        EXPECT_TRUE(line_with(model, marker).counted) << marker;
        EXPECT_EQ(line_with(model, marker).count, 0) << marker;
    }
}

TEST(Verdicts, ALineTooLongForColumnsKeepsAllItsBranches) {
    std::string source = "volatile int sink; int main(void) {";
    for (int test = 0; test < 300; ++test) {
        source += " if (sink == 5) sink = 1;";
    }
    const Model model = measure_built_by({"gcc"}, "main.c", source + " return 0; }\n");
    EXPECT_EQ(model.totals.branches, (Ratio{300, 600}));
    EXPECT_EQ(model.unparsed.size(), 1);
}

const std::string decisions = R"(
#define CHECK(condition) do { if (!(condition)) pick(0, 0, 0); } while (0)
volatile int sink, values[] = {0, 1, 2, 3, 7};
static inline __attribute__((always_inline)) void note(int value) {
    if (value > 2) sink = value; // inlined twice
}
__attribute__((noipa)) int pick(int value, int one, int other) { return value > 1 ? one : other; } // select
__attribute__((noinline)) void classify(int value) {
    switch (value) { // compare tree
    case 0: sink = 1; break;
    case 1: sink += 5; break;
    case 2: case 3: sink ^= 7; break;
    default: sink *= 3;
    }
    if (__builtin_expect(value == 7, 0)) sink = 2; // hinted
}
__attribute__((noinline)) void check(int value) {
    CHECK(value < 7); // macro
}
int main(void) {
    note(values[0]);
    note(values[4]);
    for (int index = 0; index < 5; ++index) {
        classify(values[index]);
        check(values[index]);
        sink = pick(values[index], sink, index);
    }
    return 0;
}
)";

class SourceBranches : public ToolchainTest {};
EMUCOV_FOR_TOOLCHAINS(SourceBranches, (std::vector{aarch64(), thumb(), x86_64()}));

TEST_P(SourceBranches, AreAllCoveredByATestOfEveryOutcome) {
    for (const char* level : {"-O0", "-O2"}) {
        SCOPED_TRACE(level);
        const Model model = measure(build_c(GetParam(), decisions, {level, "-static"}));
        EXPECT_THAT(line_with(model, "// inlined twice").branches.at(0).outcomes, ElementsAre(1, 1));
        EXPECT_THAT(line_with(model, "// compare tree").branches.at(0).labels,
                    ElementsAre("case 0", "case 1", "case 2, case 3", "default"));
        for (const char* marker : {"// inlined twice", "// select", "// hinted", "// macro"}) {
            EXPECT_EQ(line_with(model, marker).branch_ratio(), (Ratio{2, 2})) << marker;
        }
        EXPECT_EQ(model.totals.branches, (Ratio{14, 14})) << summarize(model);
    }
}

TEST(SourceBranchesOfCxx, LeaveOutDeleteGuardsAndCoroutineMachinery) {
    const std::string source = R"(
#include <coroutine>
struct Numbers {
    struct promise_type {
        Numbers get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
        std::suspend_always initial_suspend() noexcept { return {}; }
        std::suspend_always final_suspend() noexcept { return {}; }
        std::suspend_always yield_value(int) noexcept { return {}; }
        void return_void() noexcept {}
        void unhandled_exception() noexcept {}
    };
    std::coroutine_handle<promise_type> handle;
};
Numbers count(int limit) {
    for (int i = 0; i < limit; i++) // loop
        co_yield i;
}
int main() {
    static Numbers *numbers = new Numbers(count(3));
    while (!numbers->handle.done()) numbers->handle.resume();
    numbers->handle.destroy();
    delete numbers;
}
)";
    for (const char* compiler : {"g++", "clang++-19"}) {
        const Model model = measure_built_by({compiler, "-std=c++20"}, "main.cpp", source);
        EXPECT_THAT(line_with(model, "// loop").branches.at(0).outcomes, ElementsAre(3, 1)) << compiler;
        EXPECT_EQ(count_of(model, "Numbers count"), 1) << compiler;
        EXPECT_EQ(model.totals.branches, (Ratio{4, 4})) << summarize(model);
    }
}

TEST(SourceBranchesOfC, ALoopsShortCircuitIsNoOutcomeOfItsLastCondition) {
    for (const char* compiler : {"gcc", "clang-19"}) {
        const Model model = measure_built_by({compiler}, "main.c", R"(
int main(int count, char **arguments) {
    int index = 0;
    while (index < 3 && count > 0) ++index; // both
    for (index = 0; index < 2 || count > 1;) ++index; // either
    return 0;
}
)");
        const auto outcomes = [&](const char* marker, std::size_t index) {
            return line_with(model, marker).branches.at(index).outcomes;
        };
        EXPECT_THAT(outcomes("// both", 0), ElementsAre(3, 1)) << compiler;
        EXPECT_THAT(outcomes("// both", 1), ElementsAre(3, 0)) << compiler;
        EXPECT_THAT(outcomes("// either", 0), ElementsAre(2, 1)) << compiler;
        EXPECT_THAT(outcomes("// either", 1), ElementsAre(0, 1)) << compiler;
    }
}

TEST(Mcdc, NamesTheVectorsSeenAndOneThatWouldCompleteACondition) {
    const std::string source = R"(
volatile int sink;
__attribute__((noinline)) int is(int value) { return sink = value; }
__attribute__((noinline)) void tree(int a, int b, int c) {
    if (is(a) && (is(b) || is(c))) sink = 2; // tree
}
__attribute__((noinline)) void joined(int a, int b, int c) {
    if ((is(a) && is(b)) || is(c)) sink = 2; // joined
}
int main(void) {
    tree(0, 0, 0), tree(1, 1, 0), tree(1, 1, 1), tree(1, 0, 1);
    joined(0, 0, 0), joined(1, 0, 1), joined(1, 1, 0);
    return 0;
}
)";
    for (const Arguments& compiler : {Arguments{"gcc", "-O0"}, Arguments{"clang-19", "-O0"}}) {
        SCOPED_TRACE(testing::PrintToString(compiler));
        const Model model = measure_built_by(compiler, "main.c", source);
        const Decision tree = line_with(model, "// tree").decisions.at(0);
        std::vector<std::string> seen;
        seen.reserve(tree.seen.size());
        for (const Decision::TestVector& vector : tree.seen) {
            seen.push_back(fmt::format("{}={}x{}", vector.values, vector.result, vector.count));
        }
        EXPECT_THAT(seen, ElementsAre("F--=falsex1", "TFT=truex1", "TT-=truex2"));
        EXPECT_EQ(tree.ratio(), (Ratio{1, 3}));
        EXPECT_THAT(tree.conditions[0].needed, IsEmpty());
        EXPECT_EQ(tree.conditions[2].needed.at(0).values, "TFF");

        // The counts are the same if `c` was true after `a` failed, and false after `b` failed.
        EXPECT_EQ(line_with(model, "// joined").decisions.at(0).ratio(), (Ratio{0, 3, 3}));
    }
}

} // namespace
} // namespace emucov::test
