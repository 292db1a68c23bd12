#include "tests/formats/verdict_sample.hpp"

#include "tests/support/process.hpp"

namespace emucov::test {
namespace {

constexpr const char* source = R"(int check(int a, int b) {
    if (a > 0 && b > 0)
        return 1;
    if (b < 0)
        return -1;
    fail();
    abort(); // LCOV_EXCL_LINE: <b>cannot</b> happen
}
void twin(void) {}
)";

Branch condition(const std::string& text, std::vector<std::uint64_t> outcomes, std::vector<bool> undecided) {
    return {.kind = Branch::Kind::Condition,
            .outcomes = std::move(outcomes),
            .column = 9,
            .text = text,
            .labels = {"true", "false"},
            .undecided = std::move(undecided)};
}

} // namespace

Model verdict_sample() {
    const Decision decision{.column = 9,
                            .text = "a > 0 && b > 0",
                            .conditions = {{.text = "a > 0", .covered = true},
                                           {.text = "b > 0", .undecided = true, .needed = {{"TF", false}}}},
                            .seen = {{"TT", true, 2}, {"F-", false, 3}}};
    SourceFile file{.path = write_scratch("check.c", source), .name = "check.c", .in_scope = true, .found = true};
    file.lines = {{.number = 1, .counted = true, .count = 5},
                  {.number = 2,
                   .counted = true,
                   .count = 5,
                   .branches = {condition("a > 0", {2, 3}, {false, false}), condition("b > 0", {2, 0}, {false, true})},
                   .decisions = {decision}},
                  {.number = 3, .counted = true, .count = 2, .reason = "the test on line 2 went this way 2 times"},
                  {.number = 4, .counted = true, .count = 3, .branches = {condition("b < 0", {0, 3}, {true, false})}},
                  {.number = 5, .counted = true, .undecided = true, .reason = "it shares its code with line 3"},
                  {.number = 6, .counted = true},
                  {.number = 7},
                  {.number = 9, .counted = true, .undecided = true}};
    file.functions = {{.name = "check", .symbol = "check", .line = 1, .end_line = 8, .count = 5, .parsed = true},
                      {.name = "twin", .symbol = "twin", .line = 9, .end_line = 9, .undecided = true}};
    file.exclusions = {{Exclusion::Kind::Lines, 7, 7, "<b>cannot</b> happen"}};
    file.totals = {.lines = {4, 7, 2}, .branches = {4, 6, 2}, .functions = {1, 2, 1}, .mcdc = {1, 2, 1}};
    return {.commands = {"check"},
            .profile_count = 1,
            .has_optimised_code = true,
            .root = scratch(),
            .files = {file},
            .unparsed = {{"twin", 0, 9, "a stray brace on line 9"}},
            .totals = file.totals};
}

} // namespace emucov::test
