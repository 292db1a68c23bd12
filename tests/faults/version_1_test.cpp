// Teams keep profiles and reports. The files in version_1/ are as release 0.1.0 wrote them: never update them.
// Their program runs 4 instructions once and 5 in each of 3 rounds, and reads 8 bytes a round.

#include "loader/elf_file.hpp"
#include "profile/compression.hpp"
#include "support/files.hpp"
#include "tests/support/guests.hpp"

#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

namespace emucov::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

std::filesystem::path released(const std::string& name) {
    return source_path("tests/faults/version_1") / name;
}

/// Reports on the released profile, with this build of its program in the place of the one that it names.
json report_on_released_profile() {
    const Guest guest =
        build_guest(aarch64(), {repository_file(released("loop.s"))}, {"-nostdlib", "-static", "-Wl,-Ttext=0x400000"});
    json profile = json::parse(read_file(released("profile.json")));
    profile["modules"][0]["path"] = guest.program;
    profile["modules"][0]["hash"] = ElfFile::open(guest.program)->hash();
    const std::filesystem::path path = write_scratch("released.emucov", compress(profile.dump()));
    const Finished finished = emucov({"report", path, "--clock-rate", "1MHz", "--json", scratch() / "today.json"});
    EXPECT_EQ(finished.status, 0);
    EXPECT_EQ(finished.err, "");
    return json::parse(read_file(scratch() / "today.json"));
}

TEST(VersionOne, AProfileGivesEveryMemberOfTheReportThatItGaveThen) {
    const json today = report_on_released_profile().flatten();
    EXPECT_EQ(today.at("/cost/Ir"), 19);
    EXPECT_EQ(today.at("/cost/RdBytes"), 24);
    const std::set<std::string> may_differ = {"/version",      "/emucov",          "/root",
                                              "/files/0/path", "/binaries/0/path", "/binaries/0/hash"};
    const json then = json::parse(read_file(released("report.json"))).flatten();
    for (const auto& [member, value] : then.items()) {
        ASSERT_TRUE(today.contains(member)) << member;
        if (!may_differ.contains(member)) {
            EXPECT_EQ(today.at(member), value) << member;
        }
    }
}

TEST(VersionOne, AReportIsABaselineForTodays) {
    report_on_released_profile();
    const std::string then = released("report.json");
    for (const Arguments& pair : {Arguments{then, "today.json"}, Arguments{"today.json", then}}) {
        const Finished finished = emucov(Arguments{"diff", "--threshold=0", "--max-coverage-drop=0"} + pair);
        EXPECT_EQ(finished.status, 0) << finished;
        EXPECT_THAT(finished.out, testing::ContainsRegex("Ir +19 +19 "));
        EXPECT_THAT(finished.out, HasSubstr("No function changed."));
    }
}

} // namespace
} // namespace emucov::test
