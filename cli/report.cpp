#include "cli/commands.hpp"
#include "cli/reading_options.hpp"
#include "report/gates.hpp"

#include <memory>

namespace emucov {

Action set_up_report(CLI::App& command) {
    struct Options {
        std::vector<std::filesystem::path> inputs;
        SummaryChoice summary;
        OutputOptions outputs;
        Gates gates;
    };
    const auto options = std::make_shared<Options>();
    command.description("Merge profiles, print a summary and write reports");
    command.footer("Examples:\n"
                   "  emucov report --html coverage --fail-under-lines 90\n"
                   "  emucov report shard1 shard2 --binaries build --lcov coverage.info\n"
                   "  emucov report --function crc32");
    add_profile_arguments(command, options->inputs);
    add_summary_options(command, options->summary);
    add_output_options(command, options->outputs);
    add_gate(command, "--fail-under-lines", options->gates.lines, "Fail if less of the lines ran");
    add_gate(command, "--fail-under-branches", options->gates.branches, "Fail if less of the branch outcomes came up");
    add_gate(command, "--fail-under-functions", options->gates.functions, "Fail if less of the functions were entered");

    return [options] {
        const std::vector<std::filesystem::path> profiles = collect_profiles(options->inputs);
        check_outputs_writable(options->outputs);
        const Model model = load_model(profiles, options->outputs.model);
        present(model, options->outputs, options->summary);
        return status_after(failed_gates(model.totals, options->gates, model.notes));
    };
}

} // namespace emucov
