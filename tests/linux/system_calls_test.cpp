// The guest's cases check themselves. The host's kernel is the oracle: they must pass on it too.

#include "support/text.hpp"
#include "tests/linux/helpers.hpp"

#include <fmt/format.h>

namespace emucov::test {
namespace {

const std::vector<std::string> subjects = {"files.c",   "memory.c", "threads.c",    "signals.c", "processes.c",
                                           "sockets.c", "traps.c",  "attributes.c", "clocks.c"};

Guest build_cases(const Toolchain& toolchain) {
    std::vector<SourceFile> sources = {guest_source("check.h"), guest_source("cases.c")};
    for (const std::string& subject : subjects) {
        sources.push_back(guest_source(subject));
    }
    return build_guest(toolchain, sources, {"-O1", "-w"});
}

void expect_all_pass(const Arguments& runner, const Guest& guest, const std::string& subject) {
    std::string expected;
    const std::string source = guest_source(subject).text;
    for (const std::string_view line : split(source, '\n')) {
        if (line.starts_with("CASE(")) {
            expected += fmt::format("passed {}\n", line.substr(5, line.find(')') - 5));
        }
    }
    const Finished finished = run_command(runner + Arguments{guest.program, subject});
    EXPECT_EQ(finished.status, 0) << finished;
    EXPECT_EQ(finished.out, expected);
    EXPECT_EQ(finished.err, "");
}

TEST(SystemCallOracle, TheCasesPassNatively) {
    for (const std::string& subject : subjects) {
        expect_all_pass({}, build_cases(x86_64()), subject);
    }
}

using SystemCalls = testing::TestWithParam<std::tuple<Toolchain, std::string>>;

TEST_P(SystemCalls, BehaveAsOnLinux) {
    const auto& [toolchain, subject] = GetParam();
    expect_all_pass({emucov_path(), "run"}, build_cases(toolchain), subject);
}

std::string case_name(const testing::TestParamInfo<SystemCalls::ParamType>& each) {
    const auto& [toolchain, subject] = each.param;
    return fmt::format("{}_{}", toolchain.name, subject.substr(0, subject.find('.')));
}

INSTANTIATE_TEST_SUITE_P(, SystemCalls,
                         testing::Combine(testing::Values(aarch64(), thumb(), soft_float(), time64(), x86_64(), musl()),
                                          testing::ValuesIn(subjects)),
                         case_name);

TEST(HostileSystemCalls, GiveErrors) {
    for (const Toolchain& toolchain : {aarch64(), thumb(), x86_64()}) {
        const Guest guest = build_guest(toolchain, {guest_source("hostile.c")}, {"-O1", "-w", "-static"});
        const Recording run = record_once(guest, {"--deterministic"}, {"20000"});
        EXPECT_EQ(run.out, "survived\n") << toolchain << run;
        EXPECT_EQ(run.err, "");
    }
}

TEST(DeterministicSystemCalls, BehaveAsOnLinux) {
    for (const std::string& subject : subjects) {
        expect_all_pass({emucov_path(), "run", "--deterministic"}, build_cases(aarch64()), subject);
    }
}

TEST(DeterministicSystemCalls, BothRecordersCountThreadsAlike) {
    for (const Toolchain& toolchain : {aarch64(), thumb(), x86_64()}) {
        for (const char* name : {"wait_on_conditions", "are_cancelled", "interrupt_or_restart_calls",
                                 "a_handler_mends_a_fault", "leave_the_registers_alone"}) {
            const Recording recording = record(build_cases(toolchain), {}, {name});
            EXPECT_EQ(recording.out, fmt::format("passed {}\n", name)) << toolchain << recording;
        }
    }
}

} // namespace
} // namespace emucov::test
