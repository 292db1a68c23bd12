#include "report/locstats/writers.hpp"

#include "report/analysis/figures.hpp"
#include "report/append.hpp"
#include "report/html/assets.hpp"
#include "report/html/pages.hpp"
#include "report/model/source_paths.hpp"
#include "report/model/source_text.hpp"
#include "report/text/document.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

#include <algorithm>

namespace emucov::locstats {
namespace {

using Builds = std::span<const Statistics>;
using nlohmann::json;

// The tables that the text and the page share.

std::string title_of(Builds builds) {
    return builds.front().program + (builds.size() > 1 ? " (A) and " + builds.back().program + " (B)" : "");
}

/// Empty unless an option narrows what is counted.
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

/// A share in thousandths, as `percent` shows it.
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

std::string change_in_points(Ratio before, Ratio after) {
    const auto tenths = static_cast<double>(permille(after) - permille(before));
    return before.total == 0 || after.total == 0 ? "-" : fmt::format("{:+.1f}", tenths / 10);
}

/// `bar_width` is that of the longest bar; 0 for none.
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

Table llvm_table(Builds builds) {
    return figure_table("By LLVM's rules", histogram_figures(builds.front().llvm),
                        histogram_figures(builds.back().llvm), builds.size() > 1);
}

Table linked_table(Builds builds) {
    const bool weighted = builds.front().executed || builds.back().executed;
    return figure_table("In linked code", linked_figures(builds.front(), weighted),
                        linked_figures(builds.back(), weighted), builds.size() > 1);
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

std::string list_ranges(const std::vector<AddressRange>& ranges, std::size_t most) {
    std::string text;
    for (std::size_t index = 0; index < std::min(most, ranges.size()); ++index) {
        append(text, "{}{:#x}-{:#x}", index == 0 ? "" : ", ", ranges[index].begin, ranges[index].end);
    }
    if (ranges.size() > most) {
        append(text, " and {} more", with_commas(ranges.size() - most));
    }
    return text;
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
            row.push_back(with_commas(ratio.total - ratio.covered));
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

// JSON

json percent_json(Ratio ratio) {
    return ratio.total != 0 ? json(100 * static_cast<double>(ratio.covered) / static_cast<double>(ratio.total))
                            : json();
}

json ratio_json(Ratio ratio) {
    return {{"covered", ratio.covered}, {"total", ratio.total}, {"percent", percent_json(ratio)}};
}

json histogram_json(const Histogram& histogram) {
    json buckets = json::array();
    for (std::size_t bucket = 0; bucket < bucket_names.size(); ++bucket) {
        buckets.push_back({{"range", bucket_names[bucket]}, {"samples", histogram.samples[bucket]}});
    }
    return {{"buckets", std::move(buckets)},
            {"variables", histogram.variables},
            {"mean_percent", percent_json(histogram.mean)},
            {"scope_bytes", ratio_json(histogram.bytes)}};
}

json ranking_json(const Ranking& ranking, bool weighted) {
    json list = json::array();
    for (const Loss& loss : ranking.worst) {
        json entry{{"name", loss.name},       {"file", loss.file},     {"line", loss.line},
                   {"samples", loss.samples}, {"lost", json::array()}, {"scope_bytes", ratio_json(loss.bytes)}};
        if (!loss.function.empty()) {
            entry["function"] = loss.function;
        }
        if (weighted) {
            entry["executed"] = ratio_json(loss.executed);
        }
        for (const AddressRange& range : loss.ranges) {
            entry["lost"].push_back(
                {{"begin", fmt::format("{:#x}", range.begin)}, {"end", fmt::format("{:#x}", range.end)}});
        }
        list.push_back(std::move(entry));
    }
    return list;
}

json build_json(const Statistics& build) {
    json result = histogram_json(build.llvm);
    result["program"] = build.program;
    result["linked"] = histogram_json(build.linked);
    result["entry_values"] = {{"locations", build.entry_values.locations},
                              {"recoverable", build.entry_values.recoverable},
                              {"always_recoverable", build.entry_values.always_recoverable}};
    if (build.executed) {
        result["executed"] = ratio_json(*build.executed);
    }
    result["worst_functions"] = ranking_json(build.functions, build.executed.has_value());
    result["worst_variables"] = ranking_json(build.variables, build.executed.has_value());
    return result;
}

// The page

std::string html_text(std::string_view text) {
    return escape_html(valid_utf8(printable(text)));
}

std::string html_section(std::string_view heading, const Table& table, std::size_t left_out = 0) {
    std::string html = fmt::format("<section>\n<div class=\"bar\"><h2>{}</h2></div>\n<div class=\"panel\">"
                                   "<table class=\"list\" data-rows=\"100\">\n<thead><tr>",
                                   html_text(heading));
    for (const Column& column : table.columns) {
        append(html, "<th{}>{}</th>", column.kind == Column::Kind::Number ? "" : " class=\"text\"",
               html_text(column.heading));
    }
    html += "</tr></thead>\n<tbody>\n";
    for (const std::vector<std::string>& row : table.rows) {
        html += "<tr>";
        for (std::size_t index = 0; index < row.size(); ++index) {
            const Column::Kind kind = table.columns[index].kind;
            const char* style = kind == Column::Kind::Number  ? ""
                                : kind == Column::Kind::Words ? " class=\"text place\""
                                                              : " class=\"text name\"";
            // Sorting reads a cell's first child, so there must be one.
            append(html, "<td{}>{}</td>", style, row[index].empty() ? " " : html_text(row[index]));
        }
        html += "</tr>\n";
    }
    html += "</tbody>\n</table></div>\n";
    if (left_out != 0) {
        append(html, "<p class=\"hint\">And {} more; <code>--top 0</code> lists all.</p>\n", with_commas(left_out));
    }
    return html + "</section>\n";
}

std::string html_chart(Builds builds) {
    constexpr int slot = 100;
    constexpr int gap = 16;
    constexpr int baseline = 290;
    constexpr int tallest = 240;
    constexpr int line_height = 22;
    constexpr std::array colours = {"accent", "heat"};
    constexpr int width = slot * static_cast<int>(bucket_names.size());
    const int bar_width = (slot - gap) / static_cast<int>(builds.size());
    const std::int64_t largest = largest_share(builds);

    std::string svg = fmt::format(
        "<svg id=\"chart\" viewBox=\"0 0 {0} {1}\" role=\"img\" aria-label=\"Histogram of location coverage\" "
        "text-anchor=\"middle\" font-size=\"12\" fill=\"var(--dim)\">\n"
        "<path d=\"M0 {2}H{0}\" stroke=\"var(--rule)\"/>\n"
        "<text x=\"{3}\" y=\"{4}\">Share of its scope's bytes at which a variable has a location</text>\n",
        width, baseline + 5 * line_height / 2, baseline, width / 2, baseline + 2 * line_height);
    for (int bucket = 0; bucket < static_cast<int>(bucket_names.size()); ++bucket) {
        append(svg, "<text x=\"{}\" y=\"{}\" fill=\"var(--text)\">{}</text>\n", bucket * slot + slot / 2,
               baseline + line_height - 2, bucket_names[bucket]);
        for (int build = 0; build < static_cast<int>(builds.size()); ++build) {
            const Ratio share = share_of(builds[build], bucket);
            const int left = bucket * slot + gap / 2 + build * bar_width;
            const auto height = std::max<std::int64_t>(share.covered != 0 ? 1 : 0, permille(share) * tallest / largest);
            append(svg,
                   "<rect x=\"{}\" y=\"{}\" width=\"{}\" height=\"{}\" rx=\"2\" fill=\"var(--{})\"><title>{}</title>"
                   "</rect><text x=\"{}\" y=\"{}\">{}</text>\n",
                   left + 1, baseline - height, bar_width - 2, height, colours[build],
                   counted(share.covered, "variable"), left + bar_width / 2, baseline - height - 6, percent(share));
        }
    }
    if (builds.size() > 1) {
        append(svg,
               "<text x=\"{}\" y=\"{}\"><tspan fill=\"var(--{})\">■</tspan> A: {} "
               "<tspan dx=\"16\" fill=\"var(--{})\">■</tspan> B: {}</text>\n",
               width / 2, line_height, colours[0], html_text(builds[0].program), colours[1],
               html_text(builds[1].program));
    }
    return svg + "</svg>";
}

constexpr std::string_view page_start = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="generator" content="emucov-locstats">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Location coverage · {0}</title>
<link rel="icon" href="data:,">
<link rel="stylesheet" href="emucov.css">
<script src="emucov.js"></script>
</head>
<body>
<header>
  <span class="brand">emucov</span>
  <nav><a href="index.html" aria-current="page">Location coverage</a></nav>
  <button id="theme" class="scripted" type="button">Light / dark</button>
</header>
<main>
<div class="headline"><h1>{0}</h1><span>{1}</span></div>
<div class="bar"><h2>Variables by location coverage</h2></div>
<div class="panel">{2}</div>
)";

} // namespace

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
            document.table(loss_table(builds.front(), functions, options.top == 0 ? SIZE_MAX : most_ranges));
            document.left_out(ranking.left_out, functions ? "function" : "variable");
        }
    }
    return document.text();
}

std::string as_json(Builds builds, const Options& options) {
    json result = build_json(builds.front());
    result["format"] = "emucov-locstats";
    result["version"] = 1;
    result["options"] = {{"only_variables", options.only_variables},
                         {"only_formal_parameters", options.only_parameters},
                         {"ignore_inlined", options.ignore_inlined},
                         {"ignore_entry_values", options.ignore_entry_values}};
    if (builds.size() > 1) {
        result["other"] = build_json(builds.back());
    }
    return result.dump(2, ' ', false, json::error_handler_t::replace) + '\n';
}

void write_page(Builds builds, const Options& options, const std::filesystem::path& folder) {
    constexpr std::size_t most_ranges = 6;
    std::string html =
        fmt::format(page_start, html_text(title_of(builds)), html_text(selection_of(options)), html_chart(builds));
    append(html, "<div class=\"columns\">\n{}<div>\n{}{}</div>\n</div>\n",
           html_section("Buckets", bucket_table(builds, 0)), html_section("Totals", llvm_table(builds)),
           html_section("What a debugger finds", linked_table(builds)));
    for (const bool functions : {true, false}) {
        html += html_section(loss_heading(builds, functions),
                             loss_table(builds.front(), functions, options.top == 0 ? SIZE_MAX : most_ranges),
                             (functions ? builds.front().functions : builds.front().variables).left_out);
    }
    append(html, "</main>\n<footer>Written by emucov {}. Percentages are rounded down.</footer>\n</body>\n</html>\n",
           version());
    for (const char* name : {"emucov.css", "emucov.js"}) {
        write_file(folder / name, html_assets().at(name));
    }
    write_file(folder / "index.html", html);
}

} // namespace emucov::locstats
