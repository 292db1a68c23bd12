#pragma once

#include "loader/debug_info.hpp"
#include "report/model/build.hpp"

#include <filesystem>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

namespace emucov {

/// The source files of all binaries: where each one is now, and whether coverage reports hold it.
class SourceCatalog {
public:
    explicit SourceCatalog(const ModelOptions& options);

    struct Entry {
        std::string path;
        std::string recorded; ///< Before --path-map.
        bool found = false;
        bool in_scope = false;
        bool stale = false;
        bool users = false; ///< Whether code other than the C library's and the compiler's comes from it.
    };

    /// The one index of a file, by whichever path it is reached.
    std::uint32_t add(const std::string& recorded, const ElfFile& binary, bool from_toolchain);
    /// Whether the unit is part of a C library or a compiler's run-time library.
    [[nodiscard]] bool is_toolchain_unit(const DebugInfo& info, const DebugUnit& unit, const ElfFile& binary) const;

    [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
    [[nodiscard]] const std::string& working_directory() const { return working_directory_; }
    /// "OLD=NEW" for --path-map that would find some of these files, or a pattern to fill in.
    [[nodiscard]] std::string suggest_mapping(const std::vector<std::string>& recorded) const;

private:
    [[nodiscard]] Entry locate(const std::string& recorded, const ElfFile& binary, bool search) const;
    [[nodiscard]] Entry locate_spelling(const std::string& portable, const ElfFile& binary, bool search) const;
    [[nodiscard]] bool in_scope(const std::string& path, bool from_toolchain) const;

    const ModelOptions& options_;
    std::string working_directory_;
    std::vector<Entry> entries_;
    std::unordered_map<std::string, std::uint32_t> by_path_;
    std::set<std::filesystem::path> binary_folders_;
};

/// Turns one binary's file numbers into the catalog's. Most headers hold no code, so each is looked up when first used.
class BinarySources {
public:
    BinarySources(SourceCatalog& catalog, const DebugInfo& info, const ElfFile& binary, bool is_system_library);

    /// no_index for no_file.
    std::uint32_t index_of(std::uint32_t file);
    bool in_scope(std::uint32_t file) { return is_index_in_scope(index_of(file)); }
    [[nodiscard]] const SourceCatalog::Entry& entry(std::uint32_t index) const { return catalog_.entries()[index]; }
    [[nodiscard]] bool is_index_in_scope(std::uint32_t index) const {
        return index != no_index && catalog_.entries()[index].in_scope;
    }

private:
    SourceCatalog& catalog_;
    const DebugInfo& info_;
    const ElfFile& binary_;
    std::vector<std::uint32_t> indices_;
    std::vector<bool> in_user_unit_;
};

} // namespace emucov
