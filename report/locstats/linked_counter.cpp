#include "loader/demangle.hpp"
#include "report/analysis/figures.hpp"
#include "report/locstats/counters.hpp"
#include "report/model/source_paths.hpp"

#include <tuple>
#include <unordered_map>

namespace emucov::locstats {
namespace {

using Ranges = std::vector<AddressRange>;

/// Sorts the ranges, and merges those that touch or overlap.
Ranges joined(Ranges ranges) {
    std::ranges::sort(ranges);
    std::size_t count = 0;
    for (const AddressRange range : ranges) {
        if (count != 0 && range.begin <= ranges[count - 1].end) {
            ranges[count - 1].end = std::max(ranges[count - 1].end, range.end);
        } else {
            ranges[count++] = range;
        }
    }
    ranges.resize(count);
    return ranges;
}

/// The addresses of `whole` that are not in `parts`. Both must be results of `joined`.
Ranges difference(const Ranges& whole, const Ranges& parts) {
    Ranges rest;
    for (AddressRange range : whole) {
        auto part = std::ranges::upper_bound(parts, range.begin, {}, &AddressRange::end);
        for (; part != parts.end() && part->begin < range.end; ++part) {
            if (range.begin < part->begin) {
                rest.push_back({range.begin, part->begin});
            }
            range.begin = part->end;
        }
        if (range.begin < range.end) {
            rest.push_back(range);
        }
    }
    return rest;
}

/// Whether a user might ask a debugger for this variable. That holds for `this` but not for GCC's `__in_chrg` or
/// Clang's `__range1`.
bool is_in_source(const SourceDeclaration& variable) {
    return !variable.name.empty() && !(variable.artificial && variable.name.starts_with("__"));
}

class LinkedCounter {
public:
    LinkedCounter(const VariableInfo& info, const Options& options, const ExecutionCounts& execution)
        : info_(info), options_(options), execution_(execution), tallies_(info.declarations.size()) {
        ranges_.reserve(info.scopes.size());
        // A debugger treats a block that has no address ranges as part of the scope around it.
        for (const VariableScope& scope : info.scopes) {
            const bool inherits = scope.linked && !scope.is_copy() && !scope.has_ranges;
            code_.push_back(inherits ? code_[scope.parent] : static_cast<std::uint32_t>(code_.size()));
            ranges_.push_back(scope.linked ? joined({scope.ranges.begin(), scope.ranges.end()}) : Ranges{});
        }
    }

    void count(Statistics& statistics) {
        Ratio executed;
        for (const DebugVariable& variable : info_.variables) {
            if (!is_counted(variable)) {
                continue;
            }
            const Ranges& scope = ranges_[code_[variable.scope]];
            const Ranges lost = lost_ranges(variable);
            const Ratio bytes{size_of(scope) - size_of(lost), size_of(scope)};
            const std::uint64_t ran_in_scope = execution_.within(scope);
            const Ratio ran{ran_in_scope - execution_.within(lost), ran_in_scope};
            statistics.linked.count(bytes);
            statistics.linked.bytes += bytes;
            executed += ran;
            for (const std::uint32_t declaration : owners_of(variable)) {
                Tally& tally = tallies_[declaration];
                ++tally.samples;
                tally.bytes += bytes;
                tally.executed += ran;
            }
            count_entry_values(variable, statistics.entry_values);
        }
        if (execution_.known()) {
            statistics.executed = executed;
        }
        statistics.functions = rank(true);
        statistics.variables = rank(false);
    }

private:
    struct Tally {
        std::uint64_t samples = 0;
        Ratio bytes;
        Ratio executed;
    };

    static void count_entry_values(const DebugVariable& variable, EntryValueCounts& counts) {
        for (const LocationEntry& location : variable.locations) {
            counts.locations += location.entry_value != EntryValue::NotUsed ? 1 : 0;
            counts.recoverable += location.entry_value >= EntryValue::DescribedBySomeCalls ? 1 : 0;
            counts.always_recoverable += location.entry_value == EntryValue::DescribedByEveryCall ? 1 : 0;
        }
    }

    [[nodiscard]] bool is_counted(const DebugVariable& variable) const {
        return variable.declaration != no_entry && variable.kind != DebugVariable::Kind::ConstantMember &&
               is_in_source(info_.declarations[variable.declaration]) && !ranges_[code_[variable.scope]].empty() &&
               is_chosen(options_, info_, variable.kind, variable.scope);
    }

    /// The two declarations whose tallies a variable adds to: its own and its function's.
    [[nodiscard]] std::array<std::uint32_t, 2> owners_of(const DebugVariable& variable) const {
        return {variable.declaration, info_.declarations[variable.declaration].function};
    }

    [[nodiscard]] Ranges lost_ranges(const DebugVariable& variable) const {
        Ranges visible;
        visible.reserve(variable.locations.size());
        for (const LocationEntry& location : variable.locations) {
            if (!location.empty && !is_ignored(options_, location)) {
                visible.push_back(location.range);
            }
        }
        return difference(ranges_[code_[variable.scope]], joined(std::move(visible)));
    }

    /// The user's own sources come first. Otherwise a C++ program's list would hold only the standard library.
    [[nodiscard]] Ranking rank(bool functions) const {
        std::unordered_map<std::string_view, bool> is_own;
        std::vector<std::tuple<bool, std::uint64_t, std::uint64_t, std::int64_t>> order;
        for (std::uint32_t index = 0; index < tallies_.size(); ++index) {
            const SourceDeclaration& declaration = info_.declarations[index];
            const Tally& tally = tallies_[index];
            if ((declaration.function == no_entry) != functions || tally.bytes.missed() == 0) {
                continue;
            }
            const auto [own, is_new] = is_own.try_emplace(declaration.file);
            if (is_new) {
                const std::string path = normal_path(portable_path(declaration.file));
                own->second = !is_system_path(path) && !is_runtime_source(path);
            }
            order.emplace_back(own->second, tally.executed.missed(), tally.bytes.missed(), -std::int64_t{index});
        }
        std::ranges::sort(order, std::greater{});

        const std::size_t shown = rows_shown(order.size(), options_.top);
        Ranking ranking{.left_out = order.size() - shown};
        std::vector<std::uint32_t> rows(tallies_.size(), no_entry);
        for (std::uint32_t row = 0; row < shown; ++row) {
            const auto declaration = static_cast<std::uint32_t>(-std::get<std::int64_t>(order[row]));
            rows[declaration] = row;
            ranking.worst.push_back(describe(declaration));
        }
        for (const DebugVariable& variable : info_.variables) {
            const std::uint32_t row = is_counted(variable) ? rows[owners_of(variable)[functions ? 1 : 0]] : no_entry;
            if (row != no_entry) {
                std::ranges::copy(lost_ranges(variable), std::back_inserter(ranking.worst[row].ranges));
            }
        }
        for (Loss& loss : ranking.worst) {
            loss.ranges = joined(std::move(loss.ranges));
        }
        return ranking;
    }

    [[nodiscard]] Loss describe(std::uint32_t index) const {
        const SourceDeclaration& declaration = info_.declarations[index];
        const bool is_function = declaration.function == no_entry;
        return {.name = is_function ? demangle_name_only(declaration.name) : std::string(declaration.name),
                .function = is_function ? "" : demangle_name_only(info_.declarations[declaration.function].name),
                .file = declaration.file.empty() ? "" : normal_path(portable_path(declaration.file)),
                .line = declaration.line,
                .samples = tallies_[index].samples,
                .bytes = tallies_[index].bytes,
                .executed = tallies_[index].executed};
    }

    const VariableInfo& info_;
    const Options& options_;
    const ExecutionCounts& execution_;
    std::vector<std::uint32_t> code_; ///< For each scope, the one whose ranges are its code.
    std::vector<Ranges> ranges_;
    std::vector<Tally> tallies_; ///< By declaration.
};

} // namespace

void count_linked_code(const VariableInfo& info, const Options& options, const ExecutionCounts& execution,
                       Statistics& statistics) {
    LinkedCounter(info, options, execution).count(statistics);
}

} // namespace emucov::locstats
