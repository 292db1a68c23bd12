#include "report/model/source_counter.hpp"

#include "loader/demangle.hpp"
#include "report/model/branches.hpp"

#include <algorithm>
#include <tuple>

namespace emucov {
namespace {

/// Within one copy a line has the highest count among its statements. Copies add up.
void add_lines(Tally& tally, std::vector<SourceCounter::Evidence>& evidence) {
    std::ranges::sort(evidence);
    for (auto each = evidence.begin(); each != evidence.end(); ++each) {
        const auto next = std::next(each);
        if (next == evidence.end() ||
            std::tie(next->copy, next->file, next->line) != std::tie(each->copy, each->file, each->line)) {
            tally.files[each->file].line_counts[each->line] += each->count;
        }
    }
}

/// Gives each statement its copy. GCC sometimes loses all statement rows of one inlined call; its instructions then
/// stand in, for those lines that are statements in other copies.
std::vector<std::pair<std::uint32_t, Statement>> place_statements(const FunctionCode& code,
                                                                  const std::vector<Statement>& statements,
                                                                  const CopyFinder& finder, std::size_t copies) {
    std::vector<std::pair<std::uint32_t, Statement>> placed;
    std::vector<bool> has_statements(copies);
    std::vector<std::pair<std::uint32_t, std::uint32_t>> lines;
    for (const Statement& statement : statements) {
        has_statements[placed.emplace_back(finder.copy_of(statement), statement).first] = true;
        lines.emplace_back(statement.file, statement.line);
    }
    std::ranges::sort(lines);
    for (std::uint32_t index = 0; index < code.size(); ++index) {
        const FunctionCode::Step& step = code.steps[index];
        // Only an instruction that may not be run on speculation is proof.
        const bool has_effect = code.instructions[index].writes.count != 0 && !code.instructions[index].repeats;
        if (has_effect && !has_statements[finder.owner(index)] && step.exemption == Exemption::None &&
            std::ranges::binary_search(lines, std::pair(step.file, step.line))) {
            placed.emplace_back(finder.owner(index),
                                Statement{.index = index, .file = step.file, .line = step.line, .count = step.passes});
        }
    }
    return placed;
}

bool is_split_off(const std::string& symbol) {
    return symbol.find(".part.") != std::string::npos;
}

/// Without GCC's suffix for a clone, as in "parse.constprop.0".
std::string_view original_symbol(std::string_view symbol) {
    return symbol.substr(0, symbol.find('.', 1));
}

/// The same function has other symbols on other architectures. The choice must not depend on which came first.
void offer_symbol(Function& function, std::string_view symbol) {
    const auto rank = [](std::string_view name) { return std::tuple(name.empty(), !name.starts_with("_Z"), name); };
    if (rank(symbol) < rank(function.symbol)) {
        function.symbol = symbol;
    }
}

} // namespace

SourceCounter::SourceCounter(Tally& tally, std::uint32_t binary, const DebugInfo& info, BinarySources& sources)
    : tally_(tally), binary_(binary), info_(info), sources_(sources), tallied_(info.functions.size()) {}

bool SourceCounter::in_scope(const CodeSpan& span) {
    auto row = std::ranges::upper_bound(info_.rows, span.begin, {}, &LineRow::address);
    for (row -= row != info_.rows.begin() ? 1 : 0; row != info_.rows.end() && row->address < span.end; ++row) {
        if (row->line != 0 && sources_.in_scope(row->file)) {
            return true;
        }
    }
    return false;
}

void SourceCounter::assign_lines(FunctionCode& code) {
    const LineRow* const end = info_.rows.data() + info_.rows.size();
    const LineRow* row = nullptr;
    for (std::uint32_t index = 0; index < code.size(); ++index) {
        const std::uint64_t address = code.instructions[index].address;
        constexpr int rows_to_walk = 8;
        if (row == nullptr || end - row <= rows_to_walk || row[rows_to_walk].address <= address) {
            row = info_.row_at(address);
        }
        while (row != nullptr && row + 1 != end && row[1].address <= address) {
            ++row;
        }
        if (row != nullptr && row->line != 0) {
            code.steps[index].file = sources_.index_of(row->file);
            code.steps[index].line = row->line;
        }
    }
}

Tally::TalliedFunction* SourceCounter::tallied(std::uint32_t function) {
    const DebugFunction& described = info_.functions[function];
    if (tallied_[function] != nullptr || described.implicit || described.line == 0 ||
        !sources_.in_scope(described.file)) {
        return tallied_[function];
    }
    // Only the linkage name tells the instances of a class template's member apart.
    std::string key = demangle_name_only(described.linkage_name);
    if (key.find('<') == std::string::npos && !described.name.empty()) {
        key = described.name;
    }
    auto& functions = tally_.files[sources_.index_of(described.file)].functions;
    Tally::TalliedFunction& result = functions[{described.line, key}];
    result.function.line = described.line;
    offer_symbol(result.function, described.linkage_name.empty() ? described.name : described.linkage_name);
    return tallied_[function] = &result;
}

void SourceCounter::count(const FunctionCode& code, std::span<const CodeSpan* const> spans,
                          const CompiledFunction* compiled) {
    const std::uint64_t entry = compiled != nullptr ? compiled->copies.front().entry : 0;
    const auto entered = std::ranges::find(spans, entry, &CodeSpan::begin);
    const CodeSpan* main_span = entered != spans.end() ? *entered : spans.front();
    std::vector<Statement> statements = find_statements(code, spans, compiled, info_, sources_);
    if (compiled != nullptr) {
        count_compiled(code, statements, main_span->symbol, *compiled);
    } else {
        std::erase_if(statements, [&](const Statement& each) { return !sources_.is_index_in_scope(each.file); });
        count_plain(code, statements, main_span->symbol);
    }
}

void SourceCounter::count_compiled(const FunctionCode& code, const std::vector<Statement>& statements,
                                   const std::string& symbol, const CompiledFunction& compiled) {
    const CopyFinder finder(code, compiled, info_, sources_);
    std::vector<CopyResult> results(compiled.copies.size());
    std::vector<Evidence> evidence;
    for (const auto& [copy, statement] : place_statements(code, statements, finder, results.size())) {
        const std::uint32_t function = compiled.copies[copy].function;
        if (info_.functions[function].implicit) {
            continue;
        }
        if (sources_.is_index_in_scope(statement.file)) {
            evidence.push_back({copy, statement.file, statement.line, statement.count});
        }
        results[copy].has_statements = true;
        results[copy].ran |= statement.count != 0;
        Tally::TalliedFunction* entry = tallied(function);
        if (entry != nullptr && sources_.index_of(info_.functions[function].file) == statement.file) {
            entry->function.end_line = std::max(entry->function.end_line, statement.line);
        }
    }
    for (std::uint32_t index = results.size(); index-- > 1;) {
        CopyResult& outer = results[compiled.copies[index].parent];
        outer.has_statements |= results[index].has_statements;
        outer.ran |= results[index].ran;
    }
    for (std::uint32_t index = 0; index < results.size(); ++index) {
        const bool never_started = index != 0 && results[index].has_statements && !results[index].ran;
        results[index].entries =
            never_started ? 0 : std::max<std::uint64_t>(finder.entries(index), results[index].ran ? 1 : 0);
    }
    if (!info_.units[compiled.unit].marks_statements) {
        add_inlined_calls(compiled, results, evidence);
    }
    if (results.front().has_statements && !is_split_off(symbol)) {
        add_opening_lines(code, statements, compiled, results.front().entries, evidence);
    }
    add_lines(tally_, evidence);
    add_branches(code, &finder, &compiled);
    add_functions(code, symbol, compiled, results);
}

/// As in gcov, the line with a function's name counts its entries. So does that of its opening brace, though only the
/// out-of-line copy has a row for it.
void SourceCounter::add_opening_lines(const FunctionCode& code, const std::vector<Statement>& statements,
                                      const CompiledFunction& compiled, std::uint64_t entries,
                                      std::vector<Evidence>& evidence) {
    const FunctionCopy& body = compiled.copies.front();
    Tally::TalliedFunction* entry = tallied(body.function);
    if (entry == nullptr) {
        return;
    }
    const std::uint32_t file = sources_.index_of(info_.functions[body.function].file);
    evidence.push_back({0, file, entry->function.line, entries});
    const auto opening = std::ranges::find(statements, code.find(body.entry), &Statement::index);
    if (info_.units[compiled.unit].marks_statements && opening != statements.end() && opening->file == file &&
        opening->view == 0) {
        entry->opening_line = opening->line;
    }
}

/// LLVM leaves no row for a line whose call was inlined, nor for the first line of the function that it called.
void SourceCounter::add_inlined_calls(const CompiledFunction& compiled, const std::vector<CopyResult>& results,
                                      std::vector<Evidence>& evidence) {
    for (std::uint32_t index = 1; index < results.size(); ++index) {
        const FunctionCopy& copy = compiled.copies[index];
        const DebugFunction& function = info_.functions[copy.function];
        if (!results[index].has_statements) {
            continue;
        }
        if (copy.call_line != 0 && sources_.in_scope(copy.call_file) &&
            !info_.functions[compiled.copies[copy.parent].function].implicit) {
            evidence.push_back(
                {copy.parent, sources_.index_of(copy.call_file), copy.call_line, results[index].entries});
        }
        if (tallied(copy.function) != nullptr) {
            evidence.push_back({index, sources_.index_of(function.file), function.line, results[index].entries});
        }
    }
}

void SourceCounter::add_functions(const FunctionCode& code, const std::string& symbol, const CompiledFunction& compiled,
                                  const std::vector<CopyResult>& results) {
    for (std::uint32_t index = 0; index < compiled.copies.size(); ++index) {
        const FunctionCopy& copy = compiled.copies[index];
        Tally::TalliedFunction* entry = tallied(copy.function);
        const std::uint32_t first = code.find(copy.entry);
        const bool is_exempt = first != no_index && code.steps[first].exemption != Exemption::None;
        if (entry == nullptr || (index != 0 && is_exempt && !results[index].has_statements)) {
            continue;
        }
        entry->linked = true;
        // GCC splits a function into a head to inline and a rest to call, and may inline that rest too. Both claim to
        // be the function, but it was entered once.
        const bool is_rest = index == 0 ? is_split_off(symbol)
                                        : copy.function == compiled.copies[copy.parent].function &&
                                              copy.call_line == info_.functions[copy.function].line;
        entry->function.count += is_rest ? 0 : results[index].entries;
        entry->ran |= results[index].entries != 0;
        if (index == 0) {
            entry->bodies.push_back({binary_, copy.entry});
            if (info_.functions[copy.function].linkage_name.empty() && symbol.starts_with("_Z")) {
                offer_symbol(entry->function, original_symbol(symbol));
            }
        }
    }
}

void SourceCounter::count_plain(const FunctionCode& code, const std::vector<Statement>& statements,
                                const std::string& symbol) {
    std::vector<Evidence> evidence;
    evidence.reserve(statements.size());
    for (const Statement& statement : statements) {
        evidence.push_back({0, statement.file, statement.line, statement.count});
    }
    add_lines(tally_, evidence);
    add_branches(code, nullptr, nullptr);
    if (symbol.empty() || statements.empty() || symbol.find(".cold") != std::string::npos) {
        return;
    }
    const Statement& first = statements.front();
    Tally::TalliedFunction& entry = tally_.files[first.file].functions[{first.line, symbol}];
    entry.linked = true;
    entry.bodies.push_back({binary_, code.instructions.front().address});
    entry.function.symbol = symbol;
    entry.function.line = first.line;
    for (const Statement& statement : statements) {
        entry.function.end_line = std::max(entry.function.end_line, statement.file == first.file ? statement.line : 0);
    }
    std::uint64_t entries = code.steps.front().count;
    for (const Jump& jump : code.jumps) {
        entries -= jump.to == 0 ? std::min(entries, jump.taken) : 0;
    }
    entry.function.count += entries;
}

void SourceCounter::add_branches(const FunctionCode& code, const CopyFinder* finder, const CompiledFunction* compiled) {
    for (FoundBranch& found : find_branches(code)) {
        const FunctionCode::Step& decider = code.steps[found.decider];
        const bool is_implicit =
            finder != nullptr && info_.functions[compiled->copies[finder->owner(found.site)].function].implicit;
        if (!is_implicit && sources_.is_index_in_scope(decider.file)) {
            tally_.branches.push_back({.site = {binary_, code.instructions[found.site].address},
                                       .file = decider.file,
                                       .line = decider.line,
                                       .branch = {.kind = found.kind, .outcomes = std::move(found.outcomes)}});
        }
    }
}

void SourceCounter::add_discarded(bool with_lines) {
    for (std::uint32_t function = 0; function < info_.functions.size(); ++function) {
        Tally::TalliedFunction* entry = info_.functions[function].discarded ? tallied(function) : nullptr;
        if (entry != nullptr) {
            entry->discarded = true;
        }
    }
    for (const LineRow& row : with_lines ? std::span(info_.discarded_rows) : std::span<const LineRow>()) {
        if (row.is_statement != 0 && row.line != 0 && sources_.in_scope(row.file)) {
            tally_.files[sources_.index_of(row.file)].discarded_lines.insert(row.line);
        }
    }
}

} // namespace emucov
