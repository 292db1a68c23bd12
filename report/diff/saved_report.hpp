#pragma once

#include "report/model.hpp"

#include <cstdint>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <vector>

namespace emucov {

/// What `emucov diff` compares, for one function or a whole program.
struct SavedFigures {
    std::uint64_t instructions = 0; ///< Ir, or DIr in a static report.
    std::uint64_t bytes = 0;        ///< Read and written; in a static report MrSize plus MwSize.
    Ratio lines;
    Ratio branches;

    SavedFigures& operator+=(const SavedFigures& other);
    bool operator==(const SavedFigures&) const = default;
};

/// As much of a JSON report as a comparison needs.
struct SavedReport {
    bool is_static = false;
    std::uint64_t profiles = 0;
    std::vector<std::string> settings;
    int version = 0;
    /// Whether its totals hold something that those of version 1 could not: parsed source, or discarded functions.
    bool counts_source = false;
    /// The options that change what coverage totals mean, as in "--branches machine". Empty for version 1.
    std::set<std::string> counting_options;
    std::vector<std::string> gaps; ///< The reasons why some of the code is in no total.
    std::set<std::string> architectures;
    std::set<std::string> cpus;       ///< Empty in a report of version 1.
    std::size_t missing_binaries = 0; ///< How many warnings say that a binary could not be found.
    SavedFigures whole;
    Ratio entered_functions;
    /// By name and then by file, which is empty if unknown. Copies in several binaries are added up.
    std::map<std::string, std::map<std::string, SavedFigures>> functions;
};

/// Throws an Error that names the file unless it is a whole report of a known version.
SavedReport read_saved_report(const std::filesystem::path& path);

} // namespace emucov
