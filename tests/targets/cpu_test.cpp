#include "loader/elf_file.hpp"
#include "support/error.hpp"
#include "targets/target.hpp"
#include "tests/support/guests.hpp"

#include <elf.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace emucov::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::shared_ptr<const ElfFile> built_with(const Arguments& flags) {
    const Arguments bare{"-nostdlib", "-e", "main"};
    return ElfFile::open(build_c({"arm", "arm-none-eabi-", flags}, "int main(void) { return 0; }", bare).program);
}

std::string_view default_cpu(const Arguments& flags) {
    return target_named("arm").default_cpu(built_with(flags)->section_bytes(".ARM.attributes")).name;
}

TEST(Cpu, IsTheOneThatAFileWasBuiltFor) {
    EXPECT_EQ(default_cpu({"-mcpu=cortex-m0"}), "cortex-m0plus");
    EXPECT_EQ(default_cpu({"-mcpu=cortex-m0plus"}), "cortex-m0plus");
    EXPECT_EQ(default_cpu({"-mcpu=cortex-m3"}), "cortex-m3");
    EXPECT_EQ(default_cpu({"-mcpu=cortex-m4"}), "cortex-m4");
    EXPECT_EQ(default_cpu({"-mcpu=cortex-m4", "-mfloat-abi=hard"}), "cortex-m4");
    EXPECT_EQ(default_cpu({"-mcpu=cortex-m7", "-mfloat-abi=hard"}), "cortex-m7");
    EXPECT_EQ(default_cpu({"-mcpu=cortex-m7", "-mfloat-abi=softfp", "-mfpu=fpv5-sp-d16"}), "cortex-m7");
    EXPECT_EQ(default_cpu({"-mcpu=cortex-m23"}), "cortex-m23");
    EXPECT_EQ(default_cpu({"-mcpu=cortex-m33", "-mfloat-abi=hard"}), "cortex-m33");
    EXPECT_EQ(default_cpu({"-mcpu=cortex-m55"}), "cortex-m55");
    EXPECT_EQ(default_cpu({"-mcpu=cortex-r5"}), "cortex-r5f");
    EXPECT_EQ(default_cpu({"-mcpu=cortex-a7"}), "max");
    EXPECT_EQ(default_cpu({"-mcpu=arm7tdmi"}), "max");
}

TEST(Cpu, IsChosenDespiteDamagedAttributes) {
    const auto file = built_with({"-mcpu=cortex-m4"});
    const Bytes whole = file->section_bytes(".ARM.attributes");
    const Target& arm = target_named("arm");
    EXPECT_EQ(arm.default_cpu({}).name, "max");
    for (std::size_t index = 0; index < whole.size(); ++index) {
        EXPECT_THAT(arm.default_cpu(whole.first(index)).name, testing::AnyOf("max", "cortex-m4"));
        for (const std::uint8_t damage : {0x00, 0xff}) {
            std::vector<std::uint8_t> damaged(whole.begin(), whole.end());
            damaged[index] = damage;
            EXPECT_NO_THROW(static_cast<void>(arm.default_cpu(damaged)));
        }
    }
}

TEST(Cpu, IsFoundByNameInEitherCase) {
    EXPECT_EQ(target_named("x86_64").find_cpu("Nehalem").name, "nehalem");
    EXPECT_TRUE(target_named("arm").find_cpu("Cortex-M0plus").microcontroller);
    EXPECT_FALSE(target_named("aarch64").find_cpu("cortex-a53").microcontroller);
}

TEST(Cpu, IsNamedWithThePropertiesThatChangeIt) {
    EXPECT_EQ(target_named("aarch64").find_cpu("cortex-a53,sve=off").name, "cortex-a53");
    EXPECT_EQ(target_named("aarch64").find_cpu("max,sve-default-vector-length=64").vector_size, 64);
    EXPECT_EQ(target_named("aarch64").find_cpu("max,sve=off,pauth-impdef=on").name, "max,sve=off");
    EXPECT_THAT([] { return target_named("aarch64").find_cpu("max,sve256=on"); },
                ThrowsMessage<Error>(HasSubstr("'sve256=on'")));
}

TEST(Cpu, ThatCannotBeEmulatedIsRefusedWithTheChoices) {
    EXPECT_THAT([] { return target_named("arm").find_cpu("cortex-m99"); },
                ThrowsMessage<Error>(AllOf(HasSubstr("'cortex-m99'"), HasSubstr("cortex-m33"))));
    EXPECT_THAT([] { return target_named("aarch64").find_cpu("cortex-m4"); },
                ThrowsMessage<Error>(HasSubstr("the CPUs for aarch64 are max, ")));
}

TEST(Target, IsFoundByMachineAndByName) {
    EXPECT_EQ(target_for_machine(EM_ARM).name, "arm");
    EXPECT_EQ(target_for_machine(EM_AARCH64).name, "aarch64");
    EXPECT_EQ(&target_for_machine(EM_X86_64), &target_named("x86_64"));
    EXPECT_THROW(target_for_machine(EM_RISCV), Error);
    EXPECT_THROW(target_named("riscv64"), Error);
}

} // namespace
} // namespace emucov::test
