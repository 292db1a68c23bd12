#include "report/mcdc/macro_function.hpp"

#include "report/source/parser.hpp"

#include <algorithm>

namespace emucov {
namespace {

/// Where the function is among the tokens of a MacroFunction.
constexpr std::uint32_t name_token = 1;

/// Cuts an expansion down to the body of one function. Returns where that was, or 0 if it has none.
std::size_t keep_body(Expansion& expansion, std::string_view name) {
    std::vector<MacroToken>& tokens = expansion.tokens;
    const auto past_group = [&](std::size_t at, std::string_view open, std::string_view close) {
        for (int depth = 0; at < tokens.size() && (depth != 0 || tokens[at].text == open);) {
            depth += (tokens[at].text == open ? 1 : 0) - (tokens[at].text == close ? 1 : 0);
            ++at;
        }
        return at;
    };
    for (std::size_t at = 0; at + 1 < tokens.size(); ++at) {
        if (tokens[at].text != name || tokens[at + 1].text != "(") {
            continue;
        }
        std::size_t first = past_group(at + 1, "(", ")");
        while (first < tokens.size() && tokens[first].kind == Token::Kind::Name) {
            ++first; // Such as `const` or `override`.
        }
        if (const std::size_t last = past_group(first, "{", "}"); last != first) {
            tokens = std::vector(tokens.begin() + first, tokens.begin() + last);
            expansion.origins.assign(tokens.size(), name_token);
            return first;
        }
        at = first - 1;
    }
    return 0;
}

} // namespace

std::unique_ptr<MacroFunction> MacroFunction::find(Tokens file, const DebugFunction& described, Language language,
                                                   MacroTable& macros) {
    // The function's line may be a later one of the macro's arguments.
    constexpr std::size_t longest_search = 200;
    const std::size_t end = std::ranges::upper_bound(file, described.line, {}, &Token::line) - file.begin();
    for (std::size_t at = end; at-- > end - std::min(end, longest_search);) {
        const bool has_arguments = at + 1 < file.size() && file[at + 1].text == "(" && file[at + 1].partner != no_token;
        const std::size_t last = has_arguments ? file[at + 1].partner : at;
        const auto has_logic = [&](const Token& token) { return macros.content_of(token.text).has_logic; };
        if (file[last].line < described.line || macros.definitions(file[at].text).empty() ||
            std::ranges::none_of(file.subspan(at, last + 1 - at), has_logic)) {
            continue;
        }
        auto found = std::make_unique<MacroFunction>();
        std::vector<Expansion> bodies;
        for (Expansion& expansion : expand_macros(file, at, last + 1, macros)) {
            if (const std::size_t offset = keep_body(expansion, described.name); offset != 0) {
                constexpr std::uint32_t ordinals_for_a_token = 256;
                found->first_ordinal = bodies.empty() ? offset * ordinals_for_a_token : found->first_ordinal;
                bodies.push_back(std::move(expansion));
            }
        }
        if (!parse_variants(found->site, std::move(bodies), language, false)) {
            continue;
        }
        const std::uint32_t line = described.line;
        found->tokens = {{.text = "{", .line = line, .partner = 3},
                         {.text = "body", .line = line, .column = file[at].column, .kind = Token::Kind::Name},
                         {.text = ";", .line = line},
                         {.text = "}", .line = line, .partner = 0}};
        ParsedFunction& function = found->function;
        function.graph = parse_body(found->tokens, language, {0, 4}, [](std::string_view) { return false; });
        function.nodes.resize(function.graph.nodes.size());
        found->site.first = name_token;
        found->site.last = name_token + 1;
        found->site.nodes = {function.graph.use_of(name_token).node};
        found->site.hides_logic = found->site.has_copy = true;
        function.nodes[found->site.nodes.front()].has_code = true;
        return found;
    }
    return nullptr;
}

void MacroFunction::add_copy(const CompiledFunction& compiled, std::uint32_t copy, const DebugUnit& unit,
                             const FunctionCode& code, const CopyFinder& finder) {
    std::vector<std::uint32_t> jumps;
    int selects = 0;
    for (std::uint32_t index = 0; index < code.size(); ++index) {
        if (finder.owner(index) != copy || code.steps[index].exemption != Exemption::None) {
            continue;
        }
        function.nodes[site.nodes.front()].verdict.may_have_run |= code.steps[index].count != 0;
        selects += code.instructions[index].selects ? 1 : 0;
        if (code.instructions[index].conditional) {
            jumps.push_back(index);
        }
    }
    const MachineGraph machine(code, code.find(compiled.body().entry), unit.optimised);
    // Code that several functions share may have run as any of them.
    if (unit.optimised || !compiled.folded.empty()) {
        add_optimised(site, machine, static_cast<int>(jumps.size()) + selects, unit.marks_statements);
    } else {
        add_unoptimised(site, machine, jumps, unit.marks_statements);
    }
}

} // namespace emucov
