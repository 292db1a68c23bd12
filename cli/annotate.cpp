#include "report/text/annotate.hpp"

#include "cli/commands.hpp"
#include "cli/reading_options.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <set>

namespace emucov {
namespace {

bool wants_colour(const std::string& when) {
    const char* refusal = std::getenv("NO_COLOR");
    return when == "always" || (when == "auto" && isatty(STDOUT_FILENO) != 0 && (refusal == nullptr || *refusal == 0));
}

/// Users of other annotators expect to name a source file here, so the error tells them the option for that.
void refuse_sources(const std::vector<std::filesystem::path>& inputs) {
    static const std::set<std::string> extensions = {".c", ".cc", ".cpp", ".cxx", ".h", ".hpp", ".rs", ".s", ".S"};
    for (const std::filesystem::path& input : inputs) {
        if (extensions.contains(input.extension()) && !is_directory(input)) {
            fail("{0} is a source, not a profile; use `--source {0}`", printable(input.string()));
        }
    }
}

} // namespace

Action set_up_annotate(CLI::App& command) {
    struct Options {
        std::vector<std::filesystem::path> inputs;
        std::vector<std::string> sources;
        std::string colour = "auto";
        AnnotateOptions annotate;
        ModelOptions model;
    };
    const auto options = std::make_shared<Options>();
    command.description("Show source lines with their counts and the instructions that they executed");
    command.footer("In the Runs column, ##### marks a line that never ran, ????? one that is undecided, * one with\n"
                   "a branch outcome that never came up, and - one that is not counted.\n\n"
                   "Examples:\n"
                   "  emucov annotate --source ring.c\n"
                   "  emucov annotate --function ring_push --instructions");
    add_profile_arguments(command, options->inputs);
    command.add_option("-s,--source", options->sources, "Show these sources only")->type_name("GLOB");
    command.add_option("-f,--function", options->annotate.functions, "Show these functions only")->type_name("NAME");
    command.add_flag("-i,--instructions", options->annotate.instructions,
                     "Expand each line into addresses, operands, counts and outcomes");
    command.add_flag("--mcdc", options->annotate.decisions,
                     "Show each decision's test vectors, and those that MC/DC still needs");
    command.add_option("--color", options->colour, "Use colour: auto (the default), always or never")
        ->type_name("WHEN")
        ->check(CLI::IsMember({"auto", "always", "never"}).description(""));
    add_model_options(command, options->model);
    command.get_option("--source")->excludes("--include");

    return [options] {
        refuse_sources(options->inputs);
        if (!options->sources.empty()) {
            options->model.include = options->sources;
        }
        // A function that has no source and never ran can still be asked for by name.
        options->model.all_instructions = !options->annotate.functions.empty();
        options->annotate.sources_only = !options->sources.empty();
        options->annotate.colour = wants_colour(options->colour);
        annotate(load_model(collect_profiles(options->inputs), options->model), options->annotate, print);
        return 0;
    };
}

} // namespace emucov
