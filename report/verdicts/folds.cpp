// Identical code folding gives several functions one body. The profile shows what the body did, but not for whom.
//
// The callers may show it. Each call that ran belongs to a statement, and that statement names one of the functions.
//
// - If the named calls account for all the body's entries, a function that none of them names is missed. If they all
//   name one function, that gets the body's verdicts.
// - Otherwise a named function ran, with the statements that lie on every path through the body that may have been
//   taken. The rest is undecided where it ran in the body, and missed where it did not.
//
// loader/folded_code.cpp finds most folds from the symbols. GCC may also fold two functions and then inline or clone
// the one that it kept. The only traces of that are a function without code, and a call that names it in the source
// but goes to another. rustc has LLVM merge functions too, which leaves the same traces.

#include "report/verdicts/folds.hpp"

#include "loader/demangle.hpp"
#include "report/verdicts/path_search.hpp"

#include <algorithm>

namespace emucov {
namespace {

bool has_same_shape(const FlowGraph& one, const FlowGraph& other) {
    return std::ranges::equal(one.nodes, other.nodes, {}, &FlowNode::successors, &FlowNode::successors);
}

/// Whether two bodies differ in nothing but names and literals.
bool has_same_punctuation(const FlowGraph& one, const FlowGraph& other) {
    const auto body = [](const FlowGraph& graph) {
        return graph.tokens.subspan(graph.first, graph.last - graph.first);
    };
    const auto symbol = [](const Token& token) { return token.kind == Token::Kind::Punctuation ? token.text : ""; };
    return std::ranges::equal(body(one), body(other), {}, symbol, symbol);
}

/// The nodes that every call of a body has passed.
std::vector<std::uint32_t> always_passed(const FlowGraph& graph, const std::vector<Verdict>& body) {
    std::vector<int> costs(body.size());
    std::ranges::transform(body, costs.begin(),
                           [](const Verdict& verdict) { return verdict.may_have_run ? 0 : PathSearch::impossible; });
    const auto end_cost = [&](std::uint32_t node) {
        const std::vector<std::uint32_t>& next = graph.nodes[node].successors;
        const bool may_stop = node == FlowGraph::exit || (body[node].may_have_run && graph.nodes[node].may_jump) ||
                              (body[node].may_have_run && next.empty());
        return may_stop ? 0 : PathSearch::impossible;
    };
    return PathSearch(graph, std::move(costs)).find(FlowGraph::entry, end_cost).on_all;
}

} // namespace

Folds::Folds(const DebugInfo& info, ParsedSources& parsed) : info_(info), parsed_(parsed) {
    for (std::uint32_t index = 0; index < info.functions.size(); ++index) {
        const DebugFunction& function = info.functions[index];
        const DebugUnit& unit = info.units[function.unit];
        if (unit.language == Language::Rust ? function.undescribed && unit.optimised
                                            : function.bodiless && unit.marks_statements) {
            bodiless_.emplace(function.name, index);
        }
    }
}

/// Whether two functions are members of the same class or namespace.
bool Folds::are_in_one_scope(std::uint32_t one, std::uint32_t other) const {
    const auto scope_of = [&](std::uint32_t function) -> const std::string& {
        const auto [known, is_new] = scopes_.try_emplace(function);
        if (is_new) {
            const std::string name = demangle_name_only(info_.functions[function].linkage_name);
            known->second = name.substr(0, name.rfind("::") + 1);
        }
        return known->second;
    };
    return scope_of(one) == scope_of(other);
}

std::optional<std::uint32_t> Folds::twin_of(std::uint32_t called, const FlowNode& call, std::uint32_t caller,
                                            bool is_inlined) {
    const std::string_view own_name = info_.functions[called].name;
    const bool is_named = std::ranges::count(call.callees, own_name) != 0;
    for (const std::string_view name : bodiless_.empty() ? std::span<const std::string_view>() : call.callees) {
        for (auto [each, end] = bodiless_.equal_range(name); each != end; ++each) {
            // LLVM merges functions after it has inlined them, so only a call instruction can stand for another.
            if (is_inlined && info_.functions[each->second].undescribed) {
                continue;
            }
            // Of two functions with one name, a member most likely calls that of its own class. The instances of a
            // template have one line, and are no twins.
            if (is_named && (name != own_name || info_.functions[each->second].line == info_.functions[called].line ||
                             are_in_one_scope(called, caller) || !are_in_one_scope(each->second, caller))) {
                continue;
            }
            const ParsedFunction* twin = parsed_.find(each->second, {});
            const ParsedFunction* kept = twin != nullptr ? parsed_.find(called, {}) : nullptr;
            // Most functions that Rust leaves no DWARF for were inlined to nothing, and were not folded.
            if (kept != nullptr && kept != twin && has_same_shape(kept->graph, twin->graph) &&
                (!info_.functions[each->second].undescribed || has_same_punctuation(kept->graph, twin->graph))) {
                return each->second;
            }
        }
    }
    return std::nullopt;
}

void Folds::add_call(const CompiledFunction& called, const FlowNode& call, std::uint32_t caller, std::uint64_t count) {
    const std::uint32_t function = called.body().function;
    if (const std::optional<std::uint32_t> twin = twin_of(function, call, caller, false)) {
        add_fold(function, *twin);
    }
    if (!called.folded.empty() || !bodiless_.empty()) {
        calls_[function].push_back({&call, caller, count});
    }
}

void Folds::add_body(std::uint32_t function, const std::vector<Verdict>& nodes) {
    if (!nodes.empty()) {
        std::vector<Verdict>& body = bodies_.try_emplace(function, nodes.size()).first->second;
        for (std::size_t node = 0; node < nodes.size(); ++node) {
            body[node] += nodes[node];
        }
    }
}

/// How often each function of a fold was called by a statement that can mean no other.
std::map<std::uint32_t, std::uint64_t> Folds::calls_by_name(std::uint32_t kept) {
    if (folded_.empty()) {
        for (const auto& [body, functions] : folds_) {
            folded_.insert(functions.begin(), functions.end());
        }
    }
    std::map<std::uint32_t, std::uint64_t> counts;
    for (const Call& call : calls_[kept]) {
        std::vector<std::uint32_t> named;
        std::ranges::copy_if(folds_[kept], std::back_inserter(named), [&](std::uint32_t function) {
            return std::ranges::count(call.written->callees, info_.functions[function].name) != 0;
        });
        const auto has_other_name = [&](std::uint32_t each) {
            return info_.functions[each].name != info_.functions[named.front()].name;
        };
        if (named.size() > 1 && std::ranges::none_of(named, has_other_name)) {
            std::erase_if(named, [&](std::uint32_t function) { return !are_in_one_scope(function, call.caller); });
        }
        // A caller that was folded itself may have run as another, whose source names another function.
        if (named.size() == 1 && call.count != 0 && !folded_.contains(call.caller)) {
            counts[named.front()] += call.count;
        }
    }
    return counts;
}

Folds::Resolution Folds::resolve(std::uint32_t kept, const std::string& names) {
    std::map<std::uint32_t, std::uint64_t> calls = calls_by_name(kept);
    const std::vector<Verdict> body = std::move(bodies_[kept]);
    bodies_.erase(kept);
    std::uint64_t named = 0;
    for (const auto& [function, count] : calls) {
        named += count;
    }
    const bool is_accounted_for = !body.empty() && named != 0 && named >= body[FlowGraph::entry].count;
    Resolution resolution{.is_complete = is_accounted_for && calls.size() == 1};
    for (const std::uint32_t function : folds_[kept]) {
        const std::uint64_t count = calls[function];
        resolution.entries.push_back({count, count != 0, count != 0 || !is_accounted_for});
        ParsedFunction* parsed = parsed_.find(function, {});
        if (parsed == nullptr || !resolution.entries.back().may_have_run) {
            continue;
        }
        const bool fits = !body.empty() && has_same_shape(parsed->graph, parsed_.find(kept, {})->graph);
        for (std::size_t node = 0; node < parsed->nodes.size(); ++node) {
            parsed->nodes[node].verdict +=
                fits && resolution.is_complete ? body[node] : Verdict{.may_have_run = !fits || body[node].may_have_run};
        }
        if (fits && resolution.is_complete) {
            continue;
        }
        resolution.is_complete = false;
        parsed->folded_with = names;
        parsed->nodes[FlowGraph::entry].verdict += resolution.entries.back();
        for (const std::uint32_t node : fits ? always_passed(parsed->graph, body) : std::vector<std::uint32_t>()) {
            parsed->nodes[node].verdict += body[node].ran ? resolution.entries.back() : Verdict();
        }
    }
    return resolution;
}

void Folds::finish() {
    for (const auto& [function, body] : bodies_) {
        ParsedFunction& parsed = *parsed_.find(function, {});
        for (std::size_t node = 0; node < body.size(); ++node) {
            parsed.nodes[node].verdict += body[node];
        }
    }
}

} // namespace emucov
