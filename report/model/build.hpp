#pragma once

#include "report/model.hpp"

#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace emucov {

/// A folder as the compiler recorded it, and where it is now.
struct PathMapping {
    std::string from;
    std::string to;
};

/// Reads "OLD=NEW". Throws an Error if it is not that.
PathMapping parse_path_mapping(std::string_view text);

/// Told what is being done and how far it has come. It is called often, on the caller's thread.
using Progress = std::function<void(std::string_view task, std::size_t done, std::size_t total)>;
inline void no_progress(std::string_view /*task*/, std::size_t /*done*/, std::size_t /*total*/) {}

struct ModelOptions {
    /// Globs for source files. One matches a file's whole path, a run of its components, or a folder that it is in.
    /// `include` replaces the default scope, and `exclude` narrows either.
    std::vector<std::string> include;
    std::vector<std::string> exclude;
    std::vector<PathMapping> path_map;
    /// Searched, with the folders below them, for binaries that are not where the profiles say.
    std::vector<std::filesystem::path> binary_directories;
    /// Objects, archives, programs or folders of them. The code in them that no profiled binary has counts as missed.
    std::vector<std::filesystem::path> baselines;
    /// Charge PLT stubs and veneers to their call sites.
    bool skip_plt = true;
    /// Count the functions that the linker discarded, and their lines, as missed.
    bool count_discarded = true;
    /// Count landing pads, stack-protector checks and static-initialisation guards like other code.
    bool count_compiler_code = false;
    BranchMode branch_mode = BranchMode::Source;
    /// Obey LCOV_EXCL_* and GCOVR_EXCL_* in the sources.
    bool use_markers = true;
    /// Decode all code of every binary, as DIr needs. Otherwise the model holds, each one whole, only the routines that
    /// ran or are in scope.
    bool all_instructions = false;
    Progress progress = no_progress;
};

/// Merges distinct profile files and reads them against their binaries. Throws an Error that names a damaged one.
Model build_model(const std::vector<std::filesystem::path>& profiles, const ModelOptions& options);

/// The model of an executable, a shared library, an object file or an archive, in which nothing ran.
Model build_static_model(const std::filesystem::path& program, const ModelOptions& options);

} // namespace emucov
