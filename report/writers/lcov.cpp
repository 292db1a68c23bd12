// lcov's tracefile, in a form that lcov 1.16 reads and that passes the consistency checks of lcov 2.

#include "report/analysis/figures.hpp"
#include "report/append.hpp"
#include "report/formats.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <cctype>
#include <limits>
#include <map>

namespace emucov {
namespace {

constexpr std::uint32_t no_line = std::numeric_limits<std::uint32_t>::max();

/// A function as it is written in the tracefile.
struct FunctionRecord {
    const Function* function = nullptr;
    std::uint32_t line = 0;
    std::uint32_t end_line = 0;
    bool is_lambda = false;
    /// If no function that starts on its line was called, this is the first later line that ran; otherwise no_line.
    std::uint32_t next_hit_line = no_line;
};

/// genhtml 2 rejects a function that starts on a line without a count, such as its name's line above the brace.
std::vector<FunctionRecord> place_on_counted_lines(const SourceFile& file) {
    std::vector<std::uint32_t> counted;
    std::ranges::transform(file.counted_lines(), std::back_inserter(counted), &Line::number);
    std::vector<FunctionRecord> records;
    for (const Function& function : file.functions) {
        const std::uint32_t line = *std::ranges::lower_bound(counted, std::min(function.line, counted.back()));
        records.push_back({.function = &function, .line = line, .end_line = std::max(line, function.end_line)});
    }
    return records;
}

std::vector<FunctionRecord> function_records(const SourceFile& file) {
    std::vector<std::uint32_t> hit_lines;
    for (const Line& line : file.counted_lines()) {
        if (line.count != 0) {
            hit_lines.push_back(line.number);
        }
    }
    hit_lines.push_back(no_line);

    std::vector<FunctionRecord> records = place_on_counted_lines(file);
    std::uint32_t enclosing_end = 0;
    // Functions that start on one line are one function to lcov 2.
    for (auto first = records.begin(); first != records.end();) {
        const std::uint32_t line = first->line;
        const std::span group(first, std::ranges::upper_bound(first, records.end(), line, {}, &FunctionRecord::line));
        const bool called =
            std::ranges::any_of(group, [](const FunctionRecord& each) { return each.function->count != 0; });
        const bool line_ran_without_it = !called && std::ranges::binary_search(hit_lines, line);
        const std::uint32_t end_line = std::ranges::max(group, {}, &FunctionRecord::end_line).end_line;
        for (FunctionRecord& record : group) {
            const bool is_call_operator = record.function->name.find("operator()") != std::string::npos;
            record.is_lambda = (line <= enclosing_end && is_call_operator) || line_ran_without_it;
            record.next_hit_line = called ? no_line : *std::ranges::upper_bound(hit_lines, line);
            record.end_line = std::min(end_line, record.next_hit_line - 1);
        }
        enclosing_end = std::max(enclosing_end, end_line);
        first += std::ssize(group);
    }
    return records;
}

/// lcov 1 ends a name at a comma. lcov 2 rejects a function that was never called although its first line ran, unless
/// its name contains "{lambda(".
std::string name_of(const FunctionRecord& record) {
    std::string name = printable(record.function->symbol);
    std::ranges::replace(name, ',', ';');
    return record.is_lambda ? name + " {lambda()}" : name;
}

/// Whether the first of these functions needs its end line. Without one, lcov 2 assumes that a function reaches to the
/// start of the next. A nested function that was never called would then own lines that ran, which lcov rejects.
bool needs_end_line(std::span<const FunctionRecord> records) {
    const FunctionRecord& record = records.front();
    if (record.next_hit_line == no_line || record.is_lambda) {
        return false;
    }
    const auto next = std::ranges::find_if(
        records, [&](const FunctionRecord& other) { return !other.is_lambda && other.line > record.line; });
    return next == records.end() || record.next_hit_line < next->line;
}

void append_functions(std::string& out, const SourceFile& file, const ReportOptions& options) {
    const std::vector<FunctionRecord> records = function_records(file);
    std::string counts;
    for (auto record = records.begin(); record != records.end(); ++record) {
        const bool needs_end = needs_end_line({record, records.end()});
        if (options.lcov_end_lines || needs_end) {
            append(out, "FN:{},{},{}\n", record->line, record->end_line, name_of(*record));
        } else {
            append(out, "FN:{},{}\n", record->line, name_of(*record));
        }
        // lcov 1 takes an end line for the name. With no FNDA record it still counts one missed function.
        if (options.lcov_end_lines || !needs_end) {
            append(counts, "FNDA:{},{}\n", record->function->count, name_of(*record));
        }
    }
    append(out, "{}FNF:{}\nFNH:{}\n", counts, file.totals.functions.total, file.totals.functions.covered);
}

void append_branches(std::string& out, const SourceFile& file) {
    for (const Line& line : file.counted_lines()) {
        std::size_t block = 0;
        for (const Branch& branch : line.branches) {
            const bool reached = branch.reached();
            for (std::size_t outcome = 0; outcome < branch.outcomes.size(); ++outcome) {
                append(out, "BRDA:{},{},{},{}\n", line.number, block, outcome,
                       reached || branch.is_undecided(outcome) ? std::to_string(branch.outcomes[outcome]) : "-");
            }
            ++block;
        }
        const Ratio ratio = line.branch_ratio();
        // lcov 2.2 and later reject a line that ran while none of its branches did. Leaving them out would hide what
        // was missed, so the way that the line did take is written too. It has a name where the others have a number:
        // lcov 2 shows that name, and lcov 1 skips the record.
        if (line.count != 0 && ratio.total != 0 && ratio.covered == 0) {
            append(out, "BRDA:{},{},no branch reached,{}\n", line.number, block, line.count);
        }
    }
    append(out, "BRF:{}\nBRH:{}\n", file.totals.branches.total, file.totals.branches.covered);
}

/// lcov identifies a group of conditions by its line and size alone, so all decisions of a line make one group. It has
/// a record for each sense of a condition, as GCC counts them. An independence pair shows both senses at once.
void append_mcdc(std::string& out, const SourceFile& file) {
    for (const Line& line : file.counted_lines()) {
        const std::uint64_t group_size = mcdc_ratio(line).total;
        std::size_t index = 0;
        for (const Decision& decision : line.decisions) {
            for (const Decision::Condition& condition : decision.conditions) {
                for (const char sense : {'t', 'f'}) {
                    append(out, "MCDC:{},{},{},{:d},{},'{}' in '{}'\n", line.number, group_size, sense,
                           condition.covered, index, printable(condition.text), printable(decision.text));
                }
                ++index;
            }
        }
    }
    append(out, "MCF:{}\nMCH:{}\n", 2 * file.totals.mcdc.total, 2 * file.totals.mcdc.covered);
}

/// lcov allows only letters, digits and underscores in the name of a test.
std::string name_of(const TestResult& test) {
    std::string name = test.name;
    std::ranges::replace_if(name, [](unsigned char character) { return std::isalnum(character) == 0; }, '_');
    return name;
}

/// Adds a record for each test that ran some of the file. Readers add up all records of a file, so these have no totals
/// of their own, and the file's main record holds only the counts that are left.
void append_tests(std::string& out, const Model& model, const SourceFile& file) {
    std::map<std::uint32_t, std::string> records;
    for (const Line& line : file.counted_lines()) {
        for (const TestHit& hit : line.tests) {
            append(records[hit.test], "DA:{},{}\n", line.number, hit.count);
        }
    }
    for (const auto& [test, lines] : records) {
        append(out, "TN:{}\nSF:{}\n{}end_of_record\n", name_of(model.tests[test]), printable(file.path), lines);
    }
}

std::uint64_t count_outside_tests(const Line& line) {
    std::uint64_t count = line.count;
    for (const TestHit& hit : line.tests) {
        count -= std::min(count, hit.count);
    }
    return count;
}

} // namespace

std::string render_lcov(const Model& model, const ReportOptions& options) {
    std::string out;
    for (const SourceFile& file : model.files_in_scope()) {
        if (file.totals.lines.total == 0) {
            continue;
        }
        append(out, "TN:\nSF:{}\n", printable(file.path));
        append_functions(out, file, options);
        append_branches(out, file);
        if (options.lcov_mcdc) {
            append_mcdc(out, file);
        }
        for (const Line& line : file.counted_lines()) {
            append(out, "DA:{},{}\n", line.number, count_outside_tests(line));
        }
        append(out, "LF:{}\nLH:{}\nend_of_record\n", file.totals.lines.total, file.totals.lines.covered);
        append_tests(out, model, file);
    }
    return out;
}

} // namespace emucov
