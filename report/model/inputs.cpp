#include "report/model/inputs.hpp"

#include "profile/file.hpp"
#include "profile/merge.hpp"
#include "report/model/notes.hpp"
#include "report/model/source_paths.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

namespace emucov {
namespace {

namespace fs = std::filesystem;
using ElfPointer = std::shared_ptr<const ElfFile>;

ElfPointer open_if_elf(const fs::path& path) {
    std::error_code error;
    try {
        return is_regular_file(path, error) ? ElfFile::open(path) : nullptr;
    } catch (const Error&) {
        return nullptr;
    }
}

/// Finds binaries by their content, and hashes each file once.
class BinaryFinder {
public:
    explicit BinaryFinder(const ModelOptions& options) : options_(options) {
        for (const fs::path& folder : options.binary_directories) {
            if (std::error_code error; !is_directory(folder, error)) {
                fail("--binaries takes a folder, and {} is not one", printable(folder.string()));
            }
        }
        search_folders();
    }

    /// Looks where the module says it is.
    void look_for(const Module& module) {
        for (const std::string& path : {module.path, apply_path_map(module.path, options_.path_map)}) {
            consider(path);
        }
    }

    [[nodiscard]] ElfPointer with_hash(const std::string& hash) const {
        const auto found = by_hash_.find(hash);
        return found != by_hash_.end() ? found->second : nullptr;
    }

    /// Whether another binary now stands where the module's did.
    [[nodiscard]] bool was_replaced(const Module& module) const {
        const auto found = is_elf_.find(module.path);
        return found != is_elf_.end() && found->second;
    }

private:
    void consider(const std::string& path) {
        const auto [known, is_new] = is_elf_.try_emplace(path);
        const ElfPointer file = is_new ? open_if_elf(path) : nullptr;
        if (!file) {
            return;
        }
        known->second = true;
        // Among identical copies the first path in the alphabet wins, so that the order of profiles does not matter.
        std::vector<ElfPointer> views = file->overlays();
        views.push_back(file);
        for (const ElfPointer& view : views) {
            ElfPointer& kept = by_hash_[view->hash()];
            if (!kept || view->path() < kept->path()) {
                kept = view;
            }
        }
    }

    void search_folders() {
        std::vector<fs::path> paths;
        for (const fs::path& folder : options_.binary_directories) {
            std::error_code error;
            for (fs::recursive_directory_iterator each(folder, fs::directory_options::skip_permission_denied, error),
                 end;
                 each != end; each.increment(error)) {
                paths.push_back(absolute(each->path()));
            }
        }
        for (std::size_t index = 0; index < paths.size(); ++index) {
            options_.progress("looking for binaries", index, paths.size());
            consider(paths[index]);
        }
    }

    const ModelOptions& options_;
    std::map<std::string, bool> is_elf_;
    std::map<std::string, ElfPointer> by_hash_;
};

/// Merges profiles pairwise, as merge sort does. Merging each one into a single growing sum would take quadratic time
/// for many profiles of different binaries.
class ProfileSum {
public:
    void add(Profile profile) {
        std::size_t weight = 1;
        for (; !parts_.empty() && parts_.back().second == weight; weight *= 2) {
            merge(profile, std::move(parts_.back().first));
            parts_.pop_back();
        }
        parts_.emplace_back(std::move(profile), weight);
    }

    Profile take() {
        Profile total;
        for (auto& part : parts_) {
            merge(total, std::move(part.first));
        }
        return total;
    }

private:
    std::vector<std::pair<Profile, std::size_t>> parts_;
};

class InputLoader {
public:
    explicit InputLoader(const ModelOptions& options) : options_(options), finder_(options) {}

    Inputs load(const std::vector<fs::path>& paths) {
        // Whether a binary exists somewhere is only known once every profile has said where to look.
        std::vector<fs::path> doubtful;
        for (std::size_t index = 0; index < paths.size(); ++index) {
            options_.progress("merging profiles", index, paths.size());
            Profile profile = read_profile(paths[index]);
            if (rebuilt_files(profile).empty()) {
                add(std::move(profile));
            } else {
                doubtful.push_back(paths[index]);
            }
        }
        add_unless_rebuilt(doubtful);
        inputs_.profile = sum_.take();
        attach_files();
        if (settings_.size() > 1) {
            note(Note::Kind::MixedSettings,
                 fmt::format(
                     "the profiles were recorded with different settings ({}), so their sum covers unlike things",
                     name_some(inputs_.profile.settings)));
        }
        return std::move(inputs_);
    }

private:
    /// What the builds of one binary share: its path and architecture.
    using Place = std::pair<std::string, std::string>;
    /// The place and the hash of each of the user's binaries in some profiles.
    using Builds = std::set<std::pair<Place, std::string>>;

    static void add_builds(Builds& builds, const Profile& profile) {
        for (const Module& module : profile.modules) {
            if (!module.path.empty() && !is_system_binary(module.path)) {
                builds.emplace(Place(module.path, module.architecture), module.hash);
            }
        }
    }

    /// The paths of those binaries of which the report holds neither a copy nor another build.
    [[nodiscard]] std::vector<std::string> unreported(const Builds& builds) const {
        std::set<Place> places;
        std::set<std::string> hashes;
        for (const auto& [place, hash] : added_) {
            if (finder_.with_hash(hash)) {
                places.insert(place);
                hashes.insert(hash);
            }
        }
        std::set<std::string> paths;
        for (const auto& [place, hash] : builds) {
            if (!places.contains(place) && !hashes.contains(hash)) {
                paths.insert(place.first);
            }
        }
        return {paths.begin(), paths.end()};
    }

    /// The user's binaries that have been rebuilt since the profile was recorded. System binaries do not count, because
    /// they differ between machines and after each update.
    std::vector<std::string> rebuilt_files(const Profile& profile) {
        std::vector<std::string> rebuilt;
        for (const Module& module : profile.modules) {
            if (module.path.empty()) {
                continue;
            }
            finder_.look_for(module);
            if (!finder_.with_hash(module.hash) && finder_.was_replaced(module) && !is_system_binary(module.path)) {
                rebuilt.push_back(module.path);
            }
        }
        return rebuilt;
    }

    void add(Profile profile) {
        ++inputs_.profile_count;
        settings_.insert(profile.settings);
        add_builds(added_, profile);
        sum_.add(std::move(profile));
    }

    void add_unless_rebuilt(const std::vector<fs::path>& paths) {
        std::set<std::string> names;
        Builds earlier;
        std::size_t left_out = 0;
        for (const fs::path& path : paths) {
            Profile profile = read_profile(path);
            const std::vector<std::string> rebuilt = rebuilt_files(profile);
            if (rebuilt.empty()) {
                add(std::move(profile));
            } else {
                names.insert(rebuilt.begin(), rebuilt.end());
                add_builds(earlier, profile);
                ++left_out;
            }
        }
        if (left_out == 0) {
            return;
        }
        std::string text = fmt::format("left out {} profile{} of an earlier build of {}", with_commas(left_out),
                                       left_out == 1 ? "" : "s", name_some({names.begin(), names.end()}));
        const std::vector<std::string> lost = unreported(earlier);
        if (!lost.empty()) {
            text += fmt::format(", which leaves none of {}; run the tests again", name_some(lost));
        }
        note(Note::Kind::EarlierBuild, std::move(text), !lost.empty());
    }

    void attach_files() {
        std::set<std::string> missing;
        for (const Module& module : inputs_.profile.modules) {
            inputs_.files.push_back(module.path.empty() ? nullptr : finder_.with_hash(module.hash));
            if (!module.path.empty() && !inputs_.files.back()) {
                missing.insert(module.path);
            }
        }
        if (!missing.empty()) {
            std::vector<std::string> names(missing.begin(), missing.end());
            std::ranges::stable_partition(names, [](const std::string& name) { return !is_system_binary(name); });
            note(Note::Kind::MissingBinary,
                 fmt::format("cannot find {} as it ran, so its code has no names, lines or memory traffic; "
                             "--binaries FOLDER finds a copy by its content",
                             name_some(names)),
                 !unreported(added_).empty());
        }
    }

    void note(Note::Kind kind, std::string text, bool incomplete = false) {
        inputs_.notes.push_back({kind, std::move(text), incomplete});
    }

    const ModelOptions& options_;
    BinaryFinder finder_;
    ProfileSum sum_;
    Builds added_;
    std::set<std::vector<std::string>> settings_;
    Inputs inputs_;
};

} // namespace

Inputs load_inputs(const std::vector<fs::path>& profiles, const ModelOptions& options) {
    return InputLoader(options).load(profiles);
}

} // namespace emucov
