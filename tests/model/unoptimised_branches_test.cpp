// Even unoptimised, compilers do not always give each condition one jump at its own place. Each count here is worked
// out from the guest's source.

#include "tests/model/marked_verdicts.hpp"

#include <algorithm>

namespace emucov::test {
namespace {

class UnoptimisedBranches : public testing::TestWithParam<Arguments> {
protected:
    static Model measure_cxx(const std::string& source) {
        return measure_built_by(GetParam() + Arguments{"-O0", "-static"}, "main.cpp", source);
    }
};

TEST_P(UnoptimisedBranches, OfADecisionWithCallsAndTemporariesAreThoseOfItsConditions) {
    const Model model = measure_cxx(R"(
volatile int sink;
struct Key {
    int value;
    ~Key() { sink = value; }
    int get() const { return value; }
};
void look(const Key& key, int wanted) {
    if (key.get() == 2 && key.get() != wanted && key.get() > 7) // calls
        sink = 1;
    if (Key{wanted}.get() > 4 &&
        key.get() == 3) // missed
        sink = 2; // missed
}
int main() {
    for (int value : (int[]){1, 1, 1, 2, 2})
        look(Key{value}, 2);
}
)");
    EXPECT_EQ(outcomes_on(model, "// calls"), (Outcomes{{2, 3}, {0, 2}, {0, 0}}));
    EXPECT_EQ(outcomes_on(model, "Key{wanted}"), (Outcomes{{0, 5}}));
    expect_marked_verdicts(model);
}

TEST_P(UnoptimisedBranches, OfAChoiceWithABooleanArmAreThoseOfItsTest) {
    const Model model = measure_cxx(R"(
volatile int sink;
bool odd(const int* p) { return *p & 1; }
void look(const int* p, int i) {
    bool seen = p ? odd(p) : false; // call
    seen = !p ? true : *p > 1; // comparison
    seen = p && i != 9 ? odd(p) : false; // two
    if (p ? odd(p) : false) // condition
        sink = 1;
    if (p ? odd(p) : i > 5) // both arms
        sink = 2;
    sink = seen;
}
int main() {
    for (int i = 0; i < 3; ++i)
        look(&i, i);
}
)");
    EXPECT_EQ(outcomes_on(model, "// call"), (Outcomes{{3, 0}}));
    EXPECT_EQ(outcomes_on(model, "// comparison"), (Outcomes{{0, 3}}));
    EXPECT_EQ(outcomes_on(model, "// two"), (Outcomes{{3, 0}, {3, 0}}));
    EXPECT_EQ(outcomes_on(model, "// condition"), (Outcomes{{3, 0}, {1, 2}}));
    EXPECT_EQ(outcomes_on(model, "// both arms"), (Outcomes{{3, 0}, {1, 2}}));
}

TEST_P(UnoptimisedBranches, AreNotChangedByTheArgumentsOfAForcedInlineCallAfterThem) {
    const Model model = measure_cxx(R"(
volatile int sink;
static inline __attribute__((always_inline)) void keep(int value) { sink = value; }
int look(int key) {
    if (key == 7) // test
        return 0; // missed
    keep(key); // ran
    if (key == 8)
        sink = 1; // missed
    keep(key); // ran
    switch (key) {
    case 0:
        sink = 2; // missed
        break; // missed
    case 1:
        keep(key); // ran
    }
    return 1;
}
int main() { look(1), look(2); }
)");
    expect_marked_verdicts(model);
    EXPECT_EQ(outcomes_on(model, "// test"), (Outcomes{{0, 2}}));
}

TEST_P(UnoptimisedBranches, OfAMacroLeaveOutWhatASizeRulesOut) {
    const Model model = measure_cxx(R"(
#define unlikely(x) __builtin_expect(!!(x), 0)
unsigned long length = 8, most = 100, spare;
#define GROW(n) do { \
    if (unlikely(n >= length)) { \
        if (sizeof(length) < 8 && length >= most) return 1; \
        if (unlikely(!spare)) return 1; \
    } } while (0)
int grow(unsigned long n) {
    GROW(n); // macro
    return 0;
}
int main() { return grow(1) + grow(2); }
)");
    EXPECT_EQ(outcomes_on(model, "// macro"), (Outcomes{{0, 2}, {0, 0}}));
}

TEST(UnoptimisedMacros, CoverNoMoreOutcomesThanCameUpIfTheirDefinitionIsMistaken) {
    const Model model = measure_built_by({"clang++-19", "--target=aarch64-linux-gnu", "-static"}, "main.cpp", R"(
#include <string.h>
#define HAS(name) __has_builtin(name)
#if HAS(__builtin_unreachable) || GCC_VERSION >= 405
#define ASSUME(x) ((x) ? (void)0 : __builtin_unreachable())
#elif MSC_VERSION >= 1300
#define ASSUME(x) __assume(x)
#else
#define ASSUME(x) ((void)0)
#endif
#define MAX(x, y) ((x) > (y) ? (x) : (y))
static inline __attribute__((always_inline)) size_t align(size_t size) { return (size + 7) & ~7; }
static inline __attribute__((always_inline)) bool overflows(size_t a, size_t b) { return a > a + b; }
size_t length = 80, step;
char buffer[80], *at = buffer, *top = buffer + 70, *end = buffer + 80;
#define unlikely(x) __builtin_expect(!!(x), 0)
#define GROW(n) do { \
    if (unlikely((char*)(at + n) >= (char*)top)) { \
        ASSUME((char*)top <= (char*)end); \
        step = MAX(length / 2, n); \
        step = align(step); \
        if ((sizeof(length) < 8) && overflows(length, step)) goto fail; \
        at = (char*)resize(at, length += step); \
        if (unlikely(!at)) goto fail; \
        memmove(top, at, n); \
    } } while (0)
void* (*resize)(void*, size_t);
int grow(size_t n) {
    GROW(n); // macro
    return 0;
fail:
    return 1;
}
int main() { return grow(1) + grow(2); }
)");
    std::ptrdiff_t covered = 0;
    for (const Counts& counts : outcomes_on(model, "// macro")) {
        covered += std::ranges::count_if(counts, [](std::uint64_t count) { return count != 0; });
    }
    EXPECT_LE(covered, 1);
}

TEST_P(UnoptimisedBranches, OfANegatedBoolAreTheRightWayRound) {
    const Model model = measure_cxx(R"(
volatile int sink;
void flush(bool moved) {
    if (!moved) // negated
        sink = 1;
    sink = 2;
}
int main() { flush(false), flush(false); }
)");
    EXPECT_EQ(outcomes_on(model, "// negated"), (Outcomes{{2, 0}}));
}

TEST_P(UnoptimisedBranches, OfNestedChoicesBetweenConstantsAreToldApart) {
    const Model model = measure_cxx(R"(
volatile int sink;
void pick(unsigned long n, int alpha, int grey) {
    sink = n <= 2 ? 1 : (n <= 4 ? 2 : (n <= 16 ? 4 : 8)); // chain
    sink = alpha ? (grey ? 4 : 6) : (grey ? 0 : 2); // tree
}
int main() { pick(9, 1, 0), pick(99, 1, 0), pick(99, 1, 0); }
)");
    EXPECT_EQ(outcomes_on(model, "// chain"), (Outcomes{{0, 3}, {0, 3}, {1, 2}}));
    EXPECT_EQ(outcomes_on(model, "// tree"), (Outcomes{{3, 0}, {0, 3}, {0, 0}}));
}

TEST_P(UnoptimisedBranches, OfAChoiceFollowItsTestAndNotTheLinesOfItsArms) {
    const Model model = measure_cxx(R"(
struct Node {
    int id;
    explicit Node(int given = 0) : id(given) {}
    bool is(int other) const { return id == other; }
};
const Node one(1), two(2);
const Node& first() { return one; }
const Node& second() { return two; }
Node node_for(int* id) { return id ? Node(*id) : Node(); } // constructs
long offset_of(int* at, int* end) { return at != end ? end - at : -1L; } // subtracts
int main() {
    int id = 4;
    node_for(&id), offset_of(&id, &id + 1);
    if ((node_for(&id).id == 4 ? first() : second()).is(7)) // nested
        return 1;
}
)");
    EXPECT_EQ(outcomes_on(model, "// constructs"), (Outcomes{{2, 0}}));
    EXPECT_EQ(outcomes_on(model, "// subtracts"), (Outcomes{{1, 0}}));
    EXPECT_THAT(outcomes_on(model, "// nested"), testing::UnorderedElementsAre(Counts{1, 0}, Counts{0, 1}));
}

TEST_P(UnoptimisedBranches, InsideAHintAreThoseOfItsConditions) {
    const Model model = measure_cxx(R"(
#define LIKELY(test) __builtin_expect(!!(test), 1)
volatile int sink;
int main() {
    for (const char* at = "\r\r\nabcd"; *at; ++at) {
        const char letter = *at;
        if (LIKELY(letter == '\r' || letter == '\n')) // hinted
            sink = 1;
    }
}
)");
    EXPECT_EQ(outcomes_on(model, "// hinted"), (Outcomes{{2, 5}, {1, 4}}));
}

TEST_P(UnoptimisedBranches, DoNotReachACallForTheCleanUpThatHasItsLine) {
    const Model model = measure_cxx(R"(
#include <stdlib.h>
volatile int size = 3;
void check(int wanted) {
    char buffer[size];
    buffer[0] = 1;
    if (wanted > 7)
        throw wanted;
    if (buffer[0] != wanted) abort(); // last
}
int main() {
    try {
        check(1);
    }
    catch (...) // missed
    {
        size = 0; // missed
    }
}
)");
    EXPECT_EQ(outcomes_on(model, "// last"), (Outcomes{{0, 1}}));
    expect_marked_verdicts(model);
}

TEST_P(UnoptimisedBranches, OfLoopsWithUnusualTestsAreCounted) {
    const Model model = measure_cxx(R"(
volatile int sink;
int main() {
    int left = 3, DONE = 0;
    do sink = left; while (--left); // bare
    while (!DONE && left < 9) { // capitals
        DONE = ++left == 4;
    }
}
)");
    EXPECT_EQ(outcomes_on(model, "// bare"), (Outcomes{{2, 1}}));
    EXPECT_EQ(outcomes_on(model, "// capitals").at(1), (Counts{4, 0}));
}

TEST_P(UnoptimisedBranches, ThatCompareTwoVariablesAreTheRightWayRound) {
    const Model model = measure_cxx(R"(
struct Box { int value; };
const int large = 123456789;
int greater(int a, int b) { return a > b ? a + 1 : b * 2; } // greater
int swapped(int a, int b) { return a <= b ? a + b : 5; } // arms
int member(int a, Box* box) { return a < box->value ? 1 : a * 3; } // member
int named(int a) { return a >= large ? a - 1 : a * 2; } // named
int added(int a, int b) { return a + 1 > b ? a + 2 : b * 2; } // added
int main() {
    Box box{9};
    return greater(2, 1) + swapped(2, 1) + member(1, &box) + named(3) + added(5, 1) - 22;
}
)");
    EXPECT_EQ(outcomes_on(model, "// greater"), (Outcomes{{1, 0}}));
    EXPECT_EQ(outcomes_on(model, "// arms"), (Outcomes{{0, 1}}));
    EXPECT_EQ(outcomes_on(model, "// member"), (Outcomes{{1, 0}}));
    EXPECT_EQ(line_with(model, "// member").branch_ratio().undecided, 0);
    EXPECT_EQ(line_with(model, "// greater").branch_ratio().undecided, 0);
    // GCC turns these two into other comparisons, so only the order of the arms shows their outcomes.
    EXPECT_EQ(outcomes_on(model, "// named"), (Outcomes{{0, 1}}));
    EXPECT_EQ(outcomes_on(model, "// added"), (Outcomes{{1, 0}}));
}

TEST_P(UnoptimisedBranches, AreNotMovedByAConversion) {
    const Model model = measure_cxx(R"(
volatile int sink;
int odd(int value) { return value & 1; }
int narrowed(int a, long long wide) { return a != 3 ? wide : 7; } // narrowed
int nested(int a, int b, long long wide) { return a != 3 && a < b ? 0 : (!b ? wide : a * b); } // nested
void negated(long long wide) { if (!odd(wide)) sink = 1; } // negated
int clamp(int x, int low, int high) { return x < low ? low : x > high ? high : x; } // clamp
int main() {
    clamp(3, 1, 5);
    narrowed(1, 1), narrowed(2, 1), narrowed(3, 1);
    nested(3, 1, 1), nested(4, 2, 1);
    negated(2);
}
)");
    EXPECT_EQ(outcomes_on(model, "// clamp").size(), 2);
    EXPECT_EQ(outcomes_on(model, "// clamp").at(0), (Counts{0, 1}));
    EXPECT_EQ(outcomes_on(model, "// narrowed"), (Outcomes{{2, 1}}));
    EXPECT_EQ(outcomes_on(model, "// nested"), (Outcomes{{1, 1}, {0, 1}, {0, 2}}));
    EXPECT_EQ(outcomes_on(model, "// negated"), (Outcomes{{1, 0}}));
}

TEST_P(UnoptimisedBranches, OfAnEmptyLoopCountTheRoundsThatStartInAForcedInlineCall) {
    const Model model = measure_cxx(R"(
int polls;
int poll() { return ++polls; }
inline __attribute__((always_inline)) int status() { return poll(); }
int main() {
    while (status() < 4) {} // loop
}
)");
    EXPECT_EQ(outcomes_on(model, "// loop"), (Outcomes{{3, 1}}));
}

std::string name_of(const testing::TestParamInfo<Arguments>& compiler) {
    return std::array{"Gcc", "GccForAArch64", "Clang"}[compiler.index];
}

INSTANTIATE_TEST_SUITE_P(, UnoptimisedBranches,
                         testing::Values(Arguments{"g++"}, Arguments{"aarch64-linux-gnu-g++"}, Arguments{"clang++-19"}),
                         name_of);

} // namespace
} // namespace emucov::test
