// Checks that each report can be written, and that it would not replace a program, a profile or a source.

#include "cli/output_options.hpp"
#include "profile/file.hpp"
#include "support/error.hpp"
#include "support/folders.hpp"
#include "support/text.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <set>

namespace emucov {
namespace {

namespace fs = std::filesystem;

/// An option whose file name was forgotten takes the next argument, which is a program or a profile.
void refuse_to_replace_input(const Format& format, const fs::path& path) {
    const bool is_program = is_elf_file(path);
    if (is_program || path.extension() == profile_extension) {
        fail("--{} would overwrite {}, which is {}; give it a file name of its own", format.name,
             printable(path.string()), is_program ? "a program" : "a profile");
    }
}

/// The same for all names of one file, even if it does not exist yet.
fs::path identity_of(const fs::path& path) {
    std::error_code error;
    const fs::path real = path == "-" ? path : weakly_canonical(path, error);
    return error ? path : real;
}

void check_writable(const Format& format, const fs::path& path) {
    const auto refuse = [&](std::string_view cause) {
        fail("cannot write {} for --{}: {}", printable(path.string()), format.name, cause);
    };
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    const bool wants_folder = format.write_folder != nullptr;
    if (!wants_folder && (is_directory(status) || !path.has_filename())) {
        refuse("it is a folder");
    }
    if (wants_folder && exists(status) && !is_directory(status)) {
        refuse("it is not a folder");
    }
    if (wants_folder) {
        format.check_folder(path);
        // An option whose folder was forgotten takes the first input, which would then be missing from the merge.
        if (exists(status) && !find_profiles(path).empty() && identity_of(path) != identity_of(".")) {
            refuse("it holds profiles; give the report a folder of its own");
        }
    }
    if (is_regular_file(status)) {
        refuse_to_replace_input(format, path);
    }
    const std::optional<fs::path> file = replaceable_file(path);
    if (!wants_folder && !file) {
        if (access(path.c_str(), W_OK) != 0) {
            refuse(std::strerror(errno));
        }
        return;
    }
    if (const std::error_code cause = make_writable_folder(wants_folder ? path : file->parent_path())) {
        refuse(cause.message());
    }
}

} // namespace

void check_outputs_writable(OutputOptions& options) {
    if (!options.any()) {
        return;
    }
    options.working_directory = fs::current_path();
    std::set<fs::path> seen;
    for (auto& [format, path] : options.paths) {
        if (path != "-") {
            path = absolute(path);
            check_writable(*format, path);
        }
        if (!seen.insert(identity_of(path)).second && path != "/dev/null") {
            fail("two reports would be written to {}", path == "-" ? "standard output" : printable(path.string()));
        }
    }
}

void refuse_to_replace_sources(const OutputOptions& options, const Model& model) {
    for (const auto& [format, path] : options.paths) {
        if (std::ranges::count(model.files, identity_of(path).string(), &SourceFile::path) != 0) {
            fail("--{} would overwrite {}, which is a source; give it a file name of its own", format->name,
                 printable(path.string()));
        }
    }
}

} // namespace emucov
