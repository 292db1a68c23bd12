#include "cli/commands.hpp"
#include "cli/reading_options.hpp"
#include "report/locstats/writers.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

#include <memory>

namespace emucov {
namespace {

namespace fs = std::filesystem;

void keep_other_pages(const fs::path& folder) {
    const fs::path page = folder / "index.html";
    if (exists(page) && read_file(page).find(R"(content="emucov-locstats")") == std::string::npos) {
        fail("--html would overwrite {}, which locstats did not write; name another folder", page.string());
    }
}

// These only tell `check_outputs_writable` each option's name, and whether it takes a folder.
constexpr Format text_output{.name = "output", .description = "Write the tables here instead of printing them"};
constexpr Format json_output{.name = "json", .description = "Write the buckets, totals and lists for scripts"};
constexpr Format html_output{.name = "html",
                             .description = "Write a page with the histogram as a chart",
                             .write_folder = write_html,
                             .check_folder = keep_other_pages};

struct Request {
    fs::path program;
    std::optional<std::string> other;
    std::vector<fs::path> inputs;
    locstats::Options options;
    OutputOptions outputs;
};

void add_output(CLI::App& command, const std::string& names, const Format& format, OutputOptions& outputs) {
    const bool is_folder = format.write_folder != nullptr;
    const auto remember = [&outputs, &format, is_folder](const std::string& path) {
        if (path.empty() || (path == "-" && is_folder)) {
            fail("--{} needs the name of a {}", format.name, is_folder ? "folder" : "file");
        }
        outputs.paths[&format] = path;
    };
    command.add_option_function<std::string>(names, remember, format.description)
        ->type_name(is_folder ? "DIR" : "FILE")
        ->group("Reports (a FILE of - is standard output)");
}

void carry_out(Request& request) {
    std::vector<fs::path> programs{request.program};
    if (request.other) {
        programs.emplace_back(*request.other);
    }
    const std::vector<fs::path> profiles = request.inputs.empty() ? request.inputs : collect_profiles(request.inputs);
    check_outputs_writable(request.outputs);
    const std::vector<locstats::Statistics> builds = locstats::measure(programs, profiles, request.options);
    if (!request.outputs.uses_standard_output()) {
        request.outputs.paths.try_emplace(&text_output, "-");
    }
    for (const auto& [format, path] : request.outputs.paths) {
        if (format == &html_output) {
            locstats::write_page(builds, request.options, path);
        } else if (format == &json_output) {
            write_file(path, locstats::as_json(builds, request.options));
        } else {
            write_file(path, locstats::as_text(builds, request.options));
        }
    }
}

} // namespace

Action set_up_locstats(CLI::App& command) {
    const auto request = std::make_shared<Request>();
    locstats::Options& options = request->options;
    command.description("Show for how much of its scope a debugger can see each variable");
    command.footer("Examples:\n"
                   "  emucov locstats firmware.elf\n"
                   "  emucov locstats app-O2 --compare app-Og --html locations\n"
                   "  emucov run ./tests && emucov locstats ./tests emucov.out");
    command.add_option("PROGRAM", request->program, "An ELF executable or shared library, built with -g")
        ->required()
        ->type_name("");
    command.add_option("DIR|PROFILE", request->inputs, "Profiles, or folders of them, to weight coverage by what ran")
        ->type_name("");
    command
        .add_option_function<std::string>(
            "--compare", [&other = request->other](const std::string& path) { other = path; },
            "Set another build beside it")
        ->type_name("OTHER");
    command
        .add_option("--top", options.top, "The length of the lists of the worst (default: 10; 0 cuts nothing short)")
        ->type_name("N");

    const std::string heading = "What is counted";
    CLI::Option* only_variables =
        command.add_flag("--only-variables", options.only_variables, "Local variables only")->group(heading);
    command.add_flag("--only-formal-parameters", options.only_parameters, "Parameters only")
        ->excludes(only_variables)
        ->group(heading);
    command.add_flag("--ignore-inlined", options.ignore_inlined, "Leave out the variables of inlined copies")
        ->group(heading);
    command
        .add_flag("--ignore-entry-values,--ignore-debug-entry-values", options.ignore_entry_values,
                  "Take a location that needs an entry value as none")
        ->group(heading);
    add_output(command, "-o,--output", text_output, request->outputs);
    add_output(command, "--json", json_output, request->outputs);
    add_output(command, "--html", html_output, request->outputs);

    return [request] {
        carry_out(*request);
        return 0;
    };
}

} // namespace emucov
