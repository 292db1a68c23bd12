// A linker that discards a function leaves its DWARF behind. A compiler that removes one usually leaves nothing, and
// nor does Go's linker. Such a function was unused, or else all its calls were evaluated at compile time. To leave it
// out would raise the coverage of an optimised build, so it is looked for in the source: it is a definition that holds
// no line of the line table.
//
// This file only finds them. `removed_calls` tells which of them may have run.

#include "report/verdicts/removed_functions.hpp"

#include "report/source/outline.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

namespace emucov {
namespace {

/// A file to look through, and a unit that compiled it.
struct Subject {
    std::uint32_t recorded = 0; ///< In DebugInfo::files.
    std::uint32_t unit = 0;
    bool is_main_file = false;
    std::string_view go_package; ///< Its import path with a dot, if the file has a function to take that from.
    std::map<std::uint32_t, std::uint32_t> bodiless; ///< The functions that DWARF declares without code, by line.
};

/// By their index in the catalog. A C header is one only if it has code, since a unit names many others.
std::map<std::uint32_t, Subject> find_subjects(const DebugInfo& info, BinarySources& sources) {
    std::map<std::uint32_t, Subject> subjects;
    const auto add = [&](std::uint32_t file, std::uint32_t unit) -> Subject* {
        if (info.units[unit].language == Language::Other || !sources.in_scope(file)) {
            return nullptr;
        }
        return &subjects.try_emplace(sources.index_of(file), Subject{.recorded = file, .unit = unit}).first->second;
    };
    for (std::uint32_t index = 0; index < info.functions.size(); ++index) {
        const DebugFunction& function = info.functions[index];
        Subject* subject = add(function.file, function.unit);
        if (subject != nullptr && function.bodiless) {
            subject->bodiless.emplace(function.line, index);
        }
        if (subject != nullptr && info.units[function.unit].language == Language::Go && subject->go_package.empty()) {
            const std::string_view name = function.name.substr(0, function.name.find('['));
            subject->go_package = name.substr(0, name.find('.', name.rfind('/') + 1) + 1);
        }
    }
    for (std::uint32_t index = 0; index < info.units.size(); ++index) {
        const DebugUnit& unit = info.units[index];
        if (unit.language == Language::Rust || unit.language == Language::Go) {
            for (const std::uint32_t file : unit.files) {
                if (file != no_file && info.files[file].ends_with(unit.language == Language::Go ? ".go" : ".rs")) {
                    add(file, index);
                }
            }
        } else if (Subject* subject = add(unit.main_file, index)) {
            subject->is_main_file = true;
        }
    }
    return subjects;
}

bool has_code(const ParsedSources::File& file, std::uint32_t first_line, std::uint32_t last_line) {
    const auto line = std::ranges::lower_bound(file.lines_with_code, first_line);
    return line != file.lines_with_code.end() && *line <= last_line;
}

std::string prefix_of(const Subject& subject, Tokens tokens, Language language) {
    const bool needs_clause = language == Language::Go && subject.go_package.empty() && tokens.size() > 1;
    return needs_clause ? spell(tokens, 1, 2) + '.' : std::string(subject.go_package);
}

} // namespace

RemovedFunctions::RemovedFunctions(DebugInfo& info, ParsedSources& parsed, BinarySources& sources)
    : info_(info), parsed_(parsed) {
    const std::map<std::uint32_t, Subject> subjects = find_subjects(info, sources);
    // Reading a file may need the macros of its unit, and to turn to another unit is slow.
    std::set<std::pair<std::uint32_t, std::uint32_t>> by_unit;
    for (const auto& [index, subject] : subjects) {
        by_unit.emplace(subject.unit, index);
    }
    for (const auto& [unit, index] : by_unit) {
        const Subject& subject = subjects.at(index);
        const Language language = info.units[unit].language;
        const ParsedSources::File& file = parsed.file(index, language);
        // Generated code has its functions at the lines of the file that it was generated from.
        if (file.text.find(language == Language::Go ? "\n//line " : "\n#line ") != std::string::npos) {
            continue;
        }
        for (const OutlinedFunction& written : outline(file.tokens, language)) {
            const bool is_c_family = language == Language::C || language == Language::Cxx;
            const bool needs_call = is_c_family && (written.is_inline || !(subject.is_main_file || written.is_static));
            const auto declared = subject.bodiless.find(written.line);
            if (has_code(file, written.line + (declared != subject.bodiless.end() ? 1 : 0), written.last_line) ||
                (written.first_configured_line != 0 &&
                 !has_code(file, written.first_configured_line, written.last_configured_line))) {
                continue;
            }
            const std::uint32_t function =
                declared != subject.bodiless.end() ? declared->second : info.functions.size();
            if (declared == subject.bodiless.end()) {
                names_.push_back(prefix_of(subject, file.tokens, language) + written.qualified_name);
                info.functions.push_back({.name = written.name,
                                          .linkage_name = names_.back(),
                                          .file = subject.recorded,
                                          .line = written.line,
                                          .unit = unit,
                                          .undescribed = true});
            }
            removed_.push_back({function, needs_call, written.implements_trait, written.is_method});
        }
    }
    parsed.take_new_functions();
}

std::vector<RemovedFunctions::Closure> RemovedFunctions::add_closures(const ParsedFunction& function) {
    const FlowGraph& graph = function.graph;
    const ParsedSources::File& file = parsed_.file(function.file, function.language);
    std::vector<Closure> closures;
    for (std::uint32_t at = graph.first; at < graph.last && function.language != Language::C; ++at) {
        const FlowGraph::TokenUse& use = graph.use_of(at);
        const std::optional<BodyRange> body =
            use.node != no_node && !use.in_macro ? closure_at(graph.tokens, function.language, at) : std::nullopt;
        if (!body || body->last > graph.last || graph.tokens[body->first].text != "{") {
            continue;
        }
        // Its first and its last line may have code of the statement around it.
        const std::uint32_t line = graph.tokens[at].line;
        const std::uint32_t first_inside = graph.tokens[body->first].line + 1;
        const std::uint32_t last_inside = graph.tokens[body->last - 1].line - 1;
        if (first_inside <= last_inside && !has_code(file, first_inside, last_inside) &&
            !parsed_.has_body(function.file, *body)) {
            const DebugFunction outer = info_.functions[function.described];
            names_.push_back(fmt::format("{}::{{closure}}", outer.name));
            const auto index = static_cast<std::uint32_t>(info_.functions.size());
            info_.functions.push_back(
                {.name = names_.back(), .file = outer.file, .line = line, .unit = outer.unit, .undescribed = true});
            parsed_.take_new_functions();
            if (ParsedFunction* parsed = parsed_.adopt(index, *body)) {
                closures.push_back({index, parsed, use.node});
            }
        }
        at = body->last - 1;
    }
    return closures;
}

} // namespace emucov
