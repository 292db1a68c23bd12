#include "report/macros/expanded_values.hpp"

#include "report/mcdc/expanded_statement.hpp"

#include <algorithm>
#include <ranges>
#include <unordered_map>

namespace emucov {
namespace {

/// Empty unless the tokens have exactly one expansion.
std::optional<Expansion> only_expansion(Tokens tokens, std::uint32_t first, std::uint32_t last, MacroTable& macros) {
    const auto has_fork = [&](const Token& token) { return macros.content_of(token.text).has_fork; };
    if (std::ranges::any_of(tokens.subspan(first, last - first), has_fork)) {
        return std::nullopt;
    }
    std::vector<Expansion> all = expand_macros(tokens, first, last, macros, {.is_thorough = true});
    return all.size() == 1 ? std::optional(std::move(all.front())) : std::nullopt;
}

} // namespace

SourceValues find_expanded_values(const FlowGraph& graph, const ValueOfName& enumerators,
                                  const std::function<MacroTable&()>& macros) {
    MacroTable* known_table = nullptr;
    const auto table = [&]() -> MacroTable& {
        return *(known_table = known_table != nullptr ? known_table : &macros());
    };
    std::unordered_map<std::string_view, std::optional<std::int64_t>> values;
    const ValueOfName value_of = [&](std::string_view name) {
        const auto [known, is_new] = values.try_emplace(name, enumerators(name));
        if (!is_new || known->second || table().definitions(name).size() != 1) {
            return known->second;
        }
        const Token token{.text = name, .kind = Token::Kind::Name};
        const std::vector<Expansion> all = expand_macros({&token, 1}, 0, 1, table(), {.is_thorough = true});
        std::vector<std::string_view> words;
        if (all.size() == 1) {
            std::ranges::transform(all.front().tokens, std::back_inserter(words), &MacroToken::text);
        }
        return known->second = evaluate_constant(words, enumerators);
    };
    std::vector<SourceComparison> comparisons = find_comparisons(graph, value_of);
    for (std::uint32_t index = 0; index < graph.nodes.size(); ++index) {
        const FlowNode& node = graph.nodes[index];
        constexpr std::uint32_t longest_condition = 100;
        const auto is_in_macro = [&](std::uint32_t token) { return graph.use_of(token).in_macro; };
        if (node.kind != FlowNode::Kind::Condition || node.last - node.first > longest_condition ||
            comparisons[index].relation != SourceComparison::Relation::Unknown ||
            std::ranges::none_of(std::views::iota(node.first, node.last), is_in_macro)) {
            continue;
        }
        std::optional<Expansion> expansion = only_expansion(graph.tokens, node.first, node.last, table());
        const auto test =
            expansion ? ExpandedStatement::parse(std::move(*expansion), Language::C, true, false) : nullptr;
        // The first decision is that of the loop around it.
        if (test == nullptr || test->graph.decisions.back().conditions.size() != 1) {
            continue;
        }
        const std::uint32_t condition = test->graph.decisions.back().conditions.front();
        // What is left may be a macro of the system's, whose comparison is not known.
        if (std::ranges::all_of(test->graph.nodes[condition].callees, is_hint)) {
            comparisons[index] = find_comparisons(test->graph, enumerators)[condition];
            comparisons[index].written_subject = {};
        }
    }
    std::vector<SourceResult> results = find_results(graph, comparisons, value_of);
    return {std::move(comparisons), std::move(results)};
}

} // namespace emucov
