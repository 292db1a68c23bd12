#pragma once

#include "loader/debug_info.hpp"
#include "report/model/copies.hpp"
#include "report/model/function_code.hpp"
#include "report/model/layout.hpp"
#include "report/model/sources.hpp"
#include "report/model/tally.hpp"
#include "report/model/tests.hpp"

#include <span>
#include <vector>

namespace emucov {

/// Adds what one binary's functions did to the tally of lines, branches and functions.
class SourceCounter {
public:
    /// A statement's count, and the copy of a function that it is in.
    struct Evidence {
        std::uint32_t copy = 0;
        std::uint32_t file = 0;
        std::uint32_t line = 0;
        std::uint64_t count = 0;
        std::uint64_t address = 0;

        auto operator<=>(const Evidence&) const = default;
    };

    SourceCounter(Tally& tally, std::uint32_t binary, const DebugInfo& info, BinarySources& sources);

    /// Whether some line of this code is in scope.
    bool in_scope(const CodeSpan& span);
    /// Fills in each step's file and line.
    void assign_lines(FunctionCode& code);
    /// `compiled` is null for code that has lines but no function in the DWARF, as from an assembler.
    void count(const FunctionCode& code, std::span<const CodeSpan* const> spans, const CompiledFunction* compiled);
    void add_discarded(bool with_lines);
    /// Adds the lines that a function's counts show to have run, for tests that each had those counts.
    void count_for_tests(const FunctionCode& code, std::span<const CodeSpan* const> spans,
                         const CompiledFunction* compiled, std::span<const std::uint32_t> tests,
                         std::vector<TestLine>& lines);

private:
    /// What the statements of one copy, and of those inlined into it, did.
    struct CopyResult {
        bool has_statements = false;
        bool ran = false;
        std::uint64_t entries = 0;
    };

    void count_compiled(const FunctionCode& code, const std::vector<Statement>& statements, const std::string& symbol,
                        const CompiledFunction& compiled);
    void add_opening_lines(const FunctionCode& code, const std::vector<Statement>& statements,
                           const CompiledFunction& compiled, std::uint64_t entries, std::vector<Evidence>& evidence);
    void add_inlined_calls(const CompiledFunction& compiled, const std::vector<CopyResult>& results,
                           std::vector<Evidence>& evidence);
    void add_first_lines(const FunctionCode& code, const std::vector<Statement>& statements,
                         const CompiledFunction& compiled, const CopyFinder& finder);
    void add_declarations(const DeclaringScope& scope, const std::vector<Evidence>& evidence);
    /// Returns whether the lines and branches of the code still count.
    bool add_folded(const FunctionCode& code, const CompiledFunction& compiled);
    void add_functions(const FunctionCode& code, const std::string& symbol, const CompiledFunction& compiled,
                       const std::vector<CopyResult>& results);
    void count_plain(const FunctionCode& code, const std::vector<Statement>& statements, const std::string& symbol);
    void add_branches(const FunctionCode& code, const CopyFinder* finder, const CompiledFunction* compiled);
    /// Null if it is out of scope or nobody wrote it.
    Tally::TalliedFunction* tallied(std::uint32_t function);

    Tally& tally_;
    std::uint32_t binary_;
    const DebugInfo& info_;
    BinarySources& sources_;
    std::vector<Tally::TalliedFunction*> tallied_;
};

} // namespace emucov
