// The statements and branches of Rust and Go. Each count is worked out from the guest's source.

#include "tests/model/marked_verdicts.hpp"

namespace emucov::test {
namespace {

using testing::IsEmpty;

TEST(OtherLanguages, RustHasTheStatementsAndBranchesOfItsSource) {
    const Model model = measure_built_by({"rustc", "--edition=2021"}, "main.rs", R"(
fn weigh(value: Option<u32>, limit: u32) -> u32 {
    let extra = if limit > 3 && limit < 100 { 1 } else { 2 };
    match value {
        Some(number) => number + extra, // ran
        None => {
            println!("none"); // missed
            0 // missed
        }
    }
}
fn main() {
    for limit in 3..5 {
        weigh(Some(limit), limit); // ran
    }
}
)");
    expect_marked_verdicts(model);
    EXPECT_THAT(model.unparsed, IsEmpty());
    EXPECT_EQ(model.totals.branches, (Ratio{6, 8})) << summarize(model);
}

TEST(OtherLanguages, GoHasTheStatementsAndBranchesOfItsSource) {
    write_scratch("main.go", R"(package main

var sink int

//go:noinline
func weigh(value int) int {
	if value < 0 {
		return -1 // missed
	}
	switch value {
	case 1:
		sink++ // ran
	case 7:
		println("seven") // missed
	}
	return sink // ran
}

func main() {
	for value := 0; value < 3; value++ {
		weigh(value)
	}
}
)");
    output_of({"go", "build", "-o", "guest", "main.go"});
    const Model model = measure(guest_in_scratch("guest"));
    expect_marked_verdicts(model);
    EXPECT_EQ(model.totals.branches, (Ratio{5, 7})) << summarize(model);
}

TEST(OtherLanguages, RustsConditionsKeepTheirOwnJumpsAmongItsChecks) {
    const Model model = measure_built_by({"rustc", "--edition=2021"}, "main.rs", R"(
fn odd(n: usize) -> bool { n % 2 == 1 }
fn work(n: usize, list: &[usize]) -> usize {
    let big = n > 5 && n < list[0]; // a value
    let mut sum = if n == 1 { n * 3 } else { n + list[1] }; // checked arms
    if n > 0 { sum *= 3; } // one way
    if list[0] / n > 9 && n < 2 || !odd(n) { sum += 1; } // out of order
    let kind = if n < 9 {
        1
    } else if n < 99 { // missed
        2
    } else { // no statement
        3
    };
    assert!(kind == 1, "{}",
            list[n]); // no statement
    sum + big as usize
}
fn main() {
    for n in [1, 2, 2] {
        work(n, &[4, 5]);
    }
}
)");
    expect_marked_verdicts(model);
    EXPECT_EQ(outcomes_on(model, "// a value"), (Outcomes{{0, 3}, {0, 0}}));
    EXPECT_EQ(outcomes_on(model, "// checked arms"), (Outcomes{{1, 2}}));
    EXPECT_EQ(outcomes_on(model, "// one way"), (Outcomes{{3, 0}}));
    EXPECT_EQ(outcomes_on(model, "// out of order"), (Outcomes{{0, 3}, {0, 0}, {2, 1}}));
}

TEST(OtherLanguages, RustsQuestionMarkIsABranchThatReturns) {
    const std::string source = R"(
use std::hint::black_box;
#[inline(never)]
fn half(n: i32) -> Option<i32> { if black_box(n) % 2 == 0 { Some(n / 2) } else { None } }
trait Halve { fn halve(self) -> Option<i32>; }
impl Halve for i32 { #[inline(never)] fn halve(self) -> Option<i32> { half(self) } }
#[inline(never)]
fn chain(n: i32) -> Option<i32> {
    let quarter = half(n)?.halve()?; // chain
    if half(quarter + 1)? > 3 { // tested
        black_box("4".parse::<i32>().ok()?); // missed
    }
    Some(quarter) // ran
}
#[inline(never)]
fn fails(n: i32) -> Option<i32> {
    let value = half(n)?; // fails
    let more = value * 3 + 7; // after
    Some(more)
}
fn main() {
    for n in [1, 2, 6, 4] {
        black_box(chain(black_box(n)));
    }
    black_box(fails(black_box(1)));
    let found = 'search: loop {
        if black_box(true) { break 'search 3; } // labelled
    };
    black_box(found);
}
)";
    const Model model = measure_built_by({"rustc", "--edition=2021"}, "main.rs", source);
    expect_marked_verdicts(model);
    EXPECT_THAT(model.unparsed, IsEmpty());
    EXPECT_EQ(outcomes_on(model, "// chain"), (Outcomes{{3, 1}, {1, 2}}));
    EXPECT_EQ(outcomes_on(model, "// tested"), (Outcomes{{1, 0}, {0, 1}}));
    EXPECT_EQ(outcomes_on(model, "// fails"), (Outcomes{{0, 1}}));
    EXPECT_THAT(line_with(model, "// fails").branches.at(0).labels, testing::ElementsAre("goes on", "returns"));
    EXPECT_EQ(outcomes_on(model, "// labelled"), (Outcomes{{1, 0}}));
    const Model optimised = measure_built_by({"rustc", "--edition=2021", "-Copt-level=2"}, "main.rs", source);
    EXPECT_EQ(count_of(optimised, "// after"), 0);
}

TEST(OtherLanguages, GosInlinedClosuresAndGenericFunctionsHaveTheirOwnBodies) {
    write_scratch("main.go", R"(package main

import "os"

//go:noinline
func larger[T int | float64](a, b T) T {
	if a > b {
		return a // missed
	}
	return b // ran
}

func main() {
	weigh := func(x int) int {
		if x > 5 { // test
			println("heavy") // missed
			return 100 // missed
		}
		return 2 // ran
	}
	println(weigh(len(os.Args)), larger(len(os.Args), 4))
}
)");
    output_of({"go", "build", "-o", "guest", "main.go"});
    const Model model = measure(guest_in_scratch("guest"));
    expect_marked_verdicts(model);
    EXPECT_THAT(model.unparsed, IsEmpty());
    EXPECT_EQ(outcomes_on(model, "// test"), (Outcomes{{0, 1}}));
}

TEST(OtherLanguages, GosConditionsOnOneLineAreToldApartOrLeftUndecided) {
    write_scratch("main.go", R"(package main

//go:noinline
func odd(n int) bool { return n%2 == 1 }

//go:noinline
func work(n int, list []int) {
	if n <= 2 && odd(n) || list[0] > 7 { // three
		println(n)
	}
	if n > 2 && odd(list[0]) { // two
		println(n)
	}
}

func main() {
	work(1, []int{4})
	work(3, []int{4})
}
)");
    for (const char* flags : {"-gcflags=-N -l", "-gcflags="}) {
        output_of({"go", "build", flags, "-o", "guest", "main.go"});
        // Go computes the inner `&&` as a value, so only the outcomes that never happened are sure.
        const Outcomes computed = outcomes_on(measure(guest_in_scratch("guest")), "// three");
        ASSERT_EQ(computed.size(), 3) << flags;
        EXPECT_EQ(computed[1][1], 0) << flags;
        EXPECT_EQ(computed[2][0], 0) << flags;
    }
    EXPECT_EQ(outcomes_on(measure(guest_in_scratch("guest")), "// two"), (Outcomes{{1, 1}, {0, 1}}));
}

} // namespace
} // namespace emucov::test
