// Reproduces the location statistics of `llvm-dwarfdump --statistics`, oddities included.
//
// DWARF describes a function that was inlined in two parts (DWARF 5, section 3.3.8). The abstract instance declares its
// variables and has no code. Each concrete instance, called a clone here, has code and refers to the abstract instance
// through DW_AT_abstract_origin. A clone may omit a variable that was optimised out. LLVM counts such a variable at 0%,
// by comparing each clone with the variables of its abstract instance. Most of this file imitates that comparison.

#include "report/locstats/counters.hpp"

namespace emucov::locstats {
namespace {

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
    /// A variable of an abstract function, which LLVM expects each clone to have.
    struct Expected {
        std::uint64_t function = 0; ///< The offset of that function's entry in the DWARF.
        std::uint32_t unit = 0;
        const DebugVariable* variable = nullptr;
    };

    /// A scope as LLVM sees it.
    struct View {
        bool reached = true; ///< LLVM does not look inside abstract functions, even for the code of local classes.
        bool entered = true;
        /// Whether the abstract function comes earlier in the same unit. LLVM then checks the clone as it walks the
        /// unit, and otherwise after the walk, by slightly different rules.
        bool follows_pattern = false;
        std::uint64_t bytes = 0;           ///< The size of its code, or of its parent's if it has none.
        std::uint32_t owner = no_entry;    ///< The copy that holds it with nothing but blocks between.
        std::uint32_t clone = no_entry;    ///< The nearest copy that has an origin.
        std::span<const Expected> pattern; ///< The variables that LLVM expects of a clone.
    };

    void add_view(const VariableScope& scope) {
        View view = scope.parent != no_entry ? views_[scope.parent] : View{};
        view.reached = view.entered;
        view.entered = view.reached && !scope.abstract && !scope.declaration;
        if (scope.kind == VariableScope::Kind::Other) {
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

    /// LLVM indexes abstract functions by their offset in the section, but looks them up by an offset that is relative
    /// to the unit. The two agree only in the first unit. In later ones it finds nothing, or by chance another
    /// function.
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

} // namespace

Histogram count_as_llvm(const VariableInfo& info, const Options& options) {
    return LlvmCounter(info, options).count();
}

} // namespace emucov::locstats
