#pragma once

#include "report/macros/macro_branches.hpp"
#include "report/mcdc/decision_finder.hpp"
#include "report/model/copies.hpp"
#include "report/model/tally.hpp"
#include "report/verdicts/evidence.hpp"
#include "report/verdicts/folds.hpp"
#include "report/verdicts/parsed_sources.hpp"
#include "report/verdicts/removed_calls.hpp"

#include <set>
#include <span>
#include <string>
#include <vector>

namespace emucov {

/// Whether a symbol's code goes on with a function that was entered elsewhere: the rest that GCC split off, or the part
/// of a coroutine that resumes it.
bool is_continuation(std::string_view symbol);

/// Gives verdicts to the statements of one binary's functions, one compiled function at a time.
class Judge {
public:
    /// The verdicts on one inlined or out-of-line copy of a function.
    struct CopyVerdict {
        ParsedFunction* parsed = nullptr; ///< Null if its source could not be parsed; `entry` then means nothing.
        std::uint32_t function = 0;       ///< The one that it stands for. After a fold, DWARF may name another.
        Verdict entry;
        std::vector<Verdict> nodes; ///< For each node of its graph; empty if the machine code never ran.
    };

    /// Appends the functions that only the sources have to `info.functions`.
    Judge(DebugInfo& info, const ElfFile* symbols, BinarySources& sources);

    /// Returns a verdict for each of the function's copies. `statements` are its rows that start a statement.
    std::vector<CopyVerdict> add(const FunctionCode& code, const CompiledFunction& compiled, const CopyFinder& finder,
                                 std::span<const Statement> statements, const std::string& symbol);
    /// The same for other counts of a function, such as those of one test. It adds nothing.
    std::vector<CopyVerdict> try_counts(const FunctionCode& code, const CompiledFunction& compiled,
                                        const CopyFinder& finder, std::span<const Statement> statements,
                                        const std::string& symbol);
    /// Adds a function that has no code of its own, so that its statements are missed. Null if it cannot be parsed.
    ParsedFunction* add_without_code(std::uint32_t function);
    Folds& folds() { return folds_; }
    ParsedSources& parsed_sources() { return parsed_; }
    /// Moves all verdicts to the tally. Returns those on the functions that left no trace in the binary.
    std::vector<CopyVerdict> finish(Tally& tally, bool count_discarded);

private:
    struct Judgement {
        std::vector<CopyVerdict> copies;
        std::optional<MachineGraph> machine; ///< This and the evidence are empty if no copy was parsed.
        std::vector<CopyEvidence> evidence;
    };

    MacrosOf macros_of();
    Judgement judge(const FunctionCode& code, const CompiledFunction& compiled, const CopyFinder& finder,
                    std::span<const Statement> statements, const std::string& symbol);
    void solve_copy(Judgement& judgement, std::uint32_t index, const CompiledFunction& compiled, std::uint64_t entries,
                    const std::string& symbol) const;
    void solve_again(Judgement& judgement, std::span<const CopySource> sources, const CompiledFunction& compiled,
                     const CopyFinder& finder, const std::string& symbol) const;
    std::vector<CopyVerdict> find_sources(const FunctionCode& code, const CompiledFunction& compiled,
                                          const CopyFinder& finder);
    void add_calls(const FunctionCode& code, const CopyEvidence& evidence, const CopyVerdict& copy);
    void mark_discarded_code();
    std::vector<CopyVerdict> add_removed_functions(bool count_discarded);
    void add_removed_closures(std::vector<CopyVerdict>& verdicts);

    const DebugInfo& info_;
    BinarySources& sources_;
    ParsedSources parsed_;
    DecisionFinder decisions_;
    MacroBranchFinder macro_branches_;
    RemovedFunctions removed_functions_;
    Folds folds_;
    RemovedCalls removed_calls_;
    std::set<ParsedFunction*, std::less<>> without_code_;
};

} // namespace emucov
