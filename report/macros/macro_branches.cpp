// The graph of a function has its macros unexpanded, so `CHECK(read())` is one statement there. Here each statement or
// test whose macros may hide a fork is expanded and parsed by itself. It is called a site, and the forks of its
// expansion are its branches, whatever jumps the optimiser has left.
//
//     site_variants   expands a site in each way that the definitions allow. The best fit to all copies is used.
//     macro_diagram   reduces an expansion to its tests, calls and exits.
//     site_code       collects the machine code of a site, and finds where in the function its arcs lead.
//     site_matching   matches the two, which gives bounds on the count of each edge.
//     edge_counts     narrows those bounds to verdicts.

#include "report/macros/macro_branches.hpp"

#include "report/macros/site_matching.hpp"
#include "report/model/source_text.hpp"

#include <algorithm>

namespace emucov {
namespace {

using Anchor = CopyEvidence::Anchor;
using Kind = FlowNode::Kind;

Verdict whole_verdict(const MacroSite& site, const auto& verdict_of) {
    Verdict whole;
    for (const std::uint32_t node : site.nodes) {
        whole += verdict_of(node);
    }
    return whole;
}

/// Nothing in a site is surer to have run than the site itself.
Verdict limited_by(const Verdict& whole, const Verdict& part) {
    return whole.ran ? part : Verdict{.may_have_run = whole.may_have_run && part.may_have_run};
}

/// Unoptimised, Clang gives each outcome an arc or a select of its own. A reading that covers more outcomes than there
/// are of those is of the wrong definition, and proves nothing.
bool outnumbers_code(std::span<const Verdict> parts, const MacroDiagram& diagram, const SiteInstructions& found,
                     const MachineGraph& machine) {
    std::ptrdiff_t spare = 0;
    for (const Anchor* anchor : found.anchors) {
        const auto is_taken = [](const MachineGraph::Arc& arc) { return arc.count != 0; };
        spare += anchor->is_call ? 0 : std::ranges::count_if(machine.arcs_from(anchor->index), is_taken);
    }
    for (const std::uint32_t select : found.selects) {
        spare += machine.code.steps[select].count != 0 ? 2 : 0;
    }
    const std::vector<FlowNode>& nodes = diagram.statement->graph.nodes;
    for (const std::uint32_t fork : diagram.forks) {
        // The arms of a nested `?:` may be constants, which decide the condition around it without a test.
        if (std::ranges::none_of(nodes, [&](const FlowNode& node) { return node.outer == fork; })) {
            const auto ran = [&](std::uint32_t node) { return parts[node].ran; };
            spare -= std::max<std::ptrdiff_t>(std::ranges::count_if(nodes[fork].successors, ran), ran(fork) ? 1 : 0);
        }
    }
    return spare < 0;
}

} // namespace

ValueOfName MacroBranchFinder::enumerators() const {
    return [this](std::string_view name) {
        const auto found = info_.enumerators.find(name);
        return found != info_.enumerators.end() ? found->second : std::nullopt;
    };
}

void MacroBranchFinder::add_site(std::vector<Site>& sites, const FlowGraph& graph, Site site, MacroTable& macros,
                                 Language language) {
    bool hides_fork = false;
    for (std::uint32_t token = site.first; token < site.last && !hides_fork; ++token) {
        const Token& each = graph.tokens[token];
        const bool is_macro = each.is_name() && !macros.definitions(each.text).empty();
        hides_fork = (is_macro || graph.use_of(token).in_macro) && graph.use_of(token).node != no_node &&
                     macros.content_of(each.text).has_fork;
    }
    if (!hides_fork) {
        return;
    }
    for (std::uint32_t token = site.first, name = 0, end = 0; token < site.last; ++token) {
        if (token >= end) {
            name = token;
            const bool has_arguments = graph.tokens[token + 1].text == "(" && !is_hint(graph.tokens[token].text) &&
                                       !macros.definitions(graph.tokens[token].text).empty();
            end = has_arguments ? graph.tokens[token + 1].partner + 1 : 0;
        }
        site.places.push_back(name);
        if (const std::uint32_t node = graph.use_of(token).node; node != no_node) {
            site.nodes.push_back(node);
        }
    }
    std::ranges::sort(site.nodes);
    site.nodes.erase(std::ranges::unique(site.nodes).begin(), site.nodes.end());

    site.variants = find_variants(graph, site, macros, language, enumerators(), true);
    site.findings.resize(site.variants.all.size());
    const auto has_diagram = [](const SiteVariant& each) { return each.diagram.has_value(); };
    if (!site.variants.is_complete || std::ranges::any_of(site.variants.all, has_diagram)) {
        sites.push_back(std::move(site));
    }
}

std::vector<MacroBranchFinder::Site>& MacroBranchFinder::sites_of(const ParsedFunction& function,
                                                                  std::uint32_t described) {
    const auto [known, is_new] = sites_.try_emplace(&function);
    std::vector<Site>& sites = known->second;
    const Language language = info_.units[info_.functions[described].unit].language;
    if (!is_new || (language != Language::C && language != Language::Cxx)) {
        return sites;
    }
    MacroTable& macros = macros_of_(described);
    const FlowGraph& graph = function.graph;
    for (std::uint32_t index = 0; index < graph.nodes.size(); ++index) {
        const FlowNode& node = graph.nodes[index];
        if (node.outer != no_node || !node.has_text()) {
            continue;
        }
        if (node.decision == no_node) {
            // A switch is no statement without its body.
            const std::uint32_t first = node.first + (node.kind == Kind::Switch ? 1 : 0);
            const SiteKind kind = node.kind == Kind::Macro ? SiteKind::Head : SiteKind::Statement;
            add_site(sites, graph, {{kind, first, node.last, index}}, macros, language);
        } else if (const FlowDecision& test = graph.decisions[node.decision]; test.conditions.front() == index) {
            add_site(sites, graph, {{SiteKind::Test, test.first, test.last, index}}, macros, language);
        }
    }
    return sites;
}

void MacroBranchFinder::add_copy(const ParsedFunction& function, std::uint32_t described, const MachineGraph& machine,
                                 const CopyEvidence& evidence, std::span<const Verdict> verdicts, bool optimised) {
    std::vector<Site>& sites = sites_of(function, described);
    if (sites.empty()) {
        return;
    }
    const FlowGraph& graph = function.graph;
    std::vector<std::uint32_t> site_of(graph.nodes.size(), sites.size());
    for (std::size_t site = 0; site < sites.size(); ++site) {
        for (const std::uint32_t node : sites[site].nodes) {
            site_of[node] = site;
        }
    }
    std::vector<SiteInstructions> found(sites.size() + 1); // The last is for what lies in no site.
    const auto holder_of = [&](std::uint32_t index, std::uint32_t node) -> SiteInstructions& {
        const FunctionCode::Step& step = machine.code.steps[index];
        if (node == no_node && step.file == function.file && step.exemption == Exemption::None &&
            machine.code.instructions[index].conditional) {
            const std::uint32_t token = graph.token_at(step.line, step.column, true);
            node = token != no_token ? graph.use_of(token).node : no_node;
        }
        return found[node < site_of.size() ? site_of[node] : sites.size()];
    };
    for (const Anchor& anchor : evidence.anchors) {
        const bool chooses_case = anchor.node < graph.nodes.size() && graph.nodes[anchor.node].kind == Kind::Switch &&
                                  anchor.own && !anchor.is_call && !anchor.in_macro;
        if (!anchor.is_borrowed && !chooses_case) {
            holder_of(anchor.index, anchor.node).anchors.push_back(&anchor);
        }
    }
    for (const auto* selects : {&evidence.selects, &evidence.stray_selects}) {
        for (const CopyEvidence::Select& select : *selects) {
            holder_of(select.index, select.node).selects.push_back(select.index);
        }
    }
    std::optional<Surroundings> around;
    for (Site& site : sites) {
        const SiteInstructions& own = found[&site - sites.data()];
        const auto misfit = [&](const SiteVariant& variant) { return variant.misfit(own, machine, optimised); };
        // The other definitions are tried only if the likeliest do not fit. The variants so far stay the first.
        if (!site.variants.is_complete && (site.variants.all.empty() || misfit(site.variants.all.front()) != 0)) {
            const Language language = info_.units[info_.functions[described].unit].language;
            SiteVariants more = find_variants(graph, site, macros_of_(described), language, enumerators(), false);
            for (std::size_t index = site.variants.all.size(); index < more.all.size(); ++index) {
                site.variants.all.push_back(std::move(more.all[index]));
            }
            site.variants.is_complete = true;
            site.findings.resize(site.variants.all.size());
        }
        std::vector<int> misfits(site.variants.all.size());
        if (misfits.size() > 1) {
            std::ranges::transform(site.variants.all, misfits.begin(), misfit);
        }
        const bool may_have_run =
            !verdicts.empty() && whole_verdict(site, [&](std::uint32_t node) { return verdicts[node]; }).may_have_run;
        for (std::size_t variant = 0; variant < misfits.size(); ++variant) {
            site.findings[variant].misfit += misfits[variant];
            // A file that is included twice may have been expanded differently each time.
            if (!may_have_run || misfits[variant] != std::ranges::min(misfits)) {
                continue;
            }
            site.ran_as_written |= !site.variants.all[variant].diagram;
            if (site.variants.all[variant].diagram) {
                add_finding(site, variant, around ? *around : around.emplace(machine, evidence, verdicts, optimised),
                            own);
            }
        }
    }
}

void MacroBranchFinder::add_finding(Site& site, std::size_t variant, Surroundings& around,
                                    const SiteInstructions& found) const {
    constexpr std::size_t most_anchors = 256;
    const MacroDiagram& diagram = *site.variants.all[variant].diagram;
    Finding& finding = site.findings[variant];
    if (finding.verdicts.empty()) {
        finding.comparisons = find_comparisons(diagram.statement->graph, enumerators());
        finding.verdicts.resize(finding.comparisons.size());
    }
    std::vector<Verdict> parts(finding.verdicts.size(), {.may_have_run = true});
    if (diagram.edges.size() <= most_diagram_edges && found.anchors.size() <= most_anchors) {
        const SiteCode code(around, site, found.anchors, diagram, finding.comparisons);
        parts = settle_counts(match_site(around, code, diagram, finding.comparisons), around, site, diagram,
                              finding.comparisons, found.selects);
        if (!around.optimised && !around.evidence.from_gcc && outnumbers_code(parts, diagram, found, around.machine)) {
            std::ranges::fill(parts, Verdict{.may_have_run = true});
        }
    }
    const Verdict whole = whole_verdict(site, [&](std::uint32_t node) { return around.verdicts[node]; });
    for (std::size_t node = 0; node < parts.size(); ++node) {
        finding.verdicts[node] += limited_by(whole, parts[node]);
    }
}

void MacroBranchFinder::finish(ParsedFunction& function) {
    const std::vector<Site> sites = std::move(sites_[&function]);
    for (const Site& site : sites) {
        const std::size_t best = std::ranges::min_element(site.findings, {}, &Finding::misfit) - site.findings.begin();
        if (site.findings.empty() || !site.variants.all[best].diagram) {
            continue;
        }
        const MacroDiagram& diagram = *site.variants.all[best].diagram;
        const ExpandedStatement& statement = *diagram.statement;
        const std::vector<Verdict>& verdicts = site.findings[best].verdicts;
        // If only copies without the macros' forks ran, the written conditions keep their verdicts, and the other
        // forks are missed.
        const bool keeps_written = verdicts.empty() && site.ran_as_written;
        const auto is_condition = [&](std::uint32_t node) {
            return function.graph.nodes[node].kind == Kind::Condition;
        };
        const std::size_t kept = keeps_written ? std::ranges::count_if(site.nodes, is_condition) : 0;
        Verdict whole = whole_verdict(site, [&](std::uint32_t node) { return function.nodes[node].verdict; });
        // The code of a folded function may have run as another.
        whole.ran &= function.folded_with.empty();
        const auto verdict_of = [&](std::uint32_t node) {
            return limited_by(whole, !verdicts.empty() ? verdicts[node] : Verdict{.may_have_run = !keeps_written});
        };
        ExpandedSite& expanded = function.expanded_sites.emplace_back(ExpandedSite{site.nodes, keeps_written});
        for (const std::uint32_t fork :
             std::span(diagram.forks).first(diagram.forks.size() - std::min(kept, diagram.forks.size()))) {
            const FlowNode& node = statement.graph.nodes[fork];
            const std::uint32_t origin = std::clamp(statement.origin_of(node.first), site.first, site.last - 1);
            ExpandedSite::Fork& added = expanded.forks.emplace_back();
            added.place = site.places[origin - site.first];
            added.text = valid_utf8(spell(statement.tokens, node.first, node.last));
            added.is_switch = node.kind != Kind::Condition;
            added.reached = verdict_of(fork);
            for (const std::uint32_t outcome : node.successors) {
                added.outcomes.push_back(verdict_of(outcome));
                added.labels.push_back(valid_utf8(statement.graph.nodes[outcome].label));
            }
        }
    }
}

} // namespace emucov
