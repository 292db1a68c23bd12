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

/// Adds the option that names where a format goes.
void add_output_option(CLI::App& command, const std::string& names, const Format& format, OutputOptions& options);

/// Adds the model's options, and one for each format.
void add_output_options(CLI::App& command, OutputOptions& options);

/// Throws an Error if an output could not be written, so that no long run is wasted. Makes the folders on the way,
/// and makes the paths absolute, because a guest may change the working directory.
void check_outputs_writable(OutputOptions& options);

/// Throws an Error if an output would replace a source. Only the model knows which files those are.
void refuse_to_replace_sources(const OutputOptions& options, const Model& model);

/// Builds the model of some profiles, with progress on a terminal, and prints its notes as warnings.
Model load_model(const std::vector<std::filesystem::path>& profiles, ModelOptions options);

/// The same for a program that is not run.
Model load_static_model(const std::filesystem::path& program, ModelOptions options);

/// Writes a file, or to one of the standard streams.
void write_report(const std::filesystem::path& path, std::string_view text);

void write_outputs(const Model& model, const OutputOptions& options);

} // namespace emucov
