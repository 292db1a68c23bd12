#pragma once

#include "loader/debug_info.hpp"
#include "report/model/copies.hpp"
#include "report/model/function_code.hpp"
#include "report/model/layout.hpp"
#include "report/model/sources.hpp"
#include "report/model/tally.hpp"
#include "report/model/tests.hpp"
#include "report/verdicts/judge.hpp"

#include <map>
#include <set>
#include <span>
#include <vector>

namespace emucov {

/// Adds what one binary's functions did to the Tally of lines, branches and functions. The Judge decides those that can
/// be parsed, and the rest are counted here from the line table. coverage.cpp turns the finished Tally into the model.
class SourceCounter {
public:
    /// A statement's count, and the copy of a function that it is in.
    struct StatementCount {
        std::uint32_t copy = 0;
        std::uint32_t file = 0;
        std::uint32_t line = 0;
        std::uint64_t count = 0;

        auto operator<=>(const StatementCount&) const = default;
    };

    SourceCounter(Tally& tally, std::uint32_t binary, DebugInfo& info, const ElfFile* symbols, BinarySources& sources,
                  BranchMode branch_mode);

    /// Whether some line of this code is in scope.
    bool in_scope(const CodeSpan& span);
    /// Fills in each step's file and line.
    void assign_lines(FunctionCode& code);
    /// `compiled` is null for code that has lines but no function in the DWARF, as from an assembler.
    void count(const FunctionCode& code, std::span<const CodeSpan* const> spans, const CompiledFunction* compiled);
    /// Adds the lines that a function's counts show to have run, for tests that each had those counts.
    void count_for_tests(const FunctionCode& code, std::span<const CodeSpan* const> spans,
                         const CompiledFunction* compiled, std::span<const std::uint32_t> tests,
                         std::vector<TestLine>& lines);
    /// Call it once, after all functions have been counted.
    void finish(bool count_discarded);

private:
    /// What the statements of one copy, and of those inlined into it, did.
    struct CopyResult {
        bool has_statements = false;
        bool ran = false;
        std::uint64_t entries = 0;
        /// The files and lines outside its parsed body that may have decisions, as in a file that the body includes.
        std::set<std::pair<std::uint32_t, std::uint32_t>> deciding_outside;
        Judge::CopyVerdict verdict;
    };

    void count_compiled(const FunctionCode& code, const std::vector<Statement>& statements, const std::string& symbol,
                        const CompiledFunction& compiled);
    void add_plain_entries(const CompiledFunction& compiled, const std::vector<CopyResult>& results,
                           std::vector<StatementCount>& evidence);
    /// Returns whether the lines and branches of the code still count.
    bool add_folded(const FunctionCode& code, const std::vector<Statement>& statements, const std::string& symbol,
                    const CompiledFunction& compiled);
    void add_fold(const std::set<std::uint32_t>& functions, const Folds::Resolution& resolution, bool with_lines);
    [[nodiscard]] std::string names_of(const std::set<std::uint32_t>& functions, std::string_view separator) const;
    void add_functions(const FunctionCode& code, const std::string& symbol, const CompiledFunction& compiled,
                       const std::vector<CopyResult>& results);
    void count_plain(const FunctionCode& code, const std::vector<Statement>& statements, const std::string& symbol);
    void add_branches(const FunctionCode& code, const CopyFinder* finder, std::span<const CopyResult> results);
    /// Null if it is out of scope or nobody wrote it.
    Tally::TalliedFunction* tallied(std::uint32_t function);

    Tally& tally_;
    std::uint32_t binary_;
    const DebugInfo& info_;
    BinarySources& sources_;
    BranchMode branch_mode_;
    Judge judge_;
    std::vector<Tally::TalliedFunction*> tallied_;
    std::map<std::uint32_t, std::uint64_t> body_entries_; ///< By function, without its inlined calls.
};

} // namespace emucov
