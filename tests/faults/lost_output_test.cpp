// Whatever goes wrong with a write, the status is not 0 and no file that was cut short has its final name.

#include "profile/file.hpp"
#include "support/files.hpp"
#include "tests/support/firmware.hpp"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

#include <csignal>

namespace emucov::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

/// Puts "program" in the scratch folder, with a profile of it and "report.json".
void record_program() {
    const Guest guest = build_c(aarch64(), R"(
        int twice(int value) { return 2 * value; }
        void _start(void) { twice(1); __asm__("mov x0, #0; mov x8, #93; svc 0"); })",
                                {"-static", "-nostdlib"});
    copy_file(guest.program, scratch() / "program");
    output_of({emucov_path(), "run", "--json", "report.json", "program"});
}

/// A library that turns the signal for a write past the limit into SIGKILL.
std::string killing_library() {
    const std::string source = R"(
        #include <signal.h>
        static void die(int number) { raise(SIGKILL); }
        __attribute__((constructor)) static void prepare(void) { signal(SIGXFSZ, die); })";
    return build_c(x86_64(), source, {"-shared", "-fPIC"}).program;
}

/// Runs emucov with files limited to this size. The write that passes it either fails, as on a full disk, or ends the
/// process on the spot with SIGKILL. Its messages go through a pipe, which has no size.
Finished with_room_for(std::size_t bytes, bool killed, const Arguments& arguments) {
    const Arguments limited{
        "env",     "--default-signal=XFSZ",          "LD_PRELOAD=" + (killed ? killing_library() : ""),
        "prlimit", fmt::format("--fsize={}", bytes), emucov_path()};
    return run_command(Arguments{"bash", "-o", "pipefail", "-c", R"("$@" 2>&1 | cat >&2)", "-"} + limited + arguments);
}

/// Runs emucov with standard output on a pipe whose reader has gone.
Finished with_closed_pipe(const Arguments& arguments) {
    const std::string script = R"(mkfifo pipe && exec 3<>pipe 4>pipe 3<&- && rm pipe && exec "$@" >&4)";
    return run_command(Arguments{"bash", "-c", script, "-", emucov_path()} + arguments);
}

/// Each way to write one file, without the file's name.
const std::vector<Arguments> file_writers = {{"report", "--callgrind"},         {"report", "--lcov"},
                                             {"report", "--cobertura"},         {"report", "--json"},
                                             {"report", "--markdown"},          {"static", "program", "--json"},
                                             {"locstats", "program", "--json"}, {"locstats", "program", "-o"}};

TEST(CutShort, AFileKeepsItsEarlierContentEvenBehindALink) {
    record_program();
    const fs::path file = write_scratch("folder/out", "earlier");
    create_symlink("folder/out", scratch() / "link");
    for (const Arguments& writer : file_writers) {
        SCOPED_TRACE(testing::PrintToString(writer));
        const Finished full = with_room_for(50, false, writer + Arguments{file});
        EXPECT_EQ(full.status, 125);
        EXPECT_THAT(full.err, HasSubstr("cannot write " + file.string()));
        EXPECT_EQ(with_room_for(50, true, writer + Arguments{"link"}).status, 128 + SIGKILL);
        EXPECT_EQ(read_file(file), "earlier");
    }
    output_of({emucov_path(), "report", "--lcov", "link"});
    EXPECT_TRUE(is_symlink(scratch() / "link"));
    EXPECT_THAT(read_file(file), testing::EndsWith("end_of_record\n"));
}

TEST(CutShort, AFolderOfPagesHasNoIndex) {
    record_program();
    for (const Arguments& command : {Arguments{"report"}, {"static", "program"}, {"locstats", "program"}}) {
        for (const bool killed : {false, true}) {
            const Finished finished = with_room_for(2000, killed, command + Arguments{"--html", "pages"});
            EXPECT_EQ(finished.status, killed ? 128 + SIGKILL : 125) << finished;
            EXPECT_FALSE(exists(scratch() / "pages/index.html"));
        }
    }
}

TEST(CutShort, AProfileIsAbsentAndATraceHasNoEnd) {
    const std::string source = "int main(void) { return 0; }";
    for (const Guest& guest :
         {build_c(aarch64(), source, {"-static"}), build_rdimon(cortex_m3(), {{"main.c", source}})}) {
        for (const bool killed : {false, true}) {
            EXPECT_NE(with_room_for(100, killed, {"run", "-o", "cut", guest.program}).status, 0);
            EXPECT_THAT(find_profiles(scratch() / "cut"), testing::IsEmpty());
        }
        for (const std::string name : {"trace.tsv", "trace.json"}) {
            const Arguments command{"run", "--deterministic", "--trace", name, guest.program};
            ASSERT_EQ(emucov(command).status, 0);
            EXPECT_NE(with_room_for(file_size(scratch() / name) * 9 / 10, false, command).status, 0);
            const std::string trace = read_file(scratch() / name);
            EXPECT_FALSE(trace.ends_with("# end\n") || nlohmann::json::accept(trace)) << name;
        }
    }
}

TEST(Trace, KeepsTheLogThatItGoesToAndRefusesANamedPipe) {
    const Guest guest = build_c(aarch64(), "int main(void) { return 0; }", {"-static"});
    write_scratch("log", "earlier\n");
    output_of({"sh", "-c", R"("$0" run --trace /dev/stdout "$1" >>log)", emucov_path(), guest.program});
    EXPECT_THAT(read_file(scratch() / "log"),
                testing::AllOf(testing::StartsWith("earlier\n# instructions"), testing::EndsWith("# end\n")));

    output_of({"mkfifo", "pipe"});
    const Finished refused = emucov({"run", "--trace", "pipe", guest.program});
    EXPECT_EQ(refused.status, 125);
    EXPECT_THAT(refused.err, testing::HasSubstr("named pipe"));
}

TEST(CutShort, AChildsLostProfileFailsARunThatIgnoresItsStatus) {
    // The folder is a file for as long as the child lives.
    const Guest guest = build_c(aarch64(), R"(
        #include <fcntl.h>
        #include <sys/wait.h>
        #include <unistd.h>
        int main(void) {
            if (rmdir("emucov.out") || creat("emucov.out", 0600) < 0) return 1;
            if (fork() == 0) return 0;
            wait(0);
            return unlink("emucov.out");
        })",
                                {"-static"});
    const Finished finished = emucov({"run", guest.program});
    EXPECT_EQ(finished.status, 125);
    EXPECT_THAT(finished.err, HasSubstr("a child process could not write its profile"));
    EXPECT_EQ(find_profiles(scratch() / "emucov.out").size(), 1);
}

TEST(StandardOutput, ThatIsFullOrClosedFailsEveryCommand) {
    record_program();
    const std::vector<Arguments> commands = {{"--help"},
                                             {"--version"},
                                             {"report"},
                                             {"report", "--cobertura", "-"},
                                             {"run", "--lcov", "-", "program"},
                                             {"run", "--trace", "/dev/stdout", "program"},
                                             {"annotate"},
                                             {"static", "program"},
                                             {"locstats", "program"},
                                             {"diff", "report.json", "report.json"}};
    for (const Arguments& command : commands) {
        SCOPED_TRACE(testing::PrintToString(command));
        const Finished full = run_command(Arguments{"sh", "-c", R"("$@" >/dev/full)", "-", emucov_path()} + command);
        EXPECT_EQ(full.status, 125);
        EXPECT_THAT(full.err, HasSubstr("No space left"));
        const Finished closed = with_closed_pipe(command);
        EXPECT_TRUE(closed.signal == SIGPIPE || closed.status == 125) << closed;
    }
}

TEST(Names, AnOpenDescriptorIsAppendedToAndALongNameIsWritten) {
    record_program();
    const fs::path log = write_scratch("log", "earlier\n");
    output_of({"sh", "-c", R"("$0" locstats program --json /dev/fd/5 5>>log)", emucov_path()});
    EXPECT_THAT(read_file(log), testing::StartsWith("earlier\n{"));

    const std::string longest(255, 'n');
    output_of({emucov_path(), "report", "--lcov", longest});
    EXPECT_TRUE(exists(scratch() / longest));
}

TEST(Names, ALinkToAnUnwritablePlaceIsFoundBeforeTheRun) {
    create_symlink(write_scratch("file", "") / "below", scratch() / "link");
    const Finished finished = emucov({"run", "--lcov", "link", "/bin/echo", "ran"});
    EXPECT_EQ(finished.status, 125);
    EXPECT_EQ(finished.out, "");
}

} // namespace
} // namespace emucov::test
