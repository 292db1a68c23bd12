#include "report/macros/macro_effects.hpp"

#include "report/macros/site_code.hpp"
#include "support/error.hpp"

#include <algorithm>

namespace emucov {
namespace {

using Kind = FlowNode::Kind;

/// Among a statement's exits, a label that only a macro defines, or the target of a computed `goto`.
constexpr std::uint32_t unknown_label = no_node - 1;

/// A name that is neither a known macro nor a known function may be a function that was inlined to nothing, a pointer
/// to one, or a macro of the system's headers.
bool is_like_system_macro(std::string_view name) {
    return name.starts_with('_') || name.starts_with("va_") || name.ends_with("assert");
}

/// The nodes at which control may go on after a statement; empty if that is not known. `no_node` stands for the next.
std::set<std::uint32_t> exits_of(const FlowGraph& graph, std::uint32_t index, MacroTable& macros, Language language) {
    const FlowNode& node = graph.nodes[index];
    std::set<std::uint32_t> exits;
    for (Expansion& expansion : expand_macros(graph.tokens, node.first, node.last, macros, {.is_thorough = true})) {
        if (expansion.has_optional_macro) {
            exits.insert(no_node);
        }
        const auto statement = MacroDiagram::parse(std::move(expansion), language, SiteKind::Statement);
        if (statement == nullptr) {
            return {};
        }
        for (const bool constants : {true, false}) {
            const MacroDiagram diagram(statement, [](std::string_view) { return std::nullopt; }, constants);
            if (diagram.has_other_entry) {
                return {};
            }
            for (const MacroDiagram::Vertex& vertex : diagram.vertices) {
                if (vertex.exit == MacroDiagram::next) {
                    exits.insert(no_node);
                } else if (!vertex.exit.empty()) {
                    const std::uint32_t target = node_after(graph, {.root = index}, vertex.exit);
                    exits.insert(target != no_node ? target : unknown_label);
                }
            }
            if (!diagram.has_unknown_constant) {
                break;
            }
        }
    }
    return exits;
}

/// Makes a statement lead to its exits, through a fork without text if there are several.
void connect(FlowGraph& graph, std::uint32_t index, const std::set<std::uint32_t>& exits) {
    std::vector<FlowNode>& nodes = graph.nodes;
    const std::uint32_t next = nodes[index].successors.front();
    std::erase(nodes[next].predecessors, index);
    nodes[index].successors.clear();
    const auto add_edge = [&](std::uint32_t from, std::uint32_t to) {
        nodes[from].successors.push_back(to != no_node ? to : next);
        nodes[nodes[from].successors.back()].predecessors.push_back(from);
    };
    const auto add_node = [&](Kind kind, std::uint32_t before) -> std::uint32_t {
        nodes.push_back({.kind = kind, .first = nodes[index].first, .last = nodes[index].first});
        add_edge(before, nodes.size() - 1);
        return nodes.size() - 1;
    };
    if (exits.size() == 1) {
        add_edge(index, *exits.begin());
        return;
    }
    const std::uint32_t fork = add_node(Kind::Macro, index);
    nodes[fork].looks_constant = true; // No instruction is looked for that tests it.
    for (const std::uint32_t exit : exits) {
        const std::uint32_t outcome = add_node(Kind::Outcome, fork);
        add_edge(outcome, exit);
        nodes[index].on_next = exit == no_node ? outcome : nodes[index].on_next;
    }
}

} // namespace

void MacroEffects::Effects::add(const Effects& other) {
    constexpr std::size_t most_functions = 16;
    constexpr std::int64_t most_braces = 1 << 30;
    is_unknown |= other.is_unknown || functions.size() > most_functions;
    may_jump |= other.may_jump;
    does_work |= other.does_work;
    may_work |= other.does_work || other.may_work;
    has_test |= other.has_test;
    has_choice |= other.has_choice;
    open_braces = std::clamp(open_braces + other.open_braces, -most_braces, most_braces);
    if (functions.size() <= most_functions) {
        functions.insert(other.functions.begin(), other.functions.end());
    }
}

MacroEffects::Effects MacroEffects::effects_of(std::string_view word, bool has_arguments, MacroTable& macros,
                                               unsigned depth) {
    const std::span<const MacroDefinition* const> definitions = macros.definitions(word);
    if (definitions.empty()) {
        if (is_among(word, " return goto break continue throw ")) {
            return {.may_jump = true, .does_work = true};
        }
        if (has_arguments && is_function_(word)) {
            return {.does_work = true, .functions = {word}};
        }
        const bool is_keyword = is_among(word, " if for while switch sizeof void int offsetof __builtin_expect ");
        return {.is_unknown = has_arguments && !is_keyword,
                .does_work = has_arguments && !is_keyword && !is_in_capitals(word) && !is_like_system_macro(word)};
    }
    constexpr unsigned deepest = 100;
    const auto [known, is_new] = known_.try_emplace({definitions.front(), definitions.size()}, Effects{true});
    if (!is_new || depth == deepest) {
        return known->second;
    }
    Effects all{.has_choice = definitions.size() > 1 || definitions.front()->is_optional};
    bool always_works = true;
    std::set<std::int64_t> open_braces;
    for (const MacroDefinition* definition : definitions) {
        Effects own;
        const std::vector<MacroToken>& body = definition->body;
        for (std::size_t at = 0; at < body.size(); ++at) {
            const bool is_member = at != 0 && is_among(body[at - 1].text, " . -> ");
            // A macro that is only a name takes the arguments that follow it.
            const bool is_called = at + 1 < body.size() && body[at + 1].text == "(";
            const bool runs_once =
                at + 3 < body.size() && is_among(body[at + 2].text, " 0 false ") && body[at + 3].text == ")";
            own.has_test |=
                is_among(body[at].text, " && || ? if for switch ") || (body[at].text == "while" && !runs_once);
            if (body[at].kind != Token::Kind::Name) {
                own.does_work |= is_among(body[at].text, " = += -= |= &= ^= <<= >>= ++ -- ");
                own.is_unknown |= body[at].text == "##";
                own.open_braces += (body[at].text == "{" ? 1 : 0) - (body[at].text == "}" ? 1 : 0);
            } else if (std::ranges::count(definition->parameters, body[at].text) != 0) {
                own.is_unknown |= is_called;
            } else if (!is_member) {
                own.add(effects_of(body[at].text, is_called || (body.size() == 1 && has_arguments), macros, depth + 1));
            }
        }
        // Another name for something unknown that takes arguments is most likely that of a function.
        const bool is_alias = body.size() == 1 && has_arguments && !definition->takes_arguments &&
                              macros.definitions(body[0].text).empty();
        always_works &= own.does_work || (is_alias && own.is_unknown && !is_like_system_macro(body[0].text));
        all.add(own);
        open_braces.insert(own.open_braces);
    }
    all.open_braces = open_braces.size() == 1 ? *open_braces.begin() : 0;
    all.does_work = always_works;
    return known->second = all;
}

/// If the macros' braces do not pair up among themselves, those of the source end the body in the wrong place.
void MacroEffects::refuse_unpaired_braces(const FlowGraph& graph, const std::map<std::uint32_t, Effects>& by_node) {
    std::int64_t open = 0;
    std::uint32_t first = no_node;
    for (const auto& [index, effects] : by_node) {
        first = open == 0 ? index : first;
        open += effects.open_braces;
    }
    if (open != 0) {
        fail("a macro with half of a pair of braces, on line {}", graph.line_of(first));
    }
}

void MacroEffects::apply(FlowGraph& graph, MacroTable& macros, Language language) {
    std::map<std::uint32_t, Effects> by_node;
    std::map<std::uint32_t, MacroTable::Content> contents;
    for (std::uint32_t at = graph.first; at < graph.last; ++at) {
        const FlowGraph::TokenUse& use = graph.use_of(at);
        if (!use.in_macro || use.node == no_node) {
            continue;
        }
        const Token& token = graph.tokens[at];
        contents[use.node] |= macros.content_of(token.text);
        if (token.is_name() && !is_among(graph.tokens[at - 1].text, " . -> ")) {
            const bool stands_alone = graph.nodes[use.node].last - graph.nodes[use.node].first == 1;
            Effects effects = effects_of(token.text, stands_alone || graph.tokens[at + 1].text == "(", macros, 0);
            // A macro may drop its arguments.
            if (graph.use_of(at - 1).in_macro) {
                effects.does_work = effects.may_work = false;
                effects.has_choice |= !effects.functions.empty();
            }
            by_node[use.node].add(effects);
        }
    }
    refuse_unpaired_braces(graph, by_node);
    for (const auto& [index, effects] : by_node) {
        FlowNode& node = graph.nodes[index];
        if (node.kind == Kind::Macro) {
            continue;
        }
        const bool has_fork = contents[index].has_fork;
        if (contents[index].has_label) {
            // An optimiser merges the calls of cases that look alike, and only their callees then lead to them.
            node.callees.insert(node.callees.end(), effects.functions.begin(), effects.functions.end());
        }
        node.does_work |= effects.does_work && !effects.has_test;
        node.may_work = effects.may_work || effects.is_unknown;
        if (!effects.is_unknown && !effects.may_jump) {
            node.may_jump = false;
            if (!has_fork && !effects.has_choice) {
                node.has_macro = false;
                node.has_effect |= !effects.functions.empty();
                node.callees.insert(node.callees.end(), effects.functions.begin(), effects.functions.end());
            }
        } else if (effects.may_jump && node.kind == Kind::Statement && node.outer == no_node &&
                   node.successors.size() == 1 && graph.use_of(node.first).in_macro) {
            const std::set<std::uint32_t> exits = exits_of(graph, index, macros, language);
            const bool always_jumps = !exits.empty() && !exits.contains(no_node);
            node.may_jump = exits.empty() || exits.contains(unknown_label);
            node.does_work |= always_jumps;
            if (node.may_jump && always_jumps) {
                std::erase(graph.nodes[node.successors.front()].predecessors, index);
                node.successors.clear();
            } else if (!node.may_jump && exits != std::set{no_node}) {
                connect(graph, index, exits);
            }
        }
    }
}

} // namespace emucov
