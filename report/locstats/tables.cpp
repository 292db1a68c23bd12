#include "report/locstats/tables.hpp"

#include "report/analysis/figures.hpp"
#include "report/append.hpp"
#include "report/model/source_paths.hpp"
#include "support/text.hpp"

#include <algorithm>

namespace emucov::locstats {
namespace {

std::string change_in_points(Ratio before, Ratio after) {
    const auto tenths = static_cast<double>(permille(after) - permille(before));
    return before.total == 0 || after.total == 0 ? "-" : fmt::format("{:+.1f}", tenths / 10);
}

/// A count, or a share.
struct Figure {
    const char* label = nullptr;
    std::uint64_t count = 0;
    std::optional<Ratio> share;
    bool show_fraction = false;

    [[nodiscard]] std::string value() const { return share ? percent(*share) : with_commas(count); }
    [[nodiscard]] std::string detail() const { return show_fraction && share->total != 0 ? fraction(*share) : ""; }
};

std::vector<Figure> histogram_figures(const Histogram& histogram) {
    return {{.label = "Variables", .count = histogram.variables},
            {.label = "Mean coverage per variable", .share = histogram.mean},
            {.label = "Scope bytes covered", .share = histogram.bytes, .show_fraction = true}};
}

std::vector<Figure> linked_figures(const Statistics& build, bool weighted) {
    std::vector<Figure> figures = histogram_figures(build.linked);
    const auto add_share = [&](const char* label, Ratio share) {
        figures.push_back({.label = label, .share = share, .show_fraction = true});
    };
    if (weighted) {
        add_share("Executed instructions covered", build.executed.value_or(Ratio{}));
    }
    const EntryValueCounts& counts = build.entry_values;
    figures.push_back({.label = "Entry-value locations", .count = counts.locations});
    add_share("Recoverable from some call", {counts.recoverable, counts.locations});
    add_share("Recoverable from every known call", {counts.always_recoverable, counts.locations});
    return figures;
}

Table figure_table(const char* heading, const std::vector<Figure>& first, const std::vector<Figure>& second,
                   bool compare) {
    const Column detail{"", Column::Kind::Words};
    Table table{.columns = {{heading, Column::Kind::Words}, {compare ? "A" : ""}, detail}};
    if (compare) {
        table.columns.insert(table.columns.end(), {Column{"B"}, detail, Column{"Change"}});
    }
    for (std::size_t index = 0; index < first.size(); ++index) {
        const Figure& before = first[index];
        const Figure& after = second[index];
        std::vector<std::string> row{before.label, before.value(), before.detail()};
        if (compare) {
            const bool fell = after.count < before.count;
            const std::string step = with_commas(fell ? before.count - after.count : after.count - before.count);
            row.push_back(after.value());
            row.push_back(after.detail());
            row.push_back(before.share ? change_in_points(*before.share, *after.share) : (fell ? "-" : "+") + step);
        }
        table.rows.push_back(std::move(row));
    }
    return table;
}

std::string place_of_loss(const Loss& loss, const std::string& here) {
    std::string file = loss.file;
    if (is_under(file, here)) {
        file = std::filesystem::path(file).lexically_relative(here);
    } else if (is_absolute_path(file) || file.starts_with("../")) {
        file = file_name_of(file);
    }
    return file.empty() ? "-" : fmt::format("{}:{}", file, loss.line);
}

std::string list_ranges(const std::vector<AddressRange>& ranges, std::size_t top) {
    std::vector<std::string> texts;
    texts.reserve(ranges.size());
    for (const AddressRange& range : ranges) {
        texts.push_back(fmt::format("{:#x}-{:#x}", range.begin, range.end));
    }
    return list_some(texts, top);
}

} // namespace

std::string title_of(Builds builds) {
    return builds.front().program + (builds.size() > 1 ? " (A) and " + builds.back().program + " (B)" : "");
}

std::string selection_of(const Options& options) {
    std::string text;
    for (const auto& [chosen, words] : {std::pair{options.only_variables, "local variables only"},
                                        std::pair{options.only_parameters, "parameters only"},
                                        std::pair{options.ignore_inlined, "without inlined copies"},
                                        std::pair{options.ignore_entry_values, "without entry values"}}) {
        if (chosen) {
            append(text, "{}{}", text.empty() ? "Counting " : ", ", words);
        }
    }
    return text;
}

Ratio share_of(const Statistics& build, std::size_t bucket) {
    return {build.llvm.samples[bucket], build.llvm.variables};
}

std::int64_t permille(Ratio ratio) {
    constexpr std::uint64_t scale = 1000;
    return ratio.total != 0 ? static_cast<std::int64_t>(scaled(ratio, scale)) : 0;
}

std::int64_t largest_share(Builds builds) {
    std::int64_t largest = 1;
    for (const Statistics& build : builds) {
        largest = std::max(largest, permille({std::ranges::max(build.llvm.samples), build.llvm.variables}));
    }
    return largest;
}

Table bucket_table(Builds builds, std::int64_t bar_width) {
    Table table{.columns = {{"Coverage", Column::Kind::Words}}};
    const std::int64_t largest = largest_share(builds);
    for (const char* name : bucket_names) {
        table.rows.emplace_back().emplace_back(name);
    }
    for (const Statistics& build : builds) {
        const std::string prefix = builds.size() == 1 ? "" : &build == builds.data() ? "A: " : "B: ";
        table.columns.push_back({prefix + "Samples"});
        table.columns.push_back({prefix + "Share"});
        if (bar_width != 0) {
            table.columns.push_back({"", Column::Kind::Words});
        }
        for (std::size_t bucket = 0; bucket < bucket_names.size(); ++bucket) {
            const Ratio share = share_of(build, bucket);
            table.rows[bucket].push_back(with_commas(share.covered));
            table.rows[bucket].push_back(percent(share));
            if (bar_width != 0) {
                const std::int64_t shortest = share.covered != 0 ? 1 : 0;
                table.rows[bucket].emplace_back(std::max(shortest, permille(share) * bar_width / largest), '#');
            }
        }
    }
    if (builds.size() > 1) {
        table.columns.push_back({"Change"});
        for (std::size_t bucket = 0; bucket < bucket_names.size(); ++bucket) {
            table.rows[bucket].push_back(change_in_points(share_of(builds[0], bucket), share_of(builds[1], bucket)));
        }
    }
    return table;
}

Table llvm_table(Builds builds) {
    return figure_table("By LLVM's rules", histogram_figures(builds.front().llvm),
                        histogram_figures(builds.back().llvm), builds.size() > 1);
}

Table linked_table(Builds builds) {
    const bool weighted = builds.front().executed || builds.back().executed;
    return figure_table("In linked code", linked_figures(builds.front(), weighted),
                        linked_figures(builds.back(), weighted), builds.size() > 1);
}

Table loss_table(const Statistics& build, bool functions, std::size_t most_ranges) {
    Table table;
    if (build.executed) {
        table.columns = {Column{"Lost Ir"}, Column{"Ir covered"}};
    }
    table.columns.insert(table.columns.end(), {Column{"Lost bytes"}, Column{"Covered"}, Column{"Samples"}});
    if (!functions) {
        table.columns.push_back({"Variable", Column::Kind::Name});
    }
    table.columns.insert(table.columns.end(),
                         {Column{"Function", Column::Kind::Symbol}, Column{"Where", Column::Kind::Words},
                          Column{"Lost at", Column::Kind::Name}});
    const std::string here = std::filesystem::current_path();
    for (const Loss& loss : (functions ? build.functions : build.variables).worst) {
        std::vector<std::string>& row = table.rows.emplace_back();
        const auto add_lost = [&](Ratio ratio) {
            row.push_back(with_commas(ratio.missed()));
            row.push_back(percent(ratio));
        };
        if (build.executed) {
            add_lost(loss.executed);
        }
        add_lost(loss.bytes);
        row.push_back(with_commas(loss.samples));
        row.push_back(loss.name);
        if (!functions) {
            row.push_back(loss.function);
        }
        row.push_back(place_of_loss(loss, here));
        row.push_back(list_ranges(loss.ranges, most_ranges));
    }
    return table;
}

std::string loss_heading(Builds builds, bool functions) {
    return fmt::format("Worst {}{}", functions ? "functions" : "variables", builds.size() > 1 ? " of A" : "");
}

std::string as_text(Builds builds, const Options& options) {
    constexpr std::int64_t room_for_bars = 40;
    constexpr std::size_t most_ranges = 2;
    Document document(Document::Style::Plain);
    document.title("Location coverage of " + title_of(builds));
    if (const std::string selection = selection_of(options); !selection.empty()) {
        document.paragraph(selection + '.');
    }
    document.table(bucket_table(builds, room_for_bars / static_cast<std::int64_t>(builds.size())));
    document.table(llvm_table(builds));
    document.table(linked_table(builds));
    for (const bool functions : {true, false}) {
        const Ranking& ranking = functions ? builds.front().functions : builds.front().variables;
        if (!ranking.worst.empty()) {
            document.heading(loss_heading(builds, functions));
            document.table(loss_table(builds.front(), functions, options.top == 0 ? 0 : most_ranges));
            document.left_out(ranking.left_out, functions ? "function" : "variable");
        }
    }
    return document.text();
}

} // namespace emucov::locstats
