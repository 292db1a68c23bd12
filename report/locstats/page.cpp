#include "report/analysis/figures.hpp"
#include "report/append.hpp"
#include "report/html/assets.hpp"
#include "report/html/pages.hpp"
#include "report/locstats/tables.hpp"
#include "report/model/source_text.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

#include <algorithm>

namespace emucov::locstats {
namespace {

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

void check_page_folder(const std::filesystem::path& folder) {
    const std::filesystem::path page = folder / "index.html";
    if (exists(page) && read_file(page).find(R"(content="emucov-locstats")") == std::string::npos) {
        fail("--html would overwrite {}, which locstats did not write; name another folder", printable(page.string()));
    }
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
                             loss_table(builds.front(), functions, options.top == 0 ? 0 : most_ranges),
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
