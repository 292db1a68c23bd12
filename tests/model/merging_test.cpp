#include "profile/file.hpp"
#include "report/diff/diff.hpp"
#include "report/formats.hpp"
#include "report/gates.hpp"
#include "support/error.hpp"
#include "tests/model/measure.hpp"

#include <algorithm>

namespace emucov::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

/// The same library in a program that passes it `value`.
Guest build(const Toolchain& toolchain, const std::string& name, int value, const Arguments& flags = {}) {
    write_scratch("sign.cpp", R"(
int sign(__SIZE_TYPE__ value) {
    if (value > 10) { // decision
        return 1; // large
    }
    return 0; // small
}
void only_sometimes() {}
)");
    write_scratch(name + ".cpp", fmt::format("int sign(__SIZE_TYPE__);\nint main() {{ sign({}); }}\n", value));
    output_of(Arguments{toolchain.prefix + "gcc", "-g", "-static", name + ".cpp", "sign.cpp", "-o", name} + flags);
    return guest_in_scratch(name);
}

TEST(Merging, OneObjectInTwoBinariesIsCoveredByBothTogether) {
    const Recording small = record_once(build(aarch64(), "small", 1));
    const Recording large = record_once(build(aarch64(), "large", 11));
    const Model model = model_of({small, large, record_once(guest_in_scratch("large"))});
    EXPECT_EQ(model.profile_count, 3);
    const Line decision = line_with(model, "// decision");
    EXPECT_EQ(decision.count, 3);
    ASSERT_EQ(decision.branches.size(), 1);
    EXPECT_THAT(decision.branches[0].outcomes, UnorderedElementsAre(1, 2));
    EXPECT_EQ(file_named(model, "sign.cpp").totals.instructions.total,
              file_named(model_of({small}), "sign.cpp").totals.instructions.total);
}

TEST(Merging, ArchitecturesShareLinesAndFunctionsInAnyOrder) {
    const std::vector<Recording> runs{record_once(build(thumb(), "arm", 1)), record_once(build(aarch64(), "a64", 11)),
                                      record_once(build(x86_64(), "x64", 12))};
    const Model model = model_of(runs);
    EXPECT_EQ(count_of(model, "// small"), 1);
    EXPECT_EQ(count_of(model, "// large"), 2);
    EXPECT_EQ(line_with(model, "// decision").branch_ratio(), (Ratio{2, 2}));
    const std::vector<Function>& functions = file_named(model, "sign.cpp").functions;
    ASSERT_EQ(functions.size(), 2);
    EXPECT_EQ(functions[0].count, 3);
    EXPECT_EQ(functions[0].routines.size(), 3);

    const std::string expected = render_json(model, {});
    EXPECT_TRUE(render_json(model_of({runs[2], runs[1], runs[0]}), {}) == expected);
    EXPECT_TRUE(render_json(model_of({runs[1], runs[2], runs[0]}), {}) == expected);
}

TEST(Merging, AFunctionIsDiscardedOnlyIfNoBinaryHasIt) {
    const Recording lean = record_once(build(x86_64(), "lean", 1, {"-ffunction-sections", "-Wl,--gc-sections"}));
    EXPECT_EQ(model_of({lean}).discarded.at(0).name, "only_sometimes()");
    const Model both = model_of({lean, record_once(build(x86_64(), "full", 1))});
    EXPECT_TRUE(both.discarded.empty());
    EXPECT_EQ(function_named(both, "only_sometimes()").count, 0);
}

TEST(Merging, FindsAMovedBinaryByItsContent) {
    const Recording run = record_once(build(aarch64(), "guest", 1));
    const Model before = model_of({run});
    fs::create_directories(scratch() / "artifacts/shard");
    fs::rename(run.program, scratch() / "artifacts/shard/renamed");

    const Model lost = model_of({run});
    EXPECT_THAT(notes_of(lost, Note::Kind::MissingBinary), HasSubstr(run.program.string()));
    EXPECT_EQ(lost.cost.instructions, before.cost.instructions);
    EXPECT_EQ(summarize(model_of({run}, {.binary_directories = {scratch() / "artifacts"}})), summarize(before));
    EXPECT_THROW(model_of({run}, {.binary_directories = {scratch() / "nowhere"}}), Error);
}

TEST(Merging, LeavesOutAnEarlierBuildAndSaysSo) {
    const Recording earlier = record_once(build(aarch64(), "guest", 1));
    const Model model = model_of({earlier, record_once(build(aarch64(), "guest", 11))});
    EXPECT_EQ(model.profile_count, 1);
    EXPECT_EQ(count_of(model, "// small"), 0);
    EXPECT_EQ(count_of(model, "// large"), 1);
    ASSERT_EQ(model.notes.size(), 1);
    EXPECT_THAT(model.notes[0].text, HasSubstr("1 profile of an earlier build of " + earlier.program.string()));
    EXPECT_NE(notes_of(model_of({earlier}), Note::Kind::NothingInScope), "");
}

/// Why the runs fail a gate that any coverage would pass.
std::vector<std::string> objections(const std::vector<Recording>& runs, const ModelOptions& options = {}) {
    const Model model = model_of(runs, options);
    EXPECT_THAT(failed_gates(model, {}, nullptr), IsEmpty());
    return failed_gates(model, {.lines = Percentage{.text = "0%"}}, nullptr);
}

TEST(Gating, FailsWhileABinaryIsMissingOrHasOnlyEarlierProfiles) {
    const Recording intact = record_once(build(x86_64(), "intact", 1));
    const Recording earlier = record_once(build(x86_64(), "other", 1));
    EXPECT_THAT(objections({intact, earlier}), IsEmpty());
    fs::remove(earlier.program);
    EXPECT_THAT(objections({intact, earlier}), ElementsAre(HasSubstr("cannot find " + earlier.program.string())));

    const Guest rebuilt = build(x86_64(), "other", 11);
    EXPECT_THAT(objections({intact, earlier}), ElementsAre(HasSubstr("leaves none of " + earlier.program.string())));
    const Recording current = record_once(rebuilt);
    EXPECT_THAT(objections({intact, earlier, current}), IsEmpty());

    fs::create_directory(scratch() / "artifacts");
    fs::rename(rebuilt.program, scratch() / "artifacts/other");
    EXPECT_THAT(objections({intact, earlier, current}, {.binary_directories = {scratch() / "artifacts"}}), IsEmpty());
}

TEST(Gating, FailsOnDamagedDebugInformationEvenThroughASavedReport) {
    const Recording intact = record_once(build(x86_64(), "intact", 1));
    const Guest damaged = build(x86_64(), "damaged", 1);
    write_scratch("noise", std::string(64, 'x'));
    output_of({"objcopy", "--update-section", ".debug_line=noise", "damaged"});
    const std::vector runs{intact, record_once(damaged)};
    EXPECT_THAT(objections(runs), ElementsAre(HasSubstr(damaged.program.string() + " is damaged")));

    const SavedReport saved = read_saved_report(write_scratch("report.json", render_json(model_of(runs), {})));
    EXPECT_THAT(failed_gates(saved, saved, {.coverage = Percentage{}}), ElementsAre(HasSubstr("is damaged")));
}

TEST(Gating, MindsTheUsersLibrariesButNotTheSystems) {
    const auto build_library = [](const std::string& name, int value) {
        write_scratch("part.c", fmt::format("int part{}(void) {{ return 0; }}\n", value));
        output_of({"gcc", "-g", "-shared", "part.c", "-o", name});
    };
    const auto run_with = [](const std::string& name, const std::string& library) {
        write_scratch(name + ".c", "int main(void) { return 0; }\n");
        output_of({"gcc", "-g", name + ".c", "-Wl,--no-as-needed", scratch() / library, "-o", name});
        return record_once(guest_in_scratch(name));
    };
    build_library("libatomic.so", 1);
    const Recording with_systems = run_with("with_systems", "libatomic.so");
    fs::remove(scratch() / "libatomic.so");
    EXPECT_THAT(notes_of(model_of({with_systems}), Note::Kind::MissingBinary), HasSubstr("libatomic.so"));
    EXPECT_THAT(objections({with_systems}), IsEmpty());

    build_library("libown.so", 1);
    const Recording forgotten = run_with("forgotten", "libown.so");
    build_library("libown.so", 2);
    EXPECT_THAT(objections({forgotten, run_with("repeated", "libown.so")}),
                ElementsAre(HasSubstr("leaves none of " + forgotten.program.string() + ';')));
}

TEST(Merging, NamesADamagedProfile) {
    const Recording run = record_once(build(aarch64(), "guest", 1));
    const std::string intact = read_file(find_profiles(run.directory).at(0));
    write_file(run.directory / "cut.emucov", intact.substr(0, intact.size() / 2));
    EXPECT_THAT([&] { model_of({run}); }, testing::ThrowsMessage<Error>(HasSubstr("cut.emucov")));
}

TEST(Merging, ReadsDebugInformationOnceAndReportsProgress) {
    const Recording run = record_once(build(aarch64(), "guest", 1));
    const fs::path original = find_profiles(run.directory).at(0);
    for (int copy = 1; copy < 20; ++copy) {
        copy_file(original, run.directory / fmt::format("{}.emucov", copy));
    }
    std::vector<std::string> started;
    const Model model = model_of({run}, {.progress = [&](std::string_view task, std::size_t done, std::size_t) {
                                     if (done == 0) {
                                         started.emplace_back(task);
                                     }
                                 }});
    EXPECT_EQ(count_of(model, "// small"), 20);
    EXPECT_THAT(started, testing::Contains(HasSubstr("debug information")).Times(1));
    EXPECT_THAT(started, testing::Contains("merging profiles"));
}

} // namespace
} // namespace emucov::test
