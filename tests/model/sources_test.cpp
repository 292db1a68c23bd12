// Which files a report holds, where they are found, and what their markers take out.

#include "report/model/source_paths.hpp"
#include "report/model/source_text.hpp"
#include "support/error.hpp"
#include "tests/model/measure.hpp"
#include "tests/support/firmware.hpp"

#include <algorithm>

namespace emucov::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::vector<std::string> names_in_scope(const Model& model) {
    std::vector<std::string> names;
    for (const auto& file : model.files_in_scope()) {
        names.push_back(file.name);
    }
    return names;
}

/// Two files named util.c, and a header that each reaches by another path.
Guest build_project(const Arguments& flags = {}) {
    write_scratch("project/include/shared.h", "static inline int shared(int x) {\n return x + 1; // shared\n}\n");
    write_scratch("project/one/util.c", "#include \"../include/shared.h\"\nint one(void) { return shared(1); }\n");
    write_scratch("project/two/util.c", "#include \"../link/shared.h\"\nint two(void) { return shared(2); }\n");
    write_scratch("project/main.c", "int one(void), two(void);\nint main(void) { return one() + two() - 5; }\n");
    fs::create_directory_symlink("include", scratch() / "project/link");
    const fs::path project = scratch() / "project";
    fs::create_directory(project / "build");
    output_of(Arguments{"gcc", "-g", "../main.c", project / "one/util.c", "../two/util.c", "-o", "guest"} + flags,
              {.directory = project / "build"});
    return guest_in_scratch("project/build/guest");
}

void expect_whole_project(const Model& model) {
    EXPECT_EQ(std::ranges::distance(model.files_in_scope()), 4);
    for (const char* name : {"/include/shared.h", "/main.c", "/one/util.c", "/two/util.c"}) {
        EXPECT_TRUE(file_named(model, name).found) << name;
    }
    EXPECT_EQ(count_of(model, "// shared"), 2);
    EXPECT_EQ(notes_of(model, Note::Kind::MissingSources), "");
}

TEST(Sources, NamesakesStayApartAndOneFileByTwoPathsIsOne) {
    expect_whole_project(measure(build_project()));
}

TEST(Sources, AreFoundFromTheBinaryAfterAPrefixMap) {
    expect_whole_project(measure(build_project({"-ffile-prefix-map=" + (scratch() / "project").string() + "=."})));
}

TEST(Sources, ThatAreMissingAreCountedAndNamedWithTheMappingThatHelps) {
    const std::string project = scratch() / "project";
    const Recording run = record_once(build_project({"-ffile-prefix-map=" + project + "=/ci/checkout"}));
    const Model lost = model_of({run});
    EXPECT_EQ(function_named(lost, "two").count, 1);
    EXPECT_THAT(notes_of(lost, Note::Kind::MissingSources), HasSubstr("/ci/checkout/two/util.c"));
    EXPECT_THAT(notes_of(lost, Note::Kind::MissingSources), HasSubstr("--path-map /ci/checkout=" + project + "\n"));
    expect_whole_project(model_of({run}, {.path_map = {parse_path_mapping("/ci/checkout/=" + project)}}));
    EXPECT_THROW(parse_path_mapping("/ci/checkout"), Error);
}

TEST(Sources, OfTheCLibraryAreMissedApartAndMappedFromTheTopOfTheirTree) {
    write_scratch("libc/sysdeps/private.h", "typedef int word;\n");
    write_scratch("libc/elf/first.c", "#include <private.h>\nword first(void) { return 0; }\n");
    write_scratch("libc/io/second.c", "#include <private.h>\nword second(void) { return 0; }\n");
    write_scratch("main.c", "int main(void) { return 0; }\n");
    const std::string library = scratch() / "libc";
    output_of({"gcc", "-g", "-ffile-prefix-map=" + scratch().string() + "=/ci", "-c", "main.c"});
    output_of({"env", "-C", library, "gcc", "-g", "-ffile-prefix-map=" + library + "=.", "-I./sysdeps", "-c",
               "elf/first.c", "io/second.c"});
    output_of({"gcc", "libc/first.o", "libc/second.o", "main.o", "-o", "guest"});
    std::filesystem::remove_all(library);
    const Model model = build_static_model(scratch() / "guest", {.include = {"*"}});
    ASSERT_EQ(model.notes.size(), 2);
    EXPECT_THAT(model.notes[0].text, testing::EndsWith("; try --path-map /ci=" + scratch().string()));
    EXPECT_THAT(model.notes[1].text, HasSubstr("second.c of the C library"));
    EXPECT_THAT(model.notes[1].text, testing::EndsWith("--path-map .=FOLDER"));
}

TEST(Sources, FromWindowsAreMapped) {
    write_scratch("project/Src/Main.c", "int main(void) {\n return 0; // body\n}\n");
    for (const char* version : {"-gdwarf-4", "-gdwarf-5"}) {
        for (const std::string recorded : {R"(..\\Src\\Main.c)", R"(c:\\Users\\Me\\Project\\src\\main.c)"}) {
            write_scratch("input.c", "#line 1 \"" + recorded + "\"\n" + read_file(scratch() / "project/Src/Main.c"));
            output_of({"gcc", version, "input.c", "-o", "guest",
                       "-fdebug-prefix-map=" + scratch().string() + R"(=C:\Users\Me\Project\Debug)"});
            const Model model = build_static_model(scratch() / "guest",
                                                   {.path_map = {{R"(C:\users\me\Project\)", scratch() / "project"}}});
            EXPECT_TRUE(file_named(model, "project/Src/Main.c").found) << version << recorded;
            EXPECT_TRUE(line_with(model, "// body").counted);
        }
    }
}

TEST(Sources, ThatAreNewerThanTheirBinaryAreFlagged) {
    const Guest guest = build_project();
    EXPECT_THAT(build_static_model(guest.program, {}).notes, IsEmpty());
    fs::last_write_time(scratch() / "project/main.c", last_write_time(guest.program) + std::chrono::seconds(5));
    const Model model = build_static_model(guest.program, {});
    EXPECT_TRUE(file_named(model, "main.c").stale);
    EXPECT_FALSE(file_named(model, "one/util.c").stale);
    EXPECT_THAT(notes_of(model, Note::Kind::StaleSource), HasSubstr("main.c is newer"));
}

TEST(Sources, KeepTheirLineNumbersHoweverTheyAreSaved) {
    const Model model = measure(
        build_c(x86_64(),
                "\xEF\xBB\xBF// caf\xE9\r\nint main(void) {\r\n\tint x = 0; // tab\r\n\r\treturn x; // last\r\n}", {}));
    EXPECT_THAT(
        read_source_lines(file_named(model, "main.c")),
        ElementsAre("// caf\xEF\xBF\xBD", "int main(void) {", "\tint x = 0; // tab", "", "\treturn x; // last", "}"));
    EXPECT_EQ(count_of(model, "// tab"), 1);
    EXPECT_EQ(count_of(model, "// last"), 1);
}

TEST(Scope, LeavesOutTheToolchainUnlessAsked) {
    const Guest guest =
        build_rdimon(cortex_m4(), {{"main.c", "#include <stdio.h>\nint main(void) { puts(\"a\"); }\n"}});
    const Recording run = record_once(guest);
    const Model model = model_of({run});
    EXPECT_THAT(names_in_scope(model), ElementsAre(testing::EndsWith("main.c")));
    EXPECT_THAT(model.notes, IsEmpty());
    EXPECT_GT(routine_named(model, "_puts_r").self.instructions, 0);
    EXPECT_EQ(summarize(model_of({run}, {.include = {"*.c"}})), summarize(model));
    EXPECT_EQ(function_named(model_of({run}, {.include = {"newlib/libc/stdio"}}), "_puts_r").count, 1);
}

TEST(Scope, LeavesOutPicolibc) {
    const Guest guest = build_c(cortex_m4(), "#include <stdio.h>\nint main(void) { puts(\"a\"); }\n",
                                {"--specs=picolibc.specs", "--oslib=semihost", "--crt0=semihost"});
    EXPECT_THAT(names_in_scope(build_static_model(guest.program, {})), ElementsAre(testing::EndsWith("main.c")));
}

TEST(Scope, FollowsIncludeAndExcludeAndSaysWhenNothingIsLeft) {
    const Guest guest = build_project();
    const Model some = build_static_model(guest.program, {.include = {"util.c"}, .exclude = {"two"}});
    EXPECT_THAT(names_in_scope(some), ElementsAre(testing::EndsWith("util.c")));
    EXPECT_EQ(function_named(some, "one").count, 0);
    const Model none = build_static_model(guest.program, {.include = {"*.cpp"}});
    EXPECT_THAT(notes_of(none, Note::Kind::NothingInScope), HasSubstr("--include"));
}

TEST(Scope, GlobsMatchPathsComponentsAndFolders) {
    const auto matches = [](const std::string& glob) {
        return matches_glob(glob, "/home/tester/app/src/net/[id].c", "/home/tester/app");
    };
    for (const char* glob :
         {"*", "*.c", "src", "src/", "src/*", "net", "src/net/*.c", "*/src/*", "src/**/*.c", "./src", ".", "**/net/**",
          "/home/tester/app/src", "/home/*", "app/src", "[id].c", "src/net/**/*.c"}) {
        EXPECT_TRUE(matches(glob)) << glob;
    }
    for (const char* glob : {"test*", "tester", "sr", "*.h", "./net", "/src", "src/*.c"}) {
        EXPECT_FALSE(matches(glob)) << glob;
    }
}

TEST(Markers, TakeOutLinesBranchesAndFunctions) {
    const Guest guest = build_c(x86_64(), R"(
volatile int sink;
void by_region(void); /* GCOVR_EXCL_START */
void by_region(void) {
    sink = 1;
}
/* GCOVR_EXCL_STOP */
void by_name(void) { // GCOVR_EXCL_FUNCTION
    sink = 2;
}
int main(int argc, char **argv) {
    if (argc > 5) // LCOV_EXCL_BR_LINE
        sink = 3; // LCOV_EXCL_LINE
    // LCOV_EXCL_BR_START
    if (argc > 6) sink = 1;
    // LCOV_EXCL_BR_STOP
    // LCOV_EXCL_START, never stopped
    return 0; // still counted
}
)",
                                {});
    const Recording run = record_once(guest);
    const Model model = model_of({run});
    EXPECT_EQ(model.totals.lines, (Ratio{4, 4}));
    EXPECT_EQ(model.totals.branches.total, 0);
    EXPECT_EQ(model.totals.functions, (Ratio{1, 1}));
    EXPECT_THAT(line_with(model, "sink = 3").instructions, testing::Not(IsEmpty()));
    EXPECT_EQ(count_of(model, "// still counted"), 1);
    EXPECT_THAT(notes_of(model, Note::Kind::UnbalancedMarker), HasSubstr("main.c:17"));

    const Model unmarked = model_of({run}, {.use_markers = false});
    EXPECT_EQ(unmarked.totals.lines, (Ratio{4, 9}));
    EXPECT_EQ(unmarked.totals.branches, (Ratio{2, 4}));
    EXPECT_EQ(unmarked.totals.functions, (Ratio{1, 3}));
}

} // namespace
} // namespace emucov::test
