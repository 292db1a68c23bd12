// `static` on object files and archives, and `report --baseline`.

#include "support/files.hpp"
#include "tests/formats/samples.hpp"

#include <gmock/gmock.h>

namespace emucov::test {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;

/// It needs each kind of relocation: a jump table, calls that do and do not return, a tail call and a landing pad.
const std::string relocated_source = R"(extern "C" [[noreturn]] void abort();
struct Guard { ~Guard(); };
int work(int);
int choose(int x) {
    switch (x) {
    case 0: return work(7) + 1;
    case 1: return work(3) * 3;
    case 2: return work(9) - 5;
    case 3: return work(1) ^ 9;
    case 4: return work(4) | 6;
    case 5: return work(8) & 6;
    case 6: abort();
    }
    return work(x);
}
int guarded(int x) {
    Guard guard;
    return x > 3 ? work(x) : 0;
}
)";

/// The lines, branches and functions of a static report, and for each line what the compiler added to it.
json outline_of(const std::string& file) {
    const json report =
        json::parse(output_for({"static", file, "--json", "-", "--branches", "machine", "--include", "code.cpp"}));
    const json& source = element_with(report["files"], "in_scope", true);
    json outline = {{"totals", source["totals"]}};
    for (const json& line : source["lines"]) {
        json& entry = outline[line["line"].dump()] = json::array({line["state"]});
        for (const json& branch : line["branches"]) {
            entry.push_back({branch["kind"], branch["outcomes"].size()});
        }
    }
    for (const json& routine : report["routines"]) {
        for (const json& instruction : routine["instructions"]) {
            if (routine["in_scope"] == true && instruction.contains("exempt")) {
                outline[instruction["line"].dump()].push_back(instruction["exempt"]);
            }
        }
    }
    return outline;
}

class Objects : public ToolchainTest {};

TEST_P(Objects, ReadLikeTheProgramThatTheLinkerMakesOfThem) {
    write_scratch("code.cpp", relocated_source);
    const Arguments compiler = Arguments{GetParam().prefix + "g++"} + GetParam().flags;
    for (const Arguments& flags : {Arguments{"-O0"}, {"-O2", "-ffunction-sections", "-gz", "-gdwarf-4"}}) {
        output_of(compiler + flags + Arguments{"-g", "-fPIC", "-c", "code.cpp"});
        output_of(compiler + Arguments{"-shared", "-nostdlib", "code.o", "-o", "code.so"});
        const json linked = outline_of("code.so");
        EXPECT_EQ(linked["totals"]["functions"]["total"], 2);
        EXPECT_EQ(outline_of("code.o"), linked) << flags[0];
    }
}

EMUCOV_FOR_TOOLCHAINS(Objects, linux_toolchains());

/// A program that links used.o from an archive, and leaves the other member out.
void build_with_archive(const Arguments& flags = {}) {
    write_scratch("main.c", "int used(int);\nint main(void) {\n    return used(0);\n}\n");
    write_scratch("used.c", "int used(int x) {\n    return x * 2;\n}\n");
    write_scratch("a_name_too_long_for_a_header.c",
                  "int spare(int x) {\n    if (x > 0)\n        return 1;\n    return 0;\n}\n");
    write_scratch("data.c", "int table[2] = {1, 2};\n");
    create_directories(scratch() / "build");
    const Launch in_build{.directory = scratch() / "build"};
    output_of(Arguments{"gcc", "-g", "-c", "../main.c", "../used.c", "../a_name_too_long_for_a_header.c", "../data.c"} +
                  flags,
              in_build);
    for (const auto& [mode, archive] : {std::pair("rc", "libx.a"), std::pair("rcT", "libthin.a")}) {
        output_of({"gcc-ar", mode, archive, "used.o", "a_name_too_long_for_a_header.o", "data.o"}, in_build);
    }
    output_of(Arguments{"gcc", "-g", "main.o", "libx.a", "-o", "program"} + flags, in_build);
    run({scratch() / "build/program"});
}

TEST(Static, ReadsEachMemberOfAnArchive) {
    build_with_archive();
    for (const std::string archive : {"build/libx.a", "build/libthin.a"}) {
        EXPECT_THAT(output_for({"static", archive, "--lcov", "-"}),
                    AllOf(HasSubstr("FNDA:0,used\n"), HasSubstr("FNDA:0,spare\n")));
    }
    EXPECT_THAT(output_for({"static", "build/libx.a", "--json", "-"}),
                HasSubstr("libx.a(a_name_too_long_for_a_header.o)"));
}

TEST(Baseline, AddsWhatNoTestLinkedAndNothingTwice) {
    build_with_archive();
    output_for({"report", "--fail-under-lines", "100"});
    // The oracle is the same program with the whole archive linked in.
    output_of({"gcc", "build/main.o", "-Wl,--whole-archive", "build/libx.a", "-Wl,--no-whole-archive", "-o", "whole"});
    run({scratch() / "whole"}, {"-o", "other"});
    const json expected = json_report({"other"})["totals"];
    EXPECT_EQ(expected["functions"]["total"], 3);
    write_scratch("build/notes.txt", "not code");
    create_directories(scratch() / "build/CMakeFiles/3.25.1/CompilerIdC");
    output_of({"gcc", "-g", write_scratch("probe.c", "int main(void) {}\n"), "-o",
               "build/CMakeFiles/3.25.1/CompilerIdC/a.out"});
    for (const std::string path :
         {"build/a_name_too_long_for_a_header.o", "build/libx.a", "build/libthin.a", "whole", "build"}) {
        EXPECT_EQ(json_report({"--baseline", path})["totals"], expected) << path;
    }
    EXPECT_EQ(emucov({"report", "--baseline", "build", "--fail-under-lines", "100"}).status, 1);
}

TEST(Baseline, ThatCannotBeReadPassesNoGate) {
    build_with_archive({"-flto"});
    const Finished folder = emucov({"report", "--baseline", "build", "--fail-under-lines", "0"});
    EXPECT_EQ(folder.status, 1);
    EXPECT_THAT(folder.err, HasSubstr("-ffat-lto-objects"));

    output_of({"gcc", "-c", "used.c", "-o", "bare.o"});
    write_scratch("cut.a", read_file(scratch() / "build/libx.a").substr(0, 1000));
    write_scratch("cut.o", read_file(scratch() / "bare.o").substr(0, 200));
    create_directory(scratch() / "empty");
    for (const std::string path : {"build/used.o", "bare.o", "cut.a", "cut.o", "empty", "absent", "used.c"}) {
        const Finished finished = emucov({"report", "--baseline", path});
        EXPECT_GE(finished.status, 125) << finished;
        EXPECT_THAT(finished.err, HasSubstr(path));
    }
}

} // namespace
} // namespace emucov::test
