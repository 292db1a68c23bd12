#pragma once

#include "report/model/build.hpp"

#include <filesystem>
#include <memory>
#include <vector>

namespace emucov {

/// Merged profiles, and the files that they were recorded from.
struct Inputs {
    Profile profile;
    std::size_t profile_count = 0;
    /// One for each of `profile.modules`. Null for generated code and for a file that cannot be found.
    std::vector<std::shared_ptr<const ElfFile>> files;
    std::vector<Note> notes;
};

/// Reads and merges profiles, leaving out those of an earlier build. Throws an Error that names a damaged one.
Inputs load_inputs(const std::vector<std::filesystem::path>& profiles, const ModelOptions& options);

} // namespace emucov
