#pragma once

#include "report/formats.hpp"
#include "report/model/build.hpp"

#include <CLI/CLI.hpp>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace emucov {

/// The reports that `run`, `report` or `static` is asked to write.
struct OutputOptions {
    std::map<const Format*, std::filesystem::path> paths;
    ModelOptions model;
    ReportOptions report;
    std::filesystem::path working_directory; ///< As it was when the outputs were checked.

    /// Whether some format was asked for.
    [[nodiscard]] bool any() const { return !paths.empty(); }
    /// Whether one of them goes to standard output, which then must hold nothing else.
    [[nodiscard]] bool uses_standard_output() const;
};

/// Adds the options that choose what a model holds.
void add_model_options(CLI::App& command, ModelOptions& options);

/// Adds those, and one for each format.
void add_output_options(CLI::App& command, OutputOptions& options);

/// Throws an Error if an output could not be written, so that no long run is wasted. Makes the folders on the way,
/// and makes the paths absolute, because a guest may change the working directory.
void check_outputs_writable(OutputOptions& options);

/// Builds the model of some profiles, with progress on a terminal, and says the model's notes.
Model load_model(const std::vector<std::filesystem::path>& profiles, ModelOptions options);

/// The same for a program that is not run.
Model load_static_model(const std::filesystem::path& program, ModelOptions options);

void write_outputs(const Model& model, const OutputOptions& options);

/// Writes the requested formats for the profiles of one run.
void report_on_run(const std::vector<std::filesystem::path>& profiles, const OutputOptions& options);

/// One line, without a line end, on what a run recorded. It reads the profiles and nothing else.
std::string short_summary(const std::vector<std::filesystem::path>& profiles);

} // namespace emucov
