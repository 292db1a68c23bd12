// Switches and chains of comparisons whose cases share all their instructions. Each count is worked out from the
// guest's source.

#include "profile/file.hpp"
#include "tests/model/marked_verdicts.hpp"

#include <fmt/format.h>

namespace emucov::test {
namespace {

const std::vector<Arguments> compilers{{"gcc", "-O2", "-fno-pie", "-no-pie"},
                                       {"arm-linux-gnueabihf-gcc", "-Os", "-static"},
                                       {"aarch64-linux-gnu-gcc", "-O2", "-static"},
                                       {"clang-19", "-O2"},
                                       {"clang-19", "-Os", "--target=arm-linux-gnueabihf", "-static"},
                                       {"clang-19", "-O2", "--target=aarch64-linux-gnu", "-static"}};

/// The guest passes each of the inputs to `choose`.
std::string guest_with(const std::string& choose, const std::string& inputs) {
    return fmt::format(R"(volatile int sink, inputs[] = {{{}}};
__attribute__((noinline)) {}
int main(void) {{
    for (unsigned i = 0; i < sizeof inputs / sizeof *inputs; ++i)
        sink = choose(inputs[i]);
}}
)",
                       inputs, choose);
}

void expect_outcomes(const std::string& source, const std::vector<Counts>& expected) {
    for (const Arguments& compiler : compilers) {
        SCOPED_TRACE(testing::PrintToString(compiler));
        const Model model = measure_built_by(compiler, "main.c", source);
        expect_marked_verdicts(model);
        std::vector<Counts> outcomes;
        for (const Branch& branch : line_with(model, "/* fork */").branches) {
            outcomes.push_back(branch.outcomes);
        }
        EXPECT_EQ(outcomes, expected);
    }
}

const std::string table = R"(int choose(int code) {
    switch (code) { /* fork */
    case 3: return 71; // ran
    case 4: return 1009; // missed
    case 5: return -6; // ran
    case 7: return 40000; // missed
    case 8: return 12; // missed
    case 9: return 333; // ran
    default: return 5; // ran
    }
})";

TEST(ResultTables, CountEachCaseAndTheGapsAsTheDefault) {
    expect_outcomes(guest_with(table, "3, 3, 5, 9, 9, 9, 6, 6, 6, 6, 100"), {{2, 0, 1, 0, 0, 3, 5}});
}

TEST(ResultTables, MayBeAFormula) {
    expect_outcomes(guest_with(R"(int choose(int code) {
    switch (code) { /* fork */
    case 2: return 10; // missed
    case 3: return 13; // ran
    case 4: return 16; // missed
    case 5: return 19; // ran
    case 6: return 22; // missed
    default: return 0; // missed
    }
})",
                               "3, 5, 5"),
                    {{0, 1, 0, 2, 0, 0}});
}

TEST(ResultTables, MayBeABitMask) {
    expect_outcomes(guest_with(R"(int choose(int c) {
    if (c == ' ' || c == '\t' || c == '\r' || c == '\n') /* fork */
        return sink; // ran
    return 0;
})",
                               R"(' ', ' ', '\n', '\v', 'x')"),
                    {{2, 3}, {0, 3}, {0, 3}, {1, 2}});
}

TEST(ResultTables, AreUndecidedIfSomeRunsHaveNoValues) {
    write_scratch("main.c", guest_with(table, "3"));
    output_of({"clang-19", "-O2", "-g", "main.c", "-o", "guest"});
    const Recording run = record(guest_in_scratch("guest"));
    Profile without_values = run.profile;
    for (Module& module : without_values.modules) {
        module.checks.clear();
    }
    write_file(run.directory / "older.emucov", serialize_profile(without_values));
    const Model model = model_of({run});
    EXPECT_EQ(line_with(model, "case 4").state(), LineState::Undecided);
}

} // namespace
} // namespace emucov::test
