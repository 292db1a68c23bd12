#include "report/model/sources.hpp"

#include "loader/archive.hpp"
#include "report/model/source_paths.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>

namespace emucov {
namespace {

namespace fs = std::filesystem;

bool is_readable_file(const fs::path& path) {
    std::error_code error;
    return is_regular_file(path, error) && access(path.c_str(), R_OK) == 0;
}

/// A folder, then those above it.
std::vector<fs::path> with_ancestors(fs::path folder) {
    std::vector<fs::path> folders{folder};
    while (folder.has_relative_path()) {
        folder = folder.parent_path();
        folders.push_back(folder);
    }
    return folders;
}

/// The folder of the tree that holds the most of these paths. All relative paths are in one tree.
std::string commonest_tree(const std::vector<std::string>& paths) {
    std::map<std::string, std::vector<std::string_view>> trees;
    for (const std::string& path : paths) {
        trees[is_absolute_path(path) ? path.substr(0, path.find('/', 1)) : ""].emplace_back(path);
    }
    const auto& files =
        std::ranges::max_element(trees, {}, [](const auto& tree) { return tree.second.size(); })->second;
    std::string shared = fs::path(files.front()).parent_path();
    for (const std::string_view path : files) {
        shared = shared_folder(shared, path);
    }
    return shared.empty() ? "." : shared;
}

} // namespace

SourceCatalog::SourceCatalog(const ModelOptions& options) : options_(options) {
    std::error_code error;
    working_directory_ = fs::current_path(error);
}

SourceCatalog::Entry SourceCatalog::locate(const std::string& recorded, const ElfFile& binary, bool search) const {
    const std::string portable = portable_path(recorded);
    const std::size_t joint = is_absolute_path(portable) ? std::string::npos : portable.find("//");
    if (joint == std::string::npos) {
        return locate_spelling(portable, binary, search);
    }
    // Under a prefix map, "build" and "src/a.c" may be either "build/src/a.c" or "src/a.c".
    Entry likely = locate_spelling(portable, binary, search);
    Entry other = locate_spelling(portable.substr(joint + 2), binary, search);
    if (portable.compare(joint, 4, "//./") == 0) {
        std::swap(likely, other);
    }
    return likely.found || !other.found ? likely : other;
}

SourceCatalog::Entry SourceCatalog::locate_spelling(const std::string& portable, const ElfFile& binary,
                                                    bool search) const {
    const std::string mapped = apply_path_map(portable, options_.path_map);
    Entry entry{.path = normal_path(mapped), .recorded = normal_path(portable)};

    std::vector<fs::path> candidates;
    if (mapped.starts_with('/')) {
        candidates = {mapped, entry.path};
        if (mapped != portable && !portable.starts_with('/') && !is_readable_file(mapped)) {
            candidates.push_back(find_ignoring_case(entry.path));
        }
    } else if (search && !is_absolute_path(mapped)) {
        // -ffile-prefix-map has made it relative, most likely to the top of the project that the binary was built in.
        for (const fs::path& folder : with_ancestors(binary.path().parent_path())) {
            candidates.push_back(folder / entry.path);
        }
        candidates.push_back(fs::path(working_directory_) / entry.path);
    }
    const auto found = std::ranges::find_if(candidates, is_readable_file);
    if (found != candidates.end()) {
        std::error_code error;
        entry.path = weakly_canonical(*found, error);
        entry.found = true;
    }
    return entry;
}

bool SourceCatalog::in_scope(const std::string& path, bool from_toolchain) const {
    const auto matches = [&](const std::string& glob) { return matches_glob(glob, path, working_directory_); };
    if (std::ranges::any_of(options_.exclude, matches)) {
        return false;
    }
    // A project that is itself built in, say, /usr/share is still the user's.
    const bool is_project = is_under(path, working_directory_) && is_system_path(working_directory_ + '/');
    if (!from_toolchain && (is_project || !is_system_path(path))) {
        return options_.include.empty() || std::ranges::any_of(options_.include, matches);
    }
    return std::ranges::any_of(options_.include, [&](const std::string& glob) {
        return matches(glob) && (reaches_toolchain(glob) || (!from_toolchain && names_package(glob, path)));
    });
}

std::uint32_t SourceCatalog::add(const std::string& recorded, const ElfFile& binary, bool from_toolchain) {
    Entry located = locate(recorded, binary, !from_toolchain);
    const auto [known, is_new] = by_path_.try_emplace(located.path, entries_.size());
    if (is_new) {
        located.in_scope = in_scope(located.path, from_toolchain);
        entries_.push_back(std::move(located));
    }
    Entry& entry = entries_[known->second];
    entry.users |= !from_toolchain;
    if (entry.found && entry.in_scope) {
        std::error_code error;
        entry.stale |= fs::last_write_time(entry.path, error) > last_write_time(containing_file(binary.path()), error);
    }
    binary_folders_.insert(binary.path().parent_path());
    return known->second;
}

bool SourceCatalog::is_toolchain_unit(const DebugInfo& info, const DebugUnit& unit, const ElfFile& binary) const {
    if (unit.main_file == no_file) {
        return false;
    }
    const std::string& main_file = info.files[unit.main_file];
    // glibc and musl are often built with relative paths, and are then recognised only by their private headers.
    const auto is_private_header = [&](std::uint32_t file) {
        return file != no_file && (info.files[file].find("/sysdeps/") != std::string::npos ||
                                   info.files[file].find("obj/include/bits/") != std::string::npos);
    };
    const bool in_runtime_tree = is_runtime_source(portable_path(main_file));
    if (!in_runtime_tree && std::ranges::none_of(unit.files, is_private_header)) {
        return false;
    }
    const Entry entry = locate(main_file, binary, true);
    if (!entry.found) {
        return true;
    }
    // If the binary or the working directory is inside such a tree, the user is working on that library.
    const std::string_view path = entry.path;
    const std::size_t own_part = std::max(shared_folder(working_directory_, path).size(),
                                          shared_folder(binary.path().parent_path().native(), path).size());
    return is_runtime_source(path.substr(own_part));
}

std::string SourceCatalog::suggest_mapping(const std::vector<std::string>& recorded) const {
    constexpr std::size_t files_to_try = 20;
    std::vector<fs::path> folders = with_ancestors(working_directory_);
    for (const fs::path& folder : binary_folders_) {
        std::ranges::copy(with_ancestors(folder), std::back_inserter(folders));
    }
    for (const std::string& path : recorded | std::views::take(files_to_try)) {
        for (std::size_t slash = path.find('/', 1); slash != std::string::npos; slash = path.find('/', slash + 1)) {
            for (const fs::path& folder : folders) {
                if (is_readable_file(folder / path.substr(slash + 1))) {
                    return path.substr(0, slash) + '=' + folder.string();
                }
            }
        }
    }
    return commonest_tree(recorded) + "=FOLDER";
}

BinarySources::BinarySources(SourceCatalog& catalog, const DebugInfo& info, const ElfFile& binary,
                             bool is_system_library)
    : catalog_(catalog), info_(info), binary_(binary), indices_(info.files.size(), no_index),
      in_user_unit_(info.files.size()) {
    for (const DebugUnit& unit : info.units) {
        if (is_system_library || catalog.is_toolchain_unit(info, unit, binary)) {
            continue;
        }
        for (const std::uint32_t file : unit.files) {
            if (file != no_file) {
                in_user_unit_[file] = true;
            }
        }
    }
    // Go inlines its standard library into the user's units, so there each file is judged by its own path.
    constexpr std::string_view scheduler = "runtime/proc.go";
    const auto runtime =
        std::ranges::find_if(info.files, [&](const std::string& path) { return path.ends_with(scheduler); });
    if (runtime == info.files.end()) {
        return;
    }
    const std::string runtime_path = normal_path(*runtime);
    const std::string source_root = runtime_path.substr(0, runtime_path.size() - scheduler.size());
    for (std::size_t file = 0; file < info.files.size(); ++file) {
        if (is_go_toolchain_source(normal_path(info.files[file]), source_root)) {
            in_user_unit_[file] = false;
        }
    }
}

std::uint32_t BinarySources::index_of(std::uint32_t file) {
    if (file == no_file) {
        return no_index;
    }
    if (indices_[file] == no_index) {
        indices_[file] = catalog_.add(info_.files[file], binary_, !in_user_unit_[file]);
    }
    return indices_[file];
}

} // namespace emucov
