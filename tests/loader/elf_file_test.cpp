#include "loader/elf_file.hpp"
#include "tests/support/firmware.hpp"
#include "tests/support/guests.hpp"

#include <gmock/gmock.h>

#include <sstream>

namespace emucov::test {
namespace {

using testing::ElementsAre;

const std::string program = R"(
#include <stdio.h>
int table[4] = {1, 2, 3, 4};
static int __attribute__((noinline)) local(int x) { return table[x & 3]; }
int main(int argc, char** argv) { puts(argv[0]); return local(argc); }
)";

/// The rows of a tool's output, as words.
std::vector<std::vector<std::string>> words_of(const Arguments& command) {
    std::vector<std::vector<std::string>> rows;
    std::istringstream text(output_of(command));
    for (std::string line; std::getline(text, line);) {
        std::istringstream words(line);
        rows.emplace_back(std::istream_iterator<std::string>(words), std::istream_iterator<std::string>());
    }
    return rows;
}

std::uint64_t hexadecimal(const std::string& text) {
    return std::stoull(text, nullptr, 16);
}

using Elf = ToolchainTest;
EMUCOV_FOR_TOOLCHAINS(Elf, linux_toolchains());

TEST_P(Elf, SegmentsAreThoseThatReadelfLists) {
    const Guest guest = build_c(GetParam(), program, {"-O1"});
    std::vector<std::vector<std::uint64_t>> expected;
    for (const auto& row : words_of({"readelf", "-lW", guest.program})) {
        if (!row.empty() && row[0] == "LOAD") {
            std::ranges::transform(std::span(row).subspan(1, 5), std::back_inserter(expected.emplace_back()),
                                   hexadecimal);
        }
    }
    const auto file = ElfFile::open(guest.program);
    std::vector<std::vector<std::uint64_t>> actual;
    for (const Segment& each : file->segments()) {
        actual.push_back({each.file_offset, each.address, each.load_address, each.file_size, each.memory_size});
    }
    EXPECT_EQ(actual, expected);
    EXPECT_THAT(file->interpreter().value(), testing::HasSubstr("/ld-linux"));
    EXPECT_TRUE(file->position_independent());
    EXPECT_TRUE(file->is_for_linux());
}

TEST_P(Elf, FunctionsAreThoseThatNmLists) {
    const Guest guest = build_c(GetParam(), program, {"-O1"});
    const auto file = ElfFile::open(guest.program);
    std::vector<std::string> checked;
    for (const auto& row : words_of({GetParam().prefix + "nm", "-S", guest.program})) {
        if (row.size() == 4 && (row[3] == "main" || row[3] == "local")) {
            const std::uint64_t address = hexadecimal(row[0]);
            const Symbol* function = file->function_at(address + hexadecimal(row[1]) - 1);
            ASSERT_NE(function, nullptr);
            EXPECT_EQ(function->address, address);
            EXPECT_EQ(function->thumb, GetParam().name == thumb().name);
            EXPECT_TRUE(file->is_function_entry(address));
            EXPECT_FALSE(file->is_stub(address));
            checked.emplace_back(function->name);
        }
    }
    EXPECT_THAT(checked, ElementsAre("local", "main"));
    EXPECT_TRUE(file->is_stub(file->find_section(".plt")->address));
    EXPECT_EQ(file->bytes_at(file->find_symbol("table")->address)[sizeof(int)], 2);
}

TEST_P(Elf, ProgramsWithoutALibraryAreForLinux) {
    const Guest guest = build_c(GetParam(), "void _start(void) { for (;;); }", {"-nostdlib", "-static"});
    EXPECT_TRUE(ElfFile::open(guest.program)->is_for_linux());
}

TEST_P(Elf, ADebugFileHasTheFunctionsOfItsProgram) {
    const Guest guest = build_c(GetParam(), program, {"-O1"});
    output_of({GetParam().prefix + "objcopy", "--only-keep-debug", guest.program, "program.debug"});
    const auto whole = ElfFile::open(guest.program);
    const auto debug = ElfFile::open(scratch() / "program.debug");
    EXPECT_FALSE(whole->debug_only());
    EXPECT_TRUE(debug->debug_only());
    EXPECT_EQ(debug->functions().size(), whole->functions().size());
    EXPECT_EQ(debug->code_ranges().size(), whole->code_ranges().size());
}

TEST(ElfCode, LeavesOutLiteralPoolsAndKeepsShortFunctionsApart) {
    const std::string source = R"(
        .syntax unified
        .thumb
        .global _start
        .thumb_func
_start: ldr r0, 1f
        bx lr
1:      .word 0xD0FED0FE
        .thumb_func
first:  bx lr
        .thumb_func
second: bx lr
        .arm
        .type wide, %function
wide:   bx lr
)";
    const auto file = ElfFile::open(build_guest(thumb(), {{"main.S", source}}, {"-nostdlib", "-static"}).program);
    const std::uint64_t start = file->find_symbol("_start")->address;
    std::vector<std::tuple<std::uint64_t, std::uint64_t, bool>> ranges;
    for (const CodeRange& range : file->code_ranges()) {
        ranges.emplace_back(range.begin - start, range.end - start, range.thumb);
    }
    EXPECT_THAT(ranges, ElementsAre(std::tuple(0, 4, true), std::tuple(8, 10, true), std::tuple(10, 12, true),
                                    std::tuple(12, 16, false)));
    EXPECT_EQ(file->function_at(start + 8)->name, "first");
    EXPECT_EQ(file->function_at(start + 10)->name, "second");
}

TEST(ElfCode, AStrippedProgramKeepsItsFunctionsBounds) {
    const Guest guest = build_c(aarch64(), program, {"-O1"});
    output_of({aarch64().prefix + "strip", "-o", "stripped", guest.program});
    const auto whole = ElfFile::open(guest.program);
    const auto stripped = ElfFile::open(scratch() / "stripped");
    const Symbol& local = *whole->find_symbol("local");
    EXPECT_TRUE(stripped->stripped());
    EXPECT_TRUE(stripped->is_function_entry(local.address));
    EXPECT_EQ(stripped->function_at(local.address)->size, local.size);
    EXPECT_NE(stripped->hash(), whole->hash());
}

TEST(ElfWorld, FirmwareIsNotForLinux) {
    const std::vector<SourceFile> sources = {{"main.c", program}};
    EXPECT_FALSE(ElfFile::open(build_rdimon(cortex_m4(), sources).program)->is_for_linux());
    EXPECT_FALSE(ElfFile::open(build_firmware(cortex_m0(), sources).program)->is_for_linux());
    const Toolchain cortex_a{.name = "CortexA9", .prefix = "arm-none-eabi-", .flags = {"-mcpu=cortex-a9"}};
    EXPECT_FALSE(ElfFile::open(build_rdimon(cortex_a, sources).program)->is_for_linux());
}

} // namespace
} // namespace emucov::test
