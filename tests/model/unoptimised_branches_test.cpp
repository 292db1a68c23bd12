// Even unoptimised, compilers do not always give each condition one jump at its own place. Each count here is worked
// out from the guest's source.

#include "tests/model/marked_verdicts.hpp"

namespace emucov::test {
namespace {

using Outcomes = std::vector<Counts>;

Outcomes outcomes_on(const Model& model, const std::string& marker) {
    Outcomes all;
    for (const Branch& branch : line_with(model, marker).branches) {
        all.push_back(branch.outcomes);
    }
    return all;
}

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

std::string name_of(const testing::TestParamInfo<Arguments>& compiler) {
    return std::array{"Gcc", "GccForAArch64", "Clang"}[compiler.index];
}

INSTANTIATE_TEST_SUITE_P(, UnoptimisedBranches,
                         testing::Values(Arguments{"g++"}, Arguments{"aarch64-linux-gnu-g++"}, Arguments{"clang++-19"}),
                         name_of);

} // namespace
} // namespace emucov::test
