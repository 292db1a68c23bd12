// Dynamic programs, their libraries and where those are found.

#include "loader/elf_file.hpp"
#include "support/files.hpp"
#include "tests/linux/helpers.hpp"

#include <fmt/format.h>

namespace emucov::test {
namespace {

using testing::HasSubstr;

const std::string loader_source = R"(
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static void* use(const char* path, int times) {
    if (getenv("IN_PLACE") != NULL) {
        char command[4096];
        sprintf(command, "cat '%s' > plugin.so", path);
        system(command);
        path = "./plugin.so";
    }
    void* library = dlopen(path, RTLD_LAZY);
    int (*step)(int) = dlsym(library, "step");
    int value = 1;
    while (times-- > 0) {
        value = step(value);
    }
    printf("%d ", value);
    dlclose(library);
    return step;
}

int main(int count, char** arguments) {
    void* first = use(arguments[1], 3);
    void* second = use(arguments[2], 5);
    use(arguments[1], 4);
    puts(first == second ? "reused" : "apart");
}
)";

SourceFile library_source(const std::string& name, char operation) {
    return {name, fmt::format("int step(int value) {{\n    return value {} 3; // the step\n}}\n", operation)};
}

class Libraries : public ToolchainTest {};
EMUCOV_FOR_TOOLCHAINS(Libraries, (std::vector{aarch64(), thumb(), soft_float(), x86_64(), musl()}));

TEST_P(Libraries, EachHasItsOwnCountsAtOneAddress) {
    const SourceFile adding = library_source("adding.c", '+');
    const SourceFile subtracting = library_source("subtracting.c", '-');
    const Recording run = record(build_c(GetParam(), loader_source, {}), {},
                                 {build_guest(GetParam(), {adding}, {"-shared", "-fPIC"}).program,
                                  build_guest(GetParam(), {subtracting}, {"-shared", "-fPIC"}).program});
    // musl never unloads a library.
    EXPECT_EQ(run.out, GetParam().name == "musl" ? "10 -14 13 apart\n" : "10 -14 13 reused\n") << run;
    EXPECT_EQ(LineCounts(run.directory, adding).count("the step"), 7);
    EXPECT_EQ(LineCounts(run.directory, subtracting).count("the step"), 5);
}

TEST(Library, OneThatIsOverwrittenKeepsItsOwnCounts) {
    const Guest adding = build_guest(aarch64(), {library_source("adding.c", '+')}, {"-shared", "-fPIC"});
    const Guest subtracting = build_guest(aarch64(), {library_source("subtracting.c", '-')}, {"-shared", "-fPIC"});
    Recording run = record_once(build_c(aarch64(), loader_source, {}), {}, {adding.program, subtracting.program},
                                {.environment = {"IN_PLACE=1"}});
    EXPECT_EQ(run.out, "10 -14 13 reused\n") << run;
    run.program = adding.program;
    EXPECT_EQ(run.count_at("step"), 7);
    run.program = subtracting.program;
    EXPECT_EQ(run.count_at("step"), 5);
}

const std::string throwing_source = R"(
volatile int sink;
extern "C" {
struct Guard { ~Guard() { ++sink; } };
void thrower() { throw 1; }
void middle() { Guard guard; thrower(); }
void long_task() { for (int round = 0; round < 2000000; ++round) sink = round; }
}
int main() {
    int caught = 0;
    for (int round = 0; round < 2; ++round) {
        try { middle(); } catch (int value) { caught += value; }
        long_task();
    }
    return caught;
}
)";

class Exceptions : public ToolchainTest {};
EMUCOV_FOR_TOOLCHAINS(Exceptions, (std::vector{aarch64(), thumb(), x86_64()}));

TEST_P(Exceptions, CloseTheFramesThatTheyLeave) {
    const Recording run = record_once(build_guest(GetParam(), {{"main.cpp", throwing_source}}, {}));
    EXPECT_EQ(run.status, 2) << run;
    const std::uint64_t tasks = own_cost(run, "long_task");
    EXPECT_EQ(calls_into(run, "middle").count, 2);
    EXPECT_LT(calls_into(run, "middle").inclusive, tasks / 10);
    EXPECT_LT(calls_into(run, "thrower").inclusive, calls_into(run, "middle").inclusive);
    EXPECT_EQ(calls_into(run, "long_task").inclusive, tasks);
    EXPECT_GT(calls_into(run, "main").inclusive, tasks + calls_into(run, "middle").inclusive);
}

class Sysroot : public testing::Test {
protected:
    /// A root whose interpreter is reached by an absolute link, as on a board's own file system.
    static std::filesystem::path make_root() {
        const std::filesystem::path root =
            write_scratch("root/etc/greeting", "from the sysroot").parent_path().parent_path();
        std::filesystem::create_directories(root / "lib");
        std::filesystem::copy_file("/usr/aarch64-linux-gnu/lib/ld-linux-aarch64.so.1", root / "lib/real.so");
        std::filesystem::copy_file("/usr/aarch64-linux-gnu/lib/libc.so.6", root / "lib/libc.so.6");
        std::filesystem::create_symlink("/lib/real.so", root / "lib/ld-board.so");
        return root;
    }

    const Guest guest = build_c(aarch64(), R"(
        #include <stdio.h>
        int main(void) {
            char line[40];
            fputs(fgets(line, sizeof line, fopen("/etc/greeting", "r")), stdout);
        })",
                                {"-Wl,--dynamic-linker=/lib/ld-board.so"});
};

TEST_F(Sysroot, ComesFromTheOptionOrTheEnvironment) {
    const std::filesystem::path root = make_root();
    EXPECT_EQ(record_once(guest, {"-L", "root/"}).out, "from the sysroot");
    EXPECT_EQ(record_once(guest, {}, {}, {.environment = {"QEMU_LD_PREFIX=" + root.string()}}).out, "from the sysroot");
}

TEST_F(Sysroot, AMissingInterpreterIsNamedWithTheOption) {
    const Finished missing = emucov({"run", guest.program});
    EXPECT_EQ(missing.status, 127);
    EXPECT_THAT(missing.err, HasSubstr("/lib/ld-board.so"));
    EXPECT_THAT(missing.err, HasSubstr("-L"));
    EXPECT_THAT(emucov({"run", "-L", "nowhere", guest.program}).err, HasSubstr("nowhere is not a folder"));
}

} // namespace
} // namespace emucov::test
