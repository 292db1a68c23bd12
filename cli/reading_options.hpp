#pragma once

#include "cli/output_options.hpp"
#include "report/gates.hpp"
#include "report/text/summary.hpp"

#include <CLI/CLI.hpp>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace emucov {

// What the commands that read results have in common.

/// Adds the arguments DIR|PROFILE...
void add_profile_arguments(CLI::App& command, std::vector<std::filesystem::path>& inputs);

/// The profiles that those arguments mean, each once. Throws an Error if one of them holds none.
std::vector<std::filesystem::path> collect_profiles(std::vector<std::filesystem::path> inputs);

struct SummaryChoice {
    SummaryOptions options;
    bool quiet = false;
};

void add_summary_options(CLI::App& command, SummaryChoice& summary);

/// Writes the outputs, and prints the summary unless one of them took its place.
void present(const Model& model, const OutputOptions& outputs, const SummaryChoice& summary);

/// Adds an option that takes a percentage.
void add_gate(CLI::App& command, const std::string& names, std::optional<Percentage>& value,
              const std::string& description, bool may_exceed_whole = false);

/// Says why each gate failed, and gives the command's exit status.
int status_after(const std::vector<std::string>& failed_gates);

} // namespace emucov
