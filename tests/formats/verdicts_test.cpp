// Undecided code, reasons, source branches, MC/DC and exclusions, in each gate and format.

#include "report/formats.hpp"
#include "report/gates.hpp"
#include "report/text/annotate.hpp"
#include "report/text/summary.hpp"
#include "support/files.hpp"
#include "tests/formats/samples.hpp"
#include "tests/formats/verdict_sample.hpp"

#include <gmock/gmock.h>

namespace emucov::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

Percentage least(std::string_view text) {
    return Percentage::parse("--gate", text, false);
}

TEST(Undecided, TheSummarySaysHowMuchAndWhatDecidesIt) {
    const Model model = verdict_sample();
    const std::string sentence = "2 lines, 2 branch outcomes and 1 function are undecided and not covered";
    const std::string text = squeezed(render_summary(model, {}, {}));
    EXPECT_THAT(text, AllOf(HasSubstr(sentence), HasSubstr("A lower optimisation level decides them.")));
    EXPECT_THAT(text, HasSubstr("check.c 4/7 57.1% 4/6 66.6% 1/2 50.0% 0/0 - 5?, 6, 9?\n"));
    EXPECT_THAT(text, HasSubstr("\ntwin check.c:9 a stray brace on line 9\n"));
    EXPECT_THAT(text, HasSubstr("\nMC/DC: 50.0% (1/2 conditions, and 1 undecided)\n"));
    EXPECT_THAT(render_markdown(model, {}), AllOf(HasSubstr(sentence), HasSubstr("could not be parsed")));
}

TEST(Undecided, NoLowerLevelIsAdvisedIfNothingIsOptimised) {
    Model model = verdict_sample();
    model.has_optimised_code = false;
    EXPECT_THAT(squeezed(render_summary(model, {}, {})),
                AllOf(HasSubstr("the machine code does not tell"), testing::Not(HasSubstr("optimisation level"))));
}

TEST(Undecided, PassesNoGate) {
    const Model model = verdict_sample();
    EXPECT_THAT(failed_gates(model, {least("57.1"), least("66.6"), least("50"), {}, least("50")}, nullptr), IsEmpty());
    EXPECT_THAT(failed_gates(model, {least("58"), least("67"), least("51"), {}, least("51")}, nullptr),
                ElementsAre("line coverage is 57.1% (4/7, and 2 undecided), below 58%", HasSubstr("branch coverage"),
                            HasSubstr("function coverage"), HasSubstr("MC/DC coverage")));
}

TEST(Undecided, IsZeroForOtherTools) {
    const Model model = verdict_sample();
    const std::string lcov = render_lcov(model, {});
    EXPECT_THAT(lcov, AllOf(HasSubstr("\nDA:5,0\n"), HasSubstr("\nFNDA:0,twin\n"), HasSubstr("\nBRDA:2,1,1,0\n")));
    EXPECT_THAT(lcov, Not(HasSubstr("MCDC")));
    write_scratch("out.info", lcov);
    EXPECT_THAT(output_of({"genhtml", "--branch-coverage", "-o", "html", "out.info"}),
                AllOf(HasSubstr("(4 of 7 lines)"), HasSubstr("(1 of 2 functions)"), HasSubstr("(4 of 6 branches)")));
    EXPECT_THAT(render_cobertura(model, {}), AllOf(HasSubstr(R"(<line number="5" hits="0")"), HasSubstr("75% (3/4)")));
    EXPECT_THAT(render_sonarqube(model, {}), HasSubstr(R"(<lineToCover lineNumber="5" covered="false" />)"));
}

TEST(Undecided, JsonHoldsEachVerdictWithItsReason) {
    const json report = json::parse(render_json(verdict_sample(), {}));
    const json& file = report["files"][0];
    EXPECT_EQ(report["totals"]["lines"], R"({"covered":4,"total":7,"undecided":2})"_json);
    EXPECT_EQ(file["lines"][4]["state"], "undecided");
    EXPECT_EQ(file["lines"][4]["reason"], "it shares its code with line 3");
    EXPECT_EQ(file["lines"][3]["branches"], R"([{"kind":"condition","column":9,"text":"b < 0","labels":["true","false"],
                                                 "undecided":[true,false],"outcomes":[0,3]}])"_json);
    EXPECT_EQ(file["lines"][1]["decisions"][0]["conditions"][1],
              R"({"text":"b > 0","state":"undecided","needed":[{"values":"TF","result":false}]})"_json);
    EXPECT_EQ(file["lines"][1]["decisions"][0]["seen"][1], R"({"values":"F-","result":false,"count":3})"_json);
    EXPECT_EQ(file["functions"][1]["state"], "undecided");
    EXPECT_EQ(report["unparsed"], R"([{"name":"twin","file":0,"line":9,"reason":"a stray brace on line 9"}])"_json);
}

TEST(Undecided, AnnotateSaysWhy) {
    std::string text;
    annotate(verdict_sample(), {.decisions = true}, [&](std::string_view piece) { text += piece; });
    EXPECT_THAT(squeezed(text), HasSubstr(R"(
2 5* 0 if (a > 0 && b > 0) (branches 3/4)
| b > 0: true 2, false ?
| MC/DC 1/2: a > 0 && b > 0
| seen T T => true (2)
| seen F - => false (3)
| a > 0: independent
| b > 0: undecided; T F => false would show it
3 2 0 return 1; (ran: the test on line 2 went this way 2 times)
4 3* 0 if (b < 0) (branches 1/2)
| b < 0: true ?, false 3
5 ????? 0 return -1; (undecided: it shares its code with line 3)
6 ##### 0 fail();
)"));
}

TEST(Mcdc, LcovGetsBothSensesOfEachCondition) {
    EXPECT_THAT(render_lcov(verdict_sample(), {.lcov_mcdc = true}), HasSubstr(R"(
MCDC:2,2,t,1,0,'a > 0' in 'a > 0 && b > 0'
MCDC:2,2,f,1,0,'a > 0' in 'a > 0 && b > 0'
MCDC:2,2,t,0,1,'b > 0' in 'a > 0 && b > 0'
MCDC:2,2,f,0,1,'b > 0' in 'a > 0 && b > 0'
MCF:4
MCH:2
)"));
}

TEST(Gates, FailWhereTheSourceThatTheyNeedWasNotRead) {
    Model model = verdict_sample();
    model.unparsed[0] = {"check", 0, 1, "a stray brace"};
    EXPECT_THAT(failed_gates(model, {.mcdc = least("0")}, nullptr),
                ElementsAre(HasSubstr("cannot be judged for check")));

    model.unparsed.clear();
    model.files[0].found = false;
    EXPECT_THAT(failed_gates(model, {.lines = least("0")}, nullptr), IsEmpty());
    EXPECT_THAT(failed_gates(model, {.mcdc = least("0")}, nullptr), ElementsAre(HasSubstr("without the source")));
    model.files[0].optimised_without_source = true;
    EXPECT_THAT(failed_gates(model, {.lines = least("0"), .functions = least("0")}, nullptr),
                ElementsAre(HasSubstr("without the source of check.c: the code is optimised")));
    write_scratch("new.json", render_json(model, {}));
    EXPECT_THAT(emucov({"diff", "new.json", "new.json", "--max-coverage-drop", "100"}).err,
                HasSubstr("check.c is optimised"));
}

TEST(Gates, CountInstructions) {
    run(kernel());
    output_for({"report", "--fail-under-instructions", "86.6"});
    const Finished finished = emucov({"report", "--fail-under-instructions", "86.7"});
    EXPECT_EQ(finished.status, 1);
    EXPECT_EQ(finished.err, "emucov: instruction coverage is 86.6% (13/15), below 86.7%\n");
}

TEST(Cobertura, HitsFitThirtyTwoBits) {
    Model model = verdict_sample();
    model.files[0].lines[0].count = 5'000'000'000;
    EXPECT_THAT(render_cobertura(model, {}), HasSubstr(R"(<line number="1" hits="2147483647")"));
}

TEST(Exclusions, AreListedWithTheirJustifications) {
    run(build_c(x86_64(), R"(void spare(void) { // GCOVR_EXCL_FUNCTION - for the debugger
}
int main(int argc, char** argv) {
    if (argc > 5) /* LCOV_EXCL_BR_LINE: never so many */
        return 1; // LCOV_EXCL_LINE GCOVR_EXCL_LINE both tools
    // LCOV_EXCL_START needs the board
    if (argc > 4)
        return 2;
    // LCOV_EXCL_STOP
    if (argc > 3) return 3; // LCOV_EXCL_LINE
    return 0;
})",
                {"-O0"}));
    EXPECT_THAT(squeezed(output_for({"report"})), HasSubstr(R"(5 exclusions:
Where Excludes Justification
main.c:1 function for the debugger
main.c:4 branches never so many
main.c:5 lines both tools
main.c:6-9 lines needs the board
main.c:10 lines (none given)
)"));
    EXPECT_EQ(element_with(json_report()["files"], "in_scope", true)["exclusions"][3],
              R"({"kind":"lines","line":6,"end_line":9,"justification":"needs the board"})"_json);
    EXPECT_THAT(output_for({"report", "--no-markers"}), Not(HasSubstr("exclusion")));
}

} // namespace
} // namespace emucov::test
