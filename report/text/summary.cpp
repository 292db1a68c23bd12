#include "report/text/summary.hpp"

#include "loader/function_pattern.hpp"
#include "report/analysis/call_graph.hpp"
#include "report/analysis/events.hpp"
#include "report/analysis/figures.hpp"
#include "report/analysis/listing.hpp"
#include "report/analysis/wording.hpp"
#include "report/model/source_text.hpp"
#include "report/text/stack_tables.hpp"
#include "report/text/tables.hpp"
#include "report/text/test_tables.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <charconv>

namespace emucov {
namespace {

std::string facts_sentence(const Facts& facts) {
    return fmt::format("The binary has {} (DIr): {} integer (DInt), {} floating-point (DFp). Run once each, they read "
                       "{} (MrSize) and write {} (MwSize).",
                       counted(facts.instructions, "instruction"), with_commas(facts.integer),
                       with_commas(facts.floating), counted(facts.read_size, "byte"), with_commas(facts.write_size));
}

void add_hottest(Document& document, const Model& model, const ReportOptions& report, std::size_t top) {
    const std::vector<std::uint32_t> hottest = hottest_routines(model);
    if (!hottest.empty()) {
        document.heading(is_static(model) ? "Largest functions" : "Hottest functions");
        add_routines(document, model, hottest, top);
        add_estimates(document, model, hottest, top, report.clock_rate);
    }
    document.paragraph(is_static(model) ? facts_sentence(facts_of(model)) : cost_sentence(model.cost));
}

void add_neighbours(Document& document, const Model& model, std::string_view heading,
                    const std::vector<CallGraph::Neighbour>& neighbours, std::size_t top) {
    if (neighbours.empty()) {
        return;
    }
    Table table{
        .columns = {{"Calls"}, {"Inclusive Ir"}, {"Function", Column::Kind::Symbol}, {"Where", Column::Kind::Name}}};
    for (const CallGraph::Neighbour& each : std::span(neighbours).first(rows_shown(neighbours.size(), top))) {
        const Routine& routine = model.routines[each.routine];
        table.rows.push_back({with_commas(each.calls), with_commas(each.ir), routine.name, place_of(model, routine)});
    }
    document.heading(heading);
    document.table(table);
    document.left_out(neighbours.size() - table.rows.size(), "function");
}

void add_part(Document& document, const Model& model, std::span<const InstructionRef> instructions, std::size_t top) {
    MixCounter counter(model);
    const Mix mix = counter.of(instructions);
    if (!is_static(model)) {
        document.paragraph(cost_sentence(mix.cost));
    }
    if (!instructions.empty()) {
        add_mix(document, model, mix, top);
    }
}

/// The instructions on a function's lines that lie in routines which are defined elsewhere.
void list_inlined(const Model& model, const SourceFile& file, const Function& function,
                  std::vector<InstructionRef>& list) {
    const auto is_inlined = [&](InstructionRef ref) {
        const Routine& holder = model.routines[model.instruction(ref).routine];
        return holder.file == no_index || &model.files[holder.file] != &file || holder.line < function.line ||
               holder.line > std::max(function.line, function.end_line) || function.routines.empty();
    };
    for (const Line& line : lines_of(file, function)) {
        std::ranges::copy_if(line.instructions, std::back_inserter(list), is_inlined);
    }
}

/// The inlined copies of the functions that a pattern names, each instruction once. Empty if it names none.
std::optional<std::vector<InstructionRef>> inlined_instructions(const Model& model, const std::string& pattern) {
    std::optional<std::vector<InstructionRef>> instructions;
    for (const SourceFile& file : model.files_in_scope()) {
        for (const Function& function : file.functions) {
            if (names_function(pattern, function.name, function.symbol)) {
                list_inlined(model, file, function, instructions ? *instructions : instructions.emplace());
            }
        }
    }
    if (instructions) {
        std::ranges::sort(*instructions);
        instructions->erase(std::ranges::unique(*instructions).begin(), instructions->end());
    }
    return instructions;
}

void add_function(Document& document, const Model& model, const ReportOptions& report, const std::string& pattern,
                  std::size_t top) {
    std::vector<std::uint32_t> routines;
    std::vector<InstructionRef> instructions;
    for (std::uint32_t index = 0; index < model.routines.size(); ++index) {
        const Routine& routine = model.routines[index];
        if (is_reported(model, routine) && names_function(pattern, routine.name, routine.symbol)) {
            routines.push_back(index);
            list_instructions(routine, instructions);
        }
    }
    const auto inlined = inlined_instructions(model, pattern);
    if (routines.empty()) {
        if (!inlined) {
            fail("no function that ran or is in scope is named '{}'", printable(pattern));
        }
        document.heading(
            fmt::format("Function {}, {}", pattern, inlined->empty() ? "without code" : "inlined everywhere"));
        add_part(document, model, *inlined, top);
        return;
    }
    std::uint64_t inlined_ir = 0;
    for (const InstructionRef ref : inlined.value_or(std::vector<InstructionRef>{})) {
        if (!std::ranges::binary_search(routines, model.instruction(ref).routine)) {
            inlined_ir += model.execution(ref).cost.instructions;
            instructions.push_back(ref);
        }
    }
    std::ranges::stable_sort(routines, std::greater{},
                             [&](std::uint32_t index) { return model.routines[index].self.instructions; });
    document.heading("Function " + pattern);
    add_routines(document, model, routines, 0);
    add_estimates(document, model, routines, 0, report.clock_rate);
    const CallGraph graph(model);
    for (const std::uint32_t index : std::span(routines).first(rows_shown(routines.size(), top))) {
        const Routine& routine = model.routines[index];
        const std::string name =
            routines.size() > 1 ? fmt::format("{} at {}", routine.name, place_of(model, routine)) : routine.name;
        add_neighbours(document, model, "Callers of " + name, graph.callers(index), top);
        add_neighbours(document, model, "Callees of " + name, graph.callees(index), top);
    }
    if (inlined_ir != 0) {
        document.paragraph(
            fmt::format("Inlined in other functions, its lines cost another {} Ir, which is included below.",
                        with_commas(inlined_ir)));
    }
    add_part(document, model, instructions, top);
}

const SourceFile& file_named(const Model& model, const std::string& name) {
    const std::string path = std::filesystem::absolute(name).lexically_normal();
    std::vector<const SourceFile*> found;
    for (const SourceFile& file : model.files_in_scope()) {
        if (file.path == path || file.name == name) {
            return file;
        }
        if (file.path.ends_with("/" + name)) {
            found.push_back(&file);
        }
    }
    if (found.empty()) {
        fail("no source in scope is named '{}'", printable(name));
    }
    if (found.size() > 1) {
        fail("'{}' could be {} or {}", printable(name), printable(found[0]->name), printable(found[1]->name));
    }
    return *found.front();
}

/// Says whether a line ran and why, and which outcomes of its branches and decisions came up.
void add_verdict(Document& document, const Line& line) {
    const std::string verdict = explain_verdict(line);
    std::vector<std::string> rows;
    if (!verdict.empty()) {
        rows.push_back(verdict);
    }
    for (const Branch& branch : line.branches) {
        if (branch.from_source()) {
            rows.push_back(explain_branch(branch));
        }
    }
    for (const Decision& decision : line.decisions) {
        std::ranges::move(explain_decision(decision), std::back_inserter(rows));
    }
    const std::string heading = !line.counted     ? "Not counted"
                                : line.count != 0 ? "Ran " + counted(line.count, "time")
                                : line.undecided  ? "Undecided"
                                                  : "Never ran";
    Table table{.columns = {{heading, Column::Kind::Words}}};
    for (std::string& row : rows) {
        table.rows.push_back({std::move(row)});
    }
    document.table(std::move(table));
}

void add_line(Document& document, const Model& model, const std::string& place, std::size_t top) {
    const std::size_t colon = place.rfind(':');
    const char* end = place.data() + place.size();
    std::uint32_t number = 0;
    if (colon == 0 || colon == std::string::npos || std::from_chars(place.data() + colon + 1, end, number).ptr != end ||
        number == 0) {
        fail("--line takes FILE:LINE, not '{}'", printable(place));
    }
    const SourceFile& file = file_named(model, place.substr(0, colon));
    const Line* line = file.find_line(number);
    if (line == nullptr) {
        fail("line {} of {} has no code", number, printable(file.name));
    }
    document.heading(fmt::format("Line {} of {}", number, file.name));
    if (!is_static(model)) {
        add_verdict(document, *line);
        add_tests_of_line(document, model, *line, top);
    }
    add_part(document, model, line->instructions, top);
}

/// Adds the lists of code that the totals leave out or count in another way.
void add_lists(Document& document, const Model& model, std::size_t top) {
    add_discarded(document, model, top);
    add_unparsed(document, model, top);
    add_exclusions(document, model, top);
}

std::string change_coverage_line(const Change& change) {
    return change.files.empty() ? "Coverage: no changed line has code" : coverage_line(change.totals);
}

} // namespace

std::string render_summary(const Model& model, const ReportOptions& report, const SummaryOptions& options) {
    Document document(Document::Style::Plain);
    for (const std::string& pattern : options.functions) {
        add_function(document, model, report, pattern, options.top);
    }
    for (const std::string& place : options.lines) {
        add_line(document, model, place, options.top);
    }
    for (const std::string& glob : options.tests) {
        add_named_tests(document, model, glob);
    }
    if (options.stacks) {
        add_stack_chains(document, model, options.top);
    }
    if (!document.text().empty()) {
        return document.text();
    }
    if (const Change* change = report.change) {
        add_changed_files(document, *change, 0, options.top == 0);
        add_tests_of_change(document, model, *change, options.top);
        add_verdict_notes(document, model, change->totals);
        document.paragraph(change_coverage_line(*change));
        return document.text();
    }
    add_files(document, model, 0, options.top == 0);
    add_lists(document, model, options.top);
    add_test_table(document, model, options.top);
    add_stack_table(document, model, options.top);
    add_hottest(document, model, report, options.top);
    if (options.mix) {
        MixCounter counter(model);
        add_mix(document, model, counter.of_program(), options.top);
    }
    if (!is_static(model)) {
        add_verdict_notes(document, model, model.totals);
        document.paragraph(coverage_line(model.totals));
    }
    return document.text();
}

std::string render_markdown(const Model& model, const ReportOptions& options) {
    // GitHub refuses a comment of more than 65,536 characters.
    constexpr std::size_t most_files = 100;
    constexpr std::size_t top = 10;
    Document document(Document::Style::Markdown);
    document.title(valid_utf8(options.title.empty() ? default_title(model) : options.title));
    if (!is_static(model)) {
        const Change* change = options.change;
        document.paragraph(change != nullptr ? change_coverage_line(*change) : coverage_line(model.totals));
        add_verdict_notes(document, model, change != nullptr ? change->totals : model.totals);
    }
    for (const Note& note : std::span(model.notes).first(rows_shown(model.notes.size(), top))) {
        document.paragraph("Warning: " + note.text);
    }
    document.left_out(model.notes.size() - rows_shown(model.notes.size(), top), "warning");
    if (options.change != nullptr) {
        add_changed_files(document, *options.change, most_files, false);
        add_tests_of_change(document, model, *options.change, top);
        return document.text();
    }
    add_files(document, model, most_files, false);
    add_lists(document, model, top);
    add_test_table(document, model, top);
    add_stack_table(document, model, top);
    add_hottest(document, model, options, top);
    return document.text();
}

} // namespace emucov
