#include "report/text/test_tables.hpp"

#include "report/analysis/figures.hpp"
#include "report/text/tables.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

#include <fmt/ranges.h>
#include <fnmatch.h>

#include <algorithm>
#include <map>
#include <numeric>

namespace emucov {
namespace {

/// Adds a table of tests with a number for each, the highest first.
void add_ranked(Document& document, const Model& model, std::string heading, std::vector<TestHit> hits,
                std::size_t top) {
    std::ranges::stable_sort(hits, std::greater{}, &TestHit::count);
    Table table{.columns = {{std::move(heading)}, {"Test", Column::Kind::Name}}};
    for (const TestHit& hit : std::span(hits).first(rows_shown(hits.size(), top))) {
        table.rows.push_back({with_commas(hit.count), model.tests[hit.test].name});
    }
    const std::size_t left_out = hits.size() - table.rows.size();
    document.table(std::move(table));
    document.left_out(left_out, "test");
}

/// The runs of counted lines that have a property, as in "7, 12-15".
std::string ranges_where(const SourceFile& file, const auto& is_wanted) {
    std::vector<std::string> ranges;
    const Line* first = nullptr;
    for (const Line& line : file.counted_lines()) {
        if (!is_wanted(line)) {
            first = nullptr;
        } else if (first == nullptr) {
            first = &line;
            ranges.push_back(std::to_string(line.number));
        } else {
            ranges.back() = fmt::format("{}-{}", first->number, line.number);
        }
    }
    return fmt::format("{}", fmt::join(ranges, ", "));
}

void add_test(Document& document, const Model& model, std::uint32_t index) {
    const TestResult& test = model.tests[index];
    const auto ran = [&](const Line& line) {
        return std::ranges::binary_search(line.tests, index, {}, &TestHit::test);
    };
    Table table{.columns = {{"File", Column::Kind::Name},
                            {"Only this test", Column::Kind::Words},
                            {"Other tests too", Column::Kind::Words}}};
    for (const SourceFile& file : model.files_in_scope()) {
        const std::string own =
            ranges_where(file, [&](const Line& line) { return ran(line) && line.tests.size() == 1; });
        const std::string shared =
            ranges_where(file, [&](const Line& line) { return ran(line) && line.tests.size() > 1; });
        if (!own.empty() || !shared.empty()) {
            table.rows.push_back({file.name, own.empty() ? "-" : own, shared.empty() ? "-" : shared});
        }
    }
    document.heading("Test " + test.name);
    if (!table.rows.empty()) {
        document.table(std::move(table));
    }
    document.paragraph(fmt::format("In {} it ran {}, of which no other test ran {}. {}", counted(test.runs, "run"),
                                   counted(test.lines, "line"), with_commas(test.own_lines), cost_sentence(test.cost)));
}

} // namespace

void add_test_table(Document& document, const Model& model, std::size_t top) {
    if (model.tests.empty()) {
        return;
    }
    std::vector<std::uint32_t> order(model.tests.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater{},
                             [&](std::uint32_t test) { return model.tests[test].cost.instructions; });
    Table table{.columns = {{"Lines"}, {"Alone"}, {"Ir"}, {"Test", Column::Kind::Name}}};
    for (const std::uint32_t index : std::span(order).first(rows_shown(order.size(), top))) {
        const TestResult& test = model.tests[index];
        table.rows.push_back(
            {with_commas(test.lines), with_commas(test.own_lines), with_commas(test.cost.instructions), test.name});
    }
    const std::size_t left_out = order.size() - table.rows.size();
    document.heading("Tests (Alone counts the lines that no other test ran)");
    document.table(std::move(table));
    document.left_out(left_out, "test");
}

void add_tests_of_line(Document& document, const Model& model, const Line& line, std::size_t top) {
    if (!line.tests.empty()) {
        add_ranked(document, model, "Times", line.tests, top);
    } else if (!model.tests.empty() && line.counted && line.count != 0) {
        document.paragraph("No test is known to have run it.");
    }
}

void add_tests_of_change(Document& document, const Model& model, const Change& change, std::size_t top) {
    if (model.tests.empty() || change.files.empty()) {
        return;
    }
    std::map<std::uint32_t, std::uint64_t> lines;
    for (const ChangedFile& file : change.files) {
        for (const Line* line : file.lines) {
            for (const TestHit& hit : line->tests) {
                ++lines[hit.test];
            }
        }
    }
    if (lines.empty()) {
        document.paragraph("No test reaches the changed lines.");
        return;
    }
    std::vector<TestHit> hits;
    hits.reserve(lines.size());
    for (const auto& [test, count] : lines) {
        hits.push_back({test, count});
    }
    document.heading("Tests that reach the changed lines");
    add_ranked(document, model, "Lines", std::move(hits), top);
}

void add_named_tests(Document& document, const Model& model, const std::string& glob) {
    if (model.tests.empty()) {
        fail("--test needs profiles from `emucov run --tests` or `--test-name`");
    }
    bool found = false;
    for (std::uint32_t index = 0; index < model.tests.size(); ++index) {
        if (const std::string& name = model.tests[index].name;
            name == glob || fnmatch(glob.c_str(), name.c_str(), 0) == 0) {
            add_test(document, model, index);
            found = true;
        }
    }
    if (!found) {
        fail("no test is named '{}'", printable(glob));
    }
}

} // namespace emucov
