// The tutorial's commands, run as a reader would type them.

#include "support/files.hpp"
#include "support/text.hpp"
#include "tests/support/process.hpp"

#include <gmock/gmock.h>

namespace emucov::test {
namespace {

std::string shell_blocks(const std::string& page) {
    std::string script;
    bool in_block = false;
    for (const std::string_view line : split(page, '\n')) {
        if (line.starts_with("```")) {
            in_block = line == "```sh";
        } else if (in_block) {
            script.append(line) += '\n';
        }
    }
    return script;
}

TEST(Tutorial, FindsTheMissedLinesCoversThemAndPassesItsGate) {
    std::filesystem::copy(source_path("examples"), scratch(), std::filesystem::copy_options::recursive);
    const std::string script = "PATH=$0:$PATH\n" + shell_blocks(read_file(source_path("docs/tutorial.md")));
    const Finished run = run_command({"bash", "-ec", script, emucov_path().parent_path()});
    EXPECT_EQ(run.status, 0) << run;
    EXPECT_THAT(run.out, testing::ContainsRegex("6 tests, 0 failures.*#####[^\n]*return FRAME_TOO_LONG.*"
                                                "7 tests, 0 failures.* 1[* ][^\n]*return FRAME_TOO_LONG"));
}

} // namespace
} // namespace emucov::test
