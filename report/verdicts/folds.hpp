#pragma once

#include "loader/debug_info.hpp"
#include "report/verdicts/parsed_sources.hpp"

#include <map>
#include <optional>
#include <set>
#include <span>
#include <unordered_map>
#include <vector>

namespace emucov {

/// Works out which of the functions that share one body it ran for. Functions are indices into DebugInfo::functions.
class Folds {
public:
    /// What the calls of a fold show.
    struct Resolution {
        std::vector<Verdict> entries; ///< For each of its functions.
        bool is_complete = false;     ///< All the calls name one function, so nothing is left undecided.
    };

    Folds(const DebugInfo& info, ParsedSources& parsed);

    /// The function that a call in `caller` really stands for, if DWARF gives it to one that it was folded with.
    std::optional<std::uint32_t> twin_of(std::uint32_t called, const FlowNode& call, std::uint32_t caller,
                                         bool is_inlined);
    /// Records that a call which the source writes as `call` went to this code `count` times.
    void add_call(const CompiledFunction& called, const FlowNode& call, std::uint32_t caller, std::uint64_t count);
    /// Holds back the verdicts on a function's own body, until it is known whether others share that.
    void add_body(std::uint32_t function, const std::vector<Verdict>& nodes);
    /// Records that the body of `kept` is also that of `other`.
    void add_fold(std::uint32_t kept, std::uint32_t other) { folds_[kept].insert({kept, other}); }
    /// The functions of each fold whose body ran, by the one that DWARF gives the body to.
    [[nodiscard]] const std::map<std::uint32_t, std::set<std::uint32_t>>& all() const { return folds_; }
    /// Shares out the verdicts on a fold's body. Call it after all calls have been added.
    Resolution resolve(std::uint32_t kept, const std::string& names);
    /// Gives each function that was not folded the verdicts on its body.
    void finish();

private:
    struct Call {
        const FlowNode* written = nullptr;
        std::uint32_t caller = 0;
        std::uint64_t count = 0;
    };

    [[nodiscard]] bool are_in_one_scope(std::uint32_t one, std::uint32_t other) const;
    [[nodiscard]] std::map<std::uint32_t, std::uint64_t> calls_by_name(std::uint32_t kept);

    const DebugInfo& info_;
    ParsedSources& parsed_;
    std::unordered_multimap<std::string_view, std::uint32_t> bodiless_; ///< By name.
    std::map<std::uint32_t, std::set<std::uint32_t>> folds_;
    std::set<std::uint32_t> folded_; ///< All their functions. It is filled when the first fold is resolved.
    std::unordered_map<std::uint32_t, std::vector<Call>> calls_; ///< By the function that DWARF says they call.
    std::map<std::uint32_t, std::vector<Verdict>> bodies_;
    mutable std::unordered_map<std::uint32_t, std::string> scopes_; ///< A cache, because demangling is slow.
};

} // namespace emucov
