#include "report/verdicts/source_tally.hpp"

#include "report/model/source_text.hpp"
#include "report/verdicts/counted_nodes.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace emucov {
namespace {

using Kind = FlowNode::Kind;

std::string times(std::uint64_t count) {
    return count == 1 ? "once" : fmt::format("{} times", count);
}

} // namespace

/// Turns the nodes of one function into lines, branches and decisions.
class SourceTally::Adder {
public:
    Adder(SourceTally& tally, const ParsedFunction& function)
        : tally_(tally), function_(function), graph_(function.graph), counted_(counted_nodes(function)),
          guards_(graph_.nodes.size(), no_node), is_expanded_(graph_.nodes.size()), is_replaced_(graph_.nodes.size()) {
        find_guards();
    }

    void add() {
        add_lines();
        for (const ExpandedSite& site : function_.expanded_sites) {
            add_expanded_branches(site);
        }
        for (std::uint32_t node = 0; node < graph_.nodes.size(); ++node) {
            const Kind kind = graph_.nodes[node].kind;
            if (counted_[node] && (kind == Kind::Switch || (kind == Kind::Condition && !is_replaced_[node]))) {
                add_branch(node);
            }
        }
        add_hidden_branches();
        for (const MeasuredDecision& decision : function_.decisions) {
            tally_.add(decision);
        }
    }

private:
    [[nodiscard]] const Verdict& verdict_of(std::uint32_t node) const { return function_.nodes[node].verdict; }
    [[nodiscard]] std::string text_of(std::uint32_t first, std::uint32_t last) const {
        return valid_utf8(spell(graph_.tokens, first, last));
    }

    /// A node's guard is the outcome, or the entry, from which a straight run leads to it.
    void find_guards() {
        for (std::uint32_t start = 0; start < graph_.nodes.size(); ++start) {
            const bool starts_run = graph_.nodes[start].kind == Kind::Outcome || start == FlowGraph::entry;
            for (std::uint32_t node = start; starts_run && graph_.nodes[node].successors.size() == 1;) {
                node = graph_.nodes[node].successors.front();
                const std::vector<std::uint32_t>& before = graph_.nodes[node].predecessors;
                const bool is_first = graph_.nodes[start].successors.front() == node;
                if (guards_[node] != no_node || (before.size() > 1 && !(is_first && is_case_label(start)))) {
                    break;
                }
                guards_[node] = start;
            }
        }
    }

    [[nodiscard]] bool is_case_label(std::uint32_t outcome) const {
        return !graph_.nodes[outcome].label.empty() && graph_.nodes[outcome].successors.front() + 1 == outcome;
    }

    /// Whether a token on a later line of a statement makes that line count: it is a `<<`, or a name that is part of
    /// some work. A line that only passes variables and constants to a call does not count.
    [[nodiscard]] bool computes(std::uint32_t token) const {
        const Token& each = graph_.tokens[token];
        if (each.text == "<<") {
            return !graph_.use_of(token).in_macro;
        }
        if (!each.is_name() || token == graph_.first || token + 1 == graph_.last ||
            is_among(each.text, " sizeof case default else loop unsafe ") || each.text.starts_with('\'')) {
            return false;
        }
        const std::string_view before = graph_.tokens[token - 1].text;
        const std::string_view after = graph_.tokens[token + 1].text;
        if (graph_.use_of(token).in_macro) {
            // The later arguments of Rust's `assert!` and its kin are evaluated only if it fails.
            return function_.language != Language::Rust && !is_in_capitals(each.text) && is_among(after, " ( [ -> ");
        }
        return !is_in_capitals(each.text) && (!is_among(before, " , ( & && || ") || !is_among(after, " , ) ; "));
    }

    void add_lines() {
        std::map<std::uint32_t, std::uint32_t> deciding{{function_.line, FlowGraph::entry}}; // The node for each line.
        const auto offer = [&](std::uint32_t line, std::uint32_t node) {
            const auto rank = [&](std::uint32_t each) {
                return std::pair(verdict_of(each).times(), verdict_of(each).may_have_run);
            };
            std::uint32_t& known = deciding.try_emplace(line, node).first->second;
            known = rank(node) > rank(known) ? node : known;
        };
        for (std::uint32_t node = 0; node < graph_.nodes.size(); ++node) {
            if (counted_[node]) {
                offer(graph_.line_of(node), node);
            }
        }
        // The end of a condition does not cover a statement that starts on the same line, unless it makes a call there.
        std::set<std::uint32_t> has_own_statement;
        for (const auto& [line, node] : deciding) {
            if (graph_.nodes[node].kind == Kind::Statement && graph_.nodes[node].outer == no_node) {
                has_own_statement.insert(line);
            }
        }
        for (std::uint32_t token = graph_.first; token < graph_.last; ++token) {
            const std::uint32_t node = graph_.use_of(token).node;
            if (node != no_node && counted_[node] && token > graph_.nodes[node].first &&
                token < graph_.nodes[node].last && graph_.tokens[token].line != graph_.line_of(node) &&
                computes(token) &&
                (graph_.tokens[token + 1].text == "(" || !has_own_statement.contains(graph_.tokens[token].line))) {
                offer(graph_.tokens[token].line, node);
            }
        }
        // A decision is in the total only if its line is, and the compiler may have left that line no code.
        for (const MeasuredDecision& measured : function_.decisions) {
            if (deciding.contains(measured.line)) {
                continue;
            }
            for (const FlowDecision& decision : graph_.decisions) {
                if (!decision.conditions.empty() && graph_.tokens[decision.first].line == measured.line) {
                    offer(measured.line, decision.conditions.front());
                }
            }
        }
        for (const auto& [number, node] : deciding) {
            TalliedLine& line = tally_.lines_[number];
            const Verdict& verdict = verdict_of(node);
            const auto rank = [](const Verdict& each) { return std::pair(each.times(), each.may_have_run); };
            if (std::string reason = reason_for(node);
                std::pair(rank(verdict), reason) > std::pair(rank(line.verdict), line.reason)) {
                line.reason = std::move(reason);
            }
            line.verdict += {verdict.times(), verdict.ran, verdict.may_have_run};
        }
    }

    [[nodiscard]] std::string reason_for(std::uint32_t node) const {
        const ParsedFunction::Node& seen = function_.nodes[node];
        const Verdict& verdict = seen.verdict;
        if (verdict.undecided() && !function_.folded_with.empty()) {
            return fmt::format("{} were folded into one function, which ran", function_.folded_with);
        }
        const bool is_evident = seen.has_code && seen.code_ran == verdict.ran && !verdict.undecided();
        if (is_evident || (node == FlowGraph::entry && !verdict.undecided() && !function_.was_evaluated) ||
            !verdict_of(FlowGraph::entry).may_have_run) {
            return {};
        }
        if (verdict.may_have_run && function_.was_evaluated) {
            return fmt::format("the compiler {} a call of this function, and left no code for it",
                               verdict_of(FlowGraph::entry).ran ? "evaluated" : "may have evaluated");
        }
        if (verdict_of(FlowGraph::entry).undecided()) {
            return "the function was inlined, and nothing shows whether its call was reached";
        }
        const std::uint32_t guard = guards_[node];
        const bool has_test = guard != no_node && guard != FlowGraph::entry;
        const std::uint32_t fork = has_test ? graph_.nodes[guard].predecessors.front() : no_node;
        const std::string test =
            !has_test ? ""
                      : fmt::format("the {} on line {}", graph_.nodes[fork].kind == Kind::Switch ? "switch" : "test",
                                    graph_.line_of(fork));
        if (verdict.ran) {
            return has_test && verdict_of(guard).ran
                       ? fmt::format("{} went this way {}", test, times(verdict_of(guard).times()))
                   : guard == FlowGraph::entry ? "nothing comes between it and the function's entry"
                                               : "it lies on the only path between code that ran";
        }
        if (verdict.undecided()) {
            return has_test && verdict_of(fork).ran
                       ? fmt::format("the optimised code does not show which way {} went", test)
                       : "the optimised code does not show whether it was reached";
        }
        const std::string cause = !has_test || verdict_of(guard).may_have_run ? "no path that was taken leads to it"
                                  : verdict_of(fork).may_have_run             ? test + " never went this way"
                                                                              : test + " was never reached";
        return seen.code_ran ? cause + "; its instructions ran early, or for another line" : cause;
    }

    void add_branch(std::uint32_t index) {
        const FlowNode& node = graph_.nodes[index];
        const Token& first = graph_.tokens[node.first];
        if (node.successors.size() < 2) {
            return;
        }
        const bool is_switch = node.kind == Kind::Switch;
        std::vector<std::string> labels;
        labels.reserve(node.successors.size());
        for (const std::uint32_t outcome : node.successors) {
            labels.push_back(is_switch || graph_.is_try(index) ? valid_utf8(graph_.nodes[outcome].label)
                             : labels.empty()                  ? "true"
                                                               : "false");
        }
        // Conditions that start at one place are nested. A switch has other labels under another `#if`.
        const std::uint64_t which =
            is_switch ? std::hash<std::string>()(fmt::format("{}", fmt::join(labels, ","))) : node.last - node.first;
        TalliedBranch& tallied = tally_.branches_[{first.line, first.column, which}];
        if (tallied.outcomes.empty()) {
            tallied.branch = {.kind = is_switch ? Branch::Kind::Switch : Branch::Kind::Condition,
                              .column = first.column,
                              .text = text_of(node.first, node.last),
                              .labels = std::move(labels)};
        }
        tallied.outcomes.resize(std::max(tallied.outcomes.size(), node.successors.size()));
        tallied.branch.labels.resize(tallied.outcomes.size());
        tallied.reached += verdict_of(index);
        for (std::size_t outcome = 0; outcome < node.successors.size(); ++outcome) {
            tallied.outcomes[outcome] += verdict_of(node.successors[outcome]);
        }
    }

    void add_expanded_branches(const ExpandedSite& site) {
        const auto counted = std::ranges::find_if(site.nodes, [&](std::uint32_t node) { return counted_[node]; });
        if (counted == site.nodes.end()) {
            return;
        }
        for (const std::uint32_t node : site.nodes) {
            is_expanded_[node] = true;
            is_replaced_[node] = !site.keeps_written;
        }
        std::map<std::uint32_t, std::uint64_t> ordinals; // By token.
        for (const ExpandedSite::Fork& fork : site.forks) {
            // A branch is in the total only if its line is.
            const bool has_line = tally_.lines_.contains(graph_.tokens[fork.place].line);
            const std::uint32_t place = has_line ? fork.place : graph_.nodes[*counted].first;
            const Token& first = graph_.tokens[place];
            constexpr std::uint64_t after_the_hidden = 1ULL << 33;
            TalliedBranch& tallied = tally_.branches_[{first.line, first.column, after_the_hidden + ordinals[place]++}];
            if (tallied.outcomes.size() < fork.outcomes.size()) {
                tallied.branch = {.kind = fork.is_switch ? Branch::Kind::Switch : Branch::Kind::Condition,
                                  .column = first.column,
                                  .text = fork.text,
                                  .labels = fork.is_switch ? fork.labels : std::vector<std::string>{"true", "false"}};
                tallied.outcomes.resize(fork.outcomes.size());
            }
            tallied.reached += fork.reached;
            for (std::size_t outcome = 0; outcome < fork.outcomes.size(); ++outcome) {
                tallied.outcomes[outcome] += fork.outcomes[outcome];
            }
        }
    }

    void add_hidden_branches() {
        constexpr std::uint64_t after_the_conditions = 1ULL << 32;
        for (const auto& [place, counts] : function_.hidden) {
            if (is_expanded_[place.first]) {
                continue;
            }
            const FlowNode& node = graph_.nodes[place.first];
            const Token& first = graph_.tokens[node.first];
            TalliedBranch& tallied = tally_.branches_[{first.line, first.column, after_the_conditions + place.second}];
            tallied.branch = {.kind = Branch::Kind::Hidden,
                              .column = first.column,
                              .text = text_of(node.first, node.last),
                              .labels = {"one way", "the other way"}};
            // Where the optimiser knew the outcome, control has passed the macro without passing its first jump.
            std::uint64_t tests = 0;
            for (const auto& [shape, pair] : counts) {
                tests += pair[0] + pair[1];
            }
            const bool was_bypassed = function_.optimised && place.second == 0 && verdict_of(place.first).count > tests;
            tallied.reached.may_have_run |= verdict_of(place.first).undecided() || was_bypassed;
            for (const auto& [shape, pair] : counts) {
                for (const std::size_t side : {0, 1}) {
                    tallied.hidden[shape][side] += verdict_of(place.first).ran ? pair[side] : 0;
                }
            }
        }
    }

    SourceTally& tally_;
    const ParsedFunction& function_;
    const FlowGraph& graph_;
    std::vector<bool> counted_;
    std::vector<std::uint32_t> guards_; ///< For each node; no_node if paths join before it.
    std::vector<bool> is_expanded_;     ///< For each node, whether an ExpandedSite has given its macros' branches.
    std::vector<bool> is_replaced_;     ///< Whether those also stand for the node's own.
};

void SourceTally::add(const ParsedFunction& function) {
    Adder(*this, function).add();
    if (!holds(function.line)) {
        const std::uint32_t last = function.last_line();
        last_lines_.erase(last_lines_.upper_bound(function.line),
                          last_lines_.lower_bound(std::max(last, function.line + 1)));
        last_lines_[function.line] = last;
    }
}

void SourceTally::add(const MeasuredDecision& measured) {
    const Decision& decision = measured.decision;
    TalliedDecision& tallied =
        decisions_[{measured.line, decision.column, measured.ordinal, decision.conditions.size()}];
    // Only a decision without vectors comes with verdicts on its conditions.
    if (tallied.decision.conditions.empty() || decision.conditions.front().undecided) {
        tallied.decision = decision;
    }
    for (const auto& [letters, vector] : measured.vectors) {
        tallied.vectors[letters].first = vector.first;
        tallied.vectors[letters].second += vector.second;
    }
}

void SourceTally::add_unparsed(std::uint32_t first, const std::vector<std::uint32_t>& lines) {
    for (const std::uint32_t line : lines) {
        unparsed_lines_[line] = first;
    }
}

bool SourceTally::holds(std::uint32_t line) const {
    const auto after = last_lines_.upper_bound(line);
    return after != last_lines_.begin() && line <= std::prev(after)->second;
}

Branch SourceTally::finish(const TalliedBranch& tallied) {
    Branch branch = tallied.branch;
    if (branch.kind == Branch::Kind::Hidden) {
        // If two pieces of code each went one way, it may have been the same way.
        branch.outcomes = {0, 0};
        std::size_t reached = 0;
        for (const auto& [shape, counts] : tallied.hidden) {
            branch.outcomes[0] += std::max(counts[0], counts[1]);
            branch.outcomes[1] += std::min(counts[0], counts[1]);
            reached += counts[0] + counts[1] != 0 ? 1 : 0;
        }
        branch.undecided = {branch.outcomes[0] == 0 && tallied.reached.may_have_run,
                            branch.outcomes[1] == 0 && (tallied.reached.may_have_run || reached > 1)};
        return branch;
    }
    for (const Verdict& outcome : tallied.outcomes) {
        branch.outcomes.push_back(outcome.times());
        branch.undecided.push_back(outcome.undecided());
    }
    // A condition that was evaluated had some outcome, even if the code does not show which.
    if (branch.kind == Branch::Kind::Condition && tallied.reached.ran && !branch.reached() && branch.undecided[0] &&
        branch.undecided[1]) {
        branch.labels = {"one way", "the other way"};
        branch.outcomes[0] = 1;
        branch.undecided[0] = false;
    }
    return branch;
}

void SourceTally::write(std::map<std::uint32_t, Line>& lines, bool with_branches) const {
    for (const auto& [number, first] : unparsed_lines_) {
        // The line with a function's name counts its entries. It is not there if the function is in no total.
        const auto entry = lines.find(first);
        if (entry != lines.end() && entry->second.counted && !holds(number) && !lines[number].counted) {
            Line& line = lines[number];
            line.counted = true;
            line.undecided = entry->second.count != 0;
            line.reason = line.undecided ? "it has no code of its own, and its function could not be parsed" : "";
        }
    }
    for (const auto& [number, tallied] : lines_) {
        Line& line = lines[number];
        line.counted = true;
        line.count = std::max(line.count, tallied.verdict.times());
        line.undecided = line.count == 0 && tallied.verdict.undecided();
        line.reason = (line.count != 0) == tallied.verdict.ran ? tallied.reason : "";
    }
    for (const auto& [place, tallied] : branches_) {
        if (with_branches) {
            lines[std::get<0>(place)].branches.push_back(finish(tallied));
        }
    }
    for (const auto& [place, tallied] : decisions_) {
        judge_conditions(lines[std::get<0>(place)].decisions.emplace_back(tallied.decision), tallied.vectors);
    }
}

} // namespace emucov
