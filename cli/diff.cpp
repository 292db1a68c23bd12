#include "report/diff/diff.hpp"

#include "cli/commands.hpp"
#include "cli/reading_options.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

#include <memory>

namespace emucov {

Action set_up_diff(CLI::App& command) {
    struct Options {
        std::filesystem::path before;
        std::filesystem::path after;
        bool markdown = false;
        std::size_t top = 20;
        DiffGates gates;
    };
    const auto options = std::make_shared<Options>();
    command.description("Show what changed in cost and coverage between two JSON reports");
    command.footer("Examples:\n"
                   "  emucov diff main.json branch.json --threshold 1\n"
                   "  emucov diff main.json branch.json --markdown > comment.md");
    command.add_option("OLD.json", options->before, "From `emucov report --json`")->required()->type_name("");
    command.add_option("NEW.json", options->after, "The same, after the change")->required()->type_name("");
    command.add_flag("--markdown", options->markdown, "Print Markdown, for a pull request");
    command.add_option("--top", options->top, "How many functions to list (default: 20; 0 for all)")->type_name("N");
    add_gate(command, "--threshold,--max-ir-increase", options->gates.instructions, "Fail if total Ir rose by more",
             true);
    add_gate(command, "--max-bytes-increase", options->gates.bytes, "Fail if memory traffic rose by more", true);
    add_gate(command, "--max-coverage-drop", options->gates.coverage,
             "Fail if line or branch coverage fell by more points");

    return [options] {
        const SavedReport before = read_saved_report(options->before);
        const SavedReport after = read_saved_report(options->after);
        if (before.is_static != after.is_static) {
            fail("{} is from `emucov static` and cannot be compared with a run",
                 printable((before.is_static ? options->before : options->after).string()));
        }
        print(render_diff(before, after, options->markdown ? Document::Style::Markdown : Document::Style::Plain,
                          options->top));
        return status_after(failed_gates(before, after, options->gates));
    };
}

} // namespace emucov
