#include "report/verdicts/parsed_sources.hpp"

#include "loader/imports.hpp"
#include "report/macros/expanded_values.hpp"
#include "report/macros/macro_cases.hpp"
#include "support/error.hpp"
#include "support/files.hpp"

#include <algorithm>

namespace emucov {
namespace {

bool holds(Tokens tokens, const BodyRange& body, ParsedSources::Sample sample) {
    const Token& first = tokens[body.first];
    const Token& last = tokens[body.last - 1];
    if (sample.second == 0) {
        return first.line <= sample.first && sample.first <= last.line;
    }
    return std::pair(first.line, first.column) <= sample && sample <= std::pair(last.line, last.column);
}

/// The lines that jump or assign, as far as single tokens tell.
std::vector<std::uint32_t> working_lines(Tokens tokens, const BodyRange& body) {
    std::vector<std::uint32_t> lines;
    bool is_static = false; // Whether the statement so far is one that runs before the program starts.
    for (const Token& token : tokens.subspan(body.first, body.last - body.first)) {
        is_static = token.text != ";" && (is_static || is_among(token.text, " static constexpr enum using "));
        if (!is_static && is_among(token.text, " return goto break continue throw = += -= |= &= ++ -- ") &&
            (lines.empty() || lines.back() != token.line)) {
            lines.push_back(token.line);
        }
    }
    return lines;
}

} // namespace

ParsedSources::ParsedSources(const DebugInfo& info, const ElfFile* symbols, BinarySources& sources, MacrosOf macros_of)
    : info_(info), symbols_(symbols), sources_(sources), macros_of_(std::move(macros_of)),
      macro_effects_([this](std::string_view name) { return is_function(name); }), known_(info.functions.size()) {}

bool ParsedSources::may_parse(std::uint32_t function) {
    const DebugFunction& described = info_.functions[function];
    return !described.implicit && described.line != 0 && info_.units[described.unit].language != Language::Other &&
           sources_.in_scope(described.file) && sources_.entry(sources_.index_of(described.file)).found;
}

void ParsedSources::index_lines() {
    std::vector<std::vector<std::uint32_t>> by_recorded_file(info_.files.size());
    const auto add = [&](std::uint32_t file, std::uint32_t line) {
        if (file != no_file && (by_recorded_file[file].empty() || by_recorded_file[file].back() != line)) {
            by_recorded_file[file].push_back(line);
        }
    };
    for (const std::vector<LineRow>* rows : {&info_.rows, &info_.discarded_rows}) {
        for (const LineRow& row : *rows) {
            add(row.file, row.line);
        }
    }
    for (const CompiledFunction& compiled : info_.compiled) {
        for (const FunctionCopy& copy : compiled.copies) {
            add(copy.call_file, copy.call_line);
        }
    }
    for (const DebugFunction& function : info_.functions) {
        add(function.file, function.line);
        if (function.file != no_file) {
            function_in_.try_emplace(sources_.index_of(function.file), &function - info_.functions.data());
        }
    }
    for (std::uint32_t file = 0; file < by_recorded_file.size(); ++file) {
        if (!by_recorded_file[file].empty()) {
            std::ranges::copy(by_recorded_file[file], std::back_inserter(lines_[sources_.index_of(file)]));
        }
    }
}

const ParsedSources::File& ParsedSources::file(std::uint32_t index, Language language) {
    if (files_.empty()) {
        index_lines();
    }
    const auto [known, is_new] = files_.try_emplace(index);
    if (is_new) {
        try {
            known->second.text = read_file(sources_.entry(index).path);
        } catch (const Error&) {
            return known->second;
        }
        std::vector<std::uint32_t>& lines = known->second.lines_with_code = std::move(lines_[index]);
        std::ranges::sort(lines);
        const auto function = function_in_.find(index);
        const auto is_set = [&](std::string_view name) {
            const auto definitions = function != function_in_.end() ? macros_of_(function->second).definitions(name)
                                                                    : std::span<const MacroDefinition* const>();
            return definitions.size() == 1 && definitions[0]->is_unconditional && definitions[0]->last_line == 0 &&
                   (definitions[0]->body.empty() ||
                    (definitions[0]->body.size() == 1 && definitions[0]->body[0].text == "1"));
        };
        known->second.tokens = tokenize(known->second.text, language, lines, is_set);
    }
    return known->second;
}

bool ParsedSources::may_decide(std::uint32_t file_index, std::uint32_t line, Language language) {
    if ((language != Language::C && language != Language::Cxx) || !sources_.entry(file_index).found) {
        return false;
    }
    // A longer line, as in generated code, is not searched again for each of its statements.
    constexpr std::size_t longest_line = 200;
    const auto tokens = std::ranges::equal_range(file(file_index, language).tokens, line, {}, &Token::line);
    return tokens.size() > longest_line || std::ranges::any_of(tokens, [](const Token& token) {
               return is_among(token.text, " if for while switch ? && || ") ||
                      (token.is_name() && token.text.size() > 1 && is_in_capitals(token.text));
           });
}

bool ParsedSources::is_function(std::string_view name) {
    if (function_names_.empty()) {
        for (const DebugFunction& function : info_.functions) {
            function_names_.insert(function.name.substr(0, function.name.find('<')));
            if (function.undescribed) {
                inlined_names_.insert(function.name);
            }
        }
        std::vector<bool> is_inlined(info_.functions.size());
        for (const CompiledFunction& compiled : info_.compiled) {
            for (const FunctionCopy& copy : std::span(compiled.copies).subspan(1)) {
                if (const std::string_view full = info_.functions[copy.function].name; !is_inlined[copy.function]) {
                    is_inlined[copy.function] = true;
                    inlined_names_.insert(full.substr(0, full.find('<')));
                }
            }
        }
        function_names_.insert(info_.declared_names.begin(), info_.declared_names.end());
        if (symbols_ != nullptr) {
            for (const Symbol& symbol : symbols_->symbols()) {
                if (symbol.kind == Symbol::Kind::Function && !symbol.name.starts_with("_Z")) {
                    function_names_.insert(symbol.name);
                }
            }
            for (const std::string_view imported : plt_symbols(*symbols_)) {
                function_names_.insert(imported);
            }
        }
    }
    return function_names_.contains(name);
}

ParsedFunction* ParsedSources::find(std::uint32_t function, std::span<const Sample> samples) {
    if (known_[function] || !may_parse(function)) {
        return known_[function].emplace(known_[function].value_or(nullptr));
    }
    const DebugFunction& described = info_.functions[function];
    const Language language = info_.units[described.unit].language;
    const File& source = file(sources_.index_of(described.file), language);
    const std::vector<BodyRange> bodies = find_bodies(source.tokens, language, described.line, described.name);

    // The body that holds the most samples, or else the inner one.
    const BodyRange* best = nullptr;
    std::ptrdiff_t most = 0;
    for (const BodyRange& body : bodies) {
        const std::ptrdiff_t held =
            std::ranges::count_if(samples, [&](Sample sample) { return holds(source.tokens, body, sample); });
        if (held != 0 && (held > most || (held == most && body.last <= best->last))) {
            best = &body;
            most = held;
        }
    }
    const std::ptrdiff_t elsewhere =
        std::ranges::count_if(samples, [&](Sample sample) { return sample.first != described.line; });
    if (best == nullptr && bodies.size() == 1 && elsewhere == 0 &&
        (bodies.front().named || described.name.starts_with("operator()"))) {
        best = &bodies.front();
    }
    if (best != nullptr) {
        return known_[function].emplace(parse(function, source, *best));
    }
    // A macro or `= default` gives a function code on its own line only. Another copy may yet show more.
    // Go writes a package's `init` itself, from the initialisers of its variables.
    if (elsewhere != 0 && !(language == Language::Go && described.name.ends_with(".init"))) {
        failures_.push_back({function, bodies.empty() ? "no body follows its name" : "its code lies outside its body"});
    }
    if (bodies.empty() || elsewhere != 0) {
        known_[function] = nullptr;
    }
    return nullptr;
}

ParsedFunction* ParsedSources::adopt(std::uint32_t function, const BodyRange& body) {
    const DebugFunction& described = info_.functions[function];
    const File& source = file(sources_.index_of(described.file), info_.units[described.unit].language);
    return known_[function].emplace(parse(function, source, body));
}

const SourceValues& ParsedSources::values_of(ParsedFunction& function, const std::function<MacroTable&()>& macros) {
    if (!function.values.comparisons.empty()) {
        return function.values;
    }
    const auto enumerators = [&](std::string_view name) {
        const auto found = info_.enumerators.find(name);
        return found != info_.enumerators.end() ? found->second : std::nullopt;
    };
    function.values = find_expanded_values(function.graph, enumerators, macros);
    return function.values;
}

ParsedFunction* ParsedSources::parse(std::uint32_t function, const File& source, const BodyRange& body) {
    const DebugFunction& described = info_.functions[function];
    const std::uint32_t index = sources_.index_of(described.file);
    const auto [known, is_new] = bodies_.try_emplace({index, body.first});
    if (!is_new) {
        return known->second;
    }
    try {
        const auto cases_of = [&](std::uint32_t first, std::uint32_t last) {
            return is_function(source.tokens[first].text)
                       ? MacroCases()
                       : find_macro_cases(source.tokens, first, last, macros_of_(function));
        };
        FlowGraph graph = parse_body(
            source.tokens, info_.units[described.unit].language, body,
            [this](std::string_view name) { return is_function(name); }, cases_of);
        // Past these columns, GCC and LLVM record none, and the statements of a line cannot be told apart.
        const std::uint32_t last_column = info_.units[described.unit].marks_statements ? 4095 : 65535;
        for (const FlowNode& node : graph.nodes) {
            if (node.is_fork() && source.tokens[node.first].column > last_column) {
                fail("a decision past the last column that the compiler records, on line {}",
                     source.tokens[node.first].line);
            }
        }
        const Language language = info_.units[described.unit].language;
        if ((language == Language::C || language == Language::Cxx) &&
            std::ranges::any_of(graph.nodes, &FlowNode::has_macro)) {
            macro_effects_.apply(graph, macros_of_(function), language);
        }
        const std::size_t size = graph.nodes.size();
        known->second =
            &functions_.emplace_back(ParsedFunction{.graph = std::move(graph),
                                                    .file = index,
                                                    .line = std::min(described.line, source.tokens[body.first].line),
                                                    .language = language,
                                                    .described = function,
                                                    .nodes = std::vector<ParsedFunction::Node>(size)});
        const auto head = std::ranges::equal_range(source.tokens, described.line, {}, &Token::line);
        const auto is_async_fn = [](const Token& one, const Token& next) {
            return one.text == "async" && next.text == "fn";
        };
        known->second->is_async = info_.units[described.unit].language == Language::Rust &&
                                  std::ranges::adjacent_find(head, is_async_fn) != head.end();
        for (const FlowNode& node : known->second->graph.nodes) {
            known->second->calls_out_of_line.push_back(node.has_effect && !node.has_macro &&
                                                       std::ranges::any_of(node.callees, [&](std::string_view name) {
                                                           return is_function(name) && !inlined_names_.contains(name);
                                                       }));
        }
    } catch (const Error& error) {
        failures_.push_back({function, error.what(),
                             info_.units[described.unit].optimised ? working_lines(source.tokens, body)
                                                                   : std::vector<std::uint32_t>()});
    }
    return known->second;
}

} // namespace emucov
