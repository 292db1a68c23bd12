#include "cli/commands.hpp"
#include "cli/reading_options.hpp"
#include "report/locstats/writers.hpp"

#include <memory>

namespace emucov {
namespace {

namespace fs = std::filesystem;

// These only tell `check_outputs_writable` each option's name, and whether it takes a folder.
constexpr Format text_output{.name = "output", .description = "Write the tables here instead of printing them"};
constexpr Format json_output{.name = "json", .description = "Write the buckets, totals and lists for scripts"};
constexpr Format html_output{.name = "html",
                             .description = "Write a page with the histogram as a chart",
                             .write_folder = write_html,
                             .check_folder = locstats::check_page_folder};

struct Request {
    fs::path program;
    std::optional<std::string> other;
    std::vector<fs::path> inputs;
    locstats::Options options;
    OutputOptions outputs;
};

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
            write_report(path, locstats::as_json(builds, request.options));
        } else {
            write_report(path, locstats::as_text(builds, request.options));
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
    add_output_option(command, "-o,--output", text_output, request->outputs);
    add_output_option(command, "--json", json_output, request->outputs);
    add_output_option(command, "--html", html_output, request->outputs);

    return [request] {
        carry_out(*request);
        return 0;
    };
}

} // namespace emucov
