#include "loader/elf_file.hpp"
#include "support/error.hpp"
#include "tests/support/guests.hpp"

#include <elf.h>
#include <gmock/gmock.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <cstring>
#include <random>

namespace emucov::test {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string program_bytes(const Toolchain& toolchain) {
    return read_file(build_c(toolchain, "int main(void) { return 0; }", {}).program);
}

template <typename Field>
std::string with_field(std::string bytes, std::size_t offset, Field value) {
    std::memcpy(&bytes.at(offset), &value, sizeof value);
    return bytes;
}

void expect_refusal(const std::filesystem::path& path, const std::string& cause, Status status = Status::NotLoadable) {
    try {
        ElfFile::open(path);
        ADD_FAILURE() << "opened a file that " << cause;
    } catch (const Error& error) {
        EXPECT_EQ(error.status(), status) << error.what();
        EXPECT_THAT(error.what(), HasSubstr(path.string()));
        EXPECT_THAT(error.what(), HasSubstr(cause));
        EXPECT_THAT(error.what(), Not(HasSubstr("\n")));
    }
}

void expect_refusal_of(const std::string& bytes, const std::string& cause) {
    expect_refusal(write_scratch("input", bytes), cause);
}

TEST(Refusal, NamesWhatIsNoFile) {
    expect_refusal(scratch() / "absent", "No such file", Status::NotFound);
    expect_refusal(scratch(), "is a folder");
    ASSERT_EQ(mkfifo((scratch() / "queue").c_str(), S_IRWXU), 0);
    expect_refusal(scratch() / "queue", "is a pipe");
    expect_refusal("/dev/zero", "or device");
}

TEST(Refusal, NamesOtherFormats) {
    expect_refusal_of("", "is empty");
    expect_refusal_of("#!/bin/sh\nexit 0\n", "a script");
    expect_refusal_of("int main(void) {}\n", "but text");
    expect_refusal_of(":020000040800F2\n", "Intel HEX");
    expect_refusal_of("!<arch>\n", "an archive");
    expect_refusal_of(std::string("\x00\x50\x00\x20\x41\x01\x00\x08", 8), "raw .bin");
    expect_refusal(build_c(aarch64(), "int f(void) { return 1; }", {"-r", "-nostdlib"}).program, "an object file");
}

TEST(Refusal, NamesOtherMachines) {
    const std::string good = program_bytes(aarch64());
    expect_refusal_of(with_field<Elf64_Half>(good, offsetof(Elf64_Ehdr, e_machine), EM_RISCV), "RISC-V");
    expect_refusal_of(with_field<Elf64_Half>(good, offsetof(Elf64_Ehdr, e_machine), 9999), "ELF machine 9999");
    expect_refusal_of(with_field<Elf64_Half>(good, offsetof(Elf64_Ehdr, e_type), ET_CORE), "core dump");
    expect_refusal(build_c(aarch64(), "void _start(void) {}", {"-mbig-endian", "-nostdlib", "-static"}).program,
                   "big-endian");
    expect_refusal(build_c(x86_64(), "void _start(void) {}", {"-m32", "-nostdlib", "-static"}).program, "32-bit x86");
}

TEST(Refusal, FindsEveryTruncation) {
    constexpr std::size_t stride = 211;
    for (const Toolchain& toolchain : {aarch64(), thumb()}) {
        const std::string good = program_bytes(toolchain);
        for (std::size_t size = SELFMAG; size < good.size(); size += stride) {
            expect_refusal_of(good.substr(0, size), "is truncated");
        }
        expect_refusal_of(good.substr(0, good.size() - 1), "is truncated");
    }
}

/// Uses all that the file offers, as a run and a report would.
void read_everything(const ElfFile& file) {
    std::ignore = file.is_for_linux();
    std::uint64_t previous_end = 0;
    for (const Symbol& function : file.functions()) {
        ASSERT_GE(function.address, previous_end);
        previous_end = function.address + function.size;
        std::ignore = file.is_function_entry(function.address);
    }
    for (const CodeRange& range : file.code_ranges()) {
        ASSERT_LT(range.begin, range.end);
        ASSERT_LE(file.bytes_at(range.begin).size(), file.bytes().size());
    }
}

TEST(Segments, WithNoBytesStillLieWithinTheFile) {
    std::string bytes = read_file(build_c(aarch64(), "void _start(void) {}", {"-nostdlib", "-static"}).program);
    const std::size_t first_segment = sizeof(Elf64_Ehdr);
    bytes = with_field<Elf64_Off>(bytes, first_segment + offsetof(Elf64_Phdr, p_offset), Elf64_Off{1} << 53);
    bytes = with_field<Elf64_Xword>(bytes, first_segment + offsetof(Elf64_Phdr, p_filesz), 0);
    const auto file = ElfFile::open(write_scratch("input", bytes));
    EXPECT_EQ(file->segments().front().file_size, 0);
    EXPECT_LE(file->segments().front().file_offset, bytes.size());
}

TEST(Refusal, DamagedHeadersNeverCrashOrTakeMuchMemory) {
    constexpr int rounds = 1500;
    constexpr std::size_t header_bytes = 640;
    constexpr std::size_t table_bytes = 4800;
    constexpr long most_kibibytes = 200 * 1024;
    std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): the same files on every run.
    int refused = 0;
    for (const Toolchain& toolchain : {aarch64(), thumb()}) {
        const std::string good = program_bytes(toolchain);
        for (int round = 0; round < rounds; ++round) {
            std::string bytes = good;
            for (int change = 0; change < 4; ++change) {
                const std::size_t offset =
                    round % 2 == 0 ? random() % header_bytes : good.size() - 1 - random() % table_bytes;
                bytes[offset] = static_cast<char>(random() % 3 == 0 ? 0xff : random());
            }
            try {
                read_everything(*ElfFile::open(write_scratch("damaged", bytes)));
            } catch (const Error& error) {
                ASSERT_EQ(error.status(), Status::NotLoadable) << error.what();
                ++refused;
            }
            ASSERT_FALSE(HasFatalFailure()) << toolchain << ", round " << round;
        }
    }
    EXPECT_GT(refused, rounds / 10);
#ifndef EMUCOV_SANITIZED
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    EXPECT_LT(usage.ru_maxrss, most_kibibytes);
#else
    std::ignore = most_kibibytes;
#endif
}

} // namespace
} // namespace emucov::test
