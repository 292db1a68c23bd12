#include "cli/output_options.hpp"

#include "cli/progress_line.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/messages.hpp"
#include "support/text.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace emucov {
namespace {

namespace fs = std::filesystem;

constexpr const char* reports_heading = "Reports (a FILE of - is standard output)";

/// Reads "168MHz", "1.5 GHz", "48M" or "32768".
double parse_clock_rate(const std::string& text) {
    static const std::map<std::string, double> units = {{"", 1},    {"hz", 1},    {"k", 1e3}, {"khz", 1e3},
                                                        {"m", 1e6}, {"mhz", 1e6}, {"g", 1e9}, {"ghz", 1e9}};
    constexpr double highest_rate = 1e12;
    char* end = nullptr;
    const double number = std::strtod(text.c_str(), &end);
    std::string unit;
    for (const char* rest = end; *rest != '\0'; ++rest) {
        if (*rest != ' ') {
            unit += static_cast<char>(std::tolower(static_cast<unsigned char>(*rest)));
        }
    }
    const double rate = units.contains(unit) ? number * units.at(unit) : 0;
    if (rate >= 1 && rate <= highest_rate) {
        return rate;
    }
    fail("--clock-rate takes a frequency such as 168MHz, not '{}'", printable(text));
}

Model load_with(ModelOptions& options, const std::function<Model()>& build) {
    Model model;
    {
        ProgressLine progress;
        options.progress = std::bind_front(&ProgressLine::show, &progress);
        model = build();
        options.progress = no_progress;
    }
    for (const Note& note : model.notes) {
        warn("{}", printable(note.text));
    }
    return model;
}

} // namespace

bool OutputOptions::uses_standard_output() const {
    return std::ranges::any_of(paths, [](const auto& each) { return each.second == "-"; });
}

void add_model_options(CLI::App& command, ModelOptions& options) {
    const std::string heading = "What reports count";
    const auto add_list = [&](const char* name, auto& values, const char* type, const char* description) {
        command.add_option(name, values, description)->type_name(type)->group(heading);
    };
    const auto add_flag = [&](const char* name, bool& value, bool when_given, const char* description) {
        command.add_flag_callback(name, [&value, when_given] { value = when_given; }, description)->group(heading);
    };
    add_list("--include", options.include, "GLOB", "Count these sources only (default: all but the system's)");
    add_list("--exclude", options.exclude, "GLOB", "Leave these sources out");
    command
        .add_option_function<std::vector<std::string>>(
            "--path-map",
            [&options](const std::vector<std::string>& mappings) {
                std::ranges::transform(mappings, std::back_inserter(options.path_map), parse_path_mapping);
            },
            "Find the sources that were compiled under OLD under NEW")
        ->type_name("OLD=NEW")
        ->group(heading);
    add_list("--binaries", options.binary_directories, "DIR",
             "Search here, by content, for binaries that have moved, or that firmware embeds");
    command
        .add_option_function<std::string>(
            "--branches",
            [&options](const std::string& mode) {
                options.branch_mode = mode == "machine" ? BranchMode::Machine : BranchMode::Source;
            },
            "Count the branches of the source (the default) or of the machine code")
        ->type_name("source|machine")
        ->check(CLI::IsMember({"source", "machine"}).description(""))
        ->group(heading);
    command
        .add_flag("--count-discarded,!--no-count-discarded", options.count_discarded,
                  "Whether functions that the compiler or the linker discarded count as missed (default: they do)")
        ->group(heading);
    add_flag("--count-compiler-code", options.count_compiler_code, true,
             "Count landing pads, stack-protector checks and static guards");
    add_flag("--no-markers", options.use_markers, false, "Ignore LCOV_EXCL_* and GCOVR_EXCL_* in the sources");
    add_flag("--no-skip-plt", options.skip_plt, false, "Show PLT stubs and veneers as functions");
}

void add_output_option(CLI::App& command, const std::string& names, const Format& format, OutputOptions& options) {
    const auto remember = [&options, &format](const std::string& name) {
        const std::string path = name == "/dev/stdout" ? "-" : name;
        if (path.empty() || (path == "-" && format.write_folder != nullptr)) {
            fail("--{} needs the name of a {}", format.name, format.write_folder != nullptr ? "folder" : "file");
        }
        options.paths[&format] = path;
        options.model.all_instructions |= format.needs_all_instructions;
    };
    command.add_option_function<std::string>(names, remember, format.description)
        ->type_name(format.write_folder != nullptr ? "DIR" : "FILE")
        ->group(reports_heading);
}

void add_output_options(CLI::App& command, OutputOptions& options) {
    for (const Format& format : all_formats()) {
        add_output_option(command, fmt::format("--{}", format.name), format, options);
    }
    command.add_option("--title", options.report.title, "The heading of the HTML and Markdown reports")
        ->type_name("TEXT")
        ->group(reports_heading);
    command
        .add_option_function<std::string>(
            "--clock-rate", [&options](const std::string& text) { options.report.clock_rate = parse_clock_rate(text); },
            "Turn estimated cycles into time and bandwidth, as in 168MHz")
        ->type_name("HZ")
        ->group(reports_heading);
    command.add_flag("--lcov-end-lines", options.report.lcov_end_lines, "Give functions their last line (lcov 2 only)")
        ->group(reports_heading);
    command.add_flag("--lcov-mcdc", options.report.lcov_mcdc, "Add MC/DC records (lcov 2.3 and later only)")
        ->group(reports_heading);
    add_model_options(command, options.model);
}

Model load_model(const std::vector<fs::path>& profiles, ModelOptions options) {
    return load_with(options, [&] { return build_model(profiles, options); });
}

Model load_static_model(const fs::path& program, ModelOptions options) {
    options.all_instructions = true;
    return load_with(options, [&] { return build_static_model(program, options); });
}

void write_report(const fs::path& path, std::string_view text) {
    // Opening /dev/stderr anew would empty the log that it is redirected to.
    if (path != "/dev/stderr") {
        write_file(path, text);
    } else if (!write_all(STDERR_FILENO, text)) {
        fail("cannot write to standard error: {}", std::strerror(errno));
    }
}

void write_outputs(const Model& model, const OutputOptions& options) {
    refuse_to_replace_sources(options, model);
    for (const auto& [format, path] : options.paths) {
        ProgressLine progress;
        ReportOptions report = options.report;
        report.progress = std::bind_front(&ProgressLine::show, &progress);
        if (format->write_folder != nullptr) {
            format->write_folder(model, report, path);
        } else {
            const std::string text = format->render(model, report);
            progress.erase();
            write_report(path, text);
        }
    }
}

} // namespace emucov
