#include "profile/file.hpp"
#include "profile/merge.hpp"
#include "support/files.hpp"
#include "support/text.hpp"
#include "tests/engine/bare_machine.hpp"
#include "tests/support/costs.hpp"

#include <gmock/gmock.h>

#include <algorithm>

namespace emucov::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const std::string source = R"(#include <string.h>
volatile int sink;
char text[] = "measured";
void inner(void) { sink += strlen(text); }
void measured(int n) {
    for (int i = 0; i < n; i++) // loop
        inner();
}
int main(void) { inner(); measured(2); measured(3); return 0; }
)";

Guest guest() {
    return build_c(aarch64(), source, {"-O0"});
}

TEST(Run, GivesOneIrWhateverIsRecorded) {
    const auto total = [](const Arguments& options) {
        const Recording run = record_once(guest(), options + Arguments{"--deterministic"});
        EXPECT_EQ(run.status, 0) << run;
        EXPECT_EQ(Costs(run).of_roots(), total_instructions(run.profile));
        return total_instructions(run.profile);
    };
    const std::uint64_t plain = total({});
    EXPECT_GT(plain, 10000);
    for (const char* option : {"--recorder=blocks", "--recorder=instructions", "--cache-sim", "--trace=t.json"}) {
        EXPECT_EQ(total({option}), plain) << option;
    }
}

TEST(Run, ToggleCollectKeepsWhatTheFunctionCosts) {
    const Recording whole = record(guest());
    const Recording part = record_once(guest(), {"--deterministic", "--toggle-collect", "meas*"});
    EXPECT_EQ(total_instructions(part.profile), Costs(whole).inclusive("measured"));
    EXPECT_EQ(Costs(part).calls("measured"), 2);
    EXPECT_EQ(Costs(part).calls("inner"), 5);
    EXPECT_EQ(Costs(part).self("main"), 0);

    const Recording nested = record_once(guest(), {"--toggle-collect", "measured", "--toggle-collect", "inner"});
    EXPECT_EQ(Costs(nested).self("measured"), Costs(whole).self("measured"));
    EXPECT_EQ(nested.count_at("inner"), 1); // Only the call from main turns collecting on.

    EXPECT_THAT(record_once(guest(), {"--toggle-collect", "absent"}).err, HasSubstr("nothing was collected"));
}

TEST(Run, TraceListsCallsAndJumpsInOrder) {
    ASSERT_EQ(record_once(guest(), {"--trace", "t.txt", "--trace-function", "measured"}).status, 0);
    const std::string trace = read_file(scratch() / "t.txt");
    EXPECT_TRUE(trace.ends_with("# end\n"));
    std::vector<std::string> events;
    for (const std::string_view line : split(trace, '\n')) {
        const std::vector<std::string_view> columns = split(line, '\t');
        if (line.empty() || line.starts_with('#')) {
            continue;
        }
        EXPECT_EQ(columns.at(1), "0");
        EXPECT_EQ(columns.at(3), "measured");
        events.emplace_back(columns.at(2) == "jump" ? columns.at(8) : columns.at(2));
        if (columns.at(2) == "jump") {
            EXPECT_TRUE(columns.at(5).ends_with(fmt::format("main.c:{}", line_of(source, "// loop")))) << line;
            EXPECT_EQ(columns.at(6), "b.lt");
            EXPECT_LT(columns.at(7), columns.at(4));
        }
    }
    EXPECT_THAT(events, ElementsAre("enter", "taken", "taken", "not-taken", "exit", "enter", "taken", "taken", "taken",
                                    "not-taken", "exit"));
}

TEST(Run, TimelineNestsAndItsDurationsAreInstructions) {
    const Recording run = record_once(guest(), {"--trace", "t.json"});
    const std::string durations = output_of({"python3", "-c", R"(
import json
stack, total = [], 0
for event in json.load(open("t.json"))["traceEvents"]:
    if event["ph"] == "B":
        stack.append(event)
    elif event["ph"] == "E":
        begin = stack.pop()
        assert begin["name"] == event["name"]
        total += event["ts"] - begin["ts"] if event["name"] == "measured" else 0
print(total, end=""))"});
    EXPECT_EQ(durations, std::to_string(Costs(run).inclusive("measured")));
}

TEST(Run, CachesMissAsTheirGeometrySays) {
    // Two passes over 64 lines, with a 16-byte load that straddles none.
    const Guest walker = assemble(aarch64(), R"(
        mov x3, #2
    pass: adr x0, lines; mov x2, #64
    load: ldr q0, [x0], #64; subs x2, x2, #1; b.ne load
        subs x3, x3, #1; b.ne pass
        mov x0, #0; mov x8, #93; svc 0
        .balign 4096
    lines: .skip 4096)");
    for (const auto& [cache, first_level] : {std::pair{"--D1=4096,2,64", 64}, {"--D1=2048,2,64", 128}}) {
        const Recording run = record_once(walker, {"--world=linux", cache});
        CacheMisses misses;
        for (const MissCount& each : run.module().misses) {
            misses += each.misses;
        }
        EXPECT_EQ(misses.first_level_reads, first_level);
        EXPECT_EQ(misses.last_level_reads, 64);
        EXPECT_EQ(run.profile.calls.at(0).inclusive.misses, misses);
    }
    EXPECT_THAT(record_once(walker, {"--D1=3000,2,64"}).err, HasSubstr("power of two"));
}

class Arithmetic : public ToolchainTest {};
EMUCOV_FOR_TOOLCHAINS(Arithmetic, linux_toolchains());

TEST_P(Arithmetic, GivesQemusBitsInEveryRoundingMode) {
    const Guest calculator = build_c(GetParam(), R"(
#include <fenv.h>
#include <float.h>
#include <stdio.h>
#define TRY(T, least, most) { \
    volatile T values[] = {0, -0.0, 1, 3, -0.1, 1e10, least, least * 1.5, least / 4, most, -most / 2, 1 / 0.0}; \
    for (int i = 0; i < 12; i++) for (int j = 0; j < 12; j++) { \
        T results[] = {values[i] + values[j], values[i] - values[j], values[i] * values[j], values[i] / values[j]}; \
        for (int k = 0; k < 4; k++) printf("%a ", results[k] == results[k] ? (double)results[k] : 7.0); } }
int main(void) {
    const int modes[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    for (int mode = 0; mode < 4; mode++) {
        fesetround(modes[mode]);
        TRY(float, FLT_MIN, FLT_MAX)
        TRY(double, DBL_MIN, DBL_MAX)
    }
})",
                                     {"-static", "-frounding-math", "-lm"});
    EXPECT_EQ(record_once(calculator).out, output_of(GetParam().qemu + Arguments{calculator.program}));
}

TEST(Run, RefusesAnUnwritableFolderBeforeTheGuestRuns) {
    write_scratch("file", "");
    const Finished run = emucov({"run", "-o", "file/below", "/bin/echo", "ran"});
    EXPECT_EQ(run.status, 125);
    EXPECT_EQ(run.out, "");
    EXPECT_THAT(run.err, HasSubstr("file/below"));
}

TEST(Run, FailsWhenItsDataIsLost) {
    const Finished trace = emucov({"run", "--trace", "/dev/full", guest().program});
    EXPECT_EQ(trace.status, 125);
    EXPECT_THAT(trace.err, HasSubstr("No space left"));

    // A limit on the size of files ends the process in the middle of its write, as SIGKILL would.
    const Finished cut = run_command({"prlimit", "--fsize=1000", emucov_path(), "run", "-o", "cut", guest().program});
    EXPECT_NE(cut.status, 0);
    EXPECT_THAT(find_profiles(scratch() / "cut"), testing::IsEmpty());
}

TEST(Run, SixtyFourAtOnceLoseNothing) {
    const Guest small = assemble(aarch64(), "mov x0, #0; mov x8, #93; svc 0");
    output_of({"xargs", "-P64", "-n1", emucov_path(), "run", "--world=linux", small.program},
              {.input = output_of({"seq", "64"})});
    Profile total;
    for (const auto& path : find_profiles(scratch() / "emucov.out")) {
        merge(total, read_profile(path));
    }
    EXPECT_EQ(total_instructions(total), 64 * 3);
}

TEST(Run, LeavesWhatFollowsTheProgramToIt) {
    EXPECT_EQ(emucov({"run", "printf", "[%s]", "-o", "--", "--help", "", "[a,b]", "run", "++"}).out,
              "[-o][--][--help][][[a,b]][run][++]");
    EXPECT_EQ(emucov({"run", "--", "echo", "--"}).out, "--\n");
    EXPECT_THAT(emucov({"run", "--unheard-of", "echo"}).err, HasSubstr("no option --unheard-of"));
}

} // namespace
} // namespace emucov::test
