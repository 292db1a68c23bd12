#include "report/model/source_counter.hpp"

#include "loader/demangle.hpp"
#include "report/model/branches.hpp"
#include "report/model/source_text.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

namespace emucov {
namespace {

/// Within one copy a line has the highest count among its statements. Copies add up.
void add_lines(Tally& tally, std::vector<SourceCounter::StatementCount> evidence,
               decltype(&Tally::File::line_counts) counts) {
    std::ranges::sort(evidence);
    for (auto each = evidence.begin(); each != evidence.end(); ++each) {
        const auto next = std::next(each);
        if (next == evidence.end() ||
            std::tie(next->copy, next->file, next->line) != std::tie(each->copy, each->file, each->line)) {
            (tally.files[each->file].*counts)[each->line] += each->count;
        }
    }
}

void add_lines_that_ran(const Judge::CopyVerdict& copy, LineCounts& counts) {
    if (copy.nodes.empty()) {
        return;
    }
    const FlowGraph& graph = copy.parsed->graph;
    std::map<std::uint32_t, std::uint64_t> most{{copy.parsed->line, copy.nodes[FlowGraph::entry].times()}};
    for (std::uint32_t token = graph.first; token < graph.last; ++token) {
        const std::uint32_t node = graph.use_of(token).node;
        if (node != no_node && copy.nodes[node].ran && token >= graph.nodes[node].first &&
            token < graph.nodes[node].last) {
            std::uint64_t& count = most[graph.tokens[token].line];
            count = std::max(count, copy.nodes[node].times());
        }
    }
    for (const auto& [line, count] : most) {
        counts[{copy.parsed->file, line}] += count;
    }
}

void describe(Function& function, const ParsedFunction& parsed) {
    function.parsed = true;
    function.end_line = parsed.last_line();
}

/// The same function has other symbols on other architectures. The choice must not depend on which came first.
void offer_symbol(Function& function, std::string_view symbol) {
    const auto rank = [](std::string_view name) { return std::tuple(name.empty(), !name.starts_with("_Z"), name); };
    if (rank(symbol) < rank(function.symbol)) {
        function.symbol = symbol;
    }
}

} // namespace

SourceCounter::SourceCounter(Tally& tally, std::uint32_t binary, DebugInfo& info, const ElfFile* symbols,
                             BinarySources& sources, BranchMode branch_mode)
    : tally_(tally), binary_(binary), info_(info), sources_(sources), branch_mode_(branch_mode),
      judge_(info, symbols, sources), tallied_(info.functions.size()) {}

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
    if (!described.undescribed && !std::exchange(result.is_described, true)) {
        result.function.symbol.clear();
    }
    if (!described.undescribed || !result.is_described) {
        offer_symbol(result.function, described.symbol());
    }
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
    } else if (compiled->folded.empty() || add_folded(code, statements, main_span->symbol, *compiled)) {
        count_compiled(code, statements, main_span->symbol, *compiled);
    }
}

bool SourceCounter::add_folded(const FunctionCode& code, const std::vector<Statement>& statements,
                               const std::string& symbol, const CompiledFunction& compiled) {
    const std::uint32_t kept = compiled.body().function;
    std::set<std::uint32_t> functions(compiled.folded.begin(), compiled.folded.end());
    functions.insert(kept);
    const bool ran = std::ranges::any_of(code.steps, [](const FunctionCode::Step& step) { return step.count != 0; });
    // The instances of one template at least have the same lines, whichever of them ran.
    const bool same_lines = std::ranges::all_of(functions, [&](std::uint32_t index) {
        const DebugFunction& function = info_.functions[index];
        return function.line == info_.functions[kept].line &&
               sources_.index_of(function.file) == sources_.index_of(info_.functions[kept].file);
    });
    if (!ran || same_lines) {
        add_fold(functions,
                 {.entries = std::vector(functions.size(), Verdict{.may_have_run = ran}), .is_complete = !ran},
                 !same_lines);
        return true;
    }
    const CopyFinder finder(code, compiled, info_, sources_);
    const std::vector<Judge::CopyVerdict> copies = judge_.try_counts(code, compiled, finder, statements, symbol);
    judge_.folds().add_body(kept, copies.front().nodes);
    // The calls that were inlined into the body may stand for other functions too.
    for (const Judge::CopyVerdict& copy : std::span(copies).subspan(1)) {
        for (std::size_t node = 0; node < copy.nodes.size(); ++node) {
            copy.parsed->nodes[node].verdict.may_have_run |= copy.nodes[node].may_have_run;
        }
    }
    for (const std::uint32_t function : functions) {
        judge_.folds().add_fold(kept, function);
    }
    return false;
}

std::string SourceCounter::names_of(const std::set<std::uint32_t>& functions, std::string_view separator) const {
    std::set<std::string> names;
    for (const std::uint32_t index : functions) {
        names.insert(demangle(info_.functions[index].symbol()));
    }
    return valid_utf8(fmt::format("{}", fmt::join(names, separator)));
}

void SourceCounter::add_fold(const std::set<std::uint32_t>& functions, const Folds::Resolution& resolution,
                             bool with_lines) {
    auto next_verdict = resolution.entries.begin();
    for (const std::uint32_t index : functions) {
        const Verdict& verdict = *next_verdict++;
        Tally::TalliedFunction* entry = tallied(index);
        if (entry == nullptr) {
            continue;
        }
        entry->linked = true;
        entry->ran |= verdict.ran;
        entry->function.count += verdict.times();
        tally_.files[sources_.index_of(info_.functions[index].file)].line_counts.try_emplace(entry->function.line);
        if (const ParsedFunction* parsed = with_lines ? judge_.add_without_code(index) : nullptr) {
            describe(entry->function, *parsed);
        }
        if (verdict.undecided()) {
            entry->function.undecided = true;
            entry->function.reason = names_of(functions, " and ") + " were folded into one function, which ran";
        }
        if (!resolution.is_complete) {
            tally_.folded.insert(names_of(functions, " = "));
        }
    }
}

void SourceCounter::count_for_tests(const FunctionCode& code, std::span<const CodeSpan* const> spans,
                                    const CompiledFunction* compiled, std::span<const std::uint32_t> tests,
                                    std::vector<TestLine>& lines) {
    LineCounts counts;
    std::vector<Statement> statements = find_statements(code, spans, compiled, info_, sources_);
    if (compiled != nullptr) {
        const CopyFinder finder(code, *compiled, info_, sources_);
        const std::vector<Judge::CopyVerdict> copies =
            judge_.try_counts(code, *compiled, finder, statements, spans.front()->symbol);
        for (const Judge::CopyVerdict& copy : copies) {
            add_lines_that_ran(copy, counts);
        }
        std::erase_if(statements,
                      [&](const Statement& each) { return copies[finder.copy_of(each)].parsed != nullptr; });
    }
    for (const Statement& statement : statements) {
        std::uint64_t& count = counts[{statement.file, statement.line}];
        count = std::max(count, statement.count);
    }
    add_test_lines(counts, tests, lines);
}

void SourceCounter::count_compiled(const FunctionCode& code, const std::vector<Statement>& statements,
                                   const std::string& symbol, const CompiledFunction& compiled) {
    const CopyFinder finder(code, compiled, info_, sources_);
    std::vector<CopyResult> results;
    for (const Judge::CopyVerdict& verdict : judge_.add(code, compiled, finder, statements, symbol)) {
        results.push_back({.verdict = verdict});
    }
    std::vector<StatementCount> evidence;
    std::vector<StatementCount> outside;
    const bool needs_rows =
        info_.units[compiled.unit].optimised &&
        std::ranges::any_of(results, [](const CopyResult& result) { return result.verdict.parsed == nullptr; });
    const std::vector<Statement> corrected =
        needs_rows ? with_corrected_counts(code, statements) : std::vector<Statement>();
    for (const Statement& statement : needs_rows ? corrected : statements) {
        const std::uint32_t copy = finder.copy_of(statement);
        const std::uint32_t function = compiled.copies[copy].function;
        if (info_.functions[function].implicit) {
            continue;
        }
        results[copy].has_statements = true;
        results[copy].ran |= statement.count != 0;
        const ParsedFunction* parsed = results[copy].verdict.parsed;
        const bool is_inside = parsed != nullptr && statement.file == parsed->file && statement.line >= parsed->line &&
                               statement.line <= parsed->last_line();
        if (is_inside || !sources_.is_index_in_scope(statement.file)) {
            continue;
        }
        (parsed != nullptr ? outside : evidence).push_back({copy, statement.file, statement.line, statement.count});
        if (parsed != nullptr &&
            judge_.parsed_sources().may_decide(statement.file, statement.line, info_.units[compiled.unit].language)) {
            results[copy].deciding_outside.emplace(statement.file, statement.line);
        }
        tally_.files[statement.file].has_optimised_code |= info_.units[compiled.unit].optimised;
        Tally::TalliedFunction* entry = parsed == nullptr ? tallied(function) : nullptr;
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
        CopyResult& result = results[index];
        const bool never_started = index != 0 && result.has_statements && !result.ran;
        result.entries = result.verdict.parsed != nullptr ? result.verdict.entry.times()
                         : never_started ? 0
                                         : std::max<std::uint64_t>(finder.entries(index), result.ran ? 1 : 0);
    }
    if (!is_continuation(symbol)) {
        add_plain_entries(compiled, results, evidence);
    }
    add_lines(tally_, std::move(evidence), &Tally::File::line_counts);
    add_lines(tally_, std::move(outside), &Tally::File::outside_counts);
    add_branches(code, &finder, results);
    add_functions(code, symbol, compiled, results);
}

/// As in gcov, the line with a function's name counts its entries. LLVM leaves no row for a line whose call was
/// inlined, so that counts them too. The judge does both for the functions that it has parsed.
void SourceCounter::add_plain_entries(const CompiledFunction& compiled, const std::vector<CopyResult>& results,
                                      std::vector<StatementCount>& evidence) {
    for (std::uint32_t index = 0; index < results.size(); ++index) {
        const FunctionCopy& copy = compiled.copies[index];
        const DebugFunction& function = info_.functions[copy.function];
        if (!results[index].has_statements) {
            continue;
        }
        if (results[index].verdict.parsed == nullptr && tallied(copy.function) != nullptr) {
            evidence.push_back({index, sources_.index_of(function.file), function.line, results[index].entries});
        }
        if (copy.call_line != 0 && !info_.units[compiled.unit].marks_statements &&
            results[copy.parent].verdict.parsed == nullptr && sources_.in_scope(copy.call_file) &&
            !info_.functions[compiled.copies[copy.parent].function].implicit) {
            evidence.push_back(
                {copy.parent, sources_.index_of(copy.call_file), copy.call_line, results[index].entries});
        }
    }
}

void SourceCounter::add_functions(const FunctionCode& code, const std::string& symbol, const CompiledFunction& compiled,
                                  const std::vector<CopyResult>& results) {
    for (std::uint32_t index = 0; index < compiled.copies.size(); ++index) {
        const FunctionCopy& copy = compiled.copies[index];
        const Judge::CopyVerdict& verdict = results[index].verdict;
        Tally::TalliedFunction* entry = tallied(verdict.function);
        const std::uint32_t first = code.find(copy.entry);
        const bool is_exempt = first != no_index && code.steps[first].exemption != Exemption::None;
        const bool is_anyones = index == 0 && !compiled.folded.empty() && results[index].entries != 0;
        if (entry == nullptr || is_anyones || (index != 0 && is_exempt && !results[index].has_statements)) {
            continue;
        }
        entry->linked = true;
        // GCC splits a function into a head to inline and a rest to call, and may inline that rest too. Both claim to
        // be the function, but it was entered once.
        const bool is_rest = index == 0 ? is_continuation(symbol)
                                        : copy.function == compiled.copies[copy.parent].function &&
                                              copy.call_line == info_.functions[copy.function].line;
        entry->function.count += is_rest ? 0 : results[index].entries;
        if (verdict.parsed != nullptr) {
            describe(entry->function, *verdict.parsed);
        }
        if (verdict.entry.undecided() && entry->function.reason.empty()) {
            entry->function.undecided = true;
            entry->function.reason = "it was inlined, and nothing shows whether its call was reached";
        }
        entry->ran |= results[index].entries != 0;
        if (index == 0 && !is_rest && results[index].entries != 0) {
            body_entries_[verdict.function] += results[index].entries;
        }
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
    std::vector<StatementCount> evidence;
    evidence.reserve(statements.size());
    for (const Statement& statement : statements) {
        evidence.push_back({0, statement.file, statement.line, statement.count});
    }
    add_lines(tally_, std::move(evidence), &Tally::File::line_counts);
    add_branches(code, nullptr, {});
    if (symbol.empty() || statements.empty() || symbol.find(".cold") != std::string::npos) {
        return;
    }
    const Statement& first = statements.front();
    Tally::TalliedFunction& entry = tally_.files[first.file].functions[{first.line, symbol}];
    entry.linked = entry.is_described = true;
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
    const auto wrappers =
        std::ranges::equal_range(info_.wrappers, code.instructions.front().address, {}, &Wrapper::address);
    if (ParsedFunction* parsed = wrappers.empty() ? nullptr : judge_.add_without_code(wrappers.front().function)) {
        describe(entry.function, *parsed);
        if (entries != 0) {
            RemovedCalls::add_entries(*parsed, entries);
        }
    }
}

void SourceCounter::add_branches(const FunctionCode& code, const CopyFinder* finder,
                                 std::span<const CopyResult> results) {
    const auto is_the_sources = [&](const CopyResult& copy) {
        return branch_mode_ == BranchMode::Source && copy.verdict.parsed != nullptr;
    };
    if (finder != nullptr && std::ranges::all_of(results, [&](const CopyResult& copy) {
            return is_the_sources(copy) && copy.deciding_outside.empty();
        })) {
        return;
    }
    std::vector<FoundBranch> branches = find_branches(code);
    if (finder != nullptr) {
        merge_duplicated_tests(code, [&](std::uint32_t index) { return finder->owner(index); }, branches);
    }
    for (FoundBranch& found : branches) {
        const FunctionCode::Step& decider = code.steps[found.decider];
        const CopyResult* copy = finder != nullptr ? &results[finder->owner(found.site)] : nullptr;
        if (copy != nullptr &&
            (info_.functions[copy->verdict.function].implicit ||
             (is_the_sources(*copy) && !copy->deciding_outside.contains({decider.file, decider.line})))) {
            continue;
        }
        if (sources_.is_index_in_scope(decider.file)) {
            tally_.branches.push_back({.site = {binary_, code.instructions[found.site].address},
                                       .file = decider.file,
                                       .line = decider.line,
                                       .branch = {.kind = found.kind, .outcomes = std::move(found.outcomes)}});
        }
    }
}

void SourceCounter::finish(bool count_discarded) {
    for (const auto& [kept, functions] : judge_.folds().all()) {
        // The entries of a body that turned out to be shared are not all its function's.
        if (Tally::TalliedFunction* entry = tallied(kept); entry != nullptr && body_entries_.contains(kept)) {
            entry->function.count -= body_entries_[kept];
            entry->ran = entry->function.count != 0;
        }
        add_fold(functions, judge_.folds().resolve(kept, names_of(functions, " and ")), true);
    }
    for (std::uint32_t function = 0; function < info_.functions.size(); ++function) {
        Tally::TalliedFunction* entry = info_.functions[function].discarded ? tallied(function) : nullptr;
        if (entry != nullptr) {
            entry->discarded = true;
            if (const ParsedFunction* parsed = count_discarded ? judge_.add_without_code(function) : nullptr) {
                describe(entry->function, *parsed);
            }
        }
    }
    const std::vector<Judge::CopyVerdict> all_removed = judge_.finish(tally_, count_discarded);
    tallied_.resize(info_.functions.size());
    for (const Judge::CopyVerdict& removed : all_removed) {
        Tally::TalliedFunction* entry = tallied(removed.function);
        if (entry == nullptr) {
            continue;
        }
        const bool is_used = removed.entry.may_have_run || (removed.parsed != nullptr && removed.parsed->is_nested);
        (is_used ? entry->linked : entry->discarded) = true;
        entry->function.count += removed.entry.times();
        if (removed.parsed != nullptr) {
            describe(entry->function, *removed.parsed);
        }
    }
    for (const LineRow& row : count_discarded ? std::span(info_.discarded_rows) : std::span<const LineRow>()) {
        if (row.is_statement != 0 && row.line != 0 && sources_.in_scope(row.file)) {
            tally_.files[sources_.index_of(row.file)].discarded_lines.insert(row.line);
        }
    }
}

} // namespace emucov
