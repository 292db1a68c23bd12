#pragma once

#include "report/locstats/statistics.hpp"

#include <filesystem>
#include <span>
#include <string>

namespace emucov::locstats {

/// One build, or two to set side by side. Text and HTML list the worst of the first.
using Builds = std::span<const Statistics>;

std::string as_text(Builds builds, const Options& options);
std::string as_json(Builds builds, const Options& options);
/// Writes index.html, with its style sheet and script, into a folder that exists.
void write_page(Builds builds, const Options& options, const std::filesystem::path& folder);

/// Throws an Error if that would replace a page that locstats did not write.
void check_page_folder(const std::filesystem::path& folder);

} // namespace emucov::locstats
