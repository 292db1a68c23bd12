#include "loader/elf_file.hpp"
#include "support/text.hpp"
#include "targets/switch_tables.hpp"
#include "targets/target.hpp"
#include "tests/support/guests.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <set>
#include <utility>

namespace emucov::test {
namespace {

// The cases all differ, and `spread` is too long for a table of bytes. Of the helpers, only the names matter.
constexpr const char* source = R"(
volatile int sink[64];
int next(void);
#define CASE(n, k) case n: sink[k] = k; sink[2 * k + 1] ^= 1; PAD break;
#define CASES8(b) CASE(b + 0, 7) CASE(b + 1, 3) CASE(b + 2, 9) CASE(b + 3, 1) \
                  CASE(b + 4, 12) CASE(b + 5, 2) CASE(b + 6, 20) CASE(b + 7, 5)
#define CASES12(b) CASES8(b) CASE(b + 8, 8) CASE(b + 9, 15) CASE(b + 10, 4) CASE(b + 11, 11)
#define PAD __asm__ volatile("" : : "i"(__COUNTER__));
void plain(int x) { switch (x) { CASES12(0) } }
void offset(int x) { switch (x) { CASES12(40) default: sink[0] = next(); } }
void byte(const unsigned char *p) { switch (*p) { CASES12(200) } }
void loop(void) { for (int x; (x = next()) >= 0;) { if (x == 99) { return; } switch (x) { CASES12(1) } } }
void masked(unsigned x) { switch (x & 7) { CASES8(0) } }
void field(unsigned x) { switch (x >> 29) { CASES8(0) } }
#undef PAD
#define FOUR(s) s s s s
#define PAD FOUR(FOUR(sink[0] += sink[1];)) __asm__ volatile("" : : "i"(__COUNTER__));
void spread(int x) { switch (x) { CASES12(0) } }
void (*volatile hooks[16])(void);
void tail(unsigned x) { if (x <= 5) { hooks[0](); } }
int next(void) { return sink[1]; }
void __gnu_thumb1_case_uqi(void) {}
void __gnu_thumb1_case_sqi(void) {}
void __gnu_thumb1_case_uhi(void) {}
void __gnu_thumb1_case_shi(void) {}
void __gnu_thumb1_case_si(void) {}
)";

struct Build {
    std::string name;
    Arguments compiler;
};

std::ostream& operator<<(std::ostream& stream, const Build& build) {
    return stream << build.name;
}

std::vector<Instruction> decode_function(const ElfFile& file, const Symbol& function, Decoder& decoder) {
    std::vector<Instruction> code;
    for (const CodeRange& range : file.code_ranges()) {
        DecodeState state{.thumb = range.thumb};
        const std::uint64_t end = std::min(range.end, function.address + function.size);
        for (std::uint64_t address = std::max(range.begin, function.address); address < end;
             address = code.back().end()) {
            code.push_back(decoder.decode(file.bytes_at(address), address, state));
        }
    }
    return code;
}

/// The length of each table that the decoder finds.
std::multiset<std::size_t> decoded_tables(const ElfFile& file) {
    const Target& target = file.target();
    const auto decoder = target.make_decoder(file.default_cpu());
    const ReadBytes bytes_at = [&](std::uint64_t address) { return file.bytes_at(address); };
    std::multiset<std::size_t> lengths;
    for (const Symbol& function : file.functions()) {
        const std::vector<Instruction> code = decode_function(file, function, *decoder);
        for (std::size_t index = 0; index < code.size(); ++index) {
            const Instruction& branch = code[index];
            const Symbol* callee = branch.flow == Flow::Call ? file.function_at(branch.target.value_or(0)) : nullptr;
            const bool helper = callee != nullptr && decoder->is_switch_helper(callee->name);
            if (!helper && (branch.flow != Flow::Jump || branch.target)) {
                continue;
            }
            SCOPED_TRACE(fmt::format("{} at {:#x}", function.name, branch.address));
            const auto targets = decoder->switch_targets(code, index, bytes_at, helper ? callee->name : "");
            EXPECT_EQ(targets.empty(), function.name == "tail");
            for (const std::uint64_t address : targets) {
                EXPECT_EQ(std::ranges::count(code, address, &Instruction::address), 1) << address;
            }
            lengths.insert(targets.size());
        }
    }
    lengths.erase(0);
    return lengths;
}

/// The length of each table in a compiler's listing, where it is a long run of lines that name a local label.
std::multiset<std::size_t> listed_tables(std::string_view listing) {
    constexpr std::size_t shortest_table = 6;
    std::multiset<std::size_t> lengths;
    std::size_t run = 0;
    for (const std::string_view line : split(listing, '\n')) {
        const bool directive_or_jump =
            line.starts_with("\t.") || line.starts_with("\tb\t") || line.starts_with("\tb.w\t");
        const auto has = [&](std::string_view part) { return line.find(part) != std::string_view::npos; };
        if (directive_or_jump && has(".L") && !has(".LPIC") && !has(".LANCHOR")) {
            ++run;
        } else if (const std::size_t length = std::exchange(run, 0); length >= shortest_table) {
            lengths.insert(length);
        }
    }
    return lengths;
}

using Switches = testing::TestWithParam<Build>;

TEST_P(Switches, HaveTheTablesThatTheCompilerListed) {
    const Arguments& compiler = GetParam().compiler;
    write_scratch("switches.c", source);
    for (const std::string level : {"-O0", "-O2", "-Os"}) {
        for (const std::string model : {"-fno-pic", "-fPIE"}) {
            const std::string name = fmt::format("switches{}{}", level, model);
            SCOPED_TRACE(name);
            output_of(compiler + Arguments{level, model, "-fno-asynchronous-unwind-tables", "-S", "-o", name + ".s",
                                           "switches.c"});
            output_of(compiler + Arguments{"-c", name + ".s"});
            output_of({"ld.lld-19", "-e", "plain", "-o", name, name + ".o"});
            EXPECT_EQ(decoded_tables(*ElfFile::open(scratch() / name)),
                      listed_tables(read_file(scratch() / (name + ".s"))));
        }
    }
}

INSTANTIATE_TEST_SUITE_P(, Switches,
                         testing::Values(Build{"gcc_aarch64", {"aarch64-linux-gnu-gcc"}},
                                         Build{"gcc_x86_64", {"x86_64-linux-gnu-gcc"}},
                                         Build{"gcc_a32", {"arm-linux-gnueabihf-gcc", "-marm"}},
                                         Build{"gcc_thumb", {"arm-linux-gnueabihf-gcc", "-mthumb"}},
                                         Build{"gcc_cortex_m0", {"arm-none-eabi-gcc", "-mcpu=cortex-m0"}},
                                         Build{"clang_aarch64", {"clang-19", "--target=aarch64-linux-gnu"}},
                                         Build{"clang_x86_64", {"clang-19", "--target=x86_64-linux-gnu"}},
                                         Build{"clang_a32", {"clang-19", "--target=armv7a-none-eabi"}},
                                         Build{"clang_thumb", {"clang-19", "--target=thumbv7em-none-eabi"}},
                                         Build{"clang_cortex_m0", {"clang-19", "--target=thumbv6m-none-eabi"}}),
                         [](const auto& each) { return each.param.name; });

} // namespace
} // namespace emucov::test
