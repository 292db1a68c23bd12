#include "report/source/comparisons.hpp"

#include <algorithm>
#include <set>

namespace emucov {
namespace {

using Relation = SourceComparison::Relation;

/// No condition that is longer than this is looked into, which keeps nested ones from taking quadratic time.
constexpr std::uint32_t longest_condition = 200;

Relation relation_written(std::string_view symbol) {
    return symbol == "=="   ? Relation::Equal
           : symbol == "!=" ? Relation::NotEqual
           : symbol == "<"  ? Relation::Less
           : symbol == ">=" ? Relation::GreaterOrEqual
           : symbol == ">"  ? Relation::Greater
                            : Relation::LessOrEqual;
}

Relation negated(Relation relation) {
    const int number = static_cast<int>(relation);
    return static_cast<Relation>(number % 2 == 1 ? number + 1 : number - 1);
}

/// The relation that holds with the operands swapped.
Relation mirrored(Relation relation) {
    return relation == Relation::Less             ? Relation::Greater
           : relation == Relation::Greater        ? Relation::Less
           : relation == Relation::LessOrEqual    ? Relation::GreaterOrEqual
           : relation == Relation::GreaterOrEqual ? Relation::LessOrEqual
                                                  : relation;
}

class ComparisonFinder {
public:
    ComparisonFinder(const FlowGraph& graph, const ValueOfName& value_of) : graph_(graph), value_of_(value_of) {
        find_flags();
    }

    [[nodiscard]] SourceComparison of_condition(const FlowNode& node) const {
        Range range{node.first, node.last};
        bool is_negated = false;
        for (range = bare(range); range.first < range.last;) {
            if (text(range.first) == "!" && operators_in(range, binary_operators).empty()) {
                is_negated = !is_negated;
                range = bare({range.first + 1, range.last});
            } else if (text(range.first) == "(" && graph_.tokens[range.first].partner + 3 == range.last &&
                       text(range.last - 2) == "!=" && text(range.last - 1) == "0" &&
                       !operators_in(bare({range.first, range.last - 2}), " == != < <= > >= ! ").empty()) {
                range = bare({range.first, range.last - 2});
            } else {
                break;
            }
        }
        if (range.first >= range.last || !operators_in(range, " , ? : && || and or not let in range ; ").empty()) {
            return {};
        }
        std::vector<std::uint32_t> symbols = operators_in(range, " == != ");
        if (symbols.empty()) {
            symbols = operators_in(range, " < <= > >= ");
        }
        SourceComparison found;
        if (symbols.empty()) {
            const bool is_flag = range.last == range.first + 1 && flags_.contains(text(range.first));
            if (graph_.use_of(range.first).in_macro) {
                return {};
            }
            if (is_flag) {
                return {.if_flag_is_set = !is_negated};
            }
            found = {.relation = Relation::NotEqual, .constant = 0, .is_with_constant = true, .is_implicit = true};
        } else if (symbols.size() == 1 && operators_in(range, " & | ^ = ").empty()) {
            Range other{symbols.front() + 1, range.last};
            range.last = symbols.front();
            found.relation = relation_written(text(symbols.front()));
            if (looks_constant(range) && !looks_constant(other)) {
                std::swap(range, other);
                found.relation = mirrored(found.relation);
            }
            found.constant = evaluate(other);
            found.is_with_constant = found.constant || looks_constant(other);
            found.may_lose_strictness = found.is_with_constant || adds_constant({node.first, node.last}) ||
                                        chooses_between(range, other, node.last) ||
                                        chooses_between(other, range, node.last);
        } else {
            return {};
        }
        found.relation = is_negated ? negated(found.relation) : found.relation;
        describe_subject(range, found);
        return found;
    }

    [[nodiscard]] SourceComparison of_switch(const FlowNode& node) const {
        SourceComparison found{.relation = Relation::Switch};
        for (const std::uint32_t outcome : node.successors) {
            const std::vector<FlowNode::LabelWords>& labels = graph_.nodes[outcome].case_labels;
            if (labels.empty() && graph_.nodes[outcome].label != "default") {
                return {};
            }
            found.otherwise = labels.empty() ? outcome : found.otherwise;
            for (const FlowNode::LabelWords& words : labels) {
                const std::vector<std::string_view> constant(words.begin() + 1, words.end());
                if (words.front() == "default") {
                    found.otherwise = outcome;
                } else if (const auto value =
                               words.front() == "case" ? evaluate_constant(constant, value_of_) : std::nullopt) {
                    found.cases.push_back({*value, outcome});
                } else {
                    return {};
                }
            }
        }
        std::ranges::sort(found.cases, {}, &SourceComparison::Case::value);
        describe_subject({node.first + 1, node.last}, found);
        return found.otherwise != no_node ? found : SourceComparison();
    }

private:
    /// The tokens [first, last).
    struct Range {
        std::uint32_t first = 0;
        std::uint32_t last = 0;
    };

    static constexpr std::string_view binary_operators = " == != < <= > >= & | ^ + - / % = ";

    [[nodiscard]] std::string_view text(std::uint32_t token) const {
        return token < graph_.last ? graph_.tokens[token].text : std::string_view();
    }

    /// Finds the variables that are given the result of a comparison. A test of one compiles to that comparison.
    void find_flags() {
        std::string_view assigned;
        for (std::uint32_t token = graph_.first + 1; token < graph_.last; ++token) {
            if (is_among(text(token), " = := |= &= ")) {
                assigned = text(token - 1);
            } else if (text(token) == ";") {
                assigned = {};
            } else if (!assigned.empty() && is_among(text(token), " == != ! < <= > >= ? ")) {
                flags_.insert(assigned);
            }
        }
    }

    /// Without the parentheses, or a hint such as `unlikely(...)`, around it.
    [[nodiscard]] Range bare(Range range) const {
        while (range.first + 2 < range.last) {
            const std::uint32_t open = range.first + (is_hint(text(range.first)) ? 1 : 0);
            if (text(open) != "(" || graph_.tokens[open].partner + 1 != range.last) {
                break;
            }
            const bool has_hint = open != range.first;
            range = {open + 1, range.last - 1};
            if (const std::vector<std::uint32_t> commas = operators_in(range, has_hint ? " , " : ""); !commas.empty()) {
                range.last = commas.front();
            }
        }
        return range;
    }

    /// The tokens among `symbols` that are outside brackets, and outside the angle brackets of a cast.
    [[nodiscard]] std::vector<std::uint32_t> operators_in(Range range, std::string_view symbols) const {
        std::vector<std::uint32_t> found;
        for (std::uint32_t at = range.first; at < range.last; ++at) {
            if (graph_.tokens[at].opens()) {
                at = graph_.tokens[at].partner;
            } else if (text(at).ends_with("_cast") && text(at + 1) == "<") {
                while (at < range.last && !text(at).starts_with('>')) {
                    ++at;
                }
            } else if (is_among(text(at), symbols)) {
                found.push_back(at);
            }
        }
        return found;
    }

    [[nodiscard]] std::optional<std::int64_t> evaluate(Range range) const {
        return evaluate_constant(graph_.tokens.subspan(range.first, range.last - range.first), value_of_);
    }

    [[nodiscard]] bool looks_constant(Range range) const {
        for (std::uint32_t at = range.first; at < range.last; ++at) {
            if (text(at) == "sizeof" && text(at + 1) == "(") {
                at = graph_.tokens[at + 1].partner;
            } else if (graph_.tokens[at].is_name() && !is_in_capitals(text(at))) {
                return evaluate(range).has_value();
            }
        }
        return true;
    }

    [[nodiscard]] bool adds_constant(Range range) const {
        const auto is_constant = [&](std::uint32_t at) {
            return graph_.tokens[at].kind == Token::Kind::Literal || is_in_capitals(text(at));
        };
        for (std::uint32_t at = range.first + 1; at + 1 < range.last; ++at) {
            if (is_among(text(at), " + - ") && (is_constant(at - 1) || is_constant(at + 1) || text(at + 1) == "(")) {
                return true;
            }
        }
        return false;
    }

    /// Whether a `?` follows the condition that ends at `end`, and its arms are these operands, but for any casts.
    [[nodiscard]] bool chooses_between(Range one, Range other, std::uint32_t end) const {
        std::uint32_t at = 0;
        const auto words_from = [&](std::uint32_t first, std::uint32_t last) {
            std::string words = " ";
            for (at = first; at < last && !is_among(text(at), " : ; "); ++at) {
                words += is_among(text(at), " ( ) ") ? "" : std::string(text(at)) + ' ';
            }
            return words;
        };
        const std::uint32_t limit = std::min(end + longest_condition, graph_.last);
        const std::string first_arm = words_from(end, limit);
        const std::string rest = words_from(at + 1, limit);
        const std::string second_arm = words_from(other.first, other.last);
        const std::size_t found = rest.find(second_arm);
        // In `x < low ? low : x > high ? high : x`, the second `x` starts another condition.
        return first_arm.starts_with(" ? ") && first_arm.ends_with(words_from(one.first, one.last)) &&
               found != std::string::npos && rest.find_first_of("<>", found) != found + second_arm.size();
    }

    void describe_subject(Range range, SourceComparison& found) const {
        range = bare(range);
        found.written_subject = graph_.tokens.subspan(range.first, range.last - range.first);
        found.masks = !operators_in({range.first + 1, range.last}, " & ").empty();
        const bool is_dereference = range.last == range.first + 2 && text(range.first) == "*";
        for (std::uint32_t at = range.first + (is_dereference ? 1 : 0); at < range.last; ++at) {
            if (text(at) != "(" && text(at) != ")") {
                found.subject.append(" ").append(text(at));
            }
            found.changes_subject |= is_among(text(at), " ++ -- = += -= ");
        }
        found.subject += is_dereference ? " [ 0 ] " : " ";
    }

    const FlowGraph& graph_;
    const ValueOfName& value_of_;
    std::set<std::string_view> flags_;
};

} // namespace

std::uint32_t SourceComparison::outcome_for(const FlowNode& fork, std::int64_t value) const {
    if (relation == Relation::Switch) {
        const auto found = std::ranges::lower_bound(cases, value, {}, &Case::value);
        return found != cases.end() && found->value == value ? found->outcome : otherwise;
    }
    const bool holds = relation == Relation::Equal            ? value == *constant
                       : relation == Relation::NotEqual       ? value != *constant
                       : relation == Relation::Less           ? value < *constant
                       : relation == Relation::GreaterOrEqual ? value >= *constant
                       : relation == Relation::Greater        ? value > *constant
                                                              : value <= *constant;
    return fork.successors[holds ? 0 : 1];
}

std::vector<SourceComparison> find_comparisons(const FlowGraph& graph, const ValueOfName& value_of) {
    const ComparisonFinder finder(graph, value_of);
    std::vector<SourceComparison> comparisons(graph.nodes.size());
    for (std::size_t index = 0; index < graph.nodes.size(); ++index) {
        const FlowNode& node = graph.nodes[index];
        if (node.last - node.first > longest_condition) {
            continue;
        }
        // The test of a range-based `for` has no expression, and starts with the keyword.
        if (node.kind == FlowNode::Kind::Condition && graph.tokens[node.first].text != "for") {
            comparisons[index] = finder.of_condition(node);
        } else if (node.kind == FlowNode::Kind::Switch) {
            comparisons[index] = finder.of_switch(node);
        }
    }
    return comparisons;
}

} // namespace emucov
