#pragma once

#include "tests/support/process.hpp"

#include <gtest/gtest.h>

#include <filesystem>
#include <string>
#include <vector>

namespace emucov::test {

/// A way to build guests.
struct Toolchain {
    std::string name;   ///< Fit for a test's name.
    std::string prefix; ///< Of gcc, g++, objdump and the like.
    Arguments flags;
    Arguments qemu; ///< The command that runs such a guest when the guest's path is added to it.
};

std::ostream& operator<<(std::ostream& stream, const Toolchain& toolchain);

// Linux with glibc. Guests are dynamic unless built with -static.
Toolchain aarch64();
Toolchain thumb();
Toolchain a32();
Toolchain x86_64();
std::vector<Toolchain> linux_toolchains();

/// arm-none-eabi for a core such as "cortex-m4". It names no C library specs or linker script, and has no `qemu`.
Toolchain cortex_m(const std::string& core);

struct SourceFile {
    std::string name; ///< Such as "main.c". C, C++ and assembly files are compiled; others only lie beside them.
    std::string text;
};

/// A program and the folder that holds its sources.
struct Guest {
    std::filesystem::path program;
    std::filesystem::path directory;
};

/// Builds with -g and the flags, in a folder that is named after all the inputs and so is shared between tests.
/// Treat it as read-only. Throws, with the compiler's words, if the build fails.
Guest build_guest(const Toolchain& toolchain, const std::vector<SourceFile>& sources, const Arguments& flags);

/// The same for one file named main.c.
Guest build_c(const Toolchain& toolchain, const std::string& source, const Arguments& flags);

/// A file of the repository as a source, under its own name.
SourceFile repository_file(const std::filesystem::path& relative);

/// The number of the one line of `source` that holds `marker`.
unsigned line_of(const std::string& source, const std::string& marker);

/// A suite that runs once per toolchain. Derive from it, then use EMUCOV_FOR_TOOLCHAINS(Suite, linux_toolchains()).
using ToolchainTest = testing::TestWithParam<Toolchain>;

#define EMUCOV_FOR_TOOLCHAINS(suite, toolchains)                                                                       \
    INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(toolchains), [](const auto& each) { return each.param.name; })

} // namespace emucov::test
