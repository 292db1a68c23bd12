#include "loader/elf_file.hpp"
#include "support/files.hpp"
#include "tests/support/guests.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <nlohmann/json.hpp>

namespace emucov::test {
namespace {

using nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;
using Counts = std::vector<std::uint64_t>;

json locstats(const std::string& program, const Arguments& options = {}) {
    return json::parse(output_of(Arguments{emucov_path(), "locstats", program, "--json", "-"} + options));
}

Counts samples(const json& report) {
    Counts counts;
    for (const json& bucket : report.at("buckets")) {
        counts.push_back(bucket.at("samples").get<std::uint64_t>());
    }
    return counts;
}

std::string fraction(const json& ratio) {
    return ratio.at("covered").dump() + '/' + ratio.at("total").dump();
}

std::string names(const json& list) {
    std::string text;
    for (const json& each : list) {
        text += (text.empty() ? "" : " ") + each.at("name").get<std::string>();
    }
    return text;
}

void expect_refusal(const Arguments& arguments, const std::string& words) {
    const Finished finished = emucov(Arguments{"locstats"} + arguments);
    EXPECT_EQ(finished.status, 125) << finished;
    EXPECT_EQ(finished.out, "");
    EXPECT_THAT(finished.err, HasSubstr(words));
}

// Against LLVM

/// Our buckets' names find LLVM's counts, so they are checked too.
Counts llvm_samples(const json& llvm, const json& report, const std::string& population) {
    Counts counts;
    for (const json& bucket : report.at("buckets")) {
        const std::string key = fmt::format("#{} with {} of parent scope covered by DW_AT_location", population,
                                            bucket.at("range").get<std::string>());
        counts.push_back(llvm.at(key).get<std::uint64_t>());
    }
    return counts;
}

void expect_same_as_llvm(const std::string& program) {
    const json llvm = json::parse(output_of({"llvm-dwarfdump-19", "--statistics", program}));
    const json all = locstats(program);
    EXPECT_EQ(samples(all), llvm_samples(llvm, all, "variables"));
    EXPECT_EQ(all["variables"], llvm["#variables processed by location statistics"]);
    EXPECT_GT(all["variables"], 5);
    EXPECT_EQ(all["scope_bytes"]["total"], llvm["sum_all_variables(#bytes in parent scope)"]);
    EXPECT_EQ(all["scope_bytes"]["covered"],
              llvm["sum_all_variables(#bytes in parent scope covered by DW_AT_location)"]);
    EXPECT_EQ(samples(locstats(program, {"--only-variables"})), llvm_samples(llvm, all, "local vars"));
    EXPECT_EQ(samples(locstats(program, {"--only-formal-parameters"})), llvm_samples(llvm, all, "params"));

    // Here LLVM forgets the variables that it added at 0%.
    Counts expected = llvm_samples(llvm, all, "variables - entry values");
    expected.front() = all["variables"].get<std::uint64_t>();
    for (std::size_t bucket = 1; bucket < expected.size(); ++bucket) {
        expected.front() -= expected[bucket];
    }
    EXPECT_EQ(samples(locstats(program, {"--ignore-entry-values"})), expected);
}

Arguments gcc(const Toolchain& toolchain) {
    return Arguments{toolchain.prefix + "gcc"} + toolchain.flags;
}

Arguments clang(const Toolchain& toolchain) {
    const std::string triple = toolchain.prefix.substr(0, toolchain.prefix.size() - 1);
    return Arguments{"clang-19", "--target=" + triple, "-fuse-ld=lld"} + toolchain.flags;
}

/// A library of two units, as LLVM treats the first unlike the others.
std::string build_library(const Arguments& compiler, const std::string& extension, const Arguments& flags,
                          const std::string& name = "library.so") {
    Arguments command = compiler + Arguments{"-g", "-shared", "-fPIC", "-nostdlib", "-o", name} + flags;
    write_scratch("unit.h", read_file(source_path("tests/locstats/guests/unit.h")));
    for (const std::string unit : {"first", "second"}) {
        write_scratch(unit + extension, fmt::format("#define OWN(name) {}_##name\n#include \"unit.h\"\n", unit));
        command.push_back(unit + extension);
    }
    output_of(command);
    return name;
}

void expect_all_builds_same_as_llvm(const Arguments& compiler) {
    for (const char* extension : {".c", ".cpp"}) {
        for (const char* version : {"-gdwarf-4", "-gdwarf-5"}) {
            for (const char* level : {"-O0", "-O2"}) {
                SCOPED_TRACE(fmt::format("{} {} {}", extension, version, level));
                expect_same_as_llvm(build_library(compiler, extension, {version, level}));
            }
        }
    }
}

class LlvmAgrees : public ToolchainTest {};
EMUCOV_FOR_TOOLCHAINS(LlvmAgrees, (std::vector{aarch64(), thumb(), x86_64()}));

TEST_P(LlvmAgrees, OnGcc) {
    expect_all_builds_same_as_llvm(gcc(GetParam()));
}

TEST_P(LlvmAgrees, OnClang) {
    expect_all_builds_same_as_llvm(clang(GetParam()));
}

TEST(Locstats, LlvmAgreesOnOtherWaysToBuild) {
    for (const Arguments& compiler : {gcc(x86_64()), clang(x86_64())}) {
        for (const Arguments& flags : {Arguments{"-flto"}, Arguments{"-gz"}, Arguments{"-gsplit-dwarf"},
                                       Arguments{"-fvisibility=hidden", "-ffunction-sections", "-Wl,--gc-sections",
                                                 "-Wl,-u,_Z13first_objectsii", "-Wl,-z,undefs", "-fno-exceptions"}}) {
            SCOPED_TRACE(compiler.front() + ' ' + flags.front());
            expect_same_as_llvm(build_library(compiler, ".cpp", Arguments{"-O2"} + flags));
        }
    }
}

// What LLVM cannot check. The table at the top of known.s gives these values.

std::string known() {
    return build_guest(x86_64(), {repository_file("tests/locstats/guests/known.s")}, {"-g0", "-nostdlib", "-static"})
        .program;
}

/// A stretch of `work`.
json stretch(std::uint64_t begin, std::uint64_t end) {
    const std::uint64_t work = ElfFile::open(known())->find_symbol("work")->address;
    return {{"begin", fmt::format("{:#x}", work + begin)}, {"end", fmt::format("{:#x}", work + end)}};
}

TEST(Locstats, CountsAKnownProgram) {
    expect_same_as_llvm(known());
    const json report = locstats(known());
    EXPECT_EQ(samples(report), (Counts{3, 0, 2, 1, 0, 0, 0, 1, 0, 0, 1, 2}));
    EXPECT_NEAR(report["mean_percent"].get<double>(), (60 + 100 + 10 + 10 + 90 + 100 + 25) / 10.0, 1e-6);
    EXPECT_EQ(fraction(report["scope_bytes"]), "375/770");
    // Without `dead`, and with the 20 bytes of `dropped`.
    EXPECT_EQ(report["linked"]["variables"], 9);
    EXPECT_EQ(fraction(report["linked"]["scope_bytes"]), "375/740");
    EXPECT_EQ(report["entry_values"], (json{{"locations", 3}, {"recoverable", 2}, {"always_recoverable", 1}}));
    EXPECT_FALSE(report.contains("executed"));
}

TEST(Locstats, OptionsNarrowWhatIsCounted) {
    EXPECT_EQ(samples(locstats(known(), {"--ignore-inlined"})), (Counts{2, 0, 2, 0, 0, 0, 0, 1, 0, 0, 1, 2}));
    const json report = locstats(known(), {"--only-formal-parameters", "--ignore-inlined", "--ignore-entry-values"});
    EXPECT_EQ(samples(report), (Counts{1, 1, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0}));
    EXPECT_EQ(fraction(report["linked"]["scope_bytes"]), "25/300");
    EXPECT_EQ(names(report["worst_variables"]), "spare flags count");
    expect_refusal({known(), "--only-variables", "--only-formal-parameters"}, "excludes");
}

TEST(Locstats, ListsTheWorstAndWhereTheyAreLost) {
    const json report = locstats(known());
    ASSERT_EQ(names(report["worst_variables"]), "<gone> spare hot count dropped item cold");
    const json& hot = report["worst_variables"][2];
    EXPECT_EQ(hot["function"], "work");
    EXPECT_THAT(hot["file"].get<std::string>(), testing::EndsWith("work.c"));
    EXPECT_EQ(hot["line"], 11);
    EXPECT_EQ(hot["lost"], json::array({stretch(0, 20), stretch(30, 100)}));
    ASSERT_EQ(names(report["worst_functions"]), "work helper");
    EXPECT_EQ(fraction(report["worst_functions"][0]["scope_bytes"]), "370/700");
    EXPECT_EQ(report["worst_functions"][1]["lost"], json::array({stretch(30, 50)}));
    EXPECT_EQ(names(locstats(known(), {"--top", "1"})["worst_variables"]), "<gone>");
}

TEST(Locstats, WeightsByWhatRan) {
    output_of({emucov_path(), "run", "-o", "runs", known()});
    // `work` ran 2 * 90 + 8 * 8 = 244 instructions, 40 of them in `helper`.
    const int visible = (40 + 64 + 60) + 244 + 20 + 64 + 180 + 244 + 10;
    const int in_scope = 7 * 244 + 2 * 40;
    const json report = locstats(known(), {"runs"});
    EXPECT_EQ(fraction(report["executed"]), fmt::format("{}/{}", visible, in_scope));
    EXPECT_EQ(names(report["worst_variables"]), "<gone> spare hot count cold dropped item");

    output_of({emucov_path(), "run", "-o", "runs", known()});
    std::filesystem::copy_file(known(), scratch() / "moved");
    EXPECT_EQ(fraction(locstats("moved", {"runs"})["executed"]), fmt::format("{}/{}", 2 * visible, 2 * in_scope));
    expect_refusal({build_library(gcc(x86_64()), ".c", {}), "runs"}, "none of the profiles ran this build");
}

TEST(Locstats, PrintsTablesOrWritesThem) {
    const std::string text = output_of({emucov_path(), "locstats", known()});
    EXPECT_THAT(text, ContainsRegex("\n0% +3 +30.0% +#{40}\n\\(0%,10%\\) +0 +0.0%\n"));
    EXPECT_THAT(text, ContainsRegex("Variables +10\nMean coverage per variable +39.5%\nScope bytes covered +48.7%"));
    EXPECT_THAT(text, ContainsRegex("90 +10.0% +1 +hot +work +work.c:11 +0x"));
    EXPECT_EQ(output_of({emucov_path(), "locstats", known(), "-o", "new/report.txt"}), "");
    EXPECT_EQ(read_file(scratch() / "new/report.txt"), text);
    std::filesystem::copy_file(known(), scratch() / "program");
    expect_refusal({"program", "-o", "program"}, "would overwrite");
}

TEST(Locstats, SetsTwoBuildsSideBySide) {
    const SourceFile source{"main.c", "int main(int count, char** words) { return count + !words; }"};
    const std::string plain = build_guest(x86_64(), {source}, {"-O0"}).program;
    EXPECT_EQ(samples(locstats(known(), {"--compare", plain})["other"]), (Counts{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2}));
    const std::string text = output_of({emucov_path(), "locstats", known(), "--compare", plain, "--html", "page"});
    EXPECT_THAT(text, ContainsRegex("\n100% +2 +20.0% +#+ +2 +100.0% +#+ +\\+80.0\n"));
    EXPECT_THAT(text, ContainsRegex("Variables +10 +2 +-8\nMean coverage per variable +39.5% +100.0% +\\+60.5\n"));

    const std::string page = read_file(scratch() / "page/index.html");
    EXPECT_THAT(page, ContainsRegex("height=\"240\"[^>]*heat[^>]*><title>2 variables<"));
    EXPECT_THAT(page, ContainsRegex("height=\"72\"[^>]*accent[^>]*><title>3 variables<"));
    EXPECT_THAT(page, HasSubstr("&lt;gone&gt;"));
    EXPECT_THAT(page, Not(HasSubstr("<gone>")));
    EXPECT_TRUE(exists(scratch() / "page/emucov.css"));

    EXPECT_EQ(emucov({"locstats", plain, "--html", "page"}).status, 0);
    EXPECT_EQ(emucov({"static", plain, "--html", "coverage"}).status, 0);
    EXPECT_THAT(emucov({"locstats", plain, "--html", "coverage"}).err, HasSubstr("would overwrite"));
}

TEST(Locstats, FollowsCallsAcrossUnits) {
    // Each parameter dies at the call to `sink`. Only `described` is called with a value that its caller knows.
    write_scratch("callees.c", "int sink(void);\n"
                               "int described(int first) { return sink() + 1; }\n"
                               "int unknown(int second) { return sink() + 2; }\n"
                               "int uncalled(int third) { return sink() + 3; }\n");
    write_scratch("caller.c", "int sink(void), described(int), unknown(int);\n"
                              "int caller(void) { return described(42) + unknown(sink()); }\n");
    for (const Arguments& compiler : {gcc(thumb()), gcc(aarch64()), clang(x86_64())}) {
        for (const char* version : {"-gdwarf-4", "-gdwarf-5"}) {
            SCOPED_TRACE(compiler.front() + ' ' + version);
            output_of(compiler + Arguments{version, "-O2", "-shared", "-fPIC", "-nostdlib", "callees.c", "caller.c"});
            const json report = locstats("a.out", {"--ignore-entry-values"});
            EXPECT_EQ(report["entry_values"], (json{{"locations", 3}, {"recoverable", 1}, {"always_recoverable", 1}}));
            EXPECT_THAT(report["worst_variables"][0]["file"].get<std::string>(), testing::EndsWith("/callees.c"));
        }
    }
}

TEST(Locstats, TheOrderOfUnitsDoesNotChangeTheFiguresOfLinkedCode) {
    build_library(gcc(x86_64()), ".c", {});
    write_scratch("other.c", "int other(int value) { return value; }");
    const auto linked = [](const Arguments& sources) {
        output_of(clang(x86_64()) + Arguments{"-g", "-O2", "-shared", "-fPIC", "-nostdlib"} + sources);
        return locstats("a.out")["linked"];
    };
    const json first = linked({"first.c", "other.c"});
    EXPECT_GT(samples(first).front(), 0);
    EXPECT_EQ(first, linked({"other.c", "first.c"}));
}

TEST(Locstats, ListsNoVariableThatTheCompilerMadeUp) {
    const std::string library = build_library(gcc(x86_64()), ".cpp", {"-O2"});
    ASSERT_THAT(output_of({"llvm-dwarfdump-19", library}), HasSubstr("__in_chrg"));
    const json report = locstats(library, {"--top", "0"});
    EXPECT_THAT(names(report["worst_variables"]), testing::AllOf(HasSubstr("this"), Not(HasSubstr("__in_chrg"))));
    EXPECT_THAT(names(report["worst_functions"]), HasSubstr("first_objects"));
}

TEST(Locstats, FindsASeparateDebugFile) {
    output_of({"objcopy", "--only-keep-debug", known(), "program.debug"});
    output_of({"objcopy", "--strip-all", "--add-gnu-debuglink=program.debug", known(), "program"});
    for (const char* name : {"program", "program.debug"}) {
        const json report = locstats(name);
        EXPECT_EQ(fraction(report["linked"]["scope_bytes"]), "375/740") << name;
    }
}

TEST(Locstats, SaysWhatIsWrongWithTheDebugInformation) {
    expect_refusal({build_library(gcc(x86_64()), ".c", {"-g0"})}, "library.so has no debug information; compile");
    expect_refusal({build_library(gcc(x86_64()), ".c", {"-g1"})}, "no debug information on local variables");

    build_library(gcc(x86_64()), ".c", {"-gsplit-dwarf"});
    ASSERT_TRUE(remove(scratch() / "library.so-second.dwo"));
    expect_refusal({"library.so"}, "second.dwo");

    write_scratch("short", "12345");
    output_of({"objcopy", "--update-section", ".debug_loc=short", known(), "damaged"});
    expect_refusal({"damaged"}, "the debug information of damaged is damaged");
}

} // namespace
} // namespace emucov::test
