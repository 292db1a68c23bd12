#include "loader/function_pattern.hpp"
#include "report/analysis/figures.hpp"
#include "report/analysis/listing.hpp"
#include "report/gates.hpp"
#include "report/text/document.hpp"
#include "support/error.hpp"
#include "tests/formats/samples.hpp"

#include <gmock/gmock.h>

namespace emucov::test {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

Percentage percentage(std::string_view text) {
    return Percentage::parse("--gate", text, false);
}

TEST(Figures, OnlyAllIsShownAsAll) {
    EXPECT_EQ(percent({9996, 10000}), "99.9%");
    EXPECT_EQ(percent({UINT64_MAX - 1, UINT64_MAX}), "99.9%");
    EXPECT_EQ(percent({7, 7}), "100.0%");
    EXPECT_EQ(percent({2, 3}), "66.6%");
    EXPECT_EQ(percent({0, 0}), "-");
}

TEST(Figures, OnlyALineThatRanEndsAMissedRange) {
    emucov::SourceFile file;
    file.lines = {{.number = 1, .counted = true},
                  {.number = 3, .counted = false, .count = 5},
                  {.number = 7, .counted = true},
                  {.number = 8, .counted = true, .count = 1},
                  {.number = 9, .counted = true}};
    EXPECT_THAT(missed_ranges(file), ElementsAre("1-7", "9"));
}

TEST(Figures, AFunctionIsNamedAsUsersTypeIt) {
    const std::string name = "std::vector<int> ns::Ring<a::b, 4>::push<char>(long, char*) const";
    for (const char* pattern : {"push", "Ring::push", "ns::Ring::push", "pu*", "*Ring<*", "_Zsymbol"}) {
        EXPECT_TRUE(names_function(pattern, name, "_Zsymbol")) << pattern;
    }
    for (const char* pattern : {"ush", "Ring", "vector", "long", ""}) {
        EXPECT_FALSE(names_function(pattern, name, "_Zsymbol")) << pattern;
    }
    EXPECT_TRUE(names_function("operator[]", "Ring::operator[](int)", "_Z"));
    EXPECT_TRUE(names_function("operator<", "Ring::operator<(Ring const&) const", "_Z"));
    EXPECT_TRUE(names_function("operator()", "main::{lambda(int)#1}::operator()(int) const", "_Z"));
    EXPECT_TRUE(names_function("helper", "(anonymous namespace)::helper(int)", "_Z"));
    EXPECT_TRUE(names_function("crc", "crc.constprop.0", "crc.constprop.0"));
}

TEST(Figures, ALongNameLosesItsTemplateArguments) {
    Document document(Document::Style::Plain);
    document.table({.columns = {{"Function", Column::Kind::Symbol}},
                    .rows = {{"Ring<Pair<" + std::string(100, 'x') + "> >::operator<<(int)"}, {"Ring<int>::size()"}}});
    EXPECT_EQ(document.text(), "Function\nRing<...>::operator<<(int)\nRing<int>::size()\n");
}

TEST(Gates, CompareExactly) {
    const Totals totals{.lines = {9996, 10000}, .branches = {57, 100}, .functions = {1, 3}};
    EXPECT_THAT(failed_gates(totals, {.lines = percentage("100")}),
                ElementsAre("line coverage is 99.9% (9,996/10,000), below 100%"));
    EXPECT_THAT(failed_gates(totals, {percentage("99.96"), percentage("57%"), percentage("33.333333")}), IsEmpty());
    EXPECT_EQ(failed_gates(totals, {percentage("99.960001"), percentage("57.1"), percentage("33.333334")}).size(), 3);
}

TEST(Gates, CodeWithoutBranchesPassesButNoCodeFails) {
    EXPECT_THAT(failed_gates({.lines = {1, 1}}, {.branches = percentage("100")}), IsEmpty());
    EXPECT_EQ(failed_gates({}, {percentage("0"), percentage("0"), percentage("0")}).size(), 3);
}

TEST(Gates, RefuseWhatIsNoPercentage) {
    for (const char* text : {"", ".", "%", "-1", "100.1", "nan", "1e2", "99,5", "1.2.3", "99.9999999"}) {
        EXPECT_THROW(percentage(text), Error) << text;
    }
}

TEST(Report, SumsUpFilesAndHotFunctions) {
    run(kernel());
    const std::string text = squeezed(output_for({"report"}));
    EXPECT_THAT(text, HasSubstr("kernel.S 13/15 86.6% 2/2 100.0% 2/3 66.6% 13/15 86.6% 23-24\n"));
    EXPECT_THAT(text,
                HasSubstr("\n5,000 55.5% 5,000 1,000 20,000 1,000 copy kernel.S:15\n4,004 44.4% 9,004 1 0 0 _start"));
    EXPECT_THAT(text, HasSubstr("9,004 instructions, 3,000 reads (20,000 bytes) and 1,000 writes (1,000 bytes)"));
    EXPECT_THAT(text,
                testing::EndsWith("\nCoverage: lines 86.6%, branches 100.0%, functions 66.6%, instructions 86.6%\n"));
}

TEST(Report, CountsAProfileThatIsNamedTwiceOnce) {
    run(kernel());
    EXPECT_THAT(output_for({"report", "emucov.out", "./emucov.out/"}), HasSubstr(" 9,004 instructions"));
}

TEST(Report, ShowsTheMixOfTheProgramAFunctionOrALine) {
    run(kernel());
    const std::string whole = squeezed(output_for({"report", "--mix"}));
    for (const char* row : {"\nbranch 3,000 33.3%", "\nmemory 3,000 33.3%", "\nfloat 1,000 11.1%", "\nmov 1,003 11.1%",
                            "\n1 0 1,000 25.0%", "\n4 1,000 0 25.0%", "\n8 2,000 0 50.0%"}) {
        EXPECT_THAT(whole, HasSubstr(row));
    }
    const std::string function = squeezed(output_for({"report", "--function", "copy"}));
    EXPECT_THAT(function, HasSubstr("\nmemory 3,000 60.0%"));
    EXPECT_THAT(function, HasSubstr("Callers of copy:\nCalls Inclusive Ir Function Where\n1,000 5,000 _start"));
    EXPECT_THAT(squeezed(output_for({"report", "--line", "kernel.S:16"})), HasSubstr("\nldp 1,000 100.0%"));
    EXPECT_THAT(emucov({"report", "--line", "kernel.S:13"}).err, HasSubstr("has no code"));
    EXPECT_THAT(emucov({"report", "--function", "absent"}).err, HasSubstr("is named 'absent'"));
}

TEST(Report, AFunctionsCostIncludesItsInlinedCopies) {
    run(build_c(aarch64(), R"(void pause(void) {
                                  __asm__ volatile("nop");
                              }
                              int main(void) {
                                  pause();
                                  pause();
                                  return 0;
                              })",
                {"-O2", "-static"}));
    const std::string text = squeezed(output_for({"report", "--function", "pause"}));
    EXPECT_THAT(text, HasSubstr("its lines cost another 2 Ir"));
    EXPECT_THAT(text, HasSubstr("\nnop 2 100.0%"));
}

TEST(Options, TakeTheirValuesAsTyped) {
    run(kernel());
    EXPECT_THAT(output_for({"report", "--include", "[a-z]*.[sS]", "--include", "absent.c"}), HasSubstr("lines 86.6%"));
    EXPECT_THAT(output_for({"annotate", "--function", "[c]op[y]"}), HasSubstr("[fadd]"));
}

TEST(Options, AMissingValueDoesNotSwallowAGate) {
    run(kernel());
    for (const std::string option : {"--lcov", "--exclude", "--title"}) {
        const Finished finished = emucov({"report", option, "--fail-under-lines=99"});
        EXPECT_EQ(finished.status, 125);
        EXPECT_THAT(finished.err, HasSubstr(option + ": its value is missing before --fail-under-lines=99"));
    }
}

TEST(Options, ANewcomersMistakesNameTheRemedy) {
    EXPECT_THAT(emucov({"./tests"}).err, HasSubstr("one of the commands run, report"));
    EXPECT_THAT(emucov({"annotate", "ring.c"}).err, HasSubstr("use `--source ring.c`"));
    EXPECT_THAT(emucov({"annotate", "--source", "ring.c", "--include", "src"}).err, HasSubstr("excludes"));
}

TEST(Report, EstimatesTimeAndBandwidthFromAClockRate) {
    run(kernel());
    EXPECT_THAT(squeezed(output_for({"report", "--clock-rate", "2MHz"})),
                HasSubstr("\n5,000 2.50 ms 8.40 MB/s copy\n"));
    EXPECT_THAT(emucov({"report", "--clock-rate", "fast"}).err, HasSubstr("takes a frequency"));
}

TEST(Report, ListsWhatTheLinkerDiscarded) {
    run(sample());
    EXPECT_THAT(output_for({"report", "--no-count-discarded"}),
                ContainsRegex("1 function discarded by the compiler or the linker, in no total.*main.c +dropped"));
    const std::string counted = output_for({"report"});
    EXPECT_EQ(output_for({"report", "--count-discarded"}), counted);
    EXPECT_THAT(counted, HasSubstr("discarded by the compiler or the linker, counted as missed"));
    EXPECT_THAT(counted, HasSubstr("functions 60.0%"));
}

TEST(Report, AFailedGateGivesStatusOneAndStillWritesTheReports) {
    run(kernel());
    output_for({"report", "--fail-under-lines", "86.6", "--fail-under-branches", "100"});
    const Finished failed = emucov({"report", "--fail-under-functions", "66.7", "--lcov", "out.info"});
    EXPECT_EQ(failed.status, 1);
    EXPECT_EQ(failed.err, "emucov: function coverage is 66.6% (2/3), below 66.7%\n");
    EXPECT_TRUE(exists(scratch() / "out.info"));

    const Finished empty = emucov({"report", "--include", "absent.c", "--fail-under-lines", "0"});
    EXPECT_EQ(empty.status, 1);
    EXPECT_THAT(empty.err, ContainsRegex("warning: .*--include.*nothing is in scope"));
}

TEST(Report, SaysWhereProfilesComeFrom) {
    EXPECT_THAT(emucov({"report"}).err, HasSubstr("no profiles in emucov.out"));
    EXPECT_THAT(emucov({"report", "."}).err, HasSubstr("no profiles in ."));
    EXPECT_THAT(emucov({"report", kernel().program}).err, HasSubstr("is a program, not a profile"));
}

TEST(Report, EveryHelpHasAnExample) {
    for (const std::string command : {"report", "annotate", "static", "diff"}) {
        EXPECT_THAT(output_for({command, "--help"}), HasSubstr("Examples:\n  emucov " + command));
    }
}

TEST(Static, GivesTheFactsOfEveryInstruction) {
    const std::string text = squeezed(output_for({"static", kernel().program, "--mix"}));
    EXPECT_THAT(text, HasSubstr("DIr DInt DFp MrSize MwSize\nkernel.S 15 2 3 15 2 1 20 1\n"));
    EXPECT_THAT(text, HasSubstr("\n5 0 1 20 1 copy"));
    EXPECT_THAT(text, HasSubstr("\nmul 1 6.6%"));
    EXPECT_FALSE(exists(scratch() / "emucov.out"));
}

TEST(Static, WritesEveryFormatForASharedLibrary) {
    const Guest library = build_c(thumb(), "float scale(float x) { return x * x; }", {"-O2", "-shared", "-fPIC"});
    output_for({"static", library.program, "--callgrind", "c", "--lcov", "l", "--cobertura", "x", "--json", "j",
                "--markdown", "m", "--html", "h"});
    const auto report = nlohmann::json::parse(read_file(scratch() / "j"));
    EXPECT_EQ(element_with(report["routines"], "name", "scale")["facts"]["DFp"], 1);
    EXPECT_THAT(read_file(scratch() / "c"), HasSubstr("\nevents: DIr DInt DFp MrSize MwSize\n"));
    EXPECT_THAT(read_file(scratch() / "l"), HasSubstr("\nFNDA:0,scale\n"));
    EXPECT_THAT(read_file(scratch() / "x"), HasSubstr(R"(<line number="1" hits="0")"));
    EXPECT_THAT(read_file(scratch() / "m"), HasSubstr("`scale`"));
    EXPECT_THAT(read_file(scratch() / "h/profile.html"), HasSubstr(">scale<"));
}

TEST(Annotate, ShowsEachLineWithItsMnemonics) {
    run(sample());
    const std::string text = squeezed(output_for({"annotate"}));
    EXPECT_THAT(text, HasSubstr("\n2 1,000 4,000 *a = *b; /* assignment */ [ldr, ldr, ldr, str]\n"));
    EXPECT_THAT(text, HasSubstr("\n6 1* 3 if (x < 0) /* decision */ [ldr, cmp, b.ge] (branches 1/2)"));
    EXPECT_THAT(text, HasSubstr("\n7 ##### 0 return -1; /* negative */\n"));
    EXPECT_THAT(text, HasSubstr("\n18 int (*volatile keep)(int) = never;\n"));
}

TEST(Annotate, NarrowsAndExpands) {
    run(sample());
    run(kernel());
    const std::string text = squeezed(output_for({"annotate", "--function", "sign", "--instructions"}));
    EXPECT_THAT(
        text,
        ContainsRegex("\n1 \\| 0x[0-9a-f]+ cmp w0, #0\n1 \\| 0x[0-9a-f]+ b.ge #?0x[0-9a-f]+ taken 1, not taken 0\n"));
    EXPECT_THAT(text, Not(HasSubstr("assignment")));
    const std::string source = output_for({"annotate", "--source", "kernel.S"});
    EXPECT_THAT(source, HasSubstr("[fadd]"));
    EXPECT_THAT(source, Not(HasSubstr("main.c")));
    EXPECT_EQ(emucov({"annotate", "--source", "absent.c"}).status, 125);
}

TEST(Annotate, NamesTheArchitecturesThatWereMerged) {
    const std::string source = write_scratch("shared.c", sample_source);
    for (const Toolchain& toolchain : {aarch64(), x86_64()}) {
        output_of({toolchain.prefix + "gcc", "-g", "-static", source, "-o", toolchain.name});
        run({scratch() / toolchain.name});
    }
    EXPECT_THAT(output_for({"annotate", "-f", "copy"}),
                HasSubstr("[aarch64: ldr, ldr, ldr, str]  [x86_64: mov, mov, mov, mov]"));
}

TEST(Annotate, FallsBackToAddressesAndSaysWhy) {
    output_of({aarch64().prefix + "strip", "--strip-debug", kernel().program, "-o", "bare"});
    run({scratch() / "bare"});
    const Finished finished = emucov({"annotate"});
    EXPECT_EQ(finished.status, 0);
    EXPECT_THAT(finished.err, HasSubstr("debug information"));
    EXPECT_THAT(finished.out, HasSubstr("copy in bare: 5,000 Ir (by address: it has no debug information"));
    EXPECT_THAT(squeezed(finished.out), ContainsRegex("\n1,000 \\| 0x[0-9a-f]+ b.ne [^ ]+ taken 999, not taken 1\n"));
}

TEST(Annotate, ShowsTheInstructionsOfIntrinsics) {
    run(build_c(x86_64(), R"(#include <emmintrin.h>
        __m128i a, b;
        __attribute__((noipa)) void average(void) { a = _mm_avg_epu8(a, b); }
        int main(void) { average(); })",
                {"-O2", "-static"}));
    EXPECT_THAT(squeezed(output_for({"annotate", "-i", "-f", "average"})), ContainsRegex("\n1 \\| 0x[0-9a-f]+ pavgb "));
    EXPECT_THAT(output_for({"annotate", "-i", "-f", "main"}), Not(HasSubstr("by address")));
}

TEST(Annotate, ShowsGeneratedCode) {
    run(build_c(x86_64(), R"(#include <string.h>
        #include <sys/mman.h>
        int main(void) {
            void* code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            return ((int (*)(void))memcpy(code, "\x31\xc0\xc3", 3))();
        })",
                {"-static"}));
    EXPECT_THAT(squeezed(output_for({"annotate"})),
                ContainsRegex("generated code.: 2 Ir [^\n]*\n1 \\| 0x[0-9a-f]+ xor eax, eax\n"));
}

TEST(Annotate, KeepsControlCharactersFromTheTerminal) {
    run(marked_up());
    EXPECT_THAT(output_for({"annotate"}), HasSubstr("\\x1b[2J \xef\xbf\xbd */\n"));
}

} // namespace
} // namespace emucov::test
