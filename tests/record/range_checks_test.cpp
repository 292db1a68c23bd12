// Each guest makes one comparison of each value in a list. The expected histograms are worked out from that list.

#include "loader/elf_file.hpp"
#include "tests/support/recording.hpp"

#include <fmt/ranges.h>
#include <gmock/gmock.h>

#include <array>
#include <map>

namespace emucov::test {
namespace {

constexpr std::array<std::uint64_t, 9> values{0, 3, 3, 7, 8, 0x103, 0x104, 0x10003, 0x100000003};
constexpr std::uint64_t rounds = 3000; // Enough for the loop to become a superblock.

struct Form {
    std::string code; ///< Operand 0 holds the value. The comparison is at `@`, and label 1 follows.
    unsigned bits = 32;
    std::uint64_t constant = 0; ///< 0 if the code is no range check.
};

void expect_histograms(const Toolchain& toolchain, const std::vector<Form>& forms,
                       const std::string& constraint = "r") {
    std::string source = fmt::format("const volatile unsigned long long values[] = {{{}}};\nint main(void) {{\n",
                                     fmt::join(values, ", "));
    for (std::size_t index = 0; index < forms.size(); ++index) {
        std::string code = forms[index].code;
        code.replace(code.find('@'), 1, fmt::format(".globl check{0}; check{0}: ", index));
        source += fmt::format(R"(    for (int i = 0; i < {}; i++) {{
        unsigned long value = values[i % {}];
        __asm__ volatile("{}; 1:" : "+{}"(value) : : "cc", "memory");
    }}
)",
                              rounds * values.size(), values.size(), code, constraint);
    }
    const Guest guest = build_c(toolchain, source + "}\n", {"-O0", "-static"});
    const Recording run = record(guest);
    const auto file = ElfFile::open(guest.program);
    for (std::size_t index = 0; index < forms.size(); ++index) {
        const Form& form = forms[index];
        std::map<std::uint64_t, std::uint64_t> expected;
        for (const std::uint64_t value : form.constant != 0 ? std::span(values) : std::span<const std::uint64_t>()) {
            expected[std::min(value & ~std::uint64_t{0} >> (64 - form.bits), form.constant + 1)] += rounds;
        }
        std::map<std::uint64_t, std::uint64_t> found;
        for (const CheckCount& check : run.module().checks) {
            if (check.address == (file->find_symbol(fmt::format("check{}", index))->address)) {
                found[check.value] = check.count;
            }
        }
        EXPECT_EQ(found, expected) << form.code;
    }
}

TEST(RangeChecks, HaveHistogramsOnX86) {
    const std::vector<Form> forms{{"@cmp $7, %k0; ja 1f", 32, 7},
                                  {"@cmp $7, %0; jae 1f", 64, 7},
                                  {"@cmp $7, %b0; setb %b0", 8, 7},
                                  {"@cmp $7, %w0; mov %0, %0; cmovbe %0, %0", 16, 7},
                                  {"@cmp $260, %k0; jb 1f; .fill 200, 1, 0x90", 32, 260},
                                  {"mov %0, %%r9; @cmp $7, %%r9b; ja 1f", 8, 7},
                                  {"@cmp $7, %h0; ja 1f"},
                                  {"@cmp $7, %k0; je 1f"},
                                  {"@cmp $7, %k0; jg 1f"},
                                  {"@cmp $-7, %k0; ja 1f"},
                                  {"@cmp $5000, %k0; ja 1f"}};
    expect_histograms(x86_64(), forms, "a");
    expect_histograms(x86_64(), forms, "d");
}

TEST(RangeChecks, HaveHistogramsOnAarch64) {
    expect_histograms(aarch64(), {{"@cmp %w0, #7; b.hi 1f", 32, 7},
                                  {"@cmp %0, #7; b.hs 1f", 64, 7},
                                  {"@subs %w0, %w0, #260; nop; csel %0, %0, xzr, lo", 32, 260},
                                  {"@cmp %w0, #7; b.eq 1f"},
                                  {"@cmp %w0, #7, lsl #12; b.hi 1f"}});
}

TEST(RangeChecks, HaveHistogramsOnArm) {
    const std::vector<Form> forms{{"@cmp %0, #7; bhi 1f", 32, 7},
                                  {"@cmp %0, #260; bhs 1f", 32, 260},
                                  {"mov ip, %0; @cmp ip, #7; it ls; movls %0, #1", 32, 7},
                                  {"@cmp %0, #7; bgt 1f"},
                                  {"cmp %0, #3; it ne; @cmpne %0, #7; bhi 1f"}};
    expect_histograms(thumb(), forms);
    expect_histograms(a32(), forms);
}

} // namespace
} // namespace emucov::test
