// Calls that the optimiser has inlined or removed. Each guest says in its comments what ran, as worked out from its
// source.

#include "tests/model/marked_verdicts.hpp"

namespace emucov::test {
namespace {

const std::vector<Arguments> optimising_compilers{{"gcc", "-O2"},
                                                  {"arm-linux-gnueabihf-gcc", "-Os", "-static"},
                                                  {"clang-19", "-O2"},
                                                  {"clang-19", "-Os", "--target=arm-linux-gnueabihf", "-static"}};

TEST(InlinedCalls, TheReturnThatRanTellsWhichWayTheCallersTestWent) {
    for (const Arguments& compiler : optimising_compilers) {
        SCOPED_TRACE(testing::PrintToString(compiler));
        expect_marked_verdicts(measure_built_by(compiler, "main.c", R"(
volatile int sink, zero;
__attribute__((noinline)) void note(int value) { sink = value; }
__attribute__((noinline)) void complain(int value) { sink = -value; }
static int check(int length) {
    if (length > 100) {
        complain(length);
        return 7; // missed
    }
    note(1);
    return 0; // ran
}
static int reserve(int length) {
    if (length < 5) {
        complain(length);
        return 0; // ran
    }
    note(2);
    return 1; // missed
}
__attribute__((noinline)) int parse(int length) {
    int error = check(length);
    if (error)
        return error; // missed
    return 0; // ran
}
__attribute__((noinline)) int emit(int length) {
    if (!reserve(length))
        return 0; // ran
    return 1; // missed
}
int main(void) { return parse(zero) + emit(zero); }
)"));
    }
}

TEST(InlinedCalls, AFunctionThatCompilesToNothingRanIfItsCallDid) {
    for (const Arguments& compiler : optimising_compilers) {
        SCOPED_TRACE(testing::PrintToString(compiler));
        expect_marked_verdicts(measure_built_by(compiler, "main.c", R"(
volatile int sink, zero;
struct tag { int kind, value; };
struct tag make_tag(int value) { // ran
    struct tag tag = {3, 0};
    tag.value = value; // ran
    return tag; // ran
}
int unit(void) { return 41; } // missed
int main(void) {
    sink = make_tag(5).value;
    if (zero)
        sink = sink * sink + unit();
}
)"));
    }
}

TEST(InlinedCalls, AnEmptyDestructorThatItsBaseStandsForIsNotMissed) {
    const Model model = measure_built_by({"clang++-19", "-O2"}, "main.cpp", R"(
volatile int sink;
struct Node { virtual ~Node(); };
struct Comment : Node { Comment(); ~Comment() override; };
__attribute__((noinline)) Node::~Node() { sink = 1; }
__attribute__((noinline)) Comment::Comment() { sink = 2; }
Comment::~Comment() // empty
{
}
int main() { Comment comment; }
)");
    EXPECT_NE(line_with(model, "// empty").state(), LineState::Missed);
}

TEST(InlinedCalls, AVariableIsNoCallOfTheFunctionThatHasItsName) {
    const Model model = measure_built_by({"clang++-19", "-O2"}, "main.cpp", R"(
volatile int sink;
struct Text { int length; explicit Text(int given) : length(given) {} };
struct Node { int id; int name() const; };
int Node::name() const { return id; } // never
int main() {
    Text name(sink);
    sink = name.length;
}
)");
    EXPECT_EQ(count_of(model, "// never"), 0);
}

} // namespace
} // namespace emucov::test
