// lcov's tracefile, in a form that lcov 1.16 reads and that passes the consistency checks of lcov 2.

#include "report/append.hpp"
#include "report/formats.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <limits>

namespace emucov {
namespace {

constexpr std::uint32_t no_line = std::numeric_limits<std::uint32_t>::max();

/// A function as lcov is told of it.
struct FunctionRecord {
    const Function* function = nullptr;
    std::uint32_t end_line = 0;
    bool is_lambda = false;
    bool called = false; ///< It, or another that starts on its line.
    /// For one that was never called, the first line after its own first that ran; otherwise no_line.
    std::uint32_t next_hit_line = no_line;
};

bool ran(const Line& line) {
    return line.counted && line.count != 0;
}

std::vector<FunctionRecord> function_records(const SourceFile& file) {
    std::vector<std::uint32_t> hit_lines;
    for (const Line& line : file.lines | std::views::filter(ran)) {
        hit_lines.push_back(line.number);
    }
    hit_lines.push_back(no_line);

    std::vector<FunctionRecord> records;
    std::uint32_t enclosing_end = 0;
    // Functions that start on one line are one function to lcov 2.
    for (auto first = file.functions.begin(); first != file.functions.end();) {
        const std::uint32_t line = first->line;
        const std::span group(first, std::ranges::upper_bound(first, file.functions.end(), line, {}, &Function::line));
        const bool called = std::ranges::any_of(group, [](const Function& each) { return each.count != 0; });
        const bool is_nested = line <= enclosing_end;
        const bool line_ran_without_it = !called && std::ranges::binary_search(hit_lines, line);
        const std::uint32_t next_hit_line = called ? no_line : *std::ranges::upper_bound(hit_lines, line);
        const std::uint32_t end_line =
            std::max(line, std::ranges::max_element(group, {}, &Function::end_line)->end_line);
        for (const Function& function : group) {
            const bool is_call_operator = function.name.find("operator()") != std::string::npos;
            records.push_back({.function = &function,
                               .end_line = std::min(end_line, next_hit_line - 1),
                               .is_lambda = (is_nested && is_call_operator) || line_ran_without_it,
                               .called = called,
                               .next_hit_line = next_hit_line});
        }
        enclosing_end = std::max(enclosing_end, end_line);
        first += std::ssize(group);
    }
    return records;
}

/// lcov 1 ends a name at a comma. lcov 2 lets a function's first line run without it only if its name has "{lambda(".
std::string name_of(const FunctionRecord& record) {
    std::string name = printable(record.function->symbol);
    std::ranges::replace(name, ',', ';');
    return record.is_lambda ? name + " {lambda()}" : name;
}

/// With no end line, lcov 2 lets the first of these functions reach to the start of the next. It rejects the guess if
/// the function was never called and so takes over lines that ran, as a nested one does, or gets no lines at all.
bool needs_end_line(const SourceFile& file, std::span<const FunctionRecord> records) {
    const FunctionRecord& record = records.front();
    if (record.called || record.is_lambda) {
        return false;
    }
    const std::uint32_t start = record.function->line;
    const auto next = std::ranges::find_if(
        records, [&](const FunctionRecord& other) { return !other.is_lambda && other.function->line > start; });
    const std::uint32_t limit = next != records.end() ? next->function->line : no_line;
    const auto first_line = std::ranges::find_if(std::ranges::lower_bound(file.lines, start, {}, &Line::number),
                                                 file.lines.end(), &Line::counted);
    return record.next_hit_line < limit || (first_line != file.lines.end() && first_line->number >= limit);
}

void append_functions(std::string& out, const SourceFile& file, const ReportOptions& options) {
    const std::vector<FunctionRecord> records = function_records(file);
    std::string counts;
    for (auto record = records.begin(); record != records.end(); ++record) {
        const Function& function = *record->function;
        const bool needs_end = needs_end_line(file, {record, records.end()});
        if (options.lcov_end_lines || needs_end) {
            append(out, "FN:{},{},{}\n", function.line, record->end_line, name_of(*record));
        } else {
            append(out, "FN:{},{}\n", function.line, name_of(*record));
        }
        // lcov 1 takes an end line for the name. With no FNDA record it still counts one missed function.
        if (options.lcov_end_lines || !needs_end) {
            append(counts, "FNDA:{},{}\n", function.count, name_of(*record));
        }
    }
    append(out, "{}FNF:{}\nFNH:{}\n", counts, file.totals.functions.total, file.totals.functions.covered);
}

void append_branches(std::string& out, const SourceFile& file) {
    Ratio written;
    for (const Line& line : file.counted_lines()) {
        std::size_t block = 0;
        for (const Branch& branch : line.branches) {
            const bool reached = branch.reached();
            for (std::size_t outcome = 0; outcome < branch.outcomes.size(); ++outcome) {
                append(out, "BRDA:{},{},{},{}\n", line.number, block, outcome,
                       reached ? std::to_string(branch.outcomes[outcome]) : "-");
            }
            ++block;
        }
        const Ratio ratio = line.branch_ratio();
        written += ratio;
        // lcov 2 rejects a line that ran while none of its branches did. Leaving them out would hide what was missed,
        // so the way that the line did take becomes one more outcome.
        if (line.count != 0 && ratio.total != 0 && ratio.covered == 0) {
            append(out, "BRDA:{},{},0,{}\n", line.number, block, line.count);
            written.add(true);
        }
    }
    append(out, "BRF:{}\nBRH:{}\n", written.total, written.covered);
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
        for (const Line& line : file.counted_lines()) {
            append(out, "DA:{},{}\n", line.number, line.count);
        }
        append(out, "LF:{}\nLH:{}\nend_of_record\n", file.totals.lines.total, file.totals.lines.covered);
    }
    return out;
}

} // namespace emucov
