#pragma once

#include "profile/profile.hpp"
#include "tests/support/guests.hpp"
#include "tests/support/process.hpp"

#include <cstdint>
#include <filesystem>
#include <string_view>

namespace emucov::test {

/// A finished `emucov run` and what it wrote.
struct Recording : Finished {
    std::filesystem::path program;
    std::filesystem::path directory; ///< Holds this run's profiles and no others.
    Profile profile;                 ///< All of them, merged.

    /// The program's own module.
    [[nodiscard]] const Module& module() const;
    /// Ir of the instruction at a link-time address, or at a symbol, of the program.
    [[nodiscard]] std::uint64_t count_at(std::uint64_t address) const;
    [[nodiscard]] std::uint64_t count_at(std::string_view symbol) const;
};

/// Runs `emucov run OPTIONS PROGRAM ARGUMENTS` in scratch().
Recording record_once(const Guest& guest, const Arguments& options = {}, const Arguments& arguments = {},
                      const Launch& launch = {});

/// The same, but with --deterministic and once on each recorder. Fails the test unless output, status and profile
/// are equal. Use this unless the guest's counts depend on the host, or running it twice changes what it does.
Recording record(const Guest& guest, const Arguments& options = {}, const Arguments& arguments = {},
                 const Launch& launch = {});

} // namespace emucov::test
