// Loops that GCC and Clang have vectorised for SVE, SVE2 and Helium, counted by emucov and by QEMU.

#include "loader/elf_file.hpp"
#include "support/files.hpp"
#include "tests/oracle/counts.hpp"
#include "tests/support/firmware.hpp"
#include "tests/support/recording.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <set>

namespace emucov::test {
namespace {

struct VectorBuild {
    std::string name;
    bool clang = false;
    std::string architecture; ///< Empty for the Cortex-M55.
    unsigned sve_bits = 128;
};

std::ostream& operator<<(std::ostream& stream, const VectorBuild& build) {
    return stream << build.name;
}

using ArmVectors = testing::TestWithParam<VectorBuild>;
INSTANTIATE_TEST_SUITE_P(, ArmVectors,
                         testing::Values(VectorBuild{"gcc_sve", false, "armv8.2-a+sve", 512},
                                         VectorBuild{"gcc_sve2", false, "armv9-a"},
                                         VectorBuild{"clang_sve2", true, "armv9-a+i8mm", 256},
                                         VectorBuild{"gcc_helium", false}, VectorBuild{"clang_helium", true}),
                         [](const auto& each) { return each.param.name; });

Guest build(const VectorBuild& how) {
    const bool firmware = how.architecture.empty();
    Arguments flags{"-O3", "-ffast-math", firmware ? "-mcpu=cortex-m55" : "-march=" + how.architecture};
    SourceFile source = repository_file("bench/workloads/vectors.c");
    if (how.clang) {
        const Arguments target = firmware ? Arguments{"--target=arm-none-eabihf", "-isystem", "/usr/include/newlib"}
                                          : Arguments{"--target=aarch64-linux-gnu"};
        output_of(Arguments{"clang-19", "-c", source_path("bench/workloads/vectors.c")} + target + flags);
        source = {"vectors.o", read_file(scratch() / "vectors.o")};
        flags.emplace_back("vectors.o");
    }
    return firmware ? build_firmware(cortex_m55(), {source}, flags)
                    : build_guest(aarch64(), {source}, flags + Arguments{"-static"});
}

TEST_P(ArmVectors, AreCountedAsQemuCountsThem) {
    const VectorBuild& how = GetParam();
    const bool firmware = how.architecture.empty();
    const Guest guest = build(how);
    Toolchain toolchain = firmware ? cortex_m55() : aarch64();
    if (!firmware) {
        toolchain.qemu = {"qemu-aarch64", "-cpu", fmt::format("max,sve-default-vector-length={}", how.sve_bits / 8)};
    }
    const Counts qemu = count_with_qemu(toolchain, guest);
    const Recording run = record(guest, firmware ? Arguments{} : Arguments{"--sve-bits", std::to_string(how.sve_bits)});
    ASSERT_EQ(run.status, 0) << run;
    EXPECT_EQ(run.out, qemu.output);

    // What a C library executes depends on its environment.
    const std::set<std::string_view> kernels{
        "main",    "saxpy",   "filter",  "quantise",         "dot_product",   "sum_of_differences",
        "blend",   "to_grey", "mix",     "multiply_complex", "copy_positive", "look_up",
        "largest", "energy",  "checksum"};
    const auto file = ElfFile::open(guest.program);
    const auto is_foreign = [&](const auto& entry) {
        const Symbol* function = file->function_at(entry.first);
        return function == nullptr || !kernels.contains(function->name.substr(0, function->name.find('.')));
    };
    CountByAddress ours;
    for (const InstructionCount& instruction : run.module().instructions) {
        ours[instruction.address] = instruction.count;
    }
    CountByAddress theirs = qemu.events.at("Ir");
    std::erase_if(ours, is_foreign);
    std::erase_if(theirs, is_foreign);
    EXPECT_GT(theirs.size(), 300);
    EXPECT_EQ(ours, theirs);
    EXPECT_GT(std::ranges::count_if(run.module().masked, [&](const auto& each) { return ours.contains(each.address); }),
              10);
}

} // namespace
} // namespace emucov::test
