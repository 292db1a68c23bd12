// Which sources a report holds, and which bytes are instructions.

#include "report/model/build.hpp"
#include "tests/formats/samples.hpp"
#include "tests/support/firmware.hpp"

#include <gmock/gmock.h>

#include <map>

namespace emucov::test {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;

/// A library with one function from each of these paths, as if other compilers had recorded them.
Guest library_from(const std::vector<std::string>& paths) {
    std::string source;
    for (const std::string& path : paths) {
        source += "#line 1 \"" + path + "\"\nvoid f" + std::to_string(source.size()) + "(void) {}\n";
    }
    return build_c(x86_64(), source,
                   {"-shared", "-nostdlib", "-fdebug-prefix-map=" + cache_directory().string() + "=."});
}

std::vector<std::string> in_scope(const Guest& guest, const std::vector<std::string>& include = {}) {
    const Model model = build_static_model(guest.program, {.include = include});
    std::vector<std::string> names;
    for (const auto& file : model.files_in_scope()) {
        names.push_back(std::filesystem::path(file.path).filename());
    }
    return names;
}

TEST(Scope, ACommonFolderNameMeansTheUsersOwn) {
    const Guest guest = library_from({"/project/src/util/own.rs", "/rustc/0123abc/library/core/src/option.rs",
                                      "/home/a/.cargo/registry/src/index.crates.io-1/serde-1.0.1/src/util/de.rs",
                                      "/usr/include/stb/stb_image.h"});
    EXPECT_THAT(in_scope(guest), ElementsAre("own.rs"));
    for (const std::string glob : {"src", "util", "*.rs", "*/src/*"}) {
        EXPECT_THAT(in_scope(guest, {glob}), ElementsAre("own.rs")) << glob;
    }
    EXPECT_THAT(in_scope(guest, {"serde-*", "stb"}), ElementsAre("de.rs", "stb_image.h"));
    EXPECT_THAT(in_scope(guest, {"*/util/*"}), ElementsAre("de.rs", "own.rs"));
    EXPECT_THAT(in_scope(guest, {"rustc"}), ElementsAre("option.rs"));
    EXPECT_EQ(in_scope(guest, {"*"}).size(), 4);
}

TEST(Scope, LibDoesNotMeanTheCompilersHeaders) {
    const Guest guest = build_guest(
        aarch64(), {{"a.c", "#include <arm_neon.h>\nint main(int n) { return vaddvq_s32(vdupq_n_s32(n)); }"}}, {});
    EXPECT_THAT(in_scope(guest, {"lib", "include", "*.h", "a.c"}), ElementsAre("a.c"));
    EXPECT_THAT(in_scope(guest, {"arm_neon.h"}), ElementsAre("arm_neon.h"));
}

TEST(Scope, GoLeavesOutItsStandardLibraryAndModuleCache) {
    const Guest guest =
        library_from({"/project/src/main.go", "/project/log/own.go", "/opt/golang/src/runtime/proc.go",
                      "/opt/golang/src/fmt/print.go", "/cache/golang.org/x/text@v0.3.0/cases/map.go", "_testmain.go"});
    EXPECT_THAT(in_scope(guest), UnorderedElementsAre("main.go", "own.go"));
    EXPECT_THAT(in_scope(guest, {"src"}), ElementsAre("main.go"));
    EXPECT_THAT(in_scope(guest, {"x/text*"}), ElementsAre("map.go"));
    const Guest trimmed =
        library_from({"app/log/own.go", "runtime/proc.go", "fmt/print.go", "golang.org/x/text@v0.3.0/map.go"});
    EXPECT_THAT(in_scope(trimmed), ElementsAre("own.go"));
}

/// The constants decode as branches and returns. There are pools of each kind, and a jump table.
const std::string pool_source = R"(volatile unsigned a, b;
volatile unsigned long long wide;
volatile double real;
__attribute__((noinline)) static unsigned mix(unsigned x) {
    a = x ^ 0xd0fed1feu;
    b = x + 0x4770bf08u;
    return x * 0xe7fef7ffu;
}
void constants(int x) {
    wide = 0xd0fed1fe4770bf08ull;
    real = real * 1.2345678901234e-77 + (float)x * 0.12345678f;
    if (x == 77)
        __builtin_abort();
}
int choose(int x) {
    switch (x) {
    case 0: a = 0x12345678; break;
    case 1: b = mix(x); break;
    case 2: a = b + 3; break;
    case 3: b = a * 5; break;
    case 4: a = mix(b); break;
    case 5: b = 9; break;
    case 6: a = a + b; break;
    }
    return mix(a);
}
int main(void) { return 0; }
)";

/// The offsets of the instructions of each function in the source above.
std::map<std::string, std::vector<std::uint64_t>> instructions_of(const Guest& guest) {
    const Model model = build_static_model(guest.program, {.include = {"pool.c"}});
    std::map<std::string, std::vector<std::uint64_t>> offsets;
    for (const Routine& routine : model.routines) {
        for (std::uint32_t index = routine.first; routine.in_scope && index < routine.last; ++index) {
            offsets[routine.name].push_back(model.instruction({routine.binary, index}).address - routine.address);
        }
    }
    return offsets;
}

class LiteralPools : public ToolchainTest {};

// The oracle is the assembler, whose mapping symbols say which bytes are data.
TEST_P(LiteralPools, AreNotCodeWithoutMappingSymbols) {
    for (const std::string level : {"-O0", "-O2", "-Os"}) {
        const auto build = [&](const Arguments& flags) {
            const Arguments all = Arguments{level} + flags;
            return GetParam().name.starts_with("cortex") ? build_rdimon(GetParam(), {{"pool.c", pool_source}}, all)
                                                         : build_guest(GetParam(), {{"pool.c", pool_source}}, all);
        };
        const auto expected = instructions_of(build({}));
        EXPECT_EQ(expected.size(), 4);
        EXPECT_EQ(instructions_of(build({"-Wl,-x"})), expected) << level;
    }
}

EMUCOV_FOR_TOOLCHAINS(LiteralPools, (std::vector{cortex_m0(), cortex_m7(), thumb(), a32()}));

} // namespace
} // namespace emucov::test
