// Each guest adds up the results of its selects and prints the sums. QEMU checks the sums, and the sums check the
// profile.

#include "loader/elf_file.hpp"
#include "tests/support/recording.hpp"

#include <gmock/gmock.h>

#include <sstream>

namespace emucov::test {
namespace {

constexpr std::uint64_t rounds = 36;

/// `SELECT(name, code)` runs the code for each pair of operands. The code leaves 1 in operand 0 if the condition of the
/// instruction at `@` held, and 0 if not.
std::string source_for(const std::vector<std::string>& snippets) {
    std::string source = R"(#include <stdio.h>
const long values[] = {0, 1, -1, 3, __LONG_MAX__, -__LONG_MAX__ - 1};
long one = 1;
int main(void) {
)";
    for (std::size_t index = 0; index < snippets.size(); ++index) {
        std::string code = snippets[index];
        code.replace(code.find('@'), 1, fmt::format(".globl select{0}; select{0}: ", index));
        source += fmt::format(R"(    {{ long sum = 0, scratch = 0;
        for (int i = 0; i < 36; i++) {{
            long held;
            __asm__ volatile("{}" : "=&r"(held), "+m"(scratch) : "r"(values[i / 6]), "r"(values[i % 6]), "r"(1L),
                             "r"(&one) : "cc");
            sum += held;
        }}
        printf("%ld\n", sum); }}
)",
                              code);
    }
    return source + "}\n";
}

void expect_recorded(const Toolchain& toolchain, const std::vector<std::string>& snippets,
                     const Arguments& flags = {}) {
    const Guest guest = build_c(toolchain, source_for(snippets), Arguments{"-O0", "-static"} + flags);
    const Recording run = record(guest);
    ASSERT_EQ(run.out, output_of(toolchain.qemu + Arguments{guest.program}));
    const auto file = ElfFile::open(guest.program);
    std::istringstream sums(run.out);
    for (std::size_t index = 0; index < snippets.size(); ++index) {
        std::uint64_t held = 0;
        sums >> held;
        const SelectCount expected{file->find_symbol(fmt::format("select{}", index))->address, held, rounds - held};
        EXPECT_THAT(run.module().selects, testing::Contains(expected)) << snippets[index] << " held " << held;
    }
}

TEST(Selects, HaveBothOutcomesCountedOnX86) {
    std::vector<std::string> snippets;
    for (const char* cc : {"o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g"}) {
        // QEMU evaluates a condition differently for each kind of instruction that set the flags.
        for (const char* flags : {"cmp %3, %2", "test %3, %2", "xor %0, %0", "cmp %3, %2; jmp 1f; 1:"}) {
            snippets.push_back(fmt::format("mov $0, %0; {}; @set{} %b0", flags, cc));
            snippets.push_back(fmt::format("mov $0, %0; {}; @cmov{} %4, %0", flags, cc));
        }
        snippets.push_back(fmt::format("cmp %3, %2; @set{} %1; mov %1, %0", cc));
        snippets.push_back(fmt::format("mov $0, %0; cmp %3, %2; @cmov{} (%5), %k0", cc));
    }
    expect_recorded(x86_64(), snippets);
}

TEST(Selects, HaveBothOutcomesCountedOnAarch64) {
    std::vector<std::string> snippets;
    for (const char* cc : {"eq", "ne", "cs", "cc", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le"}) {
        for (const char* select :
             {"@csel %0, %4, xzr, CC", "@csinc %w0, wzr, wzr, CC; eor %0, %0, 1", "@csneg %0, %4, xzr, CC",
              "@ccmp %2, %2, 0, CC; cset %0, eq", "fmov d0, %4; fmov d1, xzr; @fcsel d0, d0, d1, CC; fmov %0, d0",
              "fmov d0, xzr; @fccmp d0, d0, 0, CC; cset %0, eq"}) {
            std::string code = std::string("cmp %2, %3; ") + select;
            snippets.push_back(code.replace(code.find("CC"), 2, cc));
        }
    }
    expect_recorded(aarch64(), snippets);
}

TEST(Selects, HaveBothOutcomesCountedOnArm) {
    std::vector<std::string> snippets;
    for (const char* cc : {"eq", "vs", "ge", "gt"}) {
        snippets.push_back(
            fmt::format("mov %0, #0; vmov s0, s1, %4, %0; cmp %2, %3; @vsel{}.f32 s0, s0, s1; vmov %0, s0", cc));
    }
    expect_recorded(thumb(), snippets, {"-march=armv8-a+simd"});
    expect_recorded(a32(), snippets, {"-march=armv8-a+simd"});
}

TEST(Selects, HaveNoOutcomeWhenTheyFault) {
    const Guest guest = build_c(x86_64(), R"(int main(void) {
        __asm__ volatile("xor %eax, %eax; .globl faults; faults: cmovne (%rax), %rax"); })",
                                {"-static"});
    const Recording run = record(guest);
    EXPECT_EQ(run.count_at("faults"), 1);
    const SelectCount expected{ElfFile::open(guest.program)->find_symbol("faults")->address, 0, 0};
    EXPECT_THAT(run.module().selects, testing::Contains(expected));
}

TEST(Cpus, AreNamedByProfilesAndComparedByDiff) {
    const Guest guest = build_c(x86_64(), "int main(void) {}", {"-static"});
    for (const std::string cpu : {"x86-64", "x86-64-v2"}) {
        const Recording run = record_once(guest, {"--cpu", cpu, "--json", cpu + ".json"});
        EXPECT_THAT(run.profile.cpus, testing::ElementsAre(cpu));
    }
    EXPECT_THAT(emucov({"diff", "x86-64.json", "x86-64-v2.json"}).out,
                testing::HasSubstr("on the CPU x86-64, and the new one on x86-64-v2"));
    EXPECT_THAT(emucov({"diff", "x86-64.json", "x86-64.json"}).out, testing::Not(testing::HasSubstr("CPU")));
}

} // namespace
} // namespace emucov::test
