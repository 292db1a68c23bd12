#pragma once

#include "tests/support/guests.hpp"
#include "tests/support/recording.hpp"

#include <gmock/gmock.h>

#include <cstdint>
#include <string>
#include <vector>

namespace emucov::test {

/// ARM with the soft-float ABI, for ARMv5: its atomics and thread pointer come from the kernel's helpers.
Toolchain soft_float();
/// 32-bit ARM with 64-bit times and file offsets, linked statically.
Toolchain time64();
/// x86-64 with musl.
Toolchain musl();

/// A file of tests/linux/guests.
SourceFile guest_source(const std::string& name);

/// What `emucov report --lcov` says of the lines of one source file, which are found by a marker in their text.
class LineCounts {
public:
    LineCounts(const std::filesystem::path& profiles, SourceFile source);

    [[nodiscard]] std::uint64_t count(const std::string& marker) const;
    /// How often each outcome of each jump on the line happened, in ascending order.
    [[nodiscard]] std::vector<std::uint64_t> outcomes(const std::string& marker) const;

private:
    /// The last field of each record of this kind for the line.
    [[nodiscard]] std::vector<std::uint64_t> numbers(const std::string& kind, const std::string& marker) const;

    SourceFile source_;
    std::string records_;
};

/// The calls into a function of the program, added up.
struct CallsInto {
    std::uint64_t count = 0;
    std::uint64_t as_root = 0;
    std::uint64_t inclusive = 0;
};

CallsInto calls_into(const Recording& recording, const std::string& function);
/// The instructions that ran within a function of the program.
std::uint64_t own_cost(const Recording& recording, const std::string& function);

} // namespace emucov::test
