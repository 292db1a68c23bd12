// Decides which arms of each `#if` were compiled, without the compiler's command line.
//
// An arm was compiled if the line table has one of its lines. An optimiser may leave it none, so an arm without code
// follows the other directives of the file that have the same condition, or else the macros that the headers always
// define. If neither tells, it is dropped, unless it opens or closes a bracket. Then it is half of a pair, and must
// share the fate of the other half:
//
//     #ifdef CHECKED
//         if (valid(x)) {
//     #endif
//             use(x);
//     #ifdef CHECKED
//         }
//     #endif
//
// Each such directive keeps its first arm, and the brackets still match.

#include "report/source/inactive_arms.hpp"

#include "support/text.hpp"

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <utility>

namespace emucov {
namespace {

/// The directives from an `#if` to its `#endif`. Arm `n` lies between directives `n` and `n + 1`.
using Group = std::vector<const Directive*>;

std::vector<Group> find_groups(std::span<const Directive> directives) {
    std::vector<Group> open;
    std::vector<Group> closed;
    for (const Directive& directive : directives) {
        if (directive.kind == Directive::Kind::If) {
            open.emplace_back();
        } else if (open.empty()) {
            continue;
        }
        open.back().push_back(&directive);
        if (directive.kind == Directive::Kind::End) {
            closed.push_back(std::move(open.back()));
            open.pop_back();
        }
    }
    return closed;
}

/// The values that each condition is seen to have had. It has both if the file redefines a macro, or is compiled twice.
class ConditionValues {
public:
    void add(std::string_view condition, bool value) {
        const auto [name, negated] = split(condition);
        (value != negated ? seen_[name].as_true : seen_[name].as_false) = true;
    }

    /// Empty unless it has had exactly one.
    [[nodiscard]] std::optional<bool> value_of(std::string_view condition) const {
        const auto [name, negated] = split(condition);
        const auto found = seen_.find(name);
        return found != seen_.end() && found->second.as_true != found->second.as_false
                   ? std::optional(found->second.as_true != negated)
                   : std::nullopt;
    }

private:
    struct Seen {
        bool as_true = false;
        bool as_false = false;
    };

    /// A `!` is taken off only if it applies to the whole condition.
    static std::pair<std::string_view, bool> split(std::string_view condition) {
        const bool negated = condition.starts_with('!') && condition.find_first_of("&|<>=?") == std::string_view::npos;
        return {condition.substr(negated ? 1 : 0), negated};
    }

    std::unordered_map<std::string_view, Seen> seen_;
};

/// The value of a condition of the form `A`, `!A`, `A || B` or `A && B`, as far as the macros that are set tell it.
std::optional<bool> value_by_definitions(std::string_view condition, const IsSet& is_set) {
    if (condition.starts_with('!')) {
        return is_set(condition.substr(1)) ? std::optional(false) : std::nullopt;
    }
    const bool needs_all = condition.find('&') != std::string_view::npos;
    if (needs_all && condition.find('|') != std::string_view::npos) {
        return std::nullopt;
    }
    std::vector<std::string_view> operands = split(condition, needs_all ? '&' : '|');
    std::erase(operands, "");
    const auto set = static_cast<std::size_t>(std::ranges::count_if(operands, is_set));
    return set != 0 && (!needs_all || set == operands.size()) ? std::optional(true) : std::nullopt;
}

} // namespace

void Directive::add_to_condition(std::string_view word) {
    if (!is_among(word, " defined ( ) ")) {
        condition += word;
    }
}

void remove_inactive_arms(std::vector<Token>& tokens, std::span<const Directive> directives,
                          std::span<const std::uint32_t> lines_with_code, const IsSet& is_set) {
    const auto has_code = [&](const Directive* from, const Directive* to) {
        const auto line = std::ranges::upper_bound(lines_with_code, from->line);
        return line != lines_with_code.end() && *line < to->line;
    };
    const std::vector<Group> groups = find_groups(directives);
    ConditionValues values;
    values.add("0", false);
    for (const Group& group : groups) {
        if (has_code(group[0], group[1])) {
            values.add(group[0]->condition, true);
        }
        if (has_code(group[1], group.back())) {
            values.add(group[0]->condition, false);
        }
    }

    std::vector<std::int32_t> depth(tokens.size() + 1);
    for (std::size_t index = 0; index < tokens.size(); ++index) {
        depth[index + 1] = depth[index] + (tokens[index].opens() ? 1 : 0) - (tokens[index].closes() ? 1 : 0);
    }
    std::vector<std::int32_t> removals(tokens.size() + 1); // +1 where a removed arm starts, and -1 where it ends.
    for (const Group& group : groups) {
        const bool any_has_code = has_code(group.front(), group.back());
        std::optional<bool> value = values.value_of(group[0]->condition);
        // Looking up a macro means reading the headers, which only statements are worth.
        if (!value && !any_has_code && is_set && depth[group.front()->next_token] > 0 &&
            group.front()->next_token != group.back()->next_token) {
            value = value_by_definitions(group[0]->condition, is_set);
        }
        const std::size_t presumed = value == false ? 1 : 0;
        const bool is_known = value == true || (value == false && group.size() == 3 && group[1]->condition.empty());
        for (std::size_t arm = 0; arm + 1 < group.size(); ++arm) {
            const std::uint32_t first = group[arm]->next_token;
            const std::uint32_t last = group[arm + 1]->next_token;
            const bool stays = any_has_code ? has_code(group[arm], group[arm + 1])
                                            : arm == presumed && (is_known || depth[first] != depth[last]);
            if (!stays) {
                ++removals[first];
                --removals[last];
            }
        }
    }
    std::size_t kept = 0;
    std::int32_t removing = 0;
    for (std::size_t index = 0; index < tokens.size(); ++index) {
        removing += removals[index];
        if (removing == 0) {
            tokens[kept++] = tokens[index];
        }
    }
    tokens.resize(kept);
}

} // namespace emucov
