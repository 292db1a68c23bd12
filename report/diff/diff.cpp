#include "report/diff/diff.hpp"

#include "report/analysis/figures.hpp"
#include "report/model/notes.hpp"
#include "support/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <tuple>

namespace emucov {
namespace {

using Wide = __uint128_t;

struct FunctionChange {
    std::string name;
    std::optional<SavedFigures> before;
    std::optional<SavedFigures> after;
};

std::uint64_t distance(std::uint64_t left, std::uint64_t right) {
    return left > right ? left - right : right - left;
}

auto magnitude(const FunctionChange& change) {
    const SavedFigures before = change.before.value_or(SavedFigures{});
    const SavedFigures after = change.after.value_or(SavedFigures{});
    return std::tuple(distance(before.instructions, after.instructions), distance(before.bytes, after.bytes),
                      distance(before.lines.missed(), after.lines.missed()),
                      distance(before.branches.missed(), after.branches.missed()));
}

/// A function is listed only if a figure that the table shows has changed.
SavedFigures shown_figures(const std::optional<SavedFigures>& saved) {
    SavedFigures figures = saved.value_or(SavedFigures{});
    figures.lines.undecided = 0;
    figures.branches.undecided = 0;
    return figures;
}

/// A name that is unique in both reports is one function, even if its file has moved.
std::vector<FunctionChange> changed_functions(const SavedReport& before, const SavedReport& after) {
    const auto is_ambiguous = [&](const std::string& name) {
        return (before.functions.contains(name) && before.functions.at(name).size() > 1) ||
               (after.functions.contains(name) && after.functions.at(name).size() > 1);
    };
    std::map<std::string, FunctionChange> by_name;
    for (const auto& [report, side] :
         {std::pair(&before, &FunctionChange::before), std::pair(&after, &FunctionChange::after)}) {
        for (const auto& [name, files] : report->functions) {
            for (const auto& [file, figures] : files) {
                const std::string label =
                    is_ambiguous(name) && !file.empty() ? fmt::format("{} ({})", name, file) : name;
                by_name[label].name = label;
                by_name[label].*side = figures;
            }
        }
    }
    std::vector<FunctionChange> changes;
    std::ranges::copy_if(by_name | std::views::values, std::back_inserter(changes), [](const FunctionChange& change) {
        return shown_figures(change.before) != shown_figures(change.after);
    });
    std::ranges::stable_sort(changes, std::greater{}, magnitude);
    return changes;
}

std::string difference(std::uint64_t before, std::uint64_t after) {
    return before == after ? "0" : (after > before ? "+" : "-") + with_commas(distance(before, after));
}

/// A change that is too small to show still has its sign.
std::string relative_difference(std::uint64_t before, std::uint64_t after) {
    if (before == after || before == 0) {
        return "";
    }
    return fmt::format("{}{:.2f}%", after > before ? '+' : '-',
                       100 * static_cast<double>(distance(before, after)) / static_cast<double>(before));
}

double share_of(Ratio ratio) {
    return static_cast<double>(ratio.covered) / static_cast<double>(ratio.total);
}

std::string points(Ratio before, Ratio after) {
    if (before.total == 0 || after.total == 0) {
        return "";
    }
    const double change = 100 * (share_of(after) - share_of(before));
    return change == 0 ? "0" : fmt::format("{:+.2f} points", change);
}

std::string transition(Ratio before, Ratio after) {
    const auto text = [](Ratio ratio) { return ratio.total == 0 ? "-" : fraction(ratio); };
    return text(before) == text(after) ? "" : fmt::format("{} to {}", text(before), text(after));
}

const char* cost_name(const SavedReport& report) {
    return report.is_static ? "DIr" : "Ir";
}

Table totals_table(const SavedReport& before, const SavedReport& after) {
    Table table{.columns = {{"Total", Column::Kind::Words}, {"Old"}, {"New"}, {"Change"}, {""}}};
    const auto add_count = [&](const char* name, std::uint64_t from, std::uint64_t to) {
        table.rows.push_back(
            {name, with_commas(from), with_commas(to), difference(from, to), relative_difference(from, to)});
    };
    const auto add_ratio = [&](const char* name, Ratio from, Ratio to) {
        if (after.is_static) {
            add_count(name, from.total, to.total);
        } else {
            table.rows.push_back({name, fmt::format("{} {:>6}", fraction(from), percent(from)),
                                  fmt::format("{} {:>6}", fraction(to), percent(to)), points(from, to), ""});
        }
    };
    add_count(cost_name(after), before.whole.instructions, after.whole.instructions);
    add_count("Bytes read and written", before.whole.bytes, after.whole.bytes);
    add_ratio("Lines", before.whole.lines, after.whole.lines);
    add_ratio("Branches", before.whole.branches, after.whole.branches);
    add_ratio("Functions", before.entered_functions, after.entered_functions);
    if (before.whole.lines.undecided + after.whole.lines.undecided != 0) {
        add_count("Undecided lines", before.whole.lines.undecided, after.whole.lines.undecided);
    }
    return table;
}

std::vector<std::string> change_row(const FunctionChange& change) {
    const SavedFigures before = change.before.value_or(SavedFigures{});
    const SavedFigures after = change.after.value_or(SavedFigures{});
    const std::string relative = !change.before  ? "new"
                                 : !change.after ? "gone"
                                                 : relative_difference(before.instructions, after.instructions);
    return {difference(before.instructions, after.instructions),
            relative,
            with_commas(before.instructions),
            with_commas(after.instructions),
            difference(before.bytes, after.bytes),
            transition(before.lines, after.lines),
            transition(before.branches, after.branches),
            change.name};
}

bool grew_past(std::uint64_t before, std::uint64_t after, const Percentage& limit) {
    return after > before && Wide{after - before} * Percentage::units_in_whole > Wide{before} * limit.units;
}

/// A ratio of 0 to 0 counts as 100%.
bool fell_past(Ratio before, Ratio after, const Percentage& limit) {
    before = before.total != 0 ? before : Ratio{1, 1};
    after = after.total != 0 ? after : Ratio{1, 1};
    return Wide{before.covered} * after.total * Percentage::units_in_whole >
           (Wide{after.covered} * Percentage::units_in_whole + Wide{limit.units} * after.total) * before.total;
}

std::vector<std::string> collected_parts(const SavedReport& report) {
    std::vector<std::string> parts;
    std::ranges::copy_if(report.settings, std::back_inserter(parts),
                         [](const std::string& setting) { return setting.starts_with("--toggle-collect"); });
    return parts;
}

/// Why the two reports measure different things, so that a fall in cost or a rise in coverage would prove nothing.
std::optional<std::string> why_incomparable(const SavedReport& before, const SavedReport& after) {
    if (collected_parts(before) != collected_parts(after)) {
        return "the two reports were recorded with different --toggle-collect options";
    }
    if (after.missing_binaries > before.missing_binaries) {
        return "a binary was missing when the new report was made";
    }
    return std::nullopt;
}

/// Why the coverage totals of the two reports do not mean the same. Their costs can still be compared.
std::optional<std::string> why_counted_differently(const SavedReport& before, const SavedReport& after) {
    if (before.version != after.version && (before.counts_source || after.counts_source)) {
        return fmt::format(
            "the two reports count differently: the {0} one has version 1 of the format, which counts the "
            "lines and branches of the machine code and not those of the source; write the {0} report "
            "again with this emucov",
            before.version == 1 ? "old" : "new");
    }
    std::vector<std::string> options;
    std::ranges::set_symmetric_difference(before.counting_options, after.counting_options, std::back_inserter(options));
    if (!options.empty()) {
        return "the two reports count differently: only one of them was made with " + name_some(options);
    }
    return std::nullopt;
}

void add_warnings(Document& document, const SavedReport& before, const SavedReport& after) {
    if (const auto reason = why_incomparable(before, after)) {
        document.paragraph(fmt::format("Warning: {}.", *reason));
    }
    if (const auto reason = why_counted_differently(before, after)) {
        document.paragraph(fmt::format("Warning: {}.", *reason));
    }
    if (before.profiles != after.profiles) {
        document.paragraph(fmt::format("Warning: the old report adds up {}, and the new one {}.",
                                       counted(before.profiles, "run"), with_commas(after.profiles)));
    }
    if (before.architectures != after.architectures) {
        document.paragraph("Warning: the two reports are of different architectures.");
    } else if (before.cpus != after.cpus && !before.cpus.empty() && !after.cpus.empty()) {
        document.paragraph(fmt::format("Warning: the old report was recorded on the CPU {}, and the new one on {}.",
                                       fmt::join(before.cpus, " and "), fmt::join(after.cpus, " and ")));
    }
}

} // namespace

std::string render_diff(const SavedReport& before, const SavedReport& after, Document::Style style, std::size_t top) {
    Document document(style);
    add_warnings(document, before, after);
    document.table(totals_table(before, after));
    const std::vector<FunctionChange> changes = changed_functions(before, after);
    if (changes.empty()) {
        document.paragraph("No function changed.");
        return document.text();
    }
    const char* cost = cost_name(after);
    Table table{.columns = {{fmt::format("{} change", cost)},
                            {""},
                            {fmt::format("Old {}", cost)},
                            {fmt::format("New {}", cost)},
                            {"Bytes change"},
                            {"Lines"},
                            {"Branches"},
                            {"Function", Column::Kind::Symbol}}};
    std::ranges::transform(std::span(changes).first(rows_shown(changes.size(), top)), std::back_inserter(table.rows),
                           change_row);
    document.heading("Functions, largest change first");
    document.table(table);
    document.left_out(changes.size() - table.rows.size(), "function");
    return document.text();
}

std::vector<std::string> failed_gates(const SavedReport& before, const SavedReport& after, const DiffGates& gates) {
    const auto reason = why_incomparable(before, after);
    if (reason && (gates.instructions || gates.bytes || gates.coverage)) {
        return {"the change cannot be judged: " + *reason};
    }
    std::vector<std::string> failures;
    const auto check_growth = [&](std::string_view what, std::uint64_t from, std::uint64_t to,
                                  const std::optional<Percentage>& limit) {
        if (limit && after.whole.instructions == 0) {
            failures.push_back(fmt::format("{} cannot be judged: the new report counts no instruction", what));
        } else if (limit && grew_past(from, to, *limit)) {
            failures.push_back(fmt::format("{} rose from {} to {}, by more than {}", what, with_commas(from),
                                           with_commas(to), limit->text));
        }
    };
    const auto check_coverage = [&](std::string_view what, Ratio from, Ratio to) {
        if (fell_past(from, to, *gates.coverage)) {
            failures.push_back(fmt::format("{} coverage fell from {} ({}) to {} ({}), by more than {}", what,
                                           percent(from), fraction(from), percent(to), fraction(to),
                                           gates.coverage->text));
        }
    };
    check_growth(cost_name(after), before.whole.instructions, after.whole.instructions, gates.instructions);
    check_growth("memory traffic", before.whole.bytes, after.whole.bytes, gates.bytes);
    if (gates.coverage && (after.is_static || after.whole.lines.total == 0)) {
        failures.emplace_back("coverage cannot be judged: the new report has none");
    } else if (const auto cause = why_counted_differently(before, after); cause && gates.coverage) {
        failures.push_back("coverage cannot be judged: " + *cause);
    } else if (gates.coverage) {
        check_coverage("line", before.whole.lines, after.whole.lines);
        check_coverage("branch", before.whole.branches, after.whole.branches);
        for (const std::string& gap : after.gaps) {
            failures.push_back("coverage cannot be judged on part of the code: " + printable(gap));
        }
    }
    return failures;
}

} // namespace emucov
