#pragma once

#include "loader/debug_info.hpp"
#include "report/macros/macro_effects.hpp"
#include "report/model/sources.hpp"
#include "report/source/parser.hpp"
#include "report/verdicts/parsed_function.hpp"

#include <deque>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace emucov {

/// The parsed functions of one binary. A file is read, and a function parsed, when it is first asked for.
class ParsedSources {
public:
    /// A line and a column that a function has code at, in the file that declares it.
    using Sample = std::pair<std::uint32_t, std::uint32_t>;

    struct Failure {
        std::uint32_t function = 0; ///< In DebugInfo::functions.
        std::string reason;
        /// The lines of its body that surely have a statement, if the body was found and is optimised.
        std::vector<std::uint32_t> working_lines;
    };

    struct File {
        std::string text;
        std::vector<Token> tokens;
        std::vector<std::uint32_t> lines_with_code; ///< Sorted. They include those that declare a function.
    };

    /// `symbols` may be null.
    ParsedSources(const DebugInfo& info, const ElfFile* symbols, BinarySources& sources, MacrosOf macros_of);

    /// `index` is in the catalog. The result is empty if the file cannot be read.
    const File& file(std::uint32_t index, Language language);
    /// Call it after appending to DebugInfo::functions.
    void take_new_functions() { known_.resize(info_.functions.size()); }
    /// Whether the function's file is in scope, can be read, and is in a language that has a parser.
    bool may_parse(std::uint32_t function);
    /// The tokens of the file of a function that may be parsed.
    Tokens tokens_of(std::uint32_t function) {
        const DebugFunction& described = info_.functions[function];
        return file(sources_.index_of(described.file), info_.units[described.unit].language).tokens;
    }
    /// Whether a line of C or C++ has a keyword or an operator that decides, or a macro that may.
    bool may_decide(std::uint32_t file_index, std::uint32_t line, Language language);
    /// Whether find() has settled on an answer for this function, and needs no samples.
    [[nodiscard]] bool is_known(std::uint32_t function) const { return known_[function].has_value(); }
    /// Null if it cannot be parsed. The samples choose among the bodies that start on its line.
    ParsedFunction* find(std::uint32_t function, std::span<const Sample> samples);
    /// The same for a function whose body is known.
    ParsedFunction* adopt(std::uint32_t function, const BodyRange& body);
    /// Whether a body has been given to some function.
    [[nodiscard]] bool has_body(std::uint32_t file, const BodyRange& body) const {
        return bodies_.contains({file, body.first});
    }

    /// `macros` is called only if a constant's name has to be looked up.
    const SourceValues& values_of(ParsedFunction& function, const std::function<MacroTable&()>& macros);

    std::deque<ParsedFunction>& functions() { return functions_; }
    [[nodiscard]] const std::vector<Failure>& failures() const { return failures_; }

private:
    void index_lines();
    bool is_function(std::string_view name);
    ParsedFunction* parse(std::uint32_t function, const File& source, const BodyRange& body);

    const DebugInfo& info_;
    const ElfFile* symbols_;
    BinarySources& sources_;
    MacrosOf macros_of_;
    MacroEffects macro_effects_;
    std::unordered_map<std::uint32_t, File> files_;                       ///< By their index in the catalog.
    std::unordered_map<std::uint32_t, std::vector<std::uint32_t>> lines_; ///< For each file, those that have code.
    std::unordered_map<std::uint32_t, std::uint32_t> function_in_; ///< For each file, one function that it declares.
    std::unordered_set<std::string_view> function_names_;
    std::unordered_set<std::string_view> inlined_names_;
    std::vector<std::optional<ParsedFunction*>> known_; ///< For each of DebugInfo::functions.
    /// By file and first token; null if parsing failed.
    std::map<std::pair<std::uint32_t, std::uint32_t>, ParsedFunction*> bodies_;
    std::deque<ParsedFunction> functions_;
    std::vector<Failure> failures_;
};

} // namespace emucov
