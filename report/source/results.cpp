#include "report/source/results.hpp"

#include <algorithm>

namespace emucov {
namespace {

using Kind = FlowNode::Kind;
using Relation = SourceComparison::Relation;

/// These two keep the work for each node bounded.
constexpr std::uint32_t longest_node = 200;
constexpr int longest_walk = 16;

class ResultFinder {
public:
    ResultFinder(const FlowGraph& graph, std::span<const SourceComparison> comparisons, const ValueOfName& value_of)
        : graph_(graph), comparisons_(comparisons), value_of_(value_of) {}

    [[nodiscard]] SourceResult of_return(std::uint32_t index) const {
        const FlowNode& node = graph_.nodes[index];
        const Tokens value = without_parentheses(tokens_of(node).subspan(1));
        if (value.empty()) {
            return {};
        }
        if (SourceResult result = of_call(index, value); result.call != no_node) {
            return result;
        }
        SourceResult result{.constant = evaluate_constant(value, value_of_)};
        if (!result.constant && value.size() == 1 && value[0].is_name()) {
            return of_variable(index, value[0].text);
        }
        result.is_nonzero = value.size() == 1 && value[0].text.starts_with('"');
        return result;
    }

    [[nodiscard]] SourceResult of_fork(std::uint32_t index) const {
        const SourceComparison& comparison = comparisons_[index];
        if (const std::string_view name = variable_of(comparison); !name.empty()) {
            return of_variable(index, name);
        }
        const Tokens subject = comparison.written_subject;
        return of_call(index, subject.size() > 2 && subject[1].text == "=" ? subject.subspan(2) : subject);
    }

private:
    [[nodiscard]] Tokens tokens_of(const FlowNode& node) const {
        return graph_.tokens.subspan(node.first, node.last - node.first);
    }

    [[nodiscard]] Tokens without_parentheses(Tokens tokens) const {
        while (tokens.size() > 2 && tokens[0].text == "(" && &graph_.tokens[tokens[0].partner] == &tokens.back()) {
            tokens = tokens.subspan(1, tokens.size() - 2);
        }
        return tokens;
    }

    /// Empty unless the subject is one word.
    static std::string_view variable_of(const SourceComparison& comparison) {
        const std::string_view subject = comparison.subject;
        return std::ranges::count(subject, ' ') == 2 ? subject.substr(1, subject.size() - 2) : std::string_view();
    }

    /// Knows nothing unless the expression is a call, and the only one of that function in its node.
    [[nodiscard]] SourceResult of_call(std::uint32_t node, Tokens expression) const {
        if (expression.size() < 3 || expression.back().text != ")") {
            return {};
        }
        const std::ptrdiff_t open = &graph_.tokens[expression.back().partner] - expression.data();
        const auto qualifies = [](const Token& token) { return token.is_name() || is_among(token.text, " :: . -> "); };
        if (open < 1 || !std::ranges::all_of(expression.first(open), qualifies) ||
            std::ranges::count(tokens_of(graph_.nodes[node]), expression[open - 1].text, &Token::text) != 1 ||
            std::ranges::count(graph_.nodes[node].callees, expression[open - 1].text) == 0) {
            return {};
        }
        return {.call = node, .callee = expression[open - 1].text, .follows_call = true};
    }

    /// The expression that a statement assigns to a variable, if that is all that it does.
    [[nodiscard]] static Tokens assigned_to(std::string_view variable, Tokens statement) {
        const auto equals = std::ranges::find(statement, "=", &Token::text);
        const auto declares = [](const Token& token) { return token.is_name() || is_among(token.text, " * :: "); };
        const bool is_plain = equals != statement.end() && equals != statement.begin() && equals[-1].text == variable &&
                              statement[0].is_name() && std::all_of(statement.begin(), equals, declares);
        return is_plain ? Tokens(equals + 1, statement.end()) : Tokens();
    }

    /// Follows the one path that leads to a node, back to where a variable was last mentioned other than in a test.
    [[nodiscard]] SourceResult of_variable(std::uint32_t index, std::string_view variable) const {
        SourceResult found;
        bool has_passed_fork = false;
        for (int length = 0; length < longest_walk && graph_.nodes[index].predecessors.size() == 1; ++length) {
            const std::uint32_t after = std::exchange(index, graph_.nodes[index].predecessors.front());
            const FlowNode& node = graph_.nodes[index];
            const SourceComparison& comparison = comparisons_[index];
            has_passed_fork |= node.is_fork();
            if (!node.has_text()) {
                continue;
            }
            if (node.last - node.first > longest_node) {
                break;
            }
            const bool is_assigning_test = !assigned_to(variable, comparison.written_subject).empty();
            if (comparison.constant && (variable_of(comparison) == variable || is_assigning_test)) {
                found.is_nonzero |= comparison.outcome_for(node, 0) != after;
                if (comparison.relation <= Relation::NotEqual &&
                    comparison.outcome_for(node, *comparison.constant) == after) {
                    found.constant = comparison.constant;
                }
                if (!is_assigning_test) {
                    continue;
                }
            }
            if (std::ranges::count(tokens_of(node), variable, &Token::text) != 0) {
                const Tokens assignment = is_assigning_test ? comparison.written_subject : tokens_of(node);
                const SourceResult call = of_call(index, assigned_to(variable, assignment));
                found.call = call.call;
                found.callee = call.callee;
                found.follows_call = call.follows_call && !has_passed_fork;
                break;
            }
        }
        return found;
    }

    const FlowGraph& graph_;
    std::span<const SourceComparison> comparisons_;
    const ValueOfName& value_of_;
};

} // namespace

std::vector<SourceResult> find_results(const FlowGraph& graph, std::span<const SourceComparison> comparisons,
                                       const ValueOfName& value_of) {
    const ResultFinder finder(graph, comparisons, value_of);
    std::vector<SourceResult> results(graph.nodes.size());
    for (std::uint32_t index = 0; index < graph.nodes.size(); ++index) {
        const FlowNode& node = graph.nodes[index];
        if (node.last - node.first > longest_node) {
            continue;
        }
        if (node.kind == Kind::Statement && node.last > node.first && graph.tokens[node.first].text == "return") {
            results[index] = finder.of_return(index);
        } else if (comparisons[index].has_values()) {
            results[index] = finder.of_fork(index);
        }
    }
    return results;
}

} // namespace emucov
