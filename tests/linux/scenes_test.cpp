// What is counted, and what is said, when a guest uses threads, processes, signals and code of its own making.

#include "profile/file.hpp"
#include "support/files.hpp"
#include "tests/linux/helpers.hpp"

#include <fmt/format.h>

#include <csignal>
#include <ctime>

namespace emucov::test {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

const SourceFile& source() {
    static const SourceFile file = guest_source("scenes.c");
    return file;
}

Guest scenes(const Toolchain& toolchain = aarch64(), const Arguments& flags = {}) {
    return build_guest(toolchain, {source()}, Arguments{"-O0", "-w"} + flags);
}

LineCounts lines_of(const Recording& recording) {
    return {recording.directory, source()};
}

/// A pattern for a backtrace's frame.
std::string frame(const std::string& function, const std::string& marker) {
    return fmt::format("0x[0-9a-f]+ in {} at [^\n]*scenes.c:{}\n", function, line_of(source().text, marker));
}

class Scenes : public ToolchainTest {};
EMUCOV_FOR_TOOLCHAINS(Scenes, (std::vector{aarch64(), thumb(), soft_float(), x86_64()}));

TEST_P(Scenes, ArgumentsEnvironmentStreamsAndStatusAreTheGuests) {
    const Guest guest = scenes(GetParam());
    const Recording run = record(guest, {}, {"echo", "--two words"}, {.input = "typed\n", .environment = {"FIRST=1"}});
    EXPECT_EQ(run.out, guest.program.string() + "|--two words|1|unset|typed\n");
    EXPECT_EQ(run.err, "to stderr");
    EXPECT_EQ(run.status, 3);
}

TEST_P(Scenes, EightThreadsAddUpAndEachHasItsOwnStack) {
    const Recording run = record(scenes(GetParam()), {}, {"eight_threads"});
    EXPECT_EQ(lines_of(run).count("passed by each thread"), 4000);
    EXPECT_EQ(calls_into(run, "leaf").inclusive, own_cost(run, "leaf"));
    EXPECT_EQ(calls_into(run, "pass_line").count, 8);
    EXPECT_EQ(calls_into(run, "pass_line").inclusive, own_cost(run, "pass_line") + own_cost(run, "leaf"));
}

TEST_P(Scenes, WorkersGiveBothOutcomesOfEachJump) {
    const Recording run = record_once(scenes(GetParam()), {}, {"two_workers"});
    ASSERT_EQ(run.status, 0) << run;
    const LineCounts lines = lines_of(run);
    EXPECT_THAT(lines.outcomes("the workers' loop"), ElementsAre(2, 24));
    EXPECT_THAT(lines.outcomes("every fourth round"), ElementsAre(6, 18));
    EXPECT_THAT(lines.outcomes("only the second worker"), ElementsAre(1, 1));
}

TEST_P(Scenes, AForkCountsNothingTwice) {
    const Recording run = record_once(scenes(GetParam()), {}, {"loop_then_fork"});
    const LineCounts lines = lines_of(run);
    EXPECT_EQ(find_profiles(run.directory).size(), 2);
    EXPECT_EQ(lines.count("before the fork"), 100);
    EXPECT_EQ(lines.count("only the child"), 1);
    EXPECT_EQ(lines.count("only the parent"), 1);
    EXPECT_EQ(calls_into(run, "main").count, 1);
}

TEST_P(Scenes, AChildsCostIsChargedOnceToTheCallsThatLedToItsFork) {
    const Recording run = record_once(scenes(GetParam()), {}, {"work_in_child"});
    const std::uint64_t task = own_cost(run, "child_task");
    EXPECT_EQ(calls_into(run, "child_task").inclusive, task);
    for (const char* caller : {"work_in_child", "main"}) {
        EXPECT_EQ(calls_into(run, caller).count, 1);
        EXPECT_GT(calls_into(run, caller).inclusive, task);
        EXPECT_LT(calls_into(run, caller).inclusive, task + task / 10);
    }
}

TEST_P(Scenes, AParentThatAbortsAfterItsChildEndsWithSigabrt) {
    const Recording run = record_once(scenes(GetParam()), {}, {"loop_then_fork", "abort"});
    EXPECT_EQ(run.signal, SIGABRT);
    EXPECT_THAT(run.err, HasSubstr("SIGABRT"));
    EXPECT_THAT(run.err, ContainsRegex(frame("loop_then_fork", "the parent aborts")));
}

TEST_P(Scenes, ACrashIsExplainedAndKeepsItsCounts) {
    const Recording run = record(scenes(GetParam()), {}, {"crash"});
    EXPECT_EQ(run.signal, SIGSEGV);
    EXPECT_THAT(run.err,
                ContainsRegex("SIGSEGV .cannot write to 0x10. at " + frame("store_through", "// the bad store")));
    EXPECT_THAT(run.err, ContainsRegex("#1 +" + frame("crash", "the call that crashes")));
    const LineCounts lines = lines_of(run);
    EXPECT_EQ(lines.count("before the crash"), 1);
    EXPECT_EQ(lines.count("after the bad store"), 0);
}

TEST_P(Scenes, ADeadlockShowsEveryThread) {
    const Recording run = record(scenes(GetParam()), {}, {"deadlock"});
    EXPECT_EQ(run.status, 125);
    const std::string worker = frame("lock_both", "waits for ever");
    EXPECT_THAT(run.err, ContainsRegex(fmt::format("deadlock.*thread 1.*{}.*thread 2.*{}.*thread 3.*{}",
                                                   frame("deadlock", "joins for ever"), worker, worker)));
}

TEST_P(Scenes, TheCallGraphSurvivesLongjmpHandlersAndCoroutines) {
    const Recording run = record(scenes(GetParam()), {}, {"leave_early"});
    ASSERT_EQ(run.status, 0) << run;
    // A frame that stayed open would be charged with the long task that follows it.
    const std::uint64_t one_task = own_cost(run, "long_task") / 9;
    for (const char* left : {"go_deep", "jump_out", "raise_and_be_left", "jump_from_handler", "resume", "coroutine"}) {
        EXPECT_GT(calls_into(run, left).inclusive, 0) << left;
        EXPECT_LT(calls_into(run, left).inclusive, one_task / 10) << left;
    }
    EXPECT_EQ(calls_into(run, "long_task").inclusive, 9 * one_task);
    EXPECT_GT(calls_into(run, "leave_early").inclusive, 9 * one_task);
    EXPECT_EQ(calls_into(run, "leave_early").count, 1);
    EXPECT_EQ(calls_into(run, "leaf").inclusive, own_cost(run, "leaf"));
    EXPECT_EQ(calls_into(run, "on_signal").as_root, 3);
    EXPECT_EQ(calls_into(run, "on_signal").inclusive, own_cost(run, "on_signal") + own_cost(run, "leaf") / 2);
}

TEST_P(Scenes, GeneratedCodeRunsAsItIsRewrittenAndIsShown) {
    const Recording run = record(scenes(GetParam()), {}, {"generate_code"});
    EXPECT_EQ(run.out, "103 103 103\n") << run;
    const std::string listing = output_of({emucov_path(), "annotate", run.directory});
    const std::string generated = listing.substr(listing.find("[generated code]"));
    EXPECT_THAT(generated, ContainsRegex(" 5 [^\n]*add"));
    EXPECT_THAT(generated, ContainsRegex(" 2 [^\n]*sub"));
}

TEST_P(Scenes, CodeFollowsWritesToItsFile) {
    const Recording run = record(scenes(GetParam()), {}, {"write_code"});
    EXPECT_EQ(run.out, "6 6 6,4 4 4,6 6 6,") << run;
}

TEST_P(Scenes, TheGuestCannotReachEmucovOrLoseItsProfile) {
    const Finished run =
        emucov({"run", "-o", "profiles", "--lcov", "report.info", scenes(GetParam()).program, "vandalize"});
    EXPECT_THAT(run.out, ContainsRegex("^ *memory -1\n$"));
    EXPECT_THAT(run.err, StartsWith("emucov: guest was killed by SIGSEGV"));
    EXPECT_THAT(run.err, HasSubstr("scenes.c:"));
    EXPECT_EQ(LineCounts(scratch() / "profiles", source()).count("before the crash"), 1);
    EXPECT_THAT(read_file(scratch() / "report.info"), HasSubstr("scenes.c"));
}

TEST(Scene, StaticProgramsRunWhetherOrNotTheyCanMove) {
    for (const auto& [toolchain, kind] : {std::pair{aarch64(), "-static"},
                                          {aarch64(), "-static-pie"},
                                          {a32(), "-static"},
                                          {x86_64(), "-static"},
                                          {x86_64(), "-static-pie"}}) {
        const Recording run = record(scenes(toolchain, {kind}), {}, {"two_workers"});
        EXPECT_EQ(run.status, 0) << toolchain << kind << run;
        EXPECT_EQ(calls_into(run, "work").count, 2);
    }
}

TEST(Scene, TenThousandSleepsAreSkippedAndRepeat) {
    const Recording run = record(scenes(), {"--timeout", "100"}, {"many_sleeps"});
    EXPECT_THAT(run.out, StartsWith("250 seconds"));
    EXPECT_EQ(lines_of(run).count("a tenth of a second"), 10000);
}

TEST(Scene, TimeAndChanceAreRealUnlessAskedOtherwise) {
    EXPECT_EQ(record(scenes(), {}, {"time_and_chance"}).status, 0);
    const std::time_t before = std::time(nullptr);
    const std::string first = record_once(scenes(), {}, {"time_and_chance"}).out;
    const std::string second = record_once(scenes(), {}, {"time_and_chance"}).out;
    EXPECT_GE(std::stoll(first), before);
    EXPECT_LE(std::stoll(first), std::time(nullptr) + 1);
    EXPECT_NE(first.substr(first.find(' '), 12), second.substr(second.find(' '), 12));
}

TEST(Scene, AChildThatItsParentKillsKeepsItsCounts) {
    for (const Arguments& arguments : {Arguments{"kill_child"}, Arguments{"kill_child", "and its group"}}) {
        const Recording run = record_once(scenes(), {}, arguments);
        EXPECT_EQ(run.status, SIGKILL) << run;
        EXPECT_EQ(lines_of(run).count("the child stops"), 1);
    }
}

TEST(Scene, AServerThatIsLeftBehindHoldsNoPipeOpen) {
    const std::string script = R"(mkfifo go; "$0" run "$1" leave_server go 2>&1 | cat; echo > go)";
    EXPECT_EQ(run_command({"timeout", "60", "sh", "-c", script, emucov_path(), scenes().program}).status, 0);
}

TEST(Scene, AnotherArchitectureIsFollowedAcrossExec) {
    const Guest second = scenes(thumb());
    const Recording run = record_once(scenes(), {}, {"exec_other", second.program, "loop_then_fork"});
    EXPECT_EQ(run.status, 0) << run;
    EXPECT_EQ(find_profiles(run.directory).size(), 3);
    EXPECT_EQ(calls_into(run, "leaf").count, 1);
    EXPECT_THAT(run.profile.commands, testing::Contains(second.program.string()));
}

TEST(Scene, TheHostsProgramRunsNativelyAfterTheProfileIsSaved) {
    for (const Arguments& options : {Arguments{}, Arguments{"--lcov", "report.info"}}) {
        const Recording run = record_once(scenes(), options, {"exec_other", "/bin/sh", "-c", "echo native; exit 7"});
        EXPECT_EQ(run.out, "native\n");
        EXPECT_EQ(run.status, 7);
        EXPECT_EQ(calls_into(run, "leaf").count, 1);
        EXPECT_EQ(run.profile.commands.size(), 1);
    }
    EXPECT_THAT(read_file(scratch() / "report.info"), HasSubstr("scenes.c"));
    EXPECT_EQ(record_once(scenes(), {"--timeout", "1"}, {"exec_other", "/bin/sleep", "1000"}).status, 124);
}

TEST(Scene, AStackOverflowIsCalledOne) {
    const Recording run = record_once(scenes(), {}, {"overflow"});
    EXPECT_EQ(run.signal, SIGSEGV);
    EXPECT_THAT(run.err, HasSubstr("stack overflow"));
    EXPECT_LT(run.err.size(), 20000);
}

TEST(Scene, LimitsEndAGuestThatSpinsOrIsBlocked) {
    const Recording counted = record(scenes(), {"--max-instructions", "1000000"}, {"spin"});
    EXPECT_EQ(counted.status, 124);
    EXPECT_EQ(lines_of(counted).count("before the spin"), 1);
    EXPECT_EQ(record_once(scenes(), {"--timeout", "0.3"}, {"spin"}).status, 124);

    const Recording blocked = record_once(scenes(), {"--timeout", "3"}, {"block"});
    EXPECT_EQ(blocked.status, 124);
    EXPECT_THAT(blocked.err, ContainsRegex(frame("block", "blocks for ever")));
}

TEST(Scene, SigintAndSigtermKeepTheCounts) {
    // The shell becomes emucov, and its child signals it once the guest has spoken.
    const std::string script =
        R"(mkfifo "$1.fifo"; (read line < "$1.fifo"; kill -$1 $$) & exec "$0" run -o "$1" "$2" $3 > "$1.fifo")";
    for (const auto& [signal, scene] : {std::pair{SIGINT, "spin"}, {SIGTERM, "block"}}) {
        const std::string number = std::to_string(signal);
        const Finished run = run_command(
            {"env", "--default-signal", "sh", "-c", script, emucov_path(), number, scenes().program, scene});
        EXPECT_EQ(run.signal, signal) << run;
        EXPECT_EQ(run.err, "");
        EXPECT_EQ(LineCounts(scratch() / number, source()).count("arguments = given"), 1);
    }
}

TEST(Scene, AnUnknownCallWarnsOnceByName) {
    const Recording run = record_once(scenes(), {}, {"odd_calls"});
    EXPECT_EQ(run.out, "-1 1\n-1 1\n");
    EXPECT_EQ(run.err, "emucov: warning: the system call vhangup is not implemented, so it fails with ENOSYS\n");
}

TEST(Scene, QemusOptionsWork) {
    const Recording run = record_once(
        scenes(),
        {"-cpu", "cortex-a72", "-L", "/usr/aarch64-linux-gnu", "-E", "FIRST=a,b", "-U", "SECOND", "-0", "name"},
        {"echo", "-cpu"}, {.input = "typed", .environment = {"SECOND=2"}});
    EXPECT_EQ(run.out, "name|-cpu|a,b|unset|typed") << run;
    EXPECT_EQ(run.module().cpu, "cortex-a72");

    const std::string trace = record_once(scenes(), {"-strace"}, {"odd_calls"}).err;
    EXPECT_THAT(trace, HasSubstr(R"( openat(-100, "no such\nfile", 0, 0) = -1 (No such file or directory))"));
    EXPECT_THAT(trace, HasSubstr(R"( write(1, "-1 1\n-1 1\n", 10) = 10)"));
}

TEST(Scene, ThreadsPastTheLimitAreRefused) {
    const Recording run = record_once(scenes(), {}, {"too_many_threads"});
    EXPECT_EQ(run.out, "16384\n");
    EXPECT_THAT(run.err, HasSubstr("at most 16384 threads"));
}

} // namespace
} // namespace emucov::test
