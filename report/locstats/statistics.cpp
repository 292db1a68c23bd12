#include "report/locstats/statistics.hpp"

#include "loader/demangle.hpp"
#include "profile/file.hpp"
#include "report/model/notes.hpp"
#include "report/model/source_paths.hpp"
#include "report/text/tables.hpp"
#include "support/error.hpp"
#include "support/messages.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <map>
#include <span>
#include <tuple>
#include <unordered_map>

namespace emucov::locstats {
namespace {

namespace fs = std::filesystem;
using Ranges = std::vector<AddressRange>;
using ScopeKind = VariableScope::Kind;

std::uint64_t size_of(std::span<const AddressRange> ranges) {
    std::uint64_t size = 0;
    for (const AddressRange& range : ranges) {
        size += range.end - range.begin;
    }
    return size;
}

/// Sorted, with those that touch or overlap made one.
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

/// Both must be joined.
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

bool is_chosen(const Options& options, const VariableInfo& info, DebugVariable::Kind kind, std::uint32_t scope) {
    const std::uint32_t copy = info.scopes[scope].copy;
    const bool inlined = copy != no_entry && info.scopes[copy].kind == ScopeKind::Inlined;
    return !(options.only_variables && kind != DebugVariable::Kind::Local) &&
           !(options.only_parameters && kind != DebugVariable::Kind::Parameter) && !(options.ignore_inlined && inlined);
}

bool is_ignored(const Options& options, const LocationEntry& location) {
    return options.ignore_entry_values && location.entry_value != EntryValue::NotUsed;
}

/// Counts as version 9 of `llvm-dwarfdump --statistics` does, oddities included, so that the two can be compared.
class LlvmCounter {
public:
    LlvmCounter(const VariableInfo& info, const Options& options) : info_(info), options_(options) {
        views_.reserve(info.scopes.size());
        for (const VariableScope& scope : info.scopes) {
            add_view(scope);
        }
        for (const DebugVariable& variable : info.variables) {
            const std::uint32_t owner = views_[variable.scope].owner;
            if (!variable.dropped && variable.kind != DebugVariable::Kind::ConstantMember && owner != no_entry &&
                views_[owner].reached && info.scopes[owner].abstract && !info.scopes[owner].declaration) {
                expected_.push_back({info.scopes[owner].offset, info.scopes[owner].unit, &variable});
            }
        }
        std::ranges::stable_sort(expected_, {}, &Expected::function);
        for (std::uint32_t index = 0; index < info.scopes.size(); ++index) {
            if (info.scopes[index].origin) {
                find_pattern(index);
            }
        }
    }

    Histogram count() {
        for (const DebugVariable& variable : info_.variables) {
            if (!variable.dropped) {
                count_entry(variable);
                note_if_located(variable);
            }
        }
        std::ranges::sort(located_);
        for (std::uint32_t index = 0; index < info_.scopes.size(); ++index) {
            if (info_.scopes[index].origin && views_[index].reached) {
                count_unlocated(index);
            }
        }
        histogram_.bytes.covered = std::min(histogram_.bytes.covered, histogram_.bytes.total);
        return histogram_;
    }

private:
    /// A variable of an abstract function.
    struct Expected {
        std::uint64_t function = 0; ///< Its offset.
        std::uint32_t unit = 0;
        const DebugVariable* variable = nullptr;
    };

    /// A scope as LLVM sees it.
    struct View {
        bool reached = true; ///< LLVM does not look inside abstract functions, even for the code of local classes.
        bool entered = true;
        /// LLVM treats a clone during its walk if it has met the abstract function in this unit, otherwise afterwards.
        bool follows_pattern = false;
        std::uint64_t bytes = 0;           ///< Its own, or if it has none its parent's.
        std::uint32_t owner = no_entry;    ///< The copy that holds it with nothing but blocks between.
        std::uint32_t clone = no_entry;    ///< The nearest copy that has an origin.
        std::span<const Expected> pattern; ///< The variables that LLVM expects of a clone.
    };

    void add_view(const VariableScope& scope) {
        View view = scope.parent != no_entry ? views_[scope.parent] : View{};
        view.reached = view.entered;
        view.entered = view.reached && !scope.abstract && !scope.declaration;
        if (scope.kind == ScopeKind::Other) {
            view.owner = no_entry;
        } else if (!scope.ranges.empty()) {
            view.bytes = size_of(scope.ranges);
        }
        if (scope.is_copy()) {
            view.owner = scope.copy;
            view.clone = scope.origin ? scope.copy : view.clone;
        }
        views_.push_back(view);
    }

    [[nodiscard]] std::uint64_t covered_bytes(const DebugVariable& variable) const {
        std::uint64_t covered = 0;
        for (const LocationEntry& location : variable.locations) {
            if (location.range == everywhere) {
                return views_[variable.scope].bytes;
            }
            if (is_ignored(options_, location)) {
                continue;
            }
            for (const AddressRange& range : info_.scopes[variable.scope].ranges) {
                const std::uint64_t begin = std::max(range.begin, location.range.begin);
                covered += std::max(begin, std::min(range.end, location.range.end)) - begin;
            }
        }
        return covered;
    }

    void count_entry(const DebugVariable& variable) {
        const View& view = views_[variable.scope];
        if (!view.entered || view.bytes == 0 || variable.external ||
            !is_chosen(options_, info_, variable.kind, variable.scope)) {
            return;
        }
        const Ratio share{variable.located ? covered_bytes(variable) : 0, view.bytes};
        histogram_.bytes += share;
        // A copy without a location is left to `count_unlocated`.
        if (variable.located || !variable.origin) {
            histogram_.count(share);
        }
    }

    /// LLVM files abstract functions by their offset in the section, and looks them up by the reference as it is
    /// stored, which counts from the unit. So after the first unit it finds nothing, or by chance another function.
    void find_pattern(std::uint32_t clone) {
        const VariableScope& scope = info_.scopes[clone];
        const std::span<const Expected> all(
            std::ranges::equal_range(expected_, *scope.origin, {}, &Expected::function));
        // With split DWARF, several units have the same offsets.
        const std::span<const Expected> own(std::ranges::equal_range(all, scope.unit, {}, &Expected::unit));
        views_[clone].pattern = own.empty() ? all : own;
        views_[clone].follows_pattern = !own.empty() && own.front().variable->scope < clone;
    }

    void note_if_located(const DebugVariable& variable) {
        const View& view = views_[variable.scope];
        if (variable.located && variable.origin && view.clone != no_entry && !views_[view.clone].pattern.empty() &&
            (views_[view.clone].follows_pattern ? view.entered && !variable.external : view.owner == view.clone)) {
            located_.emplace_back(view.clone, *variable.origin);
        }
    }

    void count_unlocated(std::uint32_t clone) {
        if (!views_[clone].entered && views_[clone].follows_pattern) {
            return;
        }
        for (const Expected& expected : views_[clone].pattern) {
            if (!std::ranges::binary_search(located_, std::pair(clone, expected.variable->offset)) &&
                is_chosen(options_, info_, expected.variable->kind, clone)) {
                histogram_.count({});
            }
        }
    }

    const VariableInfo& info_;
    const Options& options_;
    std::vector<View> views_;
    std::vector<Expected> expected_;                               ///< By function, then by unit.
    std::vector<std::pair<std::uint32_t, std::uint64_t>> located_; ///< A clone, and a variable's origin.
    Histogram histogram_;
};

/// How many instructions ran in any stretch of one program.
class Execution {
public:
    Execution() = default;
    explicit Execution(const std::map<std::uint64_t, std::uint64_t>& counts) {
        for (const auto& [address, count] : counts) {
            addresses_.push_back(address);
            sums_.push_back(sums_.back() + count);
        }
    }

    [[nodiscard]] bool known() const { return !addresses_.empty(); }

    [[nodiscard]] std::uint64_t within(const Ranges& ranges) const {
        std::uint64_t count = 0;
        for (const AddressRange& range : ranges) {
            count += before(range.end) - before(range.begin);
        }
        return count;
    }

private:
    [[nodiscard]] std::uint64_t before(std::uint64_t address) const {
        return sums_[std::ranges::lower_bound(addresses_, address) - addresses_.begin()];
    }

    std::vector<std::uint64_t> addresses_;
    std::vector<std::uint64_t> sums_{0};
};

/// Whether a user would ask for it, as for `this` but not for GCC's `__in_chrg` or Clang's `__range1`.
bool is_in_source(const SourceDeclaration& variable) {
    return !variable.name.empty() && !(variable.artificial && variable.name.starts_with("__"));
}

/// Measures what a debugger really finds: named variables, in code that was linked, each byte once.
class LinkedCounter {
public:
    LinkedCounter(const VariableInfo& info, const Options& options, const Execution& execution)
        : info_(info), options_(options), execution_(execution), tallies_(info.declarations.size()) {
        ranges_.reserve(info.scopes.size());
        // A debugger merges a block that does not say which its code is into the scope around it.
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

    /// Its own declaration and its function's.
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

    /// The user's own sources come first, or a C++ program's list would hold nothing but the standard library.
    [[nodiscard]] Ranking rank(bool functions) const {
        const auto missed = [](Ratio ratio) { return ratio.total - ratio.covered; };
        std::unordered_map<std::string_view, bool> is_own;
        std::vector<std::tuple<bool, std::uint64_t, std::uint64_t, std::int64_t>> order;
        for (std::uint32_t index = 0; index < tallies_.size(); ++index) {
            const SourceDeclaration& declaration = info_.declarations[index];
            const Tally& tally = tallies_[index];
            if ((declaration.function == no_entry) != functions || missed(tally.bytes) == 0) {
                continue;
            }
            const auto [own, is_new] = is_own.try_emplace(declaration.file);
            if (is_new) {
                const std::string path = normal_path(portable_path(declaration.file));
                own->second = !is_system_path(path) && !is_runtime_source(path);
            }
            order.emplace_back(own->second, missed(tally.executed), missed(tally.bytes), -std::int64_t{index});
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
    const Execution& execution_;
    std::vector<std::uint32_t> code_; ///< For each scope, the one whose ranges are its code.
    std::vector<Ranges> ranges_;
    std::vector<Tally> tallies_; ///< By declaration.
};

std::unique_ptr<const VariableInfo> usable_variables(const ElfFile& file, const std::string& name) {
    std::unique_ptr<const VariableInfo> info;
    try {
        info = read_variables(file);
    } catch (const Error& error) {
        fail("the debug information of {} is damaged ({})", name, error.what());
    }
    if (!info) {
        fail("{} has no debug information; compile it with -g and do not strip it", name);
    }
    if (!info->missing_split_files.empty()) {
        fail("cannot find {}, which holds debug information of {}", printable(name_some(info->missing_split_files)),
             name);
    }
    if (info->variables.empty()) {
        fail("{} has no debug information on local variables or parameters; compile it with -g, not -g1", name);
    }
    return info;
}

/// Programs are known by their content, so a build may have been moved or renamed since it ran.
std::vector<Execution> read_executions(const std::vector<std::shared_ptr<const ElfFile>>& files,
                                       const std::vector<fs::path>& profiles) {
    std::vector<std::map<std::uint64_t, std::uint64_t>> counts(files.size());
    for (const fs::path& path : profiles) {
        for (const Module& module : read_profile(path).modules) {
            for (std::size_t index = 0; index < files.size(); ++index) {
                if (module.hash != files[index]->hash()) {
                    continue;
                }
                for (const InstructionCount& instruction : module.instructions) {
                    counts[index][instruction.address] += instruction.count;
                }
            }
        }
    }
    return {counts.begin(), counts.end()};
}

} // namespace

void Histogram::count(Ratio share) {
    constexpr std::uint64_t tenths = 10;
    constexpr std::uint64_t whole = 1'000'000'000;
    ++variables;
    mean.total += whole;
    if (share.covered == 0) {
        ++samples.front();
    } else if (share.covered >= share.total) {
        ++samples.back();
        mean.covered += whole;
    } else {
        ++samples[1 + static_cast<std::size_t>(__uint128_t{share.covered} * tenths / share.total)];
        // Rounding up here keeps the mean of a third and two thirds at 50.0% when that is rounded down.
        mean.covered += static_cast<std::uint64_t>((__uint128_t{share.covered} * whole - 1) / share.total) + 1;
    }
}

std::vector<Statistics> measure(const std::vector<fs::path>& programs, const std::vector<fs::path>& profiles,
                                const Options& options) {
    std::vector<std::shared_ptr<const ElfFile>> files;
    std::ranges::transform(programs, std::back_inserter(files), ElfFile::open);
    const std::vector<Execution> executions = read_executions(files, profiles);
    std::vector<Statistics> results;
    for (std::size_t index = 0; index < programs.size(); ++index) {
        const std::string name = printable(programs[index].string());
        const auto info = usable_variables(*files[index], name);
        if (!profiles.empty() && !executions[index].known()) {
            const std::string complaint = fmt::format("none of the profiles ran this build of {}", name);
            if (std::ranges::none_of(executions, &Execution::known)) {
                fail("{}", complaint);
            }
            warn("{}", complaint);
        }
        Statistics statistics{.program = programs[index].string(), .llvm = LlvmCounter(*info, options).count()};
        LinkedCounter(*info, options, executions[index]).count(statistics);
        results.push_back(std::move(statistics));
    }
    return results;
}

} // namespace emucov::locstats
