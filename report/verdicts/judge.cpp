// Drives the analysis that turns a function's machine code and counts into verdicts on its source. The terms are:
//
//     node      A statement, condition or outcome in the graph of a function's source (report/source/flow_graph.hpp).
//     fork      A node with several outcomes, such as a condition or a `switch`.
//     copy      One piece of machine code for a function: its own body, or one place where it was inlined.
//     own       Code of a copy that is not part of another copy inlined into it.
//     row       An entry of the line table, which gives an instruction a line and a column.
//     mark      A row with `is_stmt` from GCC. It stays where a statement began, even if that has no instruction.
//     anchor    A call or a conditional or indirect jump. Compilers do not run those on speculation.
//     arc       A way out of an anchor, with the number of times that it was taken. It is not a call graph's arc.
//     dispatch  A group of jumps that together sort one value by comparing it with constants.
//     twin      A statement whose code the compiler has merged with that of a similar one. In `folds`, it is a
//               function that GCC has folded into an identical one.
//
// Each compiled function goes through these steps, its inlined copies after the copies that hold them:
//
//     parsed_sources   finds and parses the source of each copy.
//     machine_graph    reduces the code to anchors and arcs.
//     evidence         gives each instruction to a node, by its row. `refinement` corrects and completes that.
//     alignment        finds the path through the source that each arc stands for.
//     solver           settles what that leaves open, with weaker evidence. `merged_decisions`, `traceless_arms` and
//                      `vector_loops` then take back what the optimised code does not prove.
//     inlined_results  tells a caller which values its inlined calls returned, and has it solved again.
//
// When all functions are done, `folds` shares out the verdicts on bodies that several functions have, and
// `removed_calls` finds the functions that ran without any code, among them those that `removed_functions` found only
// in the source. `counted_nodes` chooses the nodes that are in the totals, and `source_tally` turns them into lines and
// branches.

#include "report/verdicts/judge.hpp"

#include "loader/demangle.hpp"
#include "report/model/source_text.hpp"
#include "report/verdicts/counted_nodes.hpp"
#include "report/verdicts/inlined_results.hpp"
#include "report/verdicts/solver.hpp"

#include <algorithm>

namespace emucov {
namespace {

using Kind = FlowNode::Kind;

void add_evidence(ParsedFunction& function, const CopyEvidence& evidence) {
    for (std::size_t index = 0; index < function.nodes.size(); ++index) {
        ParsedFunction::Node& node = function.nodes[index];
        const NodeEvidence& seen = evidence.nodes[index];
        const FlowNode& written = function.graph.nodes[index];
        node.has_code |= seen.has_code || seen.has_inlined || seen.is_compiled_handler;
        node.has_decision |= seen.has_branch || seen.has_select || seen.is_dispatched;
        node.code_ran |= seen.max_count != 0;
        node.never_returns |= seen.never_returns && !seen.has_branch && !seen.has_inlined && !written.has_macro &&
                              written.kind == Kind::Statement && written.callees.size() == 1;
    }
}

/// Adds the conditional jumps that C and C++ macros hide, as branches without names. If the macro is in a condition,
/// the last jump tests the condition itself and is left out. `shape` identifies this copy's machine code. Counts are
/// kept apart by it, because another copy may have a jump's two arcs the other way round.
void add_hidden(ParsedFunction& function, const MachineGraph& machine, const CopyEvidence& evidence,
                std::uint64_t shape) {
    std::map<std::uint32_t, std::uint32_t> found; // For each node, how many it has had.
    const auto add = [&](std::uint32_t node, std::uint64_t one, std::uint64_t other) {
        HiddenCounts& counts = function.hidden[{node, found[node]++}];
        if (one + other != 0) {
            counts[shape][0] += one;
            counts[shape][1] += other;
        }
    };
    std::set<std::uint32_t> dispatched; // These jumps are the tests of written conditions.
    for (const CopyEvidence::Dispatch& dispatch : evidence.dispatches) {
        dispatched.insert(dispatch.jumps.begin(), dispatch.jumps.end());
    }
    for (const CopyEvidence::Anchor& anchor : evidence.anchors) {
        const std::span<const MachineGraph::Arc> arcs = machine.arcs_from(anchor.index);
        if (!anchor.own || anchor.is_borrowed || anchor.is_call || dispatched.contains(anchor.index) ||
            anchor.node >= evidence.nodes.size() || arcs.size() != 2 || !function.graph.nodes[anchor.node].has_macro) {
            continue;
        }
        const auto stays = [&](const MachineGraph::Arc& arc) {
            const std::uint32_t next = arc.to != no_index ? machine.next_anchor(arc.to) : no_index;
            const CopyEvidence::Anchor* target = evidence.anchor_at(next);
            return target != nullptr && target->node == anchor.node && next > anchor.index;
        };
        const Kind kind = function.graph.nodes[anchor.node].kind;
        const bool is_plain =
            (kind == Kind::Statement || kind == Kind::Macro) && (anchor.in_macro || !function.optimised);
        if (is_plain || (kind == Kind::Condition && std::ranges::any_of(arcs, stays))) {
            add(anchor.node, arcs[0].count, arcs[1].count);
        }
    }
}

/// The verdict on an inlined call, given that on the node which makes it. `entries` is the count at DWARF's entry
/// point.
Verdict call_verdict(const Verdict& node, const CopyEvidence& parent, const CopyEvidence& copy, std::uint64_t entries) {
    // A macro may make the call in a loop, or not at all. So may a range-based `for`.
    const FlowNode& written = parent.graph->nodes[copy.call_node];
    const bool is_certain = !parent.nodes[copy.call_node].may_not_return &&
                            !(written.has_macro && parent.nodes[copy.call_node].has_branch) &&
                            !(written.tests_loop && written.callees.empty());
    if (!node.may_have_run || is_certain) {
        return node;
    }
    return {entries, node.ran && entries != 0, entries != 0};
}

/// A deleting destructor has the same source as the destructor that it calls, but none of its code.
bool is_wrapper(const CopyEvidence& evidence, bool optimised) {
    const auto is_empty = [](const NodeEvidence& node) {
        return !node.has_code && !node.has_mark && !node.has_inlined;
    };
    return std::ranges::all_of(evidence.nodes, is_empty) &&
           (std::ranges::any_of(evidence.anchors, &CopyEvidence::Anchor::is_call) ||
            (!optimised && std::ranges::any_of(evidence.graph->nodes, &FlowNode::has_effect)));
}

} // namespace

bool is_continuation(std::string_view symbol) {
    return std::ranges::any_of(std::array{".part.", ".actor", ".resume", ".destroy", ".cleanup"},
                               [&](std::string_view suffix) { return symbol.find(suffix) != std::string_view::npos; });
}

Judge::Judge(DebugInfo& info, const ElfFile* symbols, BinarySources& sources)
    : info_(info), sources_(sources), parsed_(info, symbols, sources, macros_of()), decisions_(info, sources),
      macro_branches_(info, macros_of()), removed_functions_(info, parsed_, sources), folds_(info, parsed_),
      removed_calls_(info, parsed_, sources, removed_functions_) {}

MacrosOf Judge::macros_of() {
    return [this](std::uint32_t function) -> MacroTable& { return decisions_.macros_of(function); };
}

std::vector<Judge::CopyVerdict> Judge::find_sources(const FunctionCode& code, const CompiledFunction& compiled,
                                                    const CopyFinder& finder) {
    constexpr std::size_t enough_samples = 16;
    const auto is_wanted = [&](const FunctionCopy& copy) {
        return !parsed_.is_known(copy.function) && parsed_.may_parse(copy.function);
    };
    std::vector<std::vector<ParsedSources::Sample>> samples(compiled.copies.size());
    const bool needs_samples = std::ranges::any_of(compiled.copies, is_wanted);
    for (std::uint32_t index = 0; index < code.size() && needs_samples; ++index) {
        const FunctionCode::Step& step = code.steps[index];
        const DebugFunction& function = info_.functions[compiled.copies[finder.owner(index)].function];
        std::vector<ParsedSources::Sample>& known = samples[finder.owner(index)];
        if (known.size() < enough_samples && step.line >= function.line &&
            step.file == sources_.index_of(function.file) &&
            (known.empty() || known.back() != std::pair(step.line, step.column))) {
            known.emplace_back(step.line, step.column);
        }
    }
    std::vector<CopyVerdict> verdicts;
    for (std::size_t index = 0; index < compiled.copies.size(); ++index) {
        const FunctionCopy& copy = compiled.copies[index];
        // The calls that were inlined into a copy show where its body is, too.
        if (index != 0 && needs_samples &&
            copy.call_file == info_.functions[compiled.copies[copy.parent].function].file) {
            samples[copy.parent].emplace_back(copy.call_line, copy.call_column);
        }
    }
    for (std::size_t index = 0; index < compiled.copies.size(); ++index) {
        const std::uint32_t function = compiled.copies[index].function;
        verdicts.push_back({parsed_.find(function, samples[index]), function});
    }
    return verdicts;
}

void Judge::add_calls(const FunctionCode& code, const CopyEvidence& evidence, const CopyVerdict& copy) {
    for (const CopyEvidence::Anchor& anchor : evidence.anchors) {
        const std::optional<std::uint64_t> target = code.instructions[anchor.index].target;
        const std::uint64_t count = code.steps[anchor.index].count;
        if (!anchor.own || !anchor.is_call || !target || anchor.node >= copy.nodes.size() || count == 0) {
            continue;
        }
        if (const CompiledFunction* called = info_.compiled_at(*target)) {
            folds_.add_call(*called, evidence.graph->nodes[anchor.node], copy.function,
                            std::min(count, copy.nodes[anchor.node].times()));
        }
    }
}

/// Gives verdicts to the nodes of one copy. The copies that it was inlined into must have theirs already. `entries` is
/// the count at the entry point that DWARF gives for it.
void Judge::solve_copy(Judgement& judgement, std::uint32_t index, const CompiledFunction& compiled,
                       std::uint64_t entries, const std::string& symbol) const {
    const DebugUnit& unit = info_.units[compiled.unit];
    const CopyEvidence& seen = judgement.evidence[index];
    const std::uint32_t parent = judgement.evidence[compiled.copies[index].parent].holder;
    const std::vector<Verdict>& outer = judgement.copies[parent].nodes;
    CopyVerdict& result = judgement.copies[index];
    const std::string_view name = info_.functions[result.function].name;
    result.entry = {};
    result.nodes.assign(seen.nodes.size(), {});

    CopyEntry entry{.call = {entries, entries != 0, entries != 0},
                    .optimised = unit.optimised,
                    .is_split_part = (index == 0 && is_continuation(symbol)) || name.starts_with("{async_fn")};
    entry.is_resumed =
        entry.is_split_part && unit.language == Language::Cxx && symbol.find(".part.") == std::string::npos;
    // Set if no call of this function is known to have run, and so few of the copy's anchors ran that they may be
    // shared with other code. Whatever seems to have run in the copy is then only undecided.
    bool is_in_doubt = false;
    if (seen.call_node == no_node && index != 0 && unit.optimised) {
        // In a caller that is not parsed, the entry point may be that of only one version of a loop.
        entry.call.may_have_run |= std::ranges::any_of(seen.nodes, &NodeEvidence::has_run);
    } else if (seen.call_node != no_node) {
        entry.call = call_verdict(outer[seen.call_node], judgement.evidence[parent], seen, entries);
        // If an inlined copy ran although its call was not reached, tail merging has shared its code with another call.
        // It counts only if a statement that may have run calls the same function.
        const std::vector<FlowNode>& callers = judgement.evidence[parent].graph->nodes;
        const auto may_have_called = [&](const FlowNode& node) {
            return outer[&node - callers.data()].may_have_run && std::ranges::count(node.callees, name) != 0;
        };
        const auto ran = [&](const CopyEvidence::Anchor& anchor) {
            return judgement.machine->code.steps[anchor.index].count != 0;
        };
        // Different functions share only short tails, though. If many anchors ran, the call was reached after all.
        constexpr int few_anchors = 2;
        constexpr int longest_tail = 8;
        const bool has_surely_run = std::ranges::count_if(seen.anchors, ran) > longest_tail;
        if (!outer[seen.call_node].may_have_run && !has_surely_run &&
            (std::ranges::none_of(seen.anchors, ran) || std::ranges::none_of(callers, may_have_called))) {
            return;
        }
        const auto has_called = [&](const FlowNode& node) {
            return outer[&node - callers.data()].ran && std::ranges::count(node.callees, name) != 0;
        };
        is_in_doubt = unit.optimised && !outer[seen.call_node].ran && std::ranges::none_of(callers, has_called) &&
                      std::ranges::count_if(seen.anchors, ran) <= few_anchors;
    }
    if ((unit.language != Language::C && is_wrapper(seen, unit.optimised)) ||
        (result.parsed->is_async && !name.starts_with('{'))) {
        result.entry = entry.call;
        result.nodes[FlowGraph::entry] = entry.is_split_part ? Verdict{} : entry.call;
        return;
    }
    result.nodes = solve(*judgement.machine, seen, entry);
    for (Verdict& verdict : is_in_doubt ? std::span(result.nodes) : std::span<Verdict>()) {
        verdict = {.may_have_run = verdict.may_have_run};
    }
    // Control may leave an inlined copy and come back to it, and the arcs then overstate its entries.
    Verdict& entered = result.nodes[FlowGraph::entry];
    entered.count = entry.is_split_part                       ? 0
                    : entry.call.ran && entry.call.count != 0 ? entry.call.count
                                                              : entered.count;
    result.entry = entered;
}

Judge::Judgement Judge::judge(const FunctionCode& code, const CompiledFunction& compiled, const CopyFinder& finder,
                              std::span<const Statement> statements, const std::string& symbol) {
    Judgement judgement{.copies = find_sources(code, compiled, finder)};
    std::vector<CopyVerdict>& copies = judgement.copies;
    if (std::ranges::all_of(copies, [](const CopyVerdict& copy) { return copy.parsed == nullptr; })) {
        return judgement;
    }
    std::vector<CopySource> sources(copies.size());
    for (std::size_t index = 0; index < copies.size(); ++index) {
        if (ParsedFunction* parsed = copies[index].parsed) {
            sources[index] = {&parsed->graph,
                              parsed->file,
                              parsed->line,
                              no_index,
                              info_.functions[copies[index].function].name,
                              &parsed->calls_out_of_line};
            sources[index].values = [this, parsed, function = copies[index].function]() -> const SourceValues& {
                return parsed_.values_of(*parsed, [&]() -> MacroTable& { return decisions_.macros_of(function); });
            };
        }
        sources[index].call_file = sources_.index_of(compiled.copies[index].call_file);
    }
    const MachineGraph& machine =
        judgement.machine.emplace(code, code.find(compiled.body().entry), info_.units[compiled.unit].optimised);
    judgement.evidence = gather_evidence(machine, compiled, info_.units[compiled.unit], finder, sources, statements);
    const bool ran = std::ranges::any_of(code.steps, [](const FunctionCode::Step& step) { return step.count != 0; });
    for (std::uint32_t index = 0; index < copies.size(); ++index) {
        const CopyEvidence& seen = judgement.evidence[index];
        if (seen.call_node != no_node && seen.graph != nullptr) {
            const std::uint32_t parent = judgement.evidence[compiled.copies[index].parent].holder;
            const FlowNode& call = judgement.evidence[parent].graph->nodes[seen.call_node];
            if (const auto twin = folds_.twin_of(copies[index].function, call, copies[parent].function, true)) {
                copies[index] = {parsed_.find(*twin, {}), *twin};
            }
        }
        if (ran && seen.graph != nullptr) {
            solve_copy(judgement, index, compiled, finder.entries(index), symbol);
        }
    }
    if (ran && copies.size() > 1 && info_.units[compiled.unit].optimised) {
        solve_again(judgement, sources, compiled, finder, symbol);
    }
    return judgement;
}

/// The verdicts on a copy tell what it returned to the one around it, whose verdicts in turn tell which calls it made.
void Judge::solve_again(Judgement& judgement, std::span<const CopySource> sources, const CompiledFunction& compiled,
                        const CopyFinder& finder, const std::string& symbol) const {
    constexpr int most_rounds = 3;
    std::vector<SolvedCopy> copies(sources.size());
    for (int round = 0; round < most_rounds; ++round) {
        for (std::uint32_t index = 0; index < copies.size(); ++index) {
            copies[index] = {&judgement.evidence[index], &sources[index], judgement.copies[index].nodes,
                             judgement.evidence[compiled.copies[index].parent].holder};
        }
        std::vector<bool> is_stale = use_inlined_results(*judgement.machine, copies);
        if (std::ranges::count(is_stale, true) == 0) {
            return;
        }
        for (std::uint32_t index = 0; index < copies.size(); ++index) {
            is_stale[index] = is_stale[index] || is_stale[copies[index].parent];
            if (is_stale[index] && judgement.evidence[index].graph != nullptr) {
                solve_copy(judgement, index, compiled, finder.entries(index), symbol);
            }
        }
    }
}

std::vector<Judge::CopyVerdict> Judge::add(const FunctionCode& code, const CompiledFunction& compiled,
                                           const CopyFinder& finder, std::span<const Statement> statements,
                                           const std::string& symbol) {
    Judgement judgement = judge(code, compiled, finder, statements, symbol);
    for (std::uint32_t index = 0; index < judgement.copies.size(); ++index) {
        const std::uint32_t function = compiled.copies[index].function;
        if (judgement.copies[index].parsed == nullptr && parsed_.may_parse(function)) {
            decisions_.add_unparsed_copy(parsed_.tokens_of(function), compiled, index, code, finder);
        }
    }
    const std::vector<CopyEvidence>& evidence = judgement.evidence;
    const DebugUnit& unit = info_.units[compiled.unit];
    const std::uint64_t shape = std::hash<std::string>()(symbol) + code.size();
    std::vector<RemovedCalls::Inlined> inlined(evidence.size());
    for (std::uint32_t index = evidence.size(); index-- > 0;) {
        const CopyEvidence& seen = evidence[index];
        const CopyVerdict& result = judgement.copies[index];
        const std::uint32_t parent = evidence[compiled.copies[index].parent].holder;
        if (index != 0 && !judgement.copies[parent].nodes.empty()) {
            const std::string_view name = info_.functions[result.function].name;
            inlined[parent].emplace(seen.call_node, name.substr(0, name.find('<')));
        }
        if (seen.graph == nullptr) {
            continue;
        }
        if (result.function != compiled.copies[index].function) {
            add_without_code(compiled.copies[index].function);
        }
        ParsedFunction& function = *result.parsed;
        function.has_copy = true;
        function.has_async_body |= info_.functions[result.function].name.starts_with('{');
        function.optimised |= unit.optimised;
        add_evidence(function, seen);
        if (unit.language == Language::C || unit.language == Language::Cxx) {
            add_hidden(function, *judgement.machine, seen, shape * evidence.size() + index);
            decisions_.add_copy(function, result.function, compiled.unit, *judgement.machine, seen);
            macro_branches_.add_copy(function, result.function, *judgement.machine, seen, result.nodes, unit.optimised);
        }
        if (index == 0) {
            folds_.add_body(result.function, result.nodes);
        }
        for (std::size_t node = 0; node < result.nodes.size() && index != 0; ++node) {
            function.nodes[node].verdict += result.nodes[node];
        }
        add_calls(code, seen, result);
        if (unit.optimised) {
            removed_calls_.add_copy(function, *judgement.machine, seen, result.nodes, inlined[index]);
        }
    }
    return std::move(judgement.copies);
}

std::vector<Judge::CopyVerdict> Judge::try_counts(const FunctionCode& code, const CompiledFunction& compiled,
                                                  const CopyFinder& finder, std::span<const Statement> statements,
                                                  const std::string& symbol) {
    return judge(code, compiled, finder, statements, symbol).copies;
}

ParsedFunction* Judge::add_without_code(std::uint32_t function) {
    ParsedFunction* parsed = parsed_.find(function, {});
    if (parsed != nullptr && !parsed->has_copy) {
        parsed->optimised |=
            info_.units[info_.functions[function].unit].optimised || !info_.functions[function].discarded;
        without_code_.insert(parsed);
        decisions_.add_without_code(*parsed, function);
        macro_branches_.add_without_code(*parsed, function);
    }
    return parsed;
}

/// The rows of a discarded function still tell which of its macros and declarations have code.
void Judge::mark_discarded_code() {
    std::map<std::pair<std::uint32_t, std::uint32_t>, ParsedFunction*> by_place;
    for (ParsedFunction* function : without_code_) {
        if (!function->has_copy) {
            by_place[{function->file, function->line}] = function;
        }
    }
    for (const LineRow& row : by_place.empty() ? std::span<const LineRow>() : info_.discarded_rows) {
        const std::uint32_t file = sources_.index_of(row.file);
        const auto after = by_place.upper_bound({file, row.line});
        if (after == by_place.begin() || std::prev(after)->first.first != file) {
            continue;
        }
        ParsedFunction& function = *std::prev(after)->second;
        const std::uint32_t token = function.graph.token_at(row.line, row.column, false);
        // GCC marks the start of a statement even if a macro has left nothing of it.
        const bool owns_code = &row == &info_.discarded_rows.back() || (&row + 1)->address != row.address;
        if (token != no_token && function.graph.use_of(token).node != no_node && owns_code) {
            function.nodes[function.graph.use_of(token).node].has_code = true;
        }
    }
}

std::vector<Judge::CopyVerdict> Judge::add_removed_functions(bool count_discarded) {
    std::vector<CopyVerdict> verdicts;
    for (const RemovedFunctions::Removed& removed : removed_functions_.all()) {
        ParsedFunction* parsed = parsed_.is_known(removed.function) ? parsed_.find(removed.function, {}) : nullptr;
        const Verdict entry = parsed != nullptr ? parsed->nodes[FlowGraph::entry].verdict : Verdict();
        if (removed.needs_call && !entry.may_have_run) {
            continue;
        }
        // It was folded, and has been added for that.
        if (parsed != nullptr && (!parsed->was_removed || without_code_.contains(parsed))) {
            parsed->was_removed = false;
            continue;
        }
        if (entry.may_have_run || count_discarded) {
            add_without_code(removed.function);
        }
        verdicts.push_back({parsed, removed.function, entry});
    }
    return verdicts;
}

/// As in gcov, an unoptimised function has only the closures that it uses, and those have code.
void Judge::add_removed_closures(std::vector<CopyVerdict>& verdicts) {
    // NOLINTNEXTLINE(modernize-loop-convert): the loop appends to the functions.
    for (std::size_t index = 0; index < parsed_.functions().size(); ++index) {
        const ParsedFunction& function = parsed_.functions()[index];
        if (!function.optimised || (!function.has_copy && !without_code_.contains(&function))) {
            continue;
        }
        const std::vector<RemovedFunctions::Closure> closures = removed_functions_.add_closures(function);
        const std::vector<bool> is_live = closures.empty() ? std::vector<bool>() : live_nodes(function);
        for (const auto& [described, closure, node] : closures) {
            if (!is_live[node]) {
                continue;
            }
            closure->was_removed = true;
            closure->is_nested = !function.was_removed || function.is_nested;
            if (function.nodes[node].verdict.may_have_run) {
                removed_calls_.add_closure(*closure);
            }
            add_without_code(described);
            verdicts.push_back({closure, described, closure->nodes[FlowGraph::entry].verdict});
        }
    }
}

std::vector<Judge::CopyVerdict> Judge::finish(Tally& tally, bool count_discarded) {
    folds_.finish();
    mark_discarded_code();
    removed_calls_.finish();
    std::vector<CopyVerdict> removed = add_removed_functions(count_discarded);
    add_removed_closures(removed);
    for (ParsedFunction& function : parsed_.functions()) {
        if (!function.has_copy && !without_code_.contains(&function)) {
            continue;
        }
        function.decisions = decisions_.finish(function);
        macro_branches_.finish(function);
        const bool is_unused =
            function.was_removed && !function.is_nested && !function.nodes[FlowGraph::entry].verdict.may_have_run;
        Tally::File& file = tally.files[function.file];
        file.has_optimised_code |= function.has_copy && function.optimised;
        (is_unused ? file.unused : file.source).add(function);
    }
    for (const auto& [file, decision] : decisions_.finish_macro_functions()) {
        tally.files[file].source.add(decision);
    }
    for (const ParsedSources::Failure& failure : parsed_.failures()) {
        const DebugFunction& function = info_.functions[failure.function];
        tally.files[sources_.index_of(function.file)].source.add_unparsed(function.line, failure.working_lines);
        tally.unparsed.try_emplace({sources_.index_of(function.file), function.line},
                                   UnparsedFunction{valid_utf8(demangle(function.symbol())),
                                                    sources_.index_of(function.file), function.line,
                                                    valid_utf8(failure.reason)});
    }
    return removed;
}

} // namespace emucov
