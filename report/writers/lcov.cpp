// lcov's tracefile, in a form that lcov 1.16 reads and that passes the consistency checks of lcov 2.

#include "report/append.hpp"
#include "report/formats.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <limits>

namespace emucov {
namespace {

/// lcov 1 ends a name at a comma.
std::string function_name(const Function& function) {
    std::string name = printable(function.symbol);
    std::ranges::replace(name, ',', ';');
    return name;
}

/// Without end lines, lcov 2 lets a function reach to the start of the next. One that was never called and is nested
/// in another then takes over lines that ran, which lcov rejects.
bool guessed_end_takes_hit_lines(const SourceFile& file, const Function& function) {
    const auto next = std::ranges::upper_bound(file.functions, function.line, {}, &Function::line);
    const std::uint32_t limit = next != file.functions.end() ? next->line : std::numeric_limits<std::uint32_t>::max();
    const auto first = std::ranges::upper_bound(file.lines, function.end_line, {}, &Line::number);
    const auto last = std::ranges::lower_bound(first, file.lines.end(), limit, {}, &Line::number);
    return std::any_of(first, last, [](const Line& line) { return line.counted && line.count != 0; });
}

void append_functions(std::string& out, const SourceFile& file, const ReportOptions& options) {
    std::string counts;
    for (const Function& function : file.functions) {
        const std::string name = function_name(function);
        const std::uint32_t end_line = std::max(function.line, function.end_line);
        if (options.lcov_end_lines) {
            append(out, "FN:{},{},{}\n", function.line, end_line, name);
        } else if (function.count == 0 && guessed_end_takes_hit_lines(file, function)) {
            // lcov 1 takes the end line for the name. With no FNDA record it still counts one missed function.
            append(out, "FN:{},{},{}\n", function.line, end_line, name);
            continue;
        } else {
            append(out, "FN:{},{}\n", function.line, name);
        }
        append(counts, "FNDA:{},{}\n", function.count, name);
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
