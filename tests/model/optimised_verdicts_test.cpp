// What optimisers do to tests and arms. Each guest says in its comments what ran, as worked out from its source.

#include "tests/model/marked_verdicts.hpp"
#include "tests/support/firmware.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <functional>
#include <random>

namespace emucov::test {
namespace {

Model measure_on_cortex_m4(const std::string& source, const std::string& level) {
    return measure(build_firmware(cortex_m4(), {{"main.c", source}}, {level}));
}

TEST(OptimisedVerdicts, TheCallOfASplitOffPartIsNotTheEarlyReturn) {
    const Model model = measure_on_cortex_m4(R"(
volatile int sink;
__attribute__((noipa)) void note(int value) { sink = value; }
#define FOUR(n) note(n + 1), note(n * 3), note(n ^ 5), note(n - 7)
void release(int *item) {
    if (item[1] > item[2])
        return; // missed
    FOUR(*item), FOUR(sink), FOUR(*item * 9), FOUR(item[1]); // ran
}
void other(int *item) { release(item), note(1); }
void (*volatile call)(int *) = release;
int main(void) { int item[3] = {0}; call(item); }
)",
                                             "-O2");
    EXPECT_NO_THROW(routine_named(model, "release.part.0"));
    expect_marked_verdicts(model);
}

TEST(OptimisedVerdicts, AnArmThatAConstantArgumentRemovesIsMissed) {
    for (const char* compiler : {"gcc", "clang-19"}) {
        SCOPED_TRACE(compiler);
        expect_marked_verdicts(measure_built_by({compiler, "-O2"}, "main.c", R"(
volatile int sink, values[4];
static inline __attribute__((always_inline)) int fold(int count, int slowly) {
    int sum = values[0];
    if (slowly) {
        int step = count; // missed
        while (step > 1) {
            sum += values[step & 3]; // missed
            step -= 2; // missed
        }
        sum ^= 5; // missed
    }
    return sum; // ran
}
int main(int count, char **arguments) { return fold(count, 0); }
)"));
    }
}

TEST(OptimisedVerdicts, CasesThatShareAnInlinedCallAreNotAllHit) {
    const Model model = measure_on_cortex_m4(R"(
volatile int sink;
__attribute__((noipa)) void give_back(int *memory) { sink = *memory; }
static void release(int *memory) { if (memory) give_back(memory); }
struct token { int kind; union { int *alias, *anchor, *scalar; }; };
__attribute__((noipa)) void delete(struct token *token) {
    switch (token->kind) {
    case 4:
        release(token->alias); // first
        break;
    case 5:
        release(token->anchor); // second
        break;
    case 9:
        release(token->scalar);
        break;
    }
    token->kind = 0;
}
int main(void) { int value = 1; struct token token = {9, {&value}}; delete(&token); }
)",
                                             "-O2");
    EXPECT_EQ(count_of(model, "// first"), 0);
    EXPECT_EQ(count_of(model, "// second"), 0);
}

TEST(OptimisedVerdicts, TheFirstJumpOfALoopsTestIsNotItsLastCondition) {
    for (const char* level : {"-Og", "-Os", "-O2"}) {
        SCOPED_TRACE(level);
        const Model model = measure_built_by({"g++", level}, "main.cpp", R"(
volatile int sink;
__attribute__((noipa)) void skip(const char* at, const char* end) {
    while (at != end && *at == '/' && at + 1 != end &&
           (at[1] == '/' || at[1] == '*')) { // never
        sink = *at++; // missed
    }
}
int main() { const char* text = "a"; skip(text, text), skip(text, text + 1); }
)");
        expect_marked_verdicts(model);
        EXPECT_EQ(count_of(model, "// never"), 0);
    }
}

TEST(OptimisedVerdicts, ALoopThatRanOutIsNotTakenForItsEarlyReturn) {
    const Model model = measure_built_by({"clang-19", "-O2", "--target=arm-linux-gnueabihf", "-static"}, "main.c", R"(
__attribute__((noinline)) _Bool has_no_null(const char *text, unsigned size) {
    for (unsigned i = 0; i < size; ++i)
        if (text[i] == 0)
            return 0; // never
    return 1;
}
const char *volatile input = "abcdef";
volatile unsigned size = 5;
int main(void) { return !has_no_null(input, size); }
)");
    EXPECT_EQ(count_of(model, "// never"), 0);
}

TEST(OptimisedVerdicts, AMacroThatReturnsStaysInTheTotal) {
    for (const char* compiler : {"gcc", "clang-19"}) {
        SCOPED_TRACE(compiler);
        expect_marked_verdicts(measure_built_by({compiler, "-O2"}, "main.c", R"(
#define FAIL() do { *error = 1; return -1; } while (0)
volatile int zero;
__attribute__((noinline)) int probe(int value) { return zero + value; }
__attribute__((noinline)) int start(int *error) {
    if (probe(0))
        FAIL(); // missed
    if (probe(1) > 5)
        FAIL(); // missed
    return 0; // ran
}
int main(void) { int error; return start(&error); }
)"));
    }
}

TEST(OptimisedVerdicts, CasesWithoutCodeAreListedIfAHeaderEnablesThem) {
    write_scratch("config.h", "#ifndef CONFIG_H\n#define CONFIG_H\n#define WITH_A\n#define WITH_B 1\n"
                              "#ifdef EXTRAS\n#define WITH_C\n#endif\n#endif\n");
    expect_marked_verdicts(measure_built_by({"clang-19", "-O2"}, "main.c", R"(#include "config.h"
__attribute__((noinline)) int size_of(int kind) {
    switch (kind) {
    case 0: return 71; // ran
    case 1: return 9; // missed
#if defined(WITH_A)
    case 2: return 1009; // missed
#endif
#if defined(WITH_A) && WITH_B
    case 3: return -6; // ran
#endif
#ifdef WITH_C
    case 4: return 12; // no statement
#endif
#ifndef WITH_A
    case 5: return 13; // no statement
#endif
    default: return 5; // missed
    }
}
volatile int first = 0, second = 3;
int main(void) { return size_of(first) + size_of(second) != 65; }
)"));
}

TEST(OptimisedVerdicts, MergedCallsStayInTheTotalHoweverTheyAreWritten) {
    for (const char* call : {"out << 1", "output(1)", "hook(1)"}) {
        SCOPED_TRACE(call);
        const Model model = measure_built_by({"clang++-19", "-O2"}, "main.cpp",
                                             fmt::format(R"(
volatile int sink;
struct Stream {{ __attribute__((noinline)) void operator<<(int value) {{ sink = sink + value; }} }} out;
void (*volatile table)(int) = [](int value) {{ sink = value; }};
#define output pointer
__attribute__((noinline)) void emit(int kind, void (*pointer)(int), void (*hook)(int)) {{
    if (kind == 1) {{
        sink = 5;
        {0}; // first
    }} else if (kind == 7) {{
        sink = 6, sink = 7;
        {0}; // second
    }}
}}
int main() {{ emit(sink, table, table); }}
)",
                                                         call));
        EXPECT_EQ(line_with(model, "// first").state(), LineState::Missed);
        EXPECT_EQ(line_with(model, "// second").state(), LineState::Missed);
    }
}

TEST(OptimisedVerdicts, ControlDoesNotFallThroughAMacroThatDispatches) {
    for (const char* compiler : {"gcc", "clang-19"}) {
        SCOPED_TRACE(compiler);
        expect_marked_verdicts(measure_built_by({compiler, "-O2"}, "main.c", R"(
#define LOOP again: switch (*code++)
#define OPCODE(name) case name
#define NEXT() goto again
enum { PUSH, DOUBLE, NEGATE, SHOW, STOP };
volatile int sink;
__attribute__((noinline)) void show(int value) { sink = value; }
__attribute__((noinline)) int run(const char *code, int *top) {
    LOOP {
    OPCODE(PUSH):
        *++top = *code++; // ran
        NEXT();
    OPCODE(DOUBLE):
        top[0] *= top[-1]; // missed
        NEXT(); // missed
    OPCODE(NEGATE):
        top[1] = ~top[0]; // missed
        NEXT();
    OPCODE(SHOW):
        show(*top); // ran
        NEXT();
    OPCODE(STOP):
        return 0;
    }
    return 1;
}
const char *volatile program = (const char[]){PUSH, 7, SHOW, STOP};
int main(void) { int stack[4] = {0}; return run(program, stack + 1); }
)"));
    }
}

TEST(OptimisedVerdicts, SelectsOfTwoStatementsThatHaveOneLineProveNeither) {
    const Model model = measure_built_by({"clang-19", "-O2"}, "main.c", R"(
volatile unsigned long none = -1, sink;
__attribute__((noinline)) unsigned long end_of(unsigned long found, unsigned long escaped) {
    if (escaped != -1) {
        if (found < escaped || found == -1) { // never
            found = escaped;
        }
    }
    return found;
}
int main(void) { sink = end_of(none, none); }
)");
    EXPECT_EQ(count_of(model, "// never"), 0);
}

TEST(OptimisedVerdicts, ASwitchIsReadWithItsMaskOutsideTheLoop) {
    expect_marked_verdicts(measure_built_by({"clang-19", "-O2", "--target=aarch64-linux-gnu", "-static"}, "main.c", R"(
__attribute__((noinline)) int scan(const char *text) {
    int length = 0, points = 0;
    for (;; ++length) {
        switch (text[length]) {
        case '0': case '1': case '2': case '+': case 'E': case 'e':
            break; // ran
        case '.':
            points = 1; // missed
            break;
        default:
            return length + points; // ran
        }
    }
}
const char *volatile input = "1+E!";
int main(void) { return scan(input) != 3; }
)"));
}

TEST(OptimisedVerdicts, APredicatedArmThatNeverPassedIsNotHitForItsSpill) {
    const Model model = measure_on_cortex_m4(R"(
__attribute__((noipa)) int scan(const char *start, const char *at, const char *end) {
    int leading = 0, trailing = 0;
    for (; at != end; ++at) {
        if (*at == ' ') {
            if (at == start)
                leading = 1; // never
            if (at + 1 == end)
                trailing = 1;
        }
        __asm__ volatile("" ::: "r0", "r1", "r2", "r3", "r4", "r5", "r6", "r8", "r9", "r10", "r11", "r12", "lr");
    }
    return leading + 2 * trailing;
}
int main(void) { const char *text = "a b"; return scan(text, text, text + 3); }
)",
                                             "-Os");
    EXPECT_EQ(count_of(model, "// never"), 0);
}

TEST(OptimisedVerdicts, AnUnrolledLoopRanIfItsOwnInstructionsDid) {
    expect_marked_verdicts(measure_built_by({"clang-19", "-O2"}, "main.c", R"(
volatile unsigned sink;
static unsigned mix(unsigned state, int rounds) {
    while (rounds--) {
        state *= state + 7; // ran
        state ^= state >> 3; // ran
    }
    return state;
}
int main(int count, char **arguments) { sink = mix(count, 2); }
)"));
}

TEST(OptimisedVerdicts, AnArmThatWasComputedForASelectIsNotHit) {
    const Model model = measure_built_by({"clang-19", "-O2", "--target=aarch64-linux-gnu", "-static"}, "main.c", R"(
__attribute__((noinline)) unsigned flags_for(unsigned flags, int strategy) {
    if (strategy == 1)
        flags |= 0x20000;
    else if (strategy == 2)
        flags &= ~0xfff; // second
    else if (strategy == 4)
        flags |= 0x40000; // third
    else if (strategy == 3)
        flags |= 0x10000; // fourth
    return flags;
}
int main(int count, char **arguments) { return flags_for(count, count - 1) != 1; }
)");
    for (const char* marker : {"// second", "// third", "// fourth"}) {
        EXPECT_EQ(count_of(model, marker), 0) << marker;
    }
}

TEST(OptimisedVerdicts, AReturnIsNotHitForTheCodeThatItSharesWithItsTwin) {
    const Model model = measure_on_cortex_m4(R"(
__attribute__((noipa)) int note(int value) { return value; }
__attribute__((noipa)) int role(int token) {
    switch (token) {
    case 3:
        return 0; // one
    case 1: return note(5) + 1;
    case 2: return note(9) * 3;
    case 0: return note(2) - 7;
    case 4: return 60;
    case 6: return 56;
    case 8:
        return 0; // other
    }
    return note(token) ^ 1;
}
int main(void) { role(1), role(2), role(8); }
)",
                                             "-O2");
    EXPECT_EQ(count_of(model, "// one"), 0);
}

TEST(UnoptimisedVerdicts, AForcedInlineCallHasTheVerdictOfItsInlinedCode) {
    expect_marked_verdicts(measure_on_cortex_m4(R"(
volatile int sink, one = 1;
static inline __attribute__((always_inline)) int twice(int value) { return sink = 2 * value; }
int choose(int key, int value) {
    switch (key) {
    case 0:
        value = twice(value) + 1; // missed
    case 1:
        value = twice(value) + 2; // ran
    }
    if (key == 1)
        return twice(value); // ran
    else
        return twice(key); // missed
}
int main(void) { return choose(one, 1) != 8; }
)",
                                                "-O0"));
}

/// Writes a function with a random decision, and works out from its tree which outcomes some calls give.
class RandomDecision {
public:
    using Values = std::array<int, 4>;

    explicit RandomDecision(std::mt19937& random) : random_(random), root_(grow(2 + pick(3))) {}

    [[nodiscard]] const std::string& text() const { return nodes_[root_].text; }
    /// For each condition, whether it has been true and whether it has been false.
    [[nodiscard]] const std::vector<std::array<bool, 2>>& seen() const { return seen_; }
    void call(const Values& values) { evaluate(root_, values); }

private:
    struct Node {
        std::string text;
        std::function<bool(const Values&)> test; ///< Empty for `&&` and `||`.
        bool is_and = false;
        std::size_t left = 0; ///< For a condition, its number.
        std::size_t right = 0;
    };

    int pick(int count) { return static_cast<int>(random_() % count); }

    std::size_t grow(int conditions) {
        if (conditions == 1) {
            const int one = pick(4);
            const int other = (one + 1 + pick(3)) % 4;
            const int bound = 1 + pick(3);
            const std::string name(1, "abcd"[one]);
            std::array<Node, 5> forms{{
                {name, [=](const Values& values) { return values[one] != 0; }},
                {fmt::format("{} > {}", name, bound), [=](const Values& values) { return values[one] > bound; }},
                {fmt::format("{} == {}", name, bound), [=](const Values& values) { return values[one] == bound; }},
                {name + " & 2", [=](const Values& values) { return (values[one] & 2) != 0; }},
                {name + " < " + "abcd"[other], [=](const Values& values) { return values[one] < values[other]; }},
            }};
            nodes_.emplace_back(std::move(forms[pick(forms.size())])).left = seen_.size();
            seen_.emplace_back();
        } else {
            const int on_left = 1 + pick(conditions - 1);
            Node node{.is_and = pick(2) == 0, .left = grow(on_left), .right = grow(conditions - on_left)};
            node.text =
                fmt::format("({} {} {})", nodes_[node.left].text, node.is_and ? "&&" : "||", nodes_[node.right].text);
            nodes_.push_back(std::move(node));
        }
        return nodes_.size() - 1;
    }

    bool evaluate(std::size_t index, const Values& values) {
        const Node& node = nodes_[index];
        if (node.test) {
            const bool result = node.test(values);
            seen_[node.left][result ? 0 : 1] = true;
            return result;
        }
        return evaluate(node.left, values) == node.is_and ? evaluate(node.right, values) : !node.is_and;
    }

    std::mt19937& random_;
    std::vector<Node> nodes_;
    std::vector<std::array<bool, 2>> seen_;
    std::size_t root_;
};

TEST(OptimisedVerdicts, AJumpAfterAComparisonThatNeverTookEffectDoesNotEnterItsFunction) {
    const Model model =
        measure_built_by({"clang-19", "-O2", "--target=arm-linux-gnueabihf", "-marm", "-static"}, "main.c", R"(
struct row { unsigned char kind; };
volatile int sink, flags;
struct row row = {1};
__attribute__((noinline)) void note(int value) { sink += value; }
static void shift(const struct row* row) {
    if (row->kind != 3) { // missed
        note(1); // missed
        note(2); // missed
    }
}
__attribute__((noinline)) void transform(int flags, const struct row* row) {
    if (flags & 8) // ran
        shift(row); // missed
    note(3); // ran
}
int main(void) {
    transform(flags, &row);
    return 0;
}
)");
    expect_marked_verdicts(model);
    EXPECT_EQ(function_named(model, "shift").count, 0);
    EXPECT_EQ(line_with(model, "flags & 8").branches.at(0).outcomes, (Counts{0, 1}));
}

TEST(OptimisedVerdicts, RandomDecisionsHaveNoCoveredOutcomeThatNeverHappened) {
    std::mt19937 random(1);
    std::vector<RandomDecision> decisions;
    std::string source = "volatile int sink, zero;\n";
    std::string calls;
    for (int number = 0; number < 60; ++number) {
        RandomDecision& decision = decisions.emplace_back(random);
        source += fmt::format("__attribute__((noinline)) void f{0}(int a, int b, int c, int d) {{\n"
                              "    if {1} // decision {0}.\n"
                              "        sink = {0};\n}}\n",
                              number, decision.text());
        for (int call = 0; call < 2; ++call) {
            RandomDecision::Values values{};
            std::ranges::generate(values, [&] { return random() % 5; });
            decision.call(values);
            calls += fmt::format("f{}(zero + {});\n", number, fmt::join(values, ", zero + "));
        }
    }
    source += "int main(void) {\n" + calls + "}\n";
    for (const Model& model : {measure_on_cortex_m4(source, "-Os"), measure_built_by({"gcc", "-O2"}, "main.c", source),
                               measure_built_by({"clang-19", "-O2"}, "main.c", source)}) {
        int covered = 0;
        for (std::size_t number = 0; number < decisions.size(); ++number) {
            const std::vector<Branch> branches = line_with(model, fmt::format("// decision {}.", number)).branches;
            for (std::size_t condition = 0; condition < branches.size(); ++condition) {
                const std::array<bool, 2> seen = decisions[number].seen().at(condition);
                const Branch& branch = branches[condition];
                const bool is_named = branch.labels.front() == "true";
                EXPECT_TRUE(branch.outcomes[0] == 0 || seen[0] || (!is_named && seen[1])) << decisions[number].text();
                EXPECT_TRUE(branch.outcomes[1] == 0 || seen[1]) << decisions[number].text();
                covered += branch.outcomes[0] + branch.outcomes[1] != 0 ? 1 : 0;
            }
        }
        EXPECT_GT(covered, std::ssize(decisions));
    }
}

} // namespace
} // namespace emucov::test
