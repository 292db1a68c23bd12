// Finds the decisions that MC/DC counts, and their test vectors.
//
// The graph of a function has its macros unexpanded, so `CAN_READ(in) && *in->next == '['` has two conditions there,
// and `assert(a || b)` has none. Here each statement that may hide `&&` or `||` is expanded and parsed by itself. Where
// `#if` gives a macro several definitions there are several expansions, and the one that best fits the jumps at the
// statement is chosen for each copy of the function.
//
// In unoptimised code, jump_matching.cpp then gives the count of each outcome. Elsewhere only the verdicts on the
// function's own graph are known. They prove the vectors that no other can be mistaken for, such as the one in which
// `CAN_READ` and so all its parts were true, and leave the others undecided.
//
// Optimised code proves no vector. It may evaluate `b` in `a && b` first, or although `a` is false, so the outcomes of
// its tests need not be those of the source's conditions.

#include "report/mcdc/decision_finder.hpp"

#include "report/mcdc/dropped_conditions.hpp"
#include "report/model/source_paths.hpp"
#include "report/model/source_text.hpp"
#include "report/verdicts/counted_nodes.hpp"

#include <algorithm>
#include <set>

namespace emucov {
namespace {

/// `place` is the token of the file at which it is reported.
MeasuredDecision describe(const FlowGraph& graph, const FlowDecision& decision, const std::vector<bool>& counted,
                          const Token& place, TestVectors vectors) {
    const auto text_of = [&](std::uint32_t first, std::uint32_t last) {
        return valid_utf8(spell(graph.tokens, first, last));
    };
    MeasuredDecision measured{.line = place.line,
                              .decision = {.column = place.column, .text = text_of(decision.first, decision.last)},
                              .vectors = std::move(vectors)};
    for (const std::uint32_t node : decision.conditions) {
        if (counted[node]) {
            measured.decision.conditions.push_back({text_of(graph.nodes[node].first, graph.nodes[node].last)});
        }
    }
    return measured;
}

/// A function with its final verdicts.
struct JudgedFunction {
    JudgedFunction(const ParsedFunction& function, const DebugInfo& info)
        : graph(function.graph), counted(counted_nodes(function)), dropped(dropped_conditions(function, counted, info)),
          optimised(function.optimised) {
        for (std::size_t node = 0; node < counted.size(); ++node) {
            counted[node] = counted[node] || dropped[node];
        }
        for (const ParsedFunction::Node& node : function.nodes) {
            verdicts.push_back(node.verdict);
        }
    }

    [[nodiscard]] TestVectors vectors_of(const FlowDecision& decision, const std::vector<bool>& shown) const {
        const bool may_have_run =
            std::ranges::any_of(decision.conditions, [&](std::uint32_t node) { return verdicts[node].may_have_run; });
        // The jump of a dropped condition may have been credited to another, so no outcome can be trusted.
        if (count_conditions(decision, dropped) != 0) {
            return test_vectors(graph, std::vector<Verdict>(verdicts.size(), {.may_have_run = may_have_run}), decision,
                                shown, false);
        }
        TestVectors vectors = test_vectors(graph, verdicts, decision, shown, !optimised);
        if (optimised) {
            for (auto& [letters, vector] : vectors) {
                vector.second = {.may_have_run = may_have_run};
            }
        }
        return vectors;
    }

    void add_written(const FlowDecision& decision, std::vector<MeasuredDecision>& decisions) const {
        TestVectors vectors = count_conditions(decision, counted) > 1 ? vectors_of(decision, counted) : TestVectors();
        if (!vectors.empty()) {
            decisions.push_back(describe(graph, decision, counted, graph.tokens[decision.first], std::move(vectors)));
        }
    }

    const FlowGraph& graph;
    std::vector<bool> counted; ///< With the dropped conditions.
    std::vector<bool> dropped;
    std::vector<Verdict> verdicts;
    bool optimised;
};

/// The written decision that an expanded one is, and for each of its conditions the position of the written condition
/// that it is part of. Null if it lies inside one written condition or statement.
const FlowDecision* find_written(const FlowGraph& graph, const Site& site, const ExpandedStatement& statement,
                                 std::uint32_t index, std::vector<std::size_t>& positions) {
    for (const std::uint32_t each : site.decisions) {
        const FlowDecision& written = graph.decisions[each];
        const bool is_test = each == site.test;
        if (written.first < site.first || written.last > site.last ||
            (is_test ? index != 0 : written.conditions.size() < 2)) {
            continue;
        }
        positions.clear();
        for (const std::uint32_t condition : statement.graph.decisions[index].conditions) {
            const std::uint32_t origin = statement.origin_of(statement.graph.nodes[condition].first);
            const auto holds = [&](std::uint32_t node) {
                return graph.nodes[node].first <= origin && origin < graph.nodes[node].last;
            };
            positions.push_back(std::ranges::find_if(written.conditions, holds) - written.conditions.begin());
        }
        const std::set<std::size_t> distinct(positions.begin(), positions.end());
        if (distinct.size() == written.conditions.size() && !distinct.contains(written.conditions.size())) {
            return &written;
        }
    }
    return nullptr;
}

/// The vectors of an expanded decision, from the verdicts on the function as it is written.
TestVectors derive_vectors(const JudgedFunction& function, const Site& site, const ExpandedStatement& statement,
                           std::uint32_t index, const std::vector<bool>& counted) {
    const FlowDecision& decision = statement.graph.decisions[index];
    const bool may_have_run =
        std::ranges::any_of(site.nodes, [&](std::uint32_t node) { return function.verdicts[node].may_have_run; });
    const std::vector<Verdict> open(statement.graph.nodes.size(), {.may_have_run = may_have_run});
    TestVectors vectors = test_vectors(statement.graph, open, decision, counted, false);
    std::vector<std::size_t> positions;
    const FlowDecision* written = find_written(function.graph, site, statement, index, positions);
    if (written == nullptr) {
        return vectors;
    }
    // A path through a decision is known by the conditions that it passes and by its result.
    using Path = std::pair<std::set<std::size_t>, bool>;
    const auto path_of = [](const std::string& letters, bool result, const auto& position_of) {
        Path path{{}, result};
        for (std::size_t position = 0; position < letters.size(); ++position) {
            if (letters[position] != '-') {
                path.first.insert(position_of(position));
            }
        }
        return path;
    };
    std::map<Path, Verdict> known;
    for (const auto& [letters, vector] :
         function.vectors_of(*written, std::vector<bool>(function.graph.nodes.size(), true))) {
        known[path_of(letters, vector.first, std::identity())] = vector.second;
    }
    std::map<Path, std::vector<std::string>> refinements;
    for (const auto& [letters, vector] :
         test_vectors(statement.graph, open, decision, std::vector<bool>(open.size(), true), false)) {
        std::string shown;
        for (std::size_t position = 0; position < letters.size(); ++position) {
            shown.append(counted[decision.conditions[position]] ? 1 : 0, letters[position]);
        }
        refinements[path_of(letters, vector.first, [&](std::size_t each) { return positions[each]; })].push_back(shown);
    }
    // A macro without parentheses around its body may regroup the decision.
    if (!std::ranges::all_of(refinements, [&](const auto& each) { return known.contains(each.first); })) {
        return vectors;
    }
    for (auto& [letters, vector] : vectors) {
        vector.second = {};
    }
    for (const auto& [path, all] : refinements) {
        for (const std::string& letters : all) {
            vectors[letters].second +=
                all.size() == 1 ? known[path] : Verdict{.may_have_run = known[path].may_have_run};
        }
    }
    return vectors;
}

/// Adds the decisions of one variant, and marks the written decisions that they stand for.
void add_expanded(const JudgedFunction& function, const Site& site, const Variant& variant,
                  std::vector<MeasuredDecision>& decisions, std::set<const FlowDecision*>& replaced) {
    const ExpandedStatement& statement = *variant.statement;
    std::map<std::uint32_t, std::uint32_t> ordinals; // By token of the file.
    for (const auto& [index, measurement] : variant.decisions) {
        const FlowDecision& decision = statement.graph.decisions[index];
        std::vector<std::size_t> positions;
        const FlowDecision* written = find_written(function.graph, site, statement, index, positions);
        if (!site.hides_logic && (measurement.has_unmatched || written == nullptr)) {
            continue;
        }
        replaced.insert(written);
        std::map<std::vector<bool>, TestVectors> all = measurement.matched;
        if (measurement.has_unmatched) {
            const std::vector<bool> counted =
                all.empty() ? variable_conditions(statement, decision) : all.begin()->first;
            // The verdicts on the written function take in the matched copies too, so the counts do not add up.
            for (const auto& [letters, vector] : derive_vectors(function, site, statement, index, counted)) {
                std::pair<bool, Verdict>& sum = all[counted][letters];
                const std::uint64_t count = std::max(sum.second.count, vector.second.count);
                sum.first = vector.first;
                (sum.second += vector.second).count = count;
            }
        }
        // A later line of a statement may be in no total, and would take its decisions with it.
        std::uint32_t place = written != nullptr ? written->first : statement.origin_of(decision.first);
        if (written == nullptr && function.graph.tokens[place].line != function.graph.tokens[site.first].line) {
            const std::uint32_t node = function.graph.use_of(place).node;
            place = node != no_node && function.counted[node] ? function.graph.nodes[node].first : site.first;
        }
        std::uint32_t ordinal = written != nullptr ? 0 : ++ordinals[place];
        for (auto& [counted, vectors] : all) {
            if (count_conditions(decision, counted) > 1 && !vectors.empty()) {
                decisions.push_back(
                    describe(statement.graph, decision, counted, function.graph.tokens[place], std::move(vectors)));
                // Instances of a template may have kept different conditions, whose vectors must not add up.
                constexpr std::uint32_t next_instance = 1U << 28;
                decisions.back().ordinal = std::exchange(ordinal, ordinal + next_instance);
            }
        }
    }
}

/// The site that holds a token; null if there is none.
Site* site_at(std::vector<Site>& sites, std::uint32_t token) {
    const auto after = std::ranges::upper_bound(sites, token, {}, &Site::first);
    return after != sites.begin() && token < std::prev(after)->last ? &*std::prev(after) : nullptr;
}

} // namespace

std::vector<MeasuredDecision> written_decisions(const ParsedFunction& function) {
    const JudgedFunction judged(function, {});
    std::vector<MeasuredDecision> decisions;
    for (const FlowDecision& decision : function.graph.decisions) {
        judged.add_written(decision, decisions);
    }
    return decisions;
}

void DecisionFinder::enter_unit(const DebugFunction& function) {
    const SourceCatalog::Entry& own = sources_.entry(sources_.index_of(function.file));
    if (std::exchange(unit_, function.unit) == function.unit) {
        macros_.add_file(own.path);
        return;
    }
    // The unit's other files have presumably moved as the function's has.
    const std::string& recorded = info_.files[function.file];
    const auto [old_end, new_end] =
        std::mismatch(recorded.rbegin(), recorded.rend(), own.path.rbegin(), own.path.rend());
    const std::string old_start(recorded.begin(), old_end.base());
    const std::string new_start(own.path.begin(), new_end.base());
    std::vector<std::filesystem::path> files{own.path};
    for (const std::uint32_t file : info_.units[function.unit].files) {
        if (file == no_file) {
            continue;
        }
        const std::string& path = info_.files[file];
        if (!is_system_path(path)) {
            files.emplace_back(path);
            if (path.starts_with(old_start) && old_start != new_start) {
                files.emplace_back(new_start + path.substr(old_start.size()));
            }
        }
    }
    macros_.enter_unit(files);
    macros_.add_file(own.path);
    macros_.add_file(own.path);
}

void DecisionFinder::add_site(std::vector<Site>& sites, const FlowGraph& graph, Site site, Language language,
                              bool optimised) {
    bool has_logic = false;
    for (std::uint32_t token = site.first; token < site.last; ++token) {
        const Token& each = graph.tokens[token];
        const bool is_operator = each.text == "&&" || each.text == "||";
        has_logic |= is_operator;
        if (const std::uint32_t node = graph.use_of(token).node;
            node != no_node && graph.nodes[node].decision != no_node) {
            site.decisions.insert(graph.nodes[node].decision);
        }
        site.hides_logic |=
            is_operator ? graph.use_of(token).in_macro : each.is_name() && macros_.content_of(each.text).has_logic;
    }
    if (!site.hides_logic && (!has_logic || optimised)) {
        return;
    }
    std::vector<Expansion> likeliest =
        expand_macros(graph.tokens, site.first, site.last, macros_, {.only_likeliest = true});
    const auto has_others = [](const Expansion& each) { return each.has_choice || each.has_optional_macro; };
    site.has_more_variants = std::ranges::all_of(likeliest, has_others);
    bool has_decision =
        parse_variants(site, std::move(likeliest), language, graph.nodes[site.nodes.front()].tests_loop);
    if (site.variants.empty()) {
        has_decision = add_other_variants(site, graph, language);
    }
    if (has_decision || site.has_more_variants) {
        sites.push_back(std::move(site));
    }
}

/// Returns whether any variant has a decision of several conditions.
bool DecisionFinder::add_other_variants(Site& site, const FlowGraph& graph, Language language) {
    site.has_more_variants = false;
    std::vector<Expansion> expansions = expand_macros(graph.tokens, site.first, site.last, macros_);
    const bool may_be_as_written = std::ranges::any_of(expansions, &Expansion::has_optional_macro);
    const bool tests_loop = graph.nodes[site.nodes.front()].tests_loop;
    expansions.erase(expansions.begin(), expansions.begin() + std::min(site.variants.size(), expansions.size()));
    bool has_decision = parse_variants(site, std::move(expansions), language, tests_loop);
    if (const std::size_t expanded = site.variants.size(); expanded == 0 || may_be_as_written) {
        MacroTable none;
        has_decision =
            parse_variants(site, expand_macros(graph.tokens, site.first, site.last, none), language, tests_loop);
        if (site.variants.size() != expanded) {
            site.variants.back().is_as_written = true;
        }
    }
    return has_decision;
}

std::vector<Site>& DecisionFinder::sites_of(const ParsedFunction& function, std::uint32_t described) {
    const auto [known, is_new] = sites_.try_emplace(&function);
    std::vector<Site>& sites = known->second;
    const DebugUnit& unit = info_.units[info_.functions[described].unit];
    if (!is_new || (unit.language != Language::C && unit.language != Language::Cxx)) {
        return sites;
    }
    enter_unit(info_.functions[described]);
    const FlowGraph& graph = function.graph;
    for (std::uint32_t index = 0; index < graph.nodes.size(); ++index) {
        const FlowNode& node = graph.nodes[index];
        if (node.outer != no_node || !node.has_text()) {
            continue;
        }
        if (node.decision == no_node) {
            // A switch is no statement without its body.
            const std::uint32_t first = node.first + (node.kind == FlowNode::Kind::Switch ? 1 : 0);
            add_site(sites, graph, {first, node.last, no_node, {index}}, unit.language, unit.optimised);
        } else if (const FlowDecision& test = graph.decisions[node.decision]; test.conditions.front() == index) {
            add_site(sites, graph, {test.first, test.last, node.decision, test.conditions}, unit.language,
                     unit.optimised);
        }
    }
    std::ranges::sort(sites, {}, &Site::first);
    return sites;
}

void DecisionFinder::add_copy(const ParsedFunction& function, std::uint32_t described, std::uint32_t unit,
                              const MachineGraph& machine, const CopyEvidence& evidence) {
    std::vector<Site>& sites = sites_of(function, described);
    if (!info_.units[unit].optimised) {
        enter_unit(info_.functions[described]);
        for (const auto& found : find_unknown_decisions(function, machine, evidence, macros_)) {
            // A decision in the macro's arguments has a site.
            if (const Site* site = site_at(sites, found.first.first); site == nullptr || !site->hides_logic) {
                unknown_[&function].insert(found);
            }
        }
    }
    if (sites.empty()) {
        return;
    }
    const FlowGraph& graph = function.graph;
    const auto site_of = [&](std::uint32_t index, std::uint32_t node) -> Site* {
        const FunctionCode::Step& step = machine.code.steps[index];
        if (node >= graph.nodes.size() && step.file == function.file) {
            const std::uint32_t token = graph.token_at(step.line, step.column, true);
            node = token != no_token ? graph.use_of(token).node : no_node;
            // LLVM puts the last jump of `do {...} while (` at the closing brace.
            if (token != no_token && token + 3 < graph.last && graph.tokens[token].text == "}") {
                Site* site = site_at(sites, token + 3);
                return site != nullptr && graph.tokens[token + 1].text == "while" ? site : nullptr;
            }
        }
        return node < graph.nodes.size() ? site_at(sites, graph.nodes[graph.outermost(node)].last - 1) : nullptr;
    };
    std::map<const Site*, std::vector<std::uint32_t>> jumps;
    std::map<const Site*, int> selects;
    for (const CopyEvidence::Anchor& anchor : evidence.anchors) {
        if (anchor.own && !anchor.is_borrowed && !anchor.is_call &&
            machine.code.instructions[anchor.index].conditional) {
            jumps[site_of(anchor.index, anchor.node)].push_back(anchor.index);
        }
    }
    for (const CopyEvidence::Select& select : evidence.selects) {
        ++selects[site_of(select.index, select.node)];
    }
    for (Site& site : sites) {
        site.has_copy = true;
        const auto add = [&] {
            const int tests = static_cast<int>(jumps[&site].size()) + selects[&site];
            return info_.units[unit].optimised ? add_optimised(site, machine, tests, evidence.from_gcc)
                                               : add_unoptimised(site, machine, jumps[&site], evidence.from_gcc);
        };
        if (!add()) {
            enter_unit(info_.functions[described]);
            add_other_variants(site, graph, info_.units[info_.functions[described].unit].language);
            add();
        }
    }
}

void DecisionFinder::add_unparsed_copy(Tokens tokens, const CompiledFunction& compiled, std::uint32_t copy,
                                       const FunctionCode& code, const CopyFinder& finder) {
    const std::uint32_t described = compiled.copies[copy].function;
    const DebugUnit& unit = info_.units[compiled.unit];
    const auto [known, is_new] = macro_functions_.try_emplace(described);
    if (is_new && (unit.language == Language::C || unit.language == Language::Cxx)) {
        enter_unit(info_.functions[described]);
        known->second = MacroFunction::find(tokens, info_.functions[described], unit.language, macros_);
    }
    if (known->second != nullptr) {
        known->second->add_copy(compiled, copy, unit, code, finder);
    }
}

std::vector<std::pair<std::uint32_t, MeasuredDecision>> DecisionFinder::finish_macro_functions() {
    std::vector<std::pair<std::uint32_t, MeasuredDecision>> decisions;
    for (const auto& [described, defined] : macro_functions_) {
        if (defined == nullptr) {
            continue;
        }
        sites_[&defined->function].push_back(std::move(defined->site));
        for (MeasuredDecision& decision : finish(defined->function)) {
            decision.ordinal += defined->first_ordinal;
            decisions.emplace_back(sources_.index_of(info_.functions[described].file), std::move(decision));
        }
    }
    return decisions;
}

std::vector<MeasuredDecision> DecisionFinder::finish(const ParsedFunction& function) {
    std::vector<Site> sites = std::move(sites_[&function]);
    std::vector<MeasuredDecision> decisions = describe_unknown_decisions(function, unknown_[&function]);
    if (sites.empty() && function.graph.decisions.empty()) {
        return decisions;
    }
    const JudgedFunction judged(function, info_);
    std::set<const FlowDecision*> replaced;
    for (Site& site : sites) {
        // All the code of a statement may belong to the nodes that are nested in it.
        const auto is_counted = [&](std::uint32_t token) {
            const std::uint32_t node = function.graph.use_of(token).node;
            return node != no_node && judged.counted[node];
        };
        if (std::ranges::none_of(std::views::iota(site.first, site.last), is_counted)) {
            continue;
        }
        // The code of a folded function may have run as another.
        if (!site.has_copy || !function.folded_with.empty()) {
            for (Variant& variant : site.variants) {
                variant.decisions.clear();
            }
            add_unmatched(site.variants.front());
        }
        for (const Variant& variant : site.variants) {
            add_expanded(judged, site, variant, decisions, replaced);
        }
    }
    for (const FlowDecision& decision : function.graph.decisions) {
        if (!replaced.contains(&decision)) {
            judged.add_written(decision, decisions);
        }
    }
    return decisions;
}

} // namespace emucov
