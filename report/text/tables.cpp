#include "report/text/tables.hpp"

#include "report/analysis/events.hpp"
#include "report/analysis/figures.hpp"
#include "report/analysis/wording.hpp"
#include "report/append.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <map>

namespace emucov {
namespace {

using Row = std::vector<std::string>;

constexpr std::size_t most_ranges = 20;
constexpr std::size_t most_discarded_names = 8;

Row coverage_row(const std::string& name, const Totals& totals, const std::string& missed) {
    Row row{name};
    for (const Measure& measure : measures) {
        const Ratio ratio = totals.*measure.ratio;
        row.push_back(fmt::format("{} {:>6}", fraction(ratio), percent(ratio)));
    }
    row.push_back(missed);
    return row;
}

void add_fact_columns(Table& table, const Model& model) {
    for (const Event& event : events_of(model)) {
        table.columns.push_back({event.name});
    }
}

void add_fact_cells(Row& row, const Model& model, const Facts& facts) {
    for (const Event& event : events_of(model)) {
        row.push_back(with_commas(event.value({}, facts)));
    }
}

Table static_files(const Model& model, const std::vector<const SourceFile*>& files) {
    const auto row_of = [&](const std::string& name, const Totals& totals, const Facts& facts) {
        Row row{name, with_commas(totals.lines.total), with_commas(totals.branches.total),
                with_commas(totals.functions.total)};
        add_fact_cells(row, model, facts);
        return row;
    };
    Table table{.columns = {{"File", Column::Kind::Name}, {"Lines"}, {"Branches"}, {"Functions"}}};
    add_fact_columns(table, model);
    for (const SourceFile* file : files) {
        table.rows.push_back(row_of(file->name, file->totals, facts_of(model, *file)));
    }
    Facts all;
    for (const SourceFile& file : model.files_in_scope()) {
        all += facts_of(model, file);
    }
    table.total = row_of("Total", model.totals, all);
    return table;
}

Table coverage_table(const Totals& totals) {
    Table table{.columns = {{"File", Column::Kind::Name}}, .total = coverage_row("Total", totals, "")};
    for (const Measure& measure : measures) {
        table.columns.push_back({measure.heading});
    }
    table.columns.push_back({"Missed lines", Column::Kind::Words});
    return table;
}

Table covered_files(const Model& model, const std::vector<const SourceFile*>& files, bool all_ranges) {
    Table table = coverage_table(model.totals);
    for (const SourceFile* file : files) {
        table.rows.push_back(
            coverage_row(file->name, file->totals, list_some(missed_ranges(*file), all_ranges ? 0 : most_ranges)));
    }
    return table;
}

/// If there are more files than `top`, keeps those with the most missed lines. Returns how many it dropped.
template <typename File>
std::size_t keep_worst(std::vector<const File*>& files, std::size_t top) {
    const std::size_t dropped = files.size() - rows_shown(files.size(), top);
    if (dropped != 0) {
        std::ranges::stable_sort(files, std::greater{}, [](const File* file) { return file->totals.lines.missed(); });
        files.resize(top);
    }
    return dropped;
}

/// Adds a heading and the first rows of a table.
void add_list(Document& document, const std::string& heading, Table table, std::size_t top, std::string_view noun) {
    const std::size_t count = table.rows.size();
    if (count != 0) {
        table.rows.resize(rows_shown(count, top));
        document.heading(heading);
        document.table(std::move(table));
        document.left_out(count - rows_shown(count, top), noun);
    }
}

std::string bar(Ratio share) {
    constexpr std::uint64_t full_width = 30;
    std::string marks(share.total == 0 ? 0 : scaled(share, full_width), '#');
    return marks;
}

void add_mix_rows(Document& document, const Model& model, const Mix& mix, const std::vector<Mix::Row>& rows,
                  const std::string& heading, std::size_t top) {
    const bool ran = !is_static(model) && mix.cost.instructions != 0;
    Table table{
        .columns = {{heading, Column::Kind::Words}, {ran ? "Ir" : "DIr"}, {"Share"}, {"", Column::Kind::Words}}};
    const auto count = static_cast<std::size_t>(
        std::ranges::count_if(rows, [&](const Mix::Row& row) { return !ran || row.executed != 0; }));
    for (const Mix::Row& row : std::span(rows).first(rows_shown(count, top))) {
        const Ratio share = ran ? Ratio{row.executed, mix.cost.instructions} : Ratio{row.present, mix.present};
        table.rows.push_back({std::string(row.name), with_commas(share.covered), percent(share), bar(share)});
    }
    document.table(table);
    document.left_out(count - table.rows.size(), "mnemonic");
}

} // namespace

std::string coverage_line(const Totals& totals) {
    if (totals.lines.total == 0) {
        return "Coverage: no source line is in scope";
    }
    std::string text;
    for (const Measure& measure : measures) {
        append(text, "{} {} {}", text.empty() ? "Coverage:" : ",", measure.name, percent(totals.*measure.ratio));
    }
    return text;
}

void add_verdict_notes(Document& document, const Model& model, const Totals& totals) {
    if (const std::string sentence = undecided_sentence(model, totals); !sentence.empty()) {
        document.paragraph(sentence);
    }
    if (const Ratio mcdc = totals.mcdc; mcdc.total != 0) {
        document.paragraph(
            fmt::format("MC/DC: {} ({} conditions{})", percent(mcdc), fraction(mcdc),
                        mcdc.undecided != 0 ? fmt::format(", and {} undecided", with_commas(mcdc.undecided)) : ""));
    }
}

void add_files(Document& document, const Model& model, std::size_t top, bool all_ranges) {
    std::vector<const SourceFile*> files;
    for (const SourceFile& file : model.files_in_scope()) {
        files.push_back(&file);
    }
    if (files.empty()) {
        return;
    }
    const std::size_t dropped = keep_worst(files, top);
    document.table(is_static(model) ? static_files(model, files) : covered_files(model, files, all_ranges));
    document.left_out(dropped, "file");
}

void add_changed_files(Document& document, const Change& change, std::size_t top, bool all_ranges) {
    if (!change.unbuilt.empty()) {
        document.paragraph(fmt::format("Warning: {}.", unbuilt_sentence(change)));
    }
    if (change.files.empty()) {
        document.paragraph(fmt::format("No line with code was changed {}.", change.description));
        return;
    }
    std::vector<const ChangedFile*> files;
    std::ranges::transform(change.files, std::back_inserter(files), [](const ChangedFile& file) { return &file; });
    const std::size_t dropped = keep_worst(files, top);
    Table table = coverage_table(change.totals);
    for (const ChangedFile* changed : files) {
        table.rows.push_back(
            coverage_row(changed->file->name, changed->totals,
                         list_some(missed_ranges(*changed->file, &changed->lines), all_ranges ? 0 : most_ranges)));
    }
    document.heading("Lines changed " + change.description);
    document.table(std::move(table));
    document.left_out(dropped, "file");
}

void add_discarded(Document& document, const Model& model, std::size_t top) {
    std::map<std::uint32_t, std::vector<std::string>> names;
    for (const DiscardedFunction& function : model.discarded) {
        names[function.file].push_back(function.name);
    }
    Table table{.columns = {{"File", Column::Kind::Name}, {"Functions", Column::Kind::Name}}};
    for (const auto& [file, functions] : names) {
        table.rows.push_back({model.files[file].name, list_some(functions, top == 0 ? 0 : most_discarded_names)});
    }
    add_list(document,
             fmt::format("{} discarded by the compiler or the linker, {}", counted(model.discarded.size(), "function"),
                         model.counts_discarded ? "counted as missed" : "in no total"),
             std::move(table), top, "file");
}

void add_unparsed(Document& document, const Model& model, std::size_t top) {
    Table table{
        .columns = {{"Function", Column::Kind::Symbol}, {"Where", Column::Kind::Name}, {"Why", Column::Kind::Words}}};
    for (const UnparsedFunction& function : model.unparsed) {
        table.rows.push_back(
            {function.name, fmt::format("{}:{}", model.files[function.file].name, function.line), function.reason});
    }
    add_list(document,
             fmt::format("{} could not be parsed, so lines and branches there are those of the machine code",
                         counted(model.unparsed.size(), "function")),
             std::move(table), top, "function");
}

void add_exclusions(Document& document, const Model& model, std::size_t top) {
    Table table{.columns = {{"Where", Column::Kind::Name},
                            {"Excludes", Column::Kind::Words},
                            {"Justification", Column::Kind::Name}}};
    for (const SourceFile& file : model.files_in_scope()) {
        for (const Exclusion& exclusion : file.exclusions) {
            table.rows.push_back({place_of(file, exclusion), std::string(describe(exclusion.kind)),
                                  exclusion.justification.empty() ? "(none given)" : exclusion.justification});
        }
    }
    const std::string heading = counted(table.rows.size(), "exclusion");
    add_list(document, heading, std::move(table), top, "exclusion");
}

void add_routines(Document& document, const Model& model, std::span<const std::uint32_t> routines, std::size_t top) {
    Table table;
    if (is_static(model)) {
        add_fact_columns(table, model);
    } else {
        table.columns = {{"Self Ir"}, {"Share"}, {"Inclusive Ir"}, {"Calls"}, {"RdBytes"}, {"WrBytes"}};
    }
    table.columns.push_back({"Function", Column::Kind::Symbol});
    table.columns.push_back({"Where", Column::Kind::Name});
    for (const std::uint32_t index : routines.first(rows_shown(routines.size(), top))) {
        const Routine& routine = model.routines[index];
        Row& row = table.rows.emplace_back();
        if (is_static(model)) {
            add_fact_cells(row, model, facts_of(model, routine));
        } else {
            row = {with_commas(routine.self.instructions),
                   percent({routine.self.instructions, model.cost.instructions}),
                   with_commas(routine.inclusive.instructions),
                   with_commas(routine.calls),
                   with_commas(routine.self.read_bytes),
                   with_commas(routine.self.written_bytes)};
        }
        row.push_back(routine.name);
        row.push_back(place_of(model, routine));
    }
    document.table(table);
}

void add_estimates(Document& document, const Model& model, std::span<const std::uint32_t> routines, std::size_t top,
                   double clock_rate) {
    if (is_static(model) || (!model.cache_simulated && clock_rate == 0)) {
        return;
    }
    std::vector<Event> misses = events_of(model);
    std::erase_if(misses, [](const Event& event) { return !event.needs_cache_simulation; });
    const auto row_of = [&](const std::string& name, const Cost& cost) {
        Row row;
        for (const Event& event : misses) {
            row.push_back(with_commas(event.of_cost(cost)));
        }
        row.push_back(with_commas(estimated_cycles(cost)));
        if (clock_rate != 0) {
            row.push_back(describe_time(cost, clock_rate));
        }
        row.push_back(describe_bandwidth(cost, clock_rate));
        row.push_back(name);
        return row;
    };
    Table table{.total = row_of("Whole program", model.cost)};
    for (const Event& event : misses) {
        table.columns.push_back({event.name});
    }
    table.columns.push_back({"Est. cycles"});
    if (clock_rate != 0) {
        table.columns.push_back({"Est. time"});
    }
    table.columns.push_back({"Est. bandwidth"});
    table.columns.push_back({"Function", Column::Kind::Symbol});

    std::vector<std::uint32_t> ranked(routines.begin(), routines.end());
    std::ranges::stable_sort(ranked, std::greater{},
                             [&](std::uint32_t index) { return estimated_cycles(model.routines[index].self); });
    for (const std::uint32_t index : std::span(ranked).first(rows_shown(ranked.size(), top))) {
        table.rows.push_back(row_of(model.routines[index].name, model.routines[index].self));
    }
    document.heading(model.cache_simulated
                         ? fmt::format("Cache misses and estimates (cycles = Ir + {} per first-level miss + {} per "
                                       "last-level miss)",
                                       first_level_miss_cycles, last_level_miss_cycles)
                         : "Estimates (one cycle per instruction, as no cache was simulated)");
    document.table(table);
}

std::string cost_sentence(const Cost& cost) {
    return fmt::format("Executed {}, {} ({}) and {} ({}).", counted(cost.instructions, "instruction"),
                       counted(cost.reads, "read"), counted(cost.read_bytes, "byte"), counted(cost.writes, "write"),
                       counted(cost.written_bytes, "byte"));
}

void add_mix(Document& document, const Model& model, const Mix& mix, std::size_t top) {
    document.heading("Instruction mix");
    add_mix_rows(document, model, mix, mix.classes, "Class", 0);
    add_mix_rows(document, model, mix, mix.mnemonics, "Mnemonic", top);
    if (mix.access_sizes.empty()) {
        return;
    }
    std::uint64_t total = 0;
    for (const auto& [size, traffic] : mix.access_sizes) {
        total += traffic.reads + traffic.writes;
    }
    Table table{.columns = {{"Bytes"}, {"Reads"}, {"Writes"}, {"Share"}, {"", Column::Kind::Words}}};
    for (const auto& [size, traffic] : mix.access_sizes) {
        const Ratio share{traffic.reads + traffic.writes, total};
        table.rows.push_back(
            {with_commas(size), with_commas(traffic.reads), with_commas(traffic.writes), percent(share), bar(share)});
    }
    document.heading(is_static(model) ? "Memory accesses by size, if each instruction ran once"
                                      : "Memory accesses by size");
    document.table(table);
}

} // namespace emucov
