#pragma once

#include "report/source/name_uses.hpp"
#include "report/verdicts/evidence.hpp"
#include "report/verdicts/parsed_sources.hpp"
#include "report/verdicts/path_search.hpp"
#include "report/verdicts/removed_functions.hpp"

#include <map>
#include <set>
#include <span>

namespace emucov {

/// Gives verdicts to the functions whose calls the optimiser has evaluated or dropped, and so left no code for.
class RemovedCalls {
public:
    /// The names of the functions that were inlined into each node of a copy.
    using Inlined = std::set<std::pair<std::uint32_t, std::string_view>>;

    RemovedCalls(const DebugInfo& info, ParsedSources& parsed, BinarySources& sources, const RemovedFunctions& removed);

    /// Notes each call that a copy may have reached, and has neither a call instruction nor an inlined copy for.
    void add_copy(const ParsedFunction& function, const MachineGraph& machine, const CopyEvidence& evidence,
                  std::span<const Verdict> verdicts, const Inlined& inlined);
    /// Gives verdicts to a function whose code ran without any lines of its body. GCC leaves such code where it has
    /// folded a function into an identical one, and then inlined that back.
    static void add_entries(ParsedFunction& function, std::uint64_t entries);
    /// Gives verdicts to a removed closure, whose statement may have run. Call it after finish().
    void add_closure(ParsedFunction& closure) { revise(closure, {.may_have_run = true}); }
    /// Revises the verdicts on the functions that were called so. Call it once all the others are final.
    void finish();

private:
    /// The name of the callee, and the file of the caller.
    using Call = std::pair<std::string_view, std::uint32_t>;

    void add(const ParsedFunction& caller, std::uint32_t node, std::string_view name, Verdict verdict);
    PathSearch::Paths traceless_paths(const ParsedFunction& function, int depth);
    void revise(ParsedFunction& function, const Verdict& call);
    void open_empty_destructors();
    bool is_ambiguous(const Call& call, const ParsedFunction& callee);
    void parse_removed(std::string_view name, bool is_called);

    const DebugInfo& info_;
    ParsedSources& parsed_;
    BinarySources& sources_;
    /// For the name of each removed function, those that are not parsed yet. Headers may have thousands that no call
    /// names.
    std::map<std::string_view, std::vector<RemovedFunctions::Removed>> removed_;
    std::map<Call, Verdict> calls_;
    std::map<std::uint32_t, Tokens> tokens_; ///< Of each file that has a call.
    NameUses name_uses_;
    std::vector<Call> pending_;
    std::map<std::string_view, bool> may_vanish_; ///< Whether a function of that name has a path that needs no code.
    std::map<std::string_view, std::set<ParsedFunction*>> named_; ///< Null stands for any that was not parsed.
};

} // namespace emucov
