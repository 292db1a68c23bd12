#include "support/files.hpp"
#include "tests/formats/samples.hpp"

#include <gmock/gmock.h>

namespace emucov::test {
namespace {

using testing::HasSubstr;

/// Runs a line of bash in which "$0" is emucov.
Finished shell(const std::string& line) {
    return run_command({"bash", "-o", "pipefail", "-c", line, emucov_path()});
}

TEST(Output, AFullDiskIsAFailure) {
    run(kernel(), {"--json", "out.json"});
    for (const std::string format : {"callgrind", "lcov", "cobertura", "json", "markdown"}) {
        const Finished finished = emucov({"report", "--" + format, "/dev/full"});
        EXPECT_EQ(finished.status, 125) << format;
        EXPECT_THAT(finished.err, HasSubstr("No space left"));
    }
    for (const std::string command : {"report", "annotate", "report --lcov -", "diff out.json out.json"}) {
        EXPECT_EQ(shell("\"$0\" " + command + " > /dev/full").status, 125) << command;
    }
}

TEST(Output, AClosedPipeIsAFailure) {
    run(sample());
    EXPECT_NE(shell(R"("$0" report --callgrind - | true)").status, 0);
    EXPECT_EQ(shell(R"(trap '' PIPE; "$0" report --callgrind - | true)").status, 125);
}

TEST(Output, AWriteThatIsCutShortLeavesNothingThatReadsAsWhole) {
    run(sample(), {"--html", "html"});
    write_scratch("out.json", "earlier");
    EXPECT_EQ(shell(R"(ulimit -f 2; "$0" report --json out.json)").status, 125);
    EXPECT_EQ(read_file(scratch() / "out.json"), "earlier");
    for (const std::string& command : Arguments{"report --html html", "report --json - > log",
                                                "run --html html '" + kernel().program.string() + "'"}) {
        const Finished finished = shell("ulimit -c 0 -f 2; \"$0\" " + command);
        EXPECT_EQ(finished.status, 125) << command;
        EXPECT_THAT(finished.err, HasSubstr("File too large"));
    }
    EXPECT_FALSE(exists(scratch() / "html/index.html"));
}

TEST(Output, AnUnwritablePathIsFoundBeforeTheRun) {
    write_scratch("file", "");
    const std::vector<Arguments> refused = {{"--lcov", "file/out.info"},
                                            {"--lcov", "."},
                                            {"--html", "file"},
                                            {"--html", "-"},
                                            {"--lcov", "same", "--json", "./same"}};
    for (const Arguments& options : refused) {
        const Finished finished = emucov(Arguments{"run", "-o", "profiles"} + options + Arguments{kernel().program});
        EXPECT_EQ(finished.status, 125) << finished;
        EXPECT_TRUE(!exists(scratch() / "profiles") || is_empty(scratch() / "profiles"));
    }
}

TEST(Output, AForgottenFileNameDoesNotCostTheProgram) {
    copy_file(kernel().program, scratch() / "program");
    EXPECT_THAT(emucov({"run", "--lcov", "program", kernel().program}).err, HasSubstr("would overwrite"));
    EXPECT_EQ(read_file(scratch() / "program"), read_file(kernel().program));
}

TEST(Output, AForgottenFolderDoesNotCostAShard) {
    run(kernel(), {"-o", "first"});
    run(kernel(), {"-o", "second"});
    EXPECT_THAT(emucov({"report", "--html", "first", "second"}).err, HasSubstr("it holds profiles"));
}

TEST(Output, APrivateFileStaysPrivate) {
    using std::filesystem::perms;
    const std::filesystem::path report = write_scratch("private.json", "");
    permissions(report, perms::owner_read | perms::owner_write);
    run(kernel(), {"--json", "private.json"});
    EXPECT_NE(read_file(report), "");
    EXPECT_EQ(status(report).permissions(), perms::owner_read | perms::owner_write);
}

TEST(Output, ReplacesNeitherASourceNorAnotherProgramsPage) {
    const std::filesystem::path source = write_scratch("kernel.S", kernel_source);
    output_of({aarch64().prefix + "gcc", "-g", "-nostdlib", "-static", "-DROUNDS=1", source, "-o", "program"});
    run({scratch() / "program"});
    EXPECT_THAT(emucov({"report", "--lcov", "kernel.S"}).err, HasSubstr("which is a source"));
    EXPECT_EQ(read_file(source), kernel_source);

    write_scratch("site/index.html", "<h1>Mine</h1>");
    EXPECT_THAT(emucov({"report", "--html", "site"}).err, HasSubstr("which emucov did not write"));
    EXPECT_EQ(read_file(scratch() / "site/index.html"), "<h1>Mine</h1>");

    create_symlink(write_scratch("out.info", ""), scratch() / "link");
    EXPECT_THAT(emucov({"report", "--lcov", "out.info", "--json", "link"}).err, HasSubstr("two reports"));
}

TEST(Output, AStandardStreamKeepsWhatItsFileHolds) {
    run(kernel());
    for (const std::string target : {"/dev/stdout >> log", "/dev/stderr 2>> log"}) {
        write_scratch("log", "earlier\n");
        EXPECT_EQ(shell("\"$0\" report --title $'caf\\xe9' --markdown " + target).status, 0);
        EXPECT_THAT(read_file(scratch() / "log"), testing::StartsWith("earlier\n## caf\xef\xbf\xbd\n"));
    }
}

TEST(Output, LocstatsKeepsALogToo) {
    for (const std::string target : {"/dev/stdout >> log", "/dev/stderr 2>> log"}) {
        write_scratch("log", "earlier\n");
        EXPECT_EQ(shell("\"$0\" locstats '" + sample().program.string() + "' -o " + target).status, 0);
        EXPECT_THAT(read_file(scratch() / "log"), testing::StartsWith("earlier\nLocation coverage"));
    }
}

TEST(Output, SourcesWhoseNamesAreNotUtf8AreShownAndKeptApart) {
    const std::string first =
        write_scratch("\xe8.c", "int other(void);\nint main(void) { return other(); } // grave\n");
    const std::string second = write_scratch("\xe9.c", "int other(void) { return 0; } // acute\n");
    output_of({"gcc", "-g", first, second, "-o", "program"});
    ASSERT_EQ(emucov({"run", "--html", "pages", "--lcov", "out.info", "--json", "out.json", "./program"}).status, 0);

    EXPECT_THAT(emucov({"annotate"}).out,
                testing::AllOf(HasSubstr("\\xe8.c: lines 100.0%"), HasSubstr("// grave"), HasSubstr("// acute")));
    std::string pages;
    for (const auto& page : std::filesystem::directory_iterator(scratch() / "pages/source")) {
        pages += read_file(page);
    }
    EXPECT_THAT(pages, testing::AllOf(HasSubstr("// grave"), HasSubstr("// acute")));
    EXPECT_THAT(read_file(scratch() / "out.info"), HasSubstr("SF:" + second + "\n"));
    EXPECT_EQ(emucov({"diff", "out.json", "out.json"}).status, 0);
    EXPECT_THAT(emucov({"report", "--lcov", second}).err, HasSubstr("which is a source"));
}

TEST(Output, TheHintAfterARunCanBePasted) {
    copy_file(kernel().program, scratch() / "program");
    const Finished finished = shell(R"(EMUCOV="$0" script -qec '"$EMUCOV" run -o "my runs" ./program' /dev/null)");
    EXPECT_THAT(finished.out, testing::ContainsRegex("emucov report '[^']*my runs'"));
}

TEST(Output, PathsAreFromWhereTheUserStood) {
    const Guest guest =
        build_c(aarch64(), "#include <unistd.h>\nint main(void) { return chdir(\"away\"); }", {"-static"});
    create_directory(scratch() / "away");
    run(guest, {"--lcov", "new/folder/out.info"});
    EXPECT_THAT(read_file(scratch() / "new/folder/out.info"), HasSubstr("\nDA:2,1\n"));
}

TEST(Output, ARunReportsOnItselfAlone) {
    run(kernel());
    run(kernel(), {"--json", "out.json"});
    EXPECT_EQ(nlohmann::json::parse(read_file(scratch() / "out.json"))["cost"]["Ir"], 9004);
}

TEST(Diff, ListsTheLargestChangeFirstAndGatesExactly) {
    // 9,004 and 9,904 instructions: a rise of 9.99555...%. Memory traffic rises by exactly 10%.
    run(kernel(1000), {"--json", "old.json"});
    run(kernel(1100), {"--json", "new.json"});
    const Arguments diff = {"diff", "old.json", "new.json"};
    const std::string text = squeezed(output_for(diff));
    EXPECT_THAT(text, HasSubstr("\nIr 9,004 9,904 +900 +10.00%\n"));
    EXPECT_THAT(text, testing::EndsWith("\n+500 +10.00% 5,000 5,500 +2,100 copy\n+400 +9.99% 4,004 4,404 0 _start\n"));
    EXPECT_THAT(output_for(diff + Arguments{"--markdown"}), HasSubstr("| +2,100 |  |  | `copy` |\n"));

    output_for(diff + Arguments{"--threshold", "9.9956", "--max-bytes-increase", "10"});
    const Finished failed = emucov(diff + Arguments{"--threshold", "9.9955"});
    EXPECT_EQ(failed.status, 1);
    EXPECT_EQ(failed.err, "emucov: Ir rose from 9,004 to 9,904, by more than 9.9955%\n");
    EXPECT_EQ(emucov(diff + Arguments{"--max-bytes-increase", "9.999999"}).status, 1);
    output_for({"diff", "new.json", "old.json", "--threshold", "0"});
    EXPECT_THAT(output_for({"diff", "old.json", "old.json", "--threshold", "0"}), HasSubstr("No function changed."));
}

TEST(Diff, ShowsAndGatesLostCoverage) {
    // With one round the loop's jump is never taken, so one of the two outcomes is lost.
    run(kernel(2), {"--json", "old.json"});
    run(kernel(1), {"--json", "new.json"});
    EXPECT_THAT(squeezed(output_for({"diff", "old.json", "new.json", "--max-coverage-drop", "50"})),
                HasSubstr(" 2/2 to 1/2 _start\n"));
    EXPECT_EQ(emucov({"diff", "old.json", "new.json", "--max-coverage-drop", "49.9"}).status, 1);
}

TEST(Diff, NoGatePassesOnReportsOfDifferentThings) {
    copy_file(kernel().program, scratch() / "program");
    run({scratch() / "program"}, {"--json", "old.json"});
    run(kernel(), {"-o", "part", "--toggle-collect", "copy", "--json", "part.json"});
    remove(scratch() / "program");
    ASSERT_EQ(emucov({"report", "--json", "gone.json"}).status, 0);
    for (const std::string name : {"part.json", "gone.json"}) {
        EXPECT_THAT(output_for({"diff", "old.json", name}), testing::StartsWith("Warning: "));
        const Finished finished = emucov({"diff", "old.json", name, "--max-bytes-increase", "1"});
        EXPECT_EQ(finished.status, 1);
        EXPECT_THAT(finished.err, HasSubstr("cannot be judged"));
    }
}

TEST(Diff, WarnsOfOtherRunsAndArchitectures) {
    run(kernel(), {"--json", "old.json"});
    run(sample(x86_64()));
    output_for({"report", "--json", "new.json"});
    const std::string text = output_for({"diff", "old.json", "new.json"});
    EXPECT_THAT(text, HasSubstr("adds up 1 run, and the new one 2."));
    EXPECT_THAT(text, HasSubstr("different architectures"));
}

// Teams keep reports as baselines, so this text must stay readable in every later release. Never update it.
TEST(Diff, ReadsAReportOfVersionOne) {
    write_scratch("old.json", R"({"format":"emucov-report","version":1,"emucov":"0.1.0","commands":["program"],
"settings":[],"profiles":1,"cache_simulated":false,"root":"/project",
"totals":{"lines":{"covered":5,"total":5},"branches":{"covered":0,"total":0},"functions":{"covered":1,"total":1},
"instructions":{"covered":5,"total":5}},"cost":{"Ir":4000,"Dr":2400,"Dw":800,"RdBytes":16000,"WrBytes":800},
"files":[{"path":"/project/kernel.S","name":"kernel.S","in_scope":true,"lines":[],
"functions":[{"name":"copy","symbol":"copy","line":15,"end_line":19,"count":800,"lines":{"covered":5,"total":5},
"branches":{"covered":0,"total":0},"routines":[0]}]}],
"routines":[{"name":"copy","symbol":"copy","binary":0,"address":"0x4000f4","file":0,"line":15,"in_scope":true,
"calls":800,"self":{"Ir":4000,"Dr":2400,"Dw":800,"RdBytes":16000,"WrBytes":800},"instructions":[]}],"calls":[]})");
    run(kernel(), {"--json", "new.json"});
    const std::string text = squeezed(output_for({"diff", "old.json", "new.json"}));
    EXPECT_THAT(text, HasSubstr("\n+4,004 new 0 4,004 0 - to 8/8 - to 2/2 _start\n"));
    EXPECT_THAT(text, HasSubstr("\n+1,000 +25.00% 4,000 5,000 +4,200 copy\n"));

    // Assembly is counted as it was, but C is not.
    EXPECT_THAT(text, testing::Not(HasSubstr("count differently")));
    run(sample(), {"--json", "new.json"});
    EXPECT_THAT(output_for({"diff", "old.json", "new.json", "--threshold", "100000"}),
                HasSubstr("Warning: the two reports count differently: the old one has version 1"));
    EXPECT_EQ(emucov({"diff", "old.json", "new.json", "--max-coverage-drop", "100"}).status, 1);
}

TEST(Diff, JudgesNoCoverageThatWasCountedInAnotherWay) {
    run(kernel(), {"--json", "old.json"});
    for (const std::string& option : Arguments{"--branches=machine", "--no-count-discarded", "--count-compiler-code",
                                               "--no-markers", "--baseline=" + kernel().program.string()}) {
        output_for({"report", option, "--json", "new.json"});
        const Finished finished = emucov({"diff", "old.json", "new.json", "--max-coverage-drop", "100"});
        EXPECT_EQ(finished.status, 1);
        EXPECT_THAT(finished.out, HasSubstr("only one of them was made with " + option.substr(0, option.find('='))));
    }
}

TEST(Diff, NamesTheBinaryOfAFunctionWithoutASymbol) {
    for (const int rounds : {1, 2}) {
        output_of({aarch64().prefix + "strip", kernel(rounds).program, "-o", "bare"});
        run({scratch() / "bare"}, {"--json", std::to_string(rounds) + ".json"});
    }
    EXPECT_THAT(output_for({"diff", "1.json", "2.json"}), testing::ContainsRegex(" 0x[0-9a-f]+ in bare\n"));
}

TEST(Output, WarningsReachTheTerminalAndTheReports) {
    const std::filesystem::path source = write_scratch("kernel.S", kernel_source);
    for (const std::string rounds : {"-DROUNDS=1", "-DROUNDS=2"}) {
        output_of({aarch64().prefix + "gcc", "-g", "-nostdlib", "-static", rounds, source, "-o", "program"});
        run({scratch() / "program"});
    }
    last_write_time(source, last_write_time(scratch() / "program") + std::chrono::hours(1));
    const Finished finished = emucov({"report", "--json", "out.json", "--markdown", "out.md", "--html", "html"});
    const auto report = nlohmann::json::parse(read_file(scratch() / "out.json"));
    EXPECT_EQ(report["cost"]["Ir"], 22);
    for (const char* kind : {"earlier_build", "stale_source"}) {
        const std::string text = element_with(report["notes"], "kind", kind)["text"];
        EXPECT_THAT(finished.err, HasSubstr("emucov: warning: " + text + "\n"));
    }
    EXPECT_THAT(read_file(scratch() / "out.md"), testing::ContainsRegex("\nWarning: .*\nWarning: "));
    EXPECT_THAT(read_file(scratch() / "html/index.html"), HasSubstr("<mark>newer than its binary</mark>"));
}

TEST(Diff, RefusesWhatIsNoWholeReport) {
    run(kernel(), {"--json", "good.json"});
    output_for({"static", kernel().program, "--json", "static.json"});
    const std::string good = read_file(scratch() / "good.json");
    write_scratch("cut.json", good.substr(0, good.size() - 3));
    write_scratch("other.json", "[1]");
    write_scratch("deep.json", std::string(100000, '[') + std::string(100000, ']'));
    write_scratch("newer.json", R"({"format": "emucov-report", "version": 99})");
    write_scratch("hollow.json", R"({"format": "emucov-report", "version": 1})");
    for (const std::string name : {"cut", "other", "deep", "newer", "hollow", "static", "absent"}) {
        const Finished finished = emucov({"diff", "good.json", name + ".json"});
        EXPECT_EQ(finished.status, 125) << finished;
        EXPECT_THAT(finished.err, HasSubstr(name + ".json"));
    }
}

} // namespace
} // namespace emucov::test
