#pragma once

#include "tests/support/guests.hpp"

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <utility>

namespace emucov::test {

using CountByAddress = std::map<std::uint64_t, std::uint64_t>;
using CountByEdge = std::map<std::pair<std::uint64_t, std::uint64_t>, std::uint64_t>;

/// What some tool saw of a run. Counts of 0 are left out.
struct Counts {
    /// By Callgrind's names for them, such as "Ir".
    std::map<std::string, CountByAddress> events;
    /// QEMU's: from each instruction to the one that ran after it. Callgrind's: taken conditional jumps.
    CountByEdge edges;
    std::string output; ///< The guest's; QEMU's only.
};

/// Ir, RdBytes and WrBytes from counting_plugin.c. The guest must be at its link-time addresses.
Counts count_with_qemu(const Toolchain& toolchain, const Guest& guest);

/// The self costs in a callgrind file that has instruction positions.
Counts read_callgrind(const std::filesystem::path& path);

} // namespace emucov::test
