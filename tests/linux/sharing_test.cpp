// A guest together with other processes: the shells that it starts, and the kernel objects that it shares.

#include "profile/file.hpp"
#include "tests/linux/helpers.hpp"

#include <fmt/format.h>

namespace emucov::test {
namespace {

using testing::HasSubstr;

Guest guest(const Toolchain& toolchain = aarch64()) {
    return build_guest(toolchain, {guest_source("sharing.c")}, {"-O0", "-w"});
}

TEST(Launchers, StartForeignProgramsAndAreNotCounted) {
    const std::string program = guest().program;
    const std::filesystem::path script = write_scratch("script", "#!/usr/bin/env bash\nexec \"$1\" leaf\n");
    std::filesystem::permissions(script, std::filesystem::perms::owner_all);
    const Recording run = record_once(
        guest(), {},
        {"system", fmt::format("{0} leaf | tr a-z A-Z; timeout 100 env A=B {0} leaf; ./script {0}", program)});
    EXPECT_EQ(run.out, "FOREIGN\nforeign\nforeign\n") << run;
    EXPECT_EQ(run.err, "");
    EXPECT_EQ(run.status, 3);
    EXPECT_EQ(LineCounts(run.directory, guest_source("sharing.c")).count("the foreign child"), 3);
    EXPECT_THAT(run.profile.commands, testing::Each(program));
}

TEST(Launchers, AreNotChargedAgainstTheInstructionLimit) {
    const Recording run = record_once(guest(), {"--max-instructions", "1000000"},
                                      {"system", "i=0; while [ $i -lt 2000 ]; do i=$((i+1)); done; exit 5"});
    EXPECT_EQ(run.status, 5) << run;
}

TEST(Sharing, ATimerfdOutlivesTheProcessThatSetIt) {
    const auto run_to_the_childs_end = [](const std::string& options) {
        return output_of({"sh", "-c", R"("$0" run $2 "$1" timer 2>&1 | cat)", emucov_path(), guest().program, options});
    };
    EXPECT_EQ(run_to_the_childs_end(""), "1 expiry\n");
    EXPECT_THAT(run_to_the_childs_end("--deterministic"), HasSubstr("cannot emulate a timerfd that is shared"));
}

TEST(Sharing, AtomicsHoldAgainstANativeProcess) {
    for (const auto& [toolchain, cpu] : {std::pair{aarch64(), "max"},
                                         {aarch64(), "cortex-a53"},
                                         {thumb(), "max"},
                                         {soft_float(), "max"},
                                         {x86_64(), "nehalem"}}) {
        write_scratch("counters", std::string(4096, '\0'));
        const std::string script =
            R"(timeout 30 "$1" add counters & "$0" run --timeout 30 --cpu $3 "$2" add counters; wait)";
        EXPECT_EQ(
            output_of({"sh", "-c", script, emucov_path(), guest(x86_64()).program, guest(toolchain).program, cpu}),
            "600000 600000 600000\n600000 600000 600000\n")
            << toolchain << cpu;
    }
}

TEST(Sharing, WhatWouldGetAWrongAnswerIsRefused) {
    const Recording waiters = record_once(guest(), {}, {"waiters"});
    EXPECT_EQ(waiters.out, "0 alone\n");
    EXPECT_EQ(waiters.status, 125);
    EXPECT_THAT(waiters.err, HasSubstr("cannot emulate counting the waiters of a System V semaphore"));

    const Recording request = record_once(guest(), {}, {"ioctl"});
    EXPECT_EQ(request.status, 125);
    EXPECT_THAT(request.err, HasSubstr("cannot emulate the ioctl request 0x8970 on a socket"));
}

} // namespace
} // namespace emucov::test
