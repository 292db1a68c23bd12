// The harness for the source parser, and for all that reads its graphs without needing machine code.

#include "fuzz/harnesses.hpp"
#include "report/macros/expanded_values.hpp"
#include "report/macros/macro_effects.hpp"
#include "report/macros/site_variants.hpp"
#include "report/mcdc/decision_finder.hpp"
#include "report/source/outline.hpp"
#include "report/source/parser.hpp"
#include "report/verdicts/source_tally.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

#include <random>

namespace emucov::fuzz {
namespace {

void tally_with_random_verdicts(FlowGraph graph, std::uint32_t line, std::minstd_rand& random) {
    ParsedFunction function{.graph = std::move(graph), .line = line, .optimised = random() % 2 == 0};
    function.nodes.resize(function.graph.nodes.size());
    for (ParsedFunction::Node& node : function.nodes) {
        const std::uint64_t count = random() % 3;
        node = {{count, count != 0, count != 0 || random() % 2 == 0}, random() % 4 != 0, random() % 4 != 0};
    }
    const ValueOfName value_of = [](std::string_view name) {
        return name.size() == 1 ? std::optional<std::int64_t>(name.front()) : std::nullopt;
    };
    function.values.comparisons = find_comparisons(function.graph, value_of);
    function.values.results = find_results(function.graph, function.values.comparisons, value_of);
    function.decisions = written_decisions(function);
    SourceTally tally;
    tally.add(function);
    std::map<std::uint32_t, Line> lines;
    tally.write(lines, true);
}

/// Takes the whole file for one statement.
void expand_and_parse(std::string_view input) {
    write_file("input.c", input);
    MacroTable macros;
    macros.add_file("input.c");
    const std::vector<Token> tokens = tokenize(input, Language::C, {});
    for (Expansion& expansion : expand_macros(tokens, 0, tokens.size(), macros)) {
        if (const auto statement =
                ExpandedStatement::parse(std::move(expansion), Language::C, input.size() % 2 == 0, false)) {
            statement->find_reachable();
        }
    }
}

/// Goes through all that is done with the macros of a function before any machine code is looked at.
void expand_function(FlowGraph graph, const IsFunction& is_function) {
    MacroTable macros;
    macros.add_file("input.c");
    MacroEffects(is_function).apply(graph, macros, Language::C);
    const ValueOfName no_value = [](std::string_view) { return std::nullopt; };
    find_expanded_values(graph, no_value, [&]() -> MacroTable& { return macros; });
    for (std::uint32_t index = 0; index < graph.nodes.size(); ++index) {
        const FlowNode& node = graph.nodes[index];
        const MacroSite site{static_cast<SiteKind>(index % 3), node.first, node.last, index};
        for (const SiteVariant& variant : find_variants(graph, site, macros, Language::C, no_value, false).all) {
            if (variant.diagram) {
                find_comparisons(variant.diagram->statement->graph, no_value);
            }
        }
    }
}

} // namespace

void source(std::string_view input) {
    constexpr std::uint32_t lines_to_try = 40;
    const std::vector<std::uint32_t> lines_with_code{2, 3, 5, 8, 13, 21};
    const auto is_function = [](std::string_view name) { return name.size() % 2 == 0; };
    expand_and_parse(input);
    std::minstd_rand random(input.size());
    for (const Language language : {Language::C, Language::Cxx, Language::Rust, Language::Go}) {
        const std::vector<Token> tokens = tokenize(input, language, lines_with_code);
        outline(tokens, language);
        for (std::uint32_t line = 1; line <= lines_to_try; ++line) {
            for (const BodyRange& body : find_bodies(tokens, language, line, "f")) {
                try {
                    if (language == Language::C) {
                        expand_function(parse_body(tokens, language, body, is_function), is_function);
                    }
                    tally_with_random_verdicts(parse_body(tokens, language, body, is_function), line, random);
                } catch (const Error&) {
                    continue;
                }
            }
        }
    }
}

} // namespace emucov::fuzz
