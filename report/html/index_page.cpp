#include "report/analysis/events.hpp"
#include "report/analysis/figures.hpp"
#include "report/analysis/stack_limits.hpp"
#include "report/analysis/wording.hpp"
#include "report/html/pages.hpp"
#include "support/text.hpp"

#include <fmt/format.h>

#include <set>

namespace emucov {
namespace {

using nlohmann::json;

constexpr std::uint64_t bar_scale = 1000;

const char* grade(Ratio ratio) {
    constexpr std::uint64_t good = 90;
    constexpr std::uint64_t fair = 75;
    const std::uint64_t whole_percent = scaled(ratio, 100);
    return ratio.total == 0 ? "none" : whole_percent >= good ? "good" : whole_percent >= fair ? "fair" : "poor";
}

json ratio_values(Ratio ratio) {
    return {{"percent", percent(ratio)},
            {"fraction", fraction(ratio)},
            {"bar", ratio.total != 0 ? scaled(ratio, bar_scale) : 0},
            {"grade", grade(ratio)}};
}

/// The four kinds of coverage, and MC/DC if the report has decisions.
std::vector<Measure> measures_of(const Model& model) {
    std::vector<Measure> shown(std::begin(measures), std::end(measures));
    if (model.totals.mcdc.total != 0 && !is_static(model)) {
        shown.push_back(mcdc_measure);
    }
    return shown;
}

json numbers(std::initializer_list<std::uint64_t> values) {
    json list = json::array();
    for (const std::uint64_t value : values) {
        list.push_back(with_commas(value));
    }
    return list;
}

json file_row(const Model& model, const SourceFile& file) {
    json row{{"name", printable(file.name)},
             {"href", source_page_name(file)},
             {"flag", !file.found  ? "source not found"
                      : file.stale ? "newer than its binary"
                                   : ""},
             {"ratios", json::array()}};
    if (is_static(model)) {
        const Facts facts = facts_of(model, file);
        row["numbers"] =
            numbers({file.totals.lines.total, file.totals.branches.total, file.totals.functions.total,
                     facts.instructions, facts.integer, facts.floating, facts.read_size, facts.write_size});
        return row;
    }
    for (const Measure& measure : measures_of(model)) {
        row["ratios"].push_back(ratio_values(file.totals.*measure.ratio));
    }
    row["numbers"] = numbers({file.totals.lines.missed(), file.ir});
    return row;
}

json function_row(const Model& model, const SourceFile& file, const std::string& page, const Function& function) {
    const FunctionFigures figures = figures_of(model, file, function);
    json row{{"name", printable(function.name)},
             {"href", fmt::format("{}#L{}", page, function.line)},
             {"place", fmt::format("{}:{}", printable(file.name), function.line)},
             {"state", function.count != 0 || is_static(model) ? ""
                       : function.undecided                    ? "undecided"
                                                               : "missed"},
             {"ratios", json::array()}};
    if (is_static(model)) {
        row["numbers"] = numbers({figures.lines.total, figures.branches.total, figures.instructions});
    } else {
        row["ratios"] = json::array({ratio_values(figures.lines), ratio_values(figures.branches)});
        row["numbers"] = numbers({figures.lines.missed(), figures.instructions, function.count, figures.ir});
    }
    return row;
}

json test_rows(const Model& model) {
    json rows = json::array();
    for (const TestResult& test : model.tests) {
        rows.push_back({{"name", printable(test.name)},
                        {"numbers", numbers({test.lines, test.own_lines, test.runs, test.cost.instructions})}});
    }
    return rows;
}

json stack_rows(const Model& model) {
    json rows = json::array();
    for (const DeepestStack& stack : model.stacks) {
        rows.push_back({{"name", printable(stack.name)},
                        {"chain", printable(short_chain(stack))},
                        {"bytes", with_commas(stack.bytes)}});
    }
    return rows;
}

std::string origin_of(const Model& model) {
    std::set<std::string> architectures;
    for (const Binary& binary : model.binaries) {
        if (!binary.baseline) {
            architectures.insert(binary.architecture);
        }
    }
    std::string text = is_static(model) ? "Not run" : counted(model.profile_count, "run");
    for (const std::string& architecture : architectures) {
        text += " · " + architecture;
    }
    for (const std::string& setting : model.settings) {
        text += " · " + setting;
    }
    return printable(text);
}

} // namespace

json coverage_cards(const Model& model, const Totals& totals) {
    json cards = json::array();
    for (const Measure& measure : measures_of(model)) {
        const Ratio ratio = totals.*measure.ratio;
        json card{{"heading", measure.heading}, {"value", with_commas(ratio.total)}, {"detail", ""}};
        if (!is_static(model)) {
            card.update(ratio_values(ratio));
            card["value"] = percent(ratio);
            card["detail"] =
                fmt::format("{} of {}{}", with_commas(ratio.covered), with_commas(ratio.total),
                            ratio.undecided != 0 ? fmt::format(", {} undecided", with_commas(ratio.undecided)) : "");
        }
        cards.push_back(std::move(card));
    }
    return cards;
}

Page index_page(const Model& model) {
    json values{{"heading", "Coverage"},
                {"origin", origin_of(model)},
                {"cards", coverage_cards(model, model.totals)},
                {"undecided", is_static(model) ? "" : undecided_sentence(model, model.totals)},
                {"tests", test_rows(model)},
                {"stacks", stack_rows(model)},
                {"has_mcdc", model.totals.mcdc.total != 0},
                {"discarded_counted", model.counts_discarded}};
    json& notes = values["notes"] = json::array();
    json& files = values["files"] = json::array();
    json& functions = values["functions"] = json::array();
    json& discarded = values["discarded"] = json::array();
    json& unparsed = values["unparsed"] = json::array();
    json& exclusions = values["exclusions"] = json::array();
    for (const Note& note : model.notes) {
        notes.push_back(printable(note.text));
    }
    for (const SourceFile& file : model.files_in_scope()) {
        files.push_back(file_row(model, file));
        const std::string page = source_page_name(file);
        for (const Function& function : file.functions) {
            functions.push_back(function_row(model, file, page, function));
        }
        for (const Exclusion& exclusion : file.exclusions) {
            exclusions.push_back({{"place", printable(place_of(file, exclusion))},
                                  {"href", fmt::format("{}#L{}", page, exclusion.line)},
                                  {"kind", describe(exclusion.kind)},
                                  {"justification", printable(exclusion.justification)}});
        }
    }
    for (const DiscardedFunction& function : model.discarded) {
        discarded.push_back(
            {{"name", printable(function.name)},
             {"place", fmt::format("{}:{}", printable(model.files[function.file].name), function.line)}});
    }
    for (const UnparsedFunction& function : model.unparsed) {
        unparsed.push_back({{"name", printable(function.name)},
                            {"place", fmt::format("{}:{}", printable(model.files[function.file].name), function.line)},
                            {"reason", printable(function.reason)}});
    }
    return {.values = std::move(values)};
}

} // namespace emucov
