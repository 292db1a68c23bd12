#pragma once

#include "report/locstats/statistics.hpp"

#include <filesystem>
#include <span>
#include <string>

namespace emucov::locstats {

// Each takes one build, or two to set side by side. Text and HTML list the worst of the first.

std::string as_text(std::span<const Statistics> builds, const Options& options);
std::string as_json(std::span<const Statistics> builds, const Options& options);
/// Writes index.html, with its style sheet and script, into a folder that exists.
void write_page(std::span<const Statistics> builds, const Options& options, const std::filesystem::path& folder);

} // namespace emucov::locstats
