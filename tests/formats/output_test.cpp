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
    EXPECT_EQ(shell(R"(trap '' XFSZ; ulimit -f 2; "$0" report --json out.json)").status, 125);
    EXPECT_EQ(read_file(scratch() / "out.json"), "earlier");
    EXPECT_NE(shell(R"(ulimit -c 0 -f 2; "$0" report --html html)").status, 0);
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
