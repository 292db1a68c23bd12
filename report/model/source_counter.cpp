#include "report/model/source_counter.hpp"

#include "loader/demangle.hpp"
#include "report/model/branches.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <tuple>

namespace emucov {
namespace {

/// Within one copy a line has the highest count among its statements. Copies add up. `evidence` is sorted.
void add_lines(Tally& tally, const std::vector<SourceCounter::Evidence>& evidence) {
    for (auto each = evidence.begin(); each != evidence.end(); ++each) {
        const auto next = std::next(each);
        if (next == evidence.end() ||
            std::tie(next->copy, next->file, next->line) != std::tie(each->copy, each->file, each->line)) {
            tally.files[each->file].line_counts[each->line] += each->count;
        }
    }
}

/// How often control passed a line that has no code, by the statement that follows it in its block. Empty if the line
/// has code after all, or if no statement is near. `evidence` is sorted.
std::optional<std::uint64_t> passages(const DeclaringScope& scope, std::uint32_t file, std::uint32_t line,
                                      const std::vector<SourceCounter::Evidence>& evidence) {
    constexpr std::uint32_t most_lines_apart = 8;
    const SourceCounter::Evidence* next = nullptr;
    for (auto each = std::ranges::lower_bound(evidence, SourceCounter::Evidence{scope.copy, file, line});
         each != evidence.end() && each->copy == scope.copy && each->file == file; ++each) {
        // Of a loop's statements, the one that starts it has the lowest count.
        const bool is_settled = next != nullptr && (next->count != 0 || next->line != each->line);
        if (is_settled || each->line == line || each->line - line > most_lines_apart) {
            break;
        }
        const auto holds = [&](const CopyRange& range) {
            return range.begin <= each->address && each->address < range.end;
        };
        next = std::ranges::any_of(scope.ranges, holds) ? &*each : next;
    }
    return next != nullptr ? std::optional(next->count) : std::nullopt;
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
            code.steps[index].column = row->column;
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
    offer_symbol(result.function, described.symbol());
    return tallied_[function] = &result;
}

void SourceCounter::count(const FunctionCode& code, std::span<const CodeSpan* const> spans,
                          const CompiledFunction* compiled) {
    const std::uint64_t entry = compiled != nullptr ? compiled->body().entry : 0;
    const auto entered = std::ranges::find(spans, entry, &CodeSpan::begin);
    const CodeSpan* main_span = entered != spans.end() ? *entered : spans.front();
    std::vector<Statement> statements = find_statements(code, spans, compiled, info_, sources_);
    if (compiled == nullptr) {
        std::erase_if(statements, [&](const Statement& each) { return !sources_.is_index_in_scope(each.file); });
        count_plain(code, statements, main_span->symbol);
    } else if (compiled->folded.empty() || add_folded(code, *compiled)) {
        count_compiled(code, statements, main_span->symbol, *compiled);
    }
}

/// If shared code never ran, all its functions are missed. If it did, nothing tells as which of them, so it counts for
/// none. The instances of one template at least have the same lines.
bool SourceCounter::add_folded(const FunctionCode& code, const CompiledFunction& compiled) {
    const DebugFunction& kept = info_.functions[compiled.body().function];
    std::vector<std::uint32_t> functions = compiled.folded;
    functions.push_back(compiled.body().function);
    const bool ran = std::ranges::any_of(code.steps, [](const FunctionCode::Step& step) { return step.count != 0; });
    bool same_lines = true;
    bool any_in_scope = false;
    std::set<std::string> names;
    for (const std::uint32_t index : functions) {
        const DebugFunction& function = info_.functions[index];
        same_lines &= function.line == kept.line && sources_.index_of(function.file) == sources_.index_of(kept.file);
        names.insert(demangle(function.symbol()));
        Tally::TalliedFunction* entry = tallied(index);
        any_in_scope |= entry != nullptr;
        if (entry != nullptr && !ran) {
            entry->linked = true;
            tally_.files[sources_.index_of(function.file)].line_counts.try_emplace(function.line);
        }
    }
    if (ran && any_in_scope) {
        tally_.folded.insert(fmt::format("{}", fmt::join(names, " = ")));
    }
    return !ran || same_lines;
}

void SourceCounter::count_for_tests(const FunctionCode& code, std::span<const CodeSpan* const> spans,
                                    const CompiledFunction* compiled, std::span<const std::uint32_t> tests,
                                    std::vector<TestLine>& lines) {
    LineCounts counts;
    for (const Statement& statement : find_statements(code, spans, compiled, info_, sources_)) {
        std::uint64_t& count = counts[{statement.file, statement.line}];
        count = std::max(count, statement.count);
    }
    add_test_lines(counts, tests, lines);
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
            evidence.push_back(
                {copy, statement.file, statement.line, statement.count, code.instructions[statement.index].address});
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
    // A clone may have lost the tests that guard its first lines.
    if (symbol.find('.') == std::string::npos) {
        add_first_lines(code, statements, compiled, finder);
    }
    std::ranges::sort(evidence);
    for (const DeclaringScope& scope : compiled.scopes) {
        add_declarations(scope, evidence);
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
    const FunctionCopy& body = compiled.body();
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

/// What comes before a function's first decision or call also ran in each inlined copy that has lost it.
void SourceCounter::add_first_lines(const FunctionCode& code, const std::vector<Statement>& statements,
                                    const CompiledFunction& compiled, const CopyFinder& finder) {
    const FunctionCopy& body = compiled.body();
    Tally::TalliedFunction* entry = tallied(body.function);
    const std::uint32_t first = code.find(body.entry);
    if (entry == nullptr || first == no_index) {
        return;
    }
    std::uint32_t last = first;
    const auto is_plain = [&](std::uint32_t index) {
        return code.instructions[index].flow == Flow::Next && !code.instructions[index].predicated &&
               !code.instructions[index].opens_it_block;
    };
    while (is_plain(last) && code.steps[last].falls_through && !code.steps[last + 1].is_target) {
        ++last;
    }
    const std::uint32_t file = sources_.index_of(info_.functions[body.function].file);
    if (finder.owner(last) != 0 || code.steps[last].file != file) {
        return;
    }
    // Code from lines after the decision is here on speculation.
    const bool is_guarded = code.instructions[last].predicated || code.instructions[last].opens_it_block;
    const std::uint32_t end_line = code.steps[last].line + (is_guarded ? 0 : 1);
    for (const Statement& statement : statements) {
        if (statement.index >= first && statement.index <= last && statement.file == file &&
            statement.line >= entry->function.line && statement.line < end_line && finder.copy_of(statement) == 0) {
            entry->first_lines.insert(statement.line);
        }
    }
    for (const DeclaringScope& scope : compiled.scopes) {
        const bool is_open = scope.copy == 0 && std::ranges::count(scope.ranges, body.entry, &CopyRange::begin) != 0;
        for (const auto& [recorded, line] : scope.declarations) {
            if (is_open && line < end_line && sources_.index_of(recorded) == file) {
                entry->first_lines.insert(line);
            }
        }
    }
}

/// LLVM leaves no row for an initialiser that it folded into later code, but it still describes the variable.
void SourceCounter::add_declarations(const DeclaringScope& scope, const std::vector<Evidence>& evidence) {
    for (const auto& [recorded, line] : std::set(scope.declarations.begin(), scope.declarations.end())) {
        const std::uint32_t file = sources_.index_of(recorded);
        if (const std::optional<std::uint64_t> count = passages(scope, file, line, evidence)) {
            tally_.files[file].declaration_counts[line] += *count;
        }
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
                {copy.parent, sources_.index_of(copy.call_file), copy.call_line, results[index].entries, copy.entry});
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
        const bool is_anyones = index == 0 && !compiled.folded.empty() && results[index].entries != 0;
        if (entry == nullptr || is_anyones || (index != 0 && is_exempt && !results[index].has_statements)) {
            continue;
        }
        entry->linked = true;
        // GCC splits a function into a head to inline and a rest to call, and may inline that rest too. Both claim to
        // be the function, but it was entered once.
        const bool is_rest = index == 0 ? is_split_off(symbol)
                                        : copy.function == compiled.copies[copy.parent].function &&
                                              copy.call_line == info_.functions[copy.function].line;
        entry->function.count += is_rest ? 0 : results[index].entries;
        entry->inlined_entries += is_rest || index == 0 ? 0 : results[index].entries;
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
    std::ranges::sort(evidence);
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
    std::vector<FoundBranch> branches = find_branches(code);
    if (finder != nullptr) {
        merge_duplicated_tests(code, [&](std::uint32_t index) { return finder->owner(index); }, branches);
    }
    for (FoundBranch& found : branches) {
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
