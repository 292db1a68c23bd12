// Functions of which the compiler or Go's linker left no trace. Each verdict is worked out from the guest's source.

#include "tests/model/marked_verdicts.hpp"

#include <algorithm>

namespace emucov::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::vector<std::string> discarded_names(const Model& model) {
    std::vector<std::string> names;
    std::ranges::transform(model.discarded, std::back_inserter(names), &DiscardedFunction::name);
    return names;
}

constexpr const char* c_guest = R"(
volatile int sink;
static int unused(int value) { // missed
    if (value > 3) // missed
        sink = value; // missed
    return value + 1; // missed
}
static inline int unused_inline(int value) {
    return value + 2; // no statement
}
#ifdef NOT_DEFINED
static int not_compiled(void) {
    return sink; // no statement
}
#endif
static int version(void) { // ran
    return 7; // ran
}
static inline int checked(int value) {
    if (value < 0) // ran
        return -1; // never
    return 0;
}
int main(void) {
    sink = version();
    sink = checked(3);
    return 0;
}
)";

TEST(RemovedFunctions, StayInTheTotalsAtEveryLevel) {
    for (const char* compiler : {"gcc", "clang-19"}) {
        for (const char* level : {"-O0", "-Os", "-O2"}) {
            SCOPED_TRACE(fmt::format("{} {}", compiler, level));
            const Model model = measure_built_by({compiler, level}, "main.c", c_guest);
            expect_marked_verdicts(model);
            EXPECT_THAT(line_with(model, "// never").state(), testing::AnyOf(LineState::Missed, LineState::Undecided));
            EXPECT_EQ(model.totals.functions, (Ratio{3, 4})) << summarize(model);
            EXPECT_EQ(model.totals.branches.total, 4);
        }
    }
}

TEST(RemovedFunctions, AreListedAsDiscardedAndCanBeLeftOut) {
    EXPECT_THAT(discarded_names(measure_built_by({"gcc", "-O2"}, "main.c", c_guest)), ElementsAre("unused"));
    const Model model = measure(guest_in_scratch("guest"), {.count_discarded = false});
    EXPECT_THAT(discarded_names(model), ElementsAre("unused"));
    EXPECT_EQ(model.totals.functions, (Ratio{3, 3}));
    EXPECT_FALSE(line_with(model, "return value + 1").counted);
    EXPECT_EQ(count_of(model, "return 7"), 1);
}

TEST(RemovedFunctions, CountOnceIfAnotherBinaryHasThem) {
    write_scratch("main.cpp", R"(
volatile int sink;
namespace {
__attribute__((noinline)) int helper(int value) {
    if (sizeof(int) == 3) sink = 0;
    return sink = value; // ran
}
}
int main() {
#if USES
    helper(sink);
#endif
}
)");
    output_of({"clang++-19", "-g", "-O2", "-DUSES=0", "main.cpp", "-o", "without"});
    output_of({"clang++-19", "-g", "-O2", "-DUSES=1", "main.cpp", "-o", "with"});
    EXPECT_THAT(discarded_names(measure(guest_in_scratch("without"))), ElementsAre("(anonymous namespace)::helper"));
    const Model model = model_of({record(guest_in_scratch("without")), record(guest_in_scratch("with"))});
    expect_marked_verdicts(model);
    EXPECT_EQ(model.totals.functions, (Ratio{2, 2})) << summarize(model);
    EXPECT_THAT(model.discarded, IsEmpty());
}

TEST(RemovedFunctions, HaveTheLinesAndBranchesOfTheirMacros) {
    const Model model = measure_built_by({"gcc", "-O2"}, "main.c", R"(
#define CHECK(status) do { if ((status) < 0) return -1; } while (0)
#define TRACE(text) do {} while (0)
static int CRC8(int status) {
    CHECK(status); // missed
    TRACE("checked"); // no statement
    return 0; // missed
}
int main(void) { return 0; }
)");
    expect_marked_verdicts(model);
    EXPECT_EQ(model.totals.branches, (Ratio{0, 2}));
}

TEST(RemovedFunctions, AreNotCoveredByACallOfSomethingElseWithTheirName) {
    const std::string source = R"(
#include <cstdlib>
struct Vec { int x, y; };
static int compare(int a, int b) { return a - b; } // a parameter
static int abs(Vec v) { return v.x + v.y; } // the library's
static int width(const Vec& v) { return v.x - v.y; } // a template
template <class T> constexpr int width(T) { return sizeof(T); }
static int descending(int a, int b) { return b - a; }
static int pick(int a, int b, int (*compare)(int, int)) { return compare(a, b); }
volatile int sink;
int main(int count, char**) {
    sink = pick(count, 3, descending);
    sink = abs(count - 3);
    sink = width(count);
}
)";
    for (const char* compiler : {"g++", "clang++-19"}) {
        const Model model = measure_built_by({compiler, "-O2"}, "main.cpp", source);
        for (const char* marker : {"// a parameter", "// the library's", "// a template"}) {
            EXPECT_EQ(count_of(model, marker), 0) << compiler << marker;
        }
    }
}

TEST(RemovedFunctions, AreNotMissedIfLinkTimeOptimisationEvaluatedTheirCall) {
    write_scratch("next.h", "static inline int next(int x) { return x + 1; }\n");
    write_scratch("api.c", "#include \"next.h\"\nint api(int x) {\n    return next(x); // called\n}\n"
                           "volatile int sink;\nvoid log_once(void) { sink = 1; }\n");
    for (const char* compiler : {"gcc", "clang-19"}) {
        const Model model =
            measure_built_by({compiler, "-O2", "-flto", "api.c"}, "main.c",
                             "int api(int);\nvoid log_once(void);\n"
                             "int main(int count, char** _) {\n    log_once();\n    return api(count) - 2;\n}\n");
        EXPECT_THAT(line_with(model, "// called").state(), testing::AnyOf(LineState::Hit, LineState::Undecided))
            << compiler;
    }
}

TEST(RemovedFunctions, AreNotMadeUpForGeneratedCode) {
    write_scratch("grammar.y", "static int action(void) {\n    return 0;\n}\n");
    const Model model = measure_built_by({"gcc"}, "main.c", R"(
#line 1 "grammar.y"
static int action(void) {
    return 0;
}
#line 7 "main.c"
int main(void) { return action(); }
)");
    EXPECT_EQ(model.totals.functions, (Ratio{2, 2})) << summarize(model);
}

TEST(RemovedFunctions, KeepTheirBodyIfGccCopiedItFromAnIdenticalOne) {
    const Model model = measure_built_by({"gcc", "-O2"}, "main.c", R"(
int is_past(const char* time)
{
    return 0; // missed
}
int is_future(const char* time)
{
    return 0; // ran
}
int (*volatile test)(const char*) = is_future;
int main(void) { return test(""); }
)");
    expect_marked_verdicts(model);
    EXPECT_EQ(model.totals.functions, (Ratio{2, 3}));
}

TEST(RemovedFunctions, IncludeThoseThatGosLinkerDropped) {
    write_scratch("main.go", R"(package main

type counter struct{ value int }

func (c *counter) reset() { // missed
	c.value = 0 // missed
}

func unused(value interface{}) struct{} { // missed
	delete(map[int]int{}, 1) // missed
	return struct{}{} // missed
}

func (c counter) len() int {
	return c.value // not the builtin
}

var text string

func main() {
	println(len(text)) // ran
}
)");
    output_of({"go", "build", "-o", "guest", "main.go"});
    const Model model = measure(guest_in_scratch("guest"));
    expect_marked_verdicts(model);
    EXPECT_THAT(discarded_names(model), ElementsAre("main.(*counter).reset", "main.unused"));
    EXPECT_EQ(count_of(model, "// not the builtin"), 0);
}

TEST(RemovedFunctions, IncludeThoseThatRustcDroppedInlinedOrMerged) {
    const std::string source = R"(
use std::hint::black_box;
#[inline(never)]
fn first(x: u32) -> u32 { // missed
    black_box(x) * 7 // missed
}
#[inline(never)]
fn second(x: u32) -> u32 { // ran
    black_box(x) * 7 // ran
}
fn more(count: &mut u32) -> bool { // ran
    *count += 1; // ran
    *count < 4
}
struct Sum(u32);
impl Sum {
    fn unused<T: Into<u32>>(&self, other: T) -> u32 { // missed
        println!("unused"); // missed
        other.into() + self.0 // missed
    }
}
#[cfg(test)]
mod tests {
    fn helper() -> u32 { 3 } // no statement
}
mod inner {
    #![cfg(windows)]
    fn other() -> u32 { 3 } // no statement
}
#[cfg(windows)]
fn elsewhere() -> u32 { 3 } // no statement
fn main() {
    if black_box(false) {
        black_box(first(black_box(2)));
    }
    black_box(second(black_box(5)));
    let mut count = 0;
    while more(&mut count) {}
}
)";
    for (const char* level : {"-Copt-level=0", "-Copt-level=2"}) {
        SCOPED_TRACE(level);
        const Model model = measure_built_by({"rustc", "-Awarnings", level}, "main.rs", source);
        expect_marked_verdicts(model);
        EXPECT_THAT(discarded_names(model), ElementsAre("Sum::unused"));
    }
}

TEST(RemovedFunctions, InRustAreNotTakenForTheTwinOfWhatWasInlinedBesideTheirName) {
    const Model model = measure_built_by({"rustc", "-Awarnings", "-Copt-level=2"}, "main.rs", R"(
struct Point { x: i32 }
impl Point {
    fn new(x: i32) -> Point {
        Point { x } // ran
    }
    fn len(&self) -> usize {
        self.x as usize // never
    }
}
fn main() {
    let words: Vec<String> = std::env::args().collect();
    println!("{}", Point::new(words.len() as i32).x);
}
)");
    expect_marked_verdicts(model);
    EXPECT_EQ(count_of(model, "// never"), 0);
}

} // namespace
} // namespace emucov::test
