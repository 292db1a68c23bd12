#include "cli/output_options.hpp"

#include "profile/file.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/folders.hpp"
#include "support/messages.hpp"
#include "support/text.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <set>

namespace emucov {
namespace {

namespace fs = std::filesystem;

/// One line on a terminal that says how far long work has come. Short work shows nothing.
class ProgressLine {
public:
    ProgressLine() = default;
    ProgressLine(const ProgressLine&) = delete;
    ProgressLine& operator=(const ProgressLine&) = delete;
    ~ProgressLine() { erase(); }

    void erase() {
        if (std::exchange(shown_, false)) {
            write_diagnostics(erase_line);
        }
    }

    void show(std::string_view task, std::size_t done, std::size_t total) {
        if (!on_terminal_ || Clock::now() < next_) {
            return;
        }
        next_ = Clock::now() + interval;
        shown_ = true;
        write_diagnostics(
            fmt::format("{}emucov: {}: {} of {}", erase_line, printable(task), with_commas(done), with_commas(total)));
    }

private:
    using Clock = std::chrono::steady_clock;
    static constexpr std::string_view erase_line = "\r\x1b[K";
    static constexpr std::chrono::milliseconds delay{500};
    static constexpr std::chrono::milliseconds interval{100};

    bool on_terminal_ = isatty(STDERR_FILENO) != 0;
    bool shown_ = false;
    Clock::time_point next_ = Clock::now() + delay;
};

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

/// An option whose file name was forgotten takes the next argument, which is a program or a profile.
void refuse_to_replace_input(const Format& format, const fs::path& path) {
    const bool is_program = is_elf_file(path);
    if (is_program || path.extension() == profile_extension) {
        fail("--{} would overwrite {}, which is {}; give it a file name of its own", format.name,
             printable(path.string()), is_program ? "a program" : "a profile");
    }
}

/// The same for all names of one file, even if it does not exist yet.
fs::path identity_of(const fs::path& path) {
    std::error_code error;
    const fs::path real = path == "-" ? path : weakly_canonical(path, error);
    return error ? path : real;
}

/// Which files are sources is known only once there is a model.
void refuse_to_replace_source(const Format& format, const fs::path& path, const Model& model) {
    if (std::ranges::count(model.files, identity_of(path).string(), &SourceFile::path) != 0) {
        fail("--{} would overwrite {}, which is a source; give it a file name of its own", format.name,
             printable(path.string()));
    }
}

/// Opening /dev/stderr anew would empty the log that it is redirected to.
void write_report(const fs::path& path, std::string_view text) {
    if (path != "/dev/stderr") {
        write_file(path, text);
    } else if (!write_all(STDERR_FILENO, text)) {
        fail("cannot write to standard error: {}", std::strerror(errno));
    }
}

/// The text as one word for a shell.
std::string shell_word(const std::string& text) {
    const auto is_plain = [](unsigned char each) {
        return std::isalnum(each) != 0 || std::string_view("/._-+").find(static_cast<char>(each)) != std::string::npos;
    };
    return std::ranges::all_of(text, is_plain)
               ? text
               : fmt::format("'{}'", CLI::detail::find_and_replace(text, "'", R"('\'')"));
}

void check_writable(const Format& format, const fs::path& path) {
    const auto refuse = [&](std::string_view cause) {
        fail("cannot write {} for --{}: {}", printable(path.string()), format.name, cause);
    };
    std::error_code error;
    const fs::file_status status = fs::status(path, error);
    const bool wants_folder = format.write_folder != nullptr;
    if (!wants_folder && (is_directory(status) || !path.has_filename())) {
        refuse("it is a folder");
    }
    if (wants_folder && exists(status) && !is_directory(status)) {
        refuse("it is not a folder");
    }
    if (wants_folder) {
        format.check_folder(path);
        // An option whose folder was forgotten takes the first input, which would then be missing from the merge.
        if (exists(status) && !find_profiles(path).empty() && identity_of(path) != identity_of(".")) {
            refuse("it holds profiles; give the report a folder of its own");
        }
    }
    if (is_regular_file(status)) {
        refuse_to_replace_input(format, path);
    }
    if (!wants_folder && exists(status) && !is_regular_file(fs::symlink_status(path, error))) {
        if (access(path.c_str(), W_OK) != 0) {
            refuse(std::strerror(errno));
        }
        return;
    }
    if (const std::error_code cause = make_writable_folder(wants_folder ? path : path.parent_path())) {
        refuse(cause.message());
    }
}

Model load_with(ModelOptions& options, const std::function<Model()>& build) {
    Model model;
    {
        ProgressLine progress;
        options.progress = std::bind_front(&ProgressLine::show, &progress);
        model = build();
        options.progress = nullptr;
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
    add_list("--binaries", options.binary_directories, "DIR", "Search here, by content, for binaries that have moved");
    add_flag("--count-discarded", options.count_discarded, true, "Count functions that the linker discarded as missed");
    add_flag("--count-compiler-code", options.count_compiler_code, true,
             "Count landing pads, stack-protector checks and static guards");
    add_flag("--no-markers", options.use_markers, false, "Ignore LCOV_EXCL_* and GCOVR_EXCL_* in the sources");
    add_flag("--no-skip-plt", options.skip_plt, false, "Show PLT stubs and veneers as functions");
}

void add_output_options(CLI::App& command, OutputOptions& options) {
    const std::string heading = "Reports (a FILE of - is standard output)";
    for (const Format& format : all_formats()) {
        const auto remember = [&options, &format](const std::string& name) {
            const std::string path = name == "/dev/stdout" ? "-" : name;
            if (path.empty() || (path == "-" && format.write_folder != nullptr)) {
                fail("--{} needs the name of a {}", format.name, format.write_folder != nullptr ? "folder" : "file");
            }
            options.paths[&format] = path;
            options.model.all_instructions |= format.needs_all_instructions;
        };
        command.add_option_function<std::string>(fmt::format("--{}", format.name), remember, format.description)
            ->type_name(format.write_folder != nullptr ? "DIR" : "FILE")
            ->group(heading);
    }
    command.add_option("--title", options.report.title, "The heading of the HTML and Markdown reports")
        ->type_name("TEXT")
        ->group(heading);
    command
        .add_option_function<std::string>(
            "--clock-rate", [&options](const std::string& text) { options.report.clock_rate = parse_clock_rate(text); },
            "Turn estimated cycles into time and bandwidth, as in 168MHz")
        ->type_name("HZ")
        ->group(heading);
    command.add_flag("--lcov-end-lines", options.report.lcov_end_lines, "Give functions their last line (lcov 2 only)")
        ->group(heading);
    add_model_options(command, options.model);
}

void check_outputs_writable(OutputOptions& options) {
    if (!options.any()) {
        return;
    }
    options.working_directory = fs::current_path();
    std::set<fs::path> seen;
    for (auto& [format, path] : options.paths) {
        if (path != "-") {
            path = absolute(path);
            check_writable(*format, path);
        }
        if (!seen.insert(identity_of(path)).second && path != "/dev/null") {
            fail("two reports would be written to {}", path == "-" ? "standard output" : printable(path.string()));
        }
    }
}

Model load_model(const std::vector<fs::path>& profiles, ModelOptions options) {
    return load_with(options, [&] { return build_model(profiles, options); });
}

Model load_static_model(const fs::path& program, ModelOptions options) {
    options.all_instructions = true;
    return load_with(options, [&] { return build_static_model(program, options); });
}

void write_outputs(const Model& model, const OutputOptions& options) {
    for (const auto& [format, path] : options.paths) {
        refuse_to_replace_source(*format, path, model);
    }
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

void report_on_run(const std::vector<fs::path>& profiles, const OutputOptions& options) {
    if (!options.any()) {
        return;
    }
    // Reports name files from where the user stood, wherever the guest has gone since.
    std::error_code ignored;
    fs::current_path(options.working_directory, ignored);
    write_outputs(load_model(profiles, options.model), options);
}

std::string short_summary(const std::vector<fs::path>& profiles) {
    if (profiles.empty()) {
        return "no profile was written";
    }
    std::uint64_t executed = 0;
    for (const fs::path& path : profiles) {
        for (const Module& module : read_profile(path).modules) {
            for (const InstructionCount& instruction : module.instructions) {
                executed += instruction.count;
            }
        }
    }
    std::error_code error;
    const fs::path folder = profiles.front().parent_path();
    const bool is_default = equivalent(folder, default_profile_directory(), error);
    return fmt::format("{} instructions ran{}; for coverage: emucov report{}", with_commas(executed),
                       profiles.size() > 1 ? fmt::format(" in {} processes", with_commas(profiles.size())) : "",
                       is_default ? "" : " " + printable(shell_word(folder)));
}

} // namespace emucov
