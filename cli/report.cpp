#include "cli/commands.hpp"
#include "cli/reading_options.hpp"
#include "report/analysis/stack_limits.hpp"
#include "report/changes/change.hpp"
#include "report/gates.hpp"

#include <memory>

namespace emucov {

Action set_up_report(CLI::App& command) {
    struct Options {
        std::vector<std::filesystem::path> inputs;
        SummaryChoice summary;
        OutputOptions outputs;
        Gates gates;
        std::vector<StackLimit> stack_limits;
        std::optional<std::string> changed_since;
        std::optional<std::string> patch;
    };
    const auto options = std::make_shared<Options>();
    command.description("Merge profiles, print a summary and write reports");
    command.footer("Examples:\n"
                   "  emucov report --html coverage --fail-under-lines 90\n"
                   "  emucov report shard1 shard2 --binaries build --lcov coverage.info\n"
                   "  emucov report --changed-since origin/main --baseline build --fail-under-lines 100\n"
                   "  emucov report --function crc32");
    add_profile_arguments(command, options->inputs);
    add_summary_options(command, options->summary);
    command.add_option("--test", options->summary.options.tests, "Show the lines that a test ran, and its cost")
        ->type_name("GLOB")
        ->group("The summary");
    command.add_flag("--stacks", options->summary.options.stacks, "Show the deepest call chain of each stack")
        ->group("The summary");
    add_output_options(command, options->outputs);
    command
        .add_option(
            "--baseline", options->outputs.model.baselines,
            "Count the code of these objects, archives, programs or build folders too, as missed if it never ran")
        ->type_name("PATH")
        ->group("What reports count");
    const std::string changes = "Changed lines (the summary, the Markdown and the gates are about these alone)";
    command
        .add_option("--changed-since", options->changed_since,
                    "The lines changed since the branch left this Git commit")
        ->type_name("GIT-REF")
        ->group(changes);
    command.add_option("--changed", options->patch, "The lines that this unified diff adds")
        ->type_name("PATCH")
        ->group(changes)
        ->excludes("--changed-since");
    add_gate(command, "--fail-under-lines", options->gates.lines, "Fail if less of the lines ran");
    add_gate(command, "--fail-under-branches", options->gates.branches, "Fail if less of the branch outcomes came up");
    add_gate(command, "--fail-under-functions", options->gates.functions, "Fail if less of the functions were entered");
    add_gate(command, "--fail-under-instructions", options->gates.instructions, "Fail if less of the instructions ran");
    add_gate(command, "--fail-under-mcdc", options->gates.mcdc,
             "Fail if less of the conditions were shown to be independent");
    command
        .add_option_function<std::vector<std::string>>(
            "--max-stack",
            [options](const std::vector<std::string>& limits) {
                std::ranges::transform(limits, std::back_inserter(options->stack_limits), StackLimit::parse);
            },
            "Fail if any stack, or the one that is named, grew past this size")
        ->type_name("[NAME=]BYTES")
        ->group(command.get_option("--fail-under-lines")->get_group());

    return [options] {
        const std::vector<std::filesystem::path> profiles = collect_profiles(options->inputs);
        check_outputs_writable(options->outputs);
        const std::optional<Patch> patch = options->changed_since ? patch_since(*options->changed_since)
                                           : options->patch       ? std::optional(read_patch(*options->patch))
                                                                  : std::nullopt;
        const Model model = load_model(profiles, options->outputs.model);
        const Change change = patch ? measure_change(model, *patch, options->outputs.model) : Change{};
        options->outputs.report.change = patch ? &change : nullptr;
        present(model, options->outputs, options->summary);
        std::vector<std::string> failures = failed_gates(model, options->gates, options->outputs.report.change);
        std::ranges::move(exceeded_limits(model, options->stack_limits), std::back_inserter(failures));
        return status_after(failures);
    };
}

} // namespace emucov
