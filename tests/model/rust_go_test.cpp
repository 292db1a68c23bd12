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
    sum + big as usize
}
fn main() {
    for n in [1, 2, 2] {
        work(n, &[4, 5]);
    }
}
)");
    EXPECT_EQ(outcomes_on(model, "// a value"), (Outcomes{{0, 3}, {0, 0}}));
    EXPECT_EQ(outcomes_on(model, "// checked arms"), (Outcomes{{1, 2}}));
    EXPECT_EQ(outcomes_on(model, "// one way"), (Outcomes{{3, 0}}));
    EXPECT_EQ(outcomes_on(model, "// out of order"), (Outcomes{{0, 3}, {0, 0}, {2, 1}}));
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
