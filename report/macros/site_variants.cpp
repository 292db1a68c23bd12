#include "report/macros/site_variants.hpp"

#include "report/macros/site_costs.hpp"

#include <algorithm>

namespace emucov {
namespace {

using Vertex = MacroDiagram::Vertex;

bool is_fork_word(std::string_view word) {
    return word == "&&" || word == "||" || word == "?" || word == "if" || word == "for" || word == "while" ||
           word == "switch";
}

/// Whether an expansion has a word for a fork that the parser has not seen. That of `while (0)` is none.
bool may_add_forks(const Expansion& expansion, const FlowGraph& graph) {
    const std::vector<MacroToken>& tokens = expansion.tokens;
    for (std::size_t at = 0; at < tokens.size(); ++at) {
        const std::uint32_t origin = expansion.origins[at];
        if (is_fork_word(tokens[at].text) &&
            (graph.use_of(origin).in_macro || !is_fork_word(graph.tokens[origin].text)) &&
            !(at + 3 < tokens.size() && tokens[at].text == "while" && tokens[at + 2].text == "0" &&
              tokens[at + 3].text == ")")) {
            return true;
        }
    }
    return false;
}

SiteVariant variant_without_forks(Expansion expansion, int written_forks) {
    SiteVariant variant{.forks = written_forks, .pasted = std::move(expansion.pasted)};
    for (std::size_t at = 1; at < expansion.tokens.size(); ++at) {
        if (expansion.tokens[at].text == "(" && expansion.tokens[at - 1].kind == Token::Kind::Name) {
            variant.callees.push_back(expansion.tokens[at - 1].text);
        }
    }
    return variant;
}

SiteVariant variant_of(MacroDiagram diagram, int written_forks) {
    SiteVariant variant{.forks = static_cast<int>(diagram.forks.size())};
    for (const Vertex& vertex : diagram.vertices) {
        if (vertex.kind == Vertex::Kind::Calls) {
            const std::vector<std::string_view>& callees = diagram.statement->graph.nodes[vertex.node].callees;
            variant.callees.insert(variant.callees.end(), callees.begin(), callees.end());
            variant.assumptions += callees.front() == "__builtin_unreachable" ? 1 : 0;
        }
    }
    variant.statement = diagram.statement;
    if (std::cmp_greater(diagram.written_forks, written_forks) && variant.forks != 0) {
        variant.diagram = std::move(diagram);
    }
    return variant;
}

/// Unoptimised code stores a value that it has finished with, so a select with no store after it is part of a test.
bool feeds_jump(const MachineGraph& machine, std::uint32_t select) {
    const std::uint32_t jump = machine.next_anchor(select);
    std::uint32_t at = select + 1;
    while (at < jump && at < machine.code.size() && machine.is_only_fallen_into(at) &&
           machine.code.instructions[at].writes.count == 0) {
        ++at;
    }
    return at == jump && machine.code.instructions[jump].conditional;
}

} // namespace

int SiteVariant::misfit(const SiteInstructions& found, const MachineGraph& machine, bool optimised) const {
    int cost = 0;
    int jumps = 0;
    bool has_inlined = false;
    for (const CopyEvidence::Anchor* anchor : found.anchors) {
        has_inlined |= !anchor->own;
        jumps += anchor->own && machine.code.instructions[anchor->index].conditional ? 1 : 0;
        const std::string_view callee = anchor->own && anchor->is_call ? machine.callee(anchor->index) : "";
        cost += !callee.empty() && !may_call(callees, callee) ? 2 : 0;
    }
    cost += has_inlined && callees.empty() ? 2 : 0;
    const auto is_test = [&](std::uint32_t select) { return optimised || !feeds_jump(machine, select); };
    const int tests = jumps + static_cast<int>(std::ranges::count_if(found.selects, is_test));
    // A compiler leaves no test for what it is told to assume.
    const int least = std::max(forks - assumptions, 0);
    if (!optimised) {
        return cost + std::max({least - tests, jumps - forks, 0});
    }
    // An optimiser may merge tests, or copy them.
    if (tests == 0) {
        return cost + (least != 0 && !has_inlined ? 1 : 0);
    }
    return cost + (forks == 0 && jumps != 0 ? 2 : jumps > 2 * forks ? 1 : 0);
}

SiteVariants find_variants(const FlowGraph& graph, const MacroSite& site, MacroTable& macros, Language language,
                           const ValueOfName& value_of, bool only_likeliest) {
    std::vector<Expansion> expansions =
        expand_macros(graph.tokens, site.first, site.last, macros, {true, only_likeliest});
    const bool has_optional_macro = std::ranges::any_of(expansions, &Expansion::has_optional_macro);
    SiteVariants variants{.is_complete = !only_likeliest || (!has_optional_macro &&
                                                             std::ranges::none_of(expansions, &Expansion::has_choice))};
    if (has_optional_macro && !only_likeliest) {
        MacroTable none;
        std::ranges::move(expand_macros(graph.tokens, site.first, site.last, none), std::back_inserter(expansions));
    }
    const auto written_forks = static_cast<int>(std::ranges::count_if(
        site.nodes, [&](std::uint32_t node) { return graph.nodes[node].kind == FlowNode::Kind::Condition; }));
    // Of those that no machine code can tell apart, only the likeliest is kept.
    const auto add = [&](SiteVariant variant) {
        std::ranges::sort(variant.callees);
        if (std::ranges::none_of(variants.all, [&](const SiteVariant& other) {
                return other.forks == variant.forks && other.callees == variant.callees;
            })) {
            variants.all.push_back(std::move(variant));
        }
    };
    constexpr std::size_t most_variants = 8;
    for (Expansion& expansion : expansions) {
        if (variants.all.size() >= most_variants) {
            break;
        }
        if (!may_add_forks(expansion, graph)) {
            add(variant_without_forks(std::move(expansion), written_forks));
        } else if (const auto statement = MacroDiagram::parse(std::move(expansion), language, site.kind)) {
            MacroDiagram diagram(statement, value_of, true);
            const bool has_other = diagram.has_unknown_constant;
            add(variant_of(std::move(diagram), written_forks));
            if (has_other) {
                add(variant_of({statement, value_of, false}, written_forks));
            }
        }
    }
    return variants;
}

} // namespace emucov
