#include "report/gates.hpp"

#include "report/analysis/figures.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

#include <algorithm>

namespace emucov {

Percentage Percentage::parse(std::string_view option, std::string_view text, bool may_exceed_whole) {
    constexpr std::size_t most_digits = 6;
    const std::string_view number = text.substr(0, text.size() - (text.ends_with('%') ? 1 : 0));
    const std::string_view whole = number.substr(0, number.find('.'));
    const std::string_view decimals = number.substr(std::min(whole.size() + 1, number.size()));
    const std::string digits = fmt::format("{}{:0<{}}", whole, decimals, most_digits);
    const bool valid = whole.size() + decimals.size() != 0 && std::max(whole.size(), decimals.size()) <= most_digits &&
                       std::ranges::all_of(digits, [](char digit) { return digit >= '0' && digit <= '9'; });
    const std::uint64_t units = valid ? std::stoull(digits) : 0;
    if (!valid || (units > units_in_whole && !may_exceed_whole)) {
        fail("{} takes a percentage{} with at most {} decimals, not '{}'", option,
             may_exceed_whole ? "" : " from 0 to 100", most_digits, printable(text));
    }
    return {units, fmt::format("{}%", number)};
}

std::vector<std::string> failed_gates(const Totals& totals, const Gates& gates, const std::vector<Note>& notes) {
    std::vector<std::string> failures;
    const auto check = [&](std::string_view what, Ratio ratio, const std::optional<Percentage>& least) {
        if (least && totals.lines.total == 0) {
            failures.push_back(fmt::format("{} coverage cannot reach {}: nothing is in scope", what, least->text));
        } else if (least && scaled(ratio, Percentage::units_in_whole) < least->units) {
            failures.push_back(
                fmt::format("{} coverage is {} ({}), below {}", what, percent(ratio), fraction(ratio), least->text));
        }
    };
    check("line", totals.lines, gates.lines);
    check("branch", totals.branches, gates.branches);
    check("function", totals.functions, gates.functions);
    for (const Note& note : notes) {
        if (note.incomplete && (gates.lines || gates.branches || gates.functions)) {
            failures.push_back("no gate can pass on part of the code: " + printable(note.text));
        }
    }
    return failures;
}

} // namespace emucov
