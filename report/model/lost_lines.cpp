#include "report/model/lost_lines.hpp"

#include <algorithm>
#include <array>

namespace emucov {
namespace {

std::string_view without_comment(std::string_view text) {
    return text.substr(0, std::min(text.find("//"), text.find("/*")));
}

/// Whether a line that declares a local variable does work when control passes it. DWARF does not say.
bool has_initialiser(std::string_view text) {
    text = without_comment(text);
    const std::size_t equals = text.find('=');
    const auto mentions = [&](std::string_view word) { return text.find(word) < equals; };
    return equals != std::string_view::npos &&
           std::ranges::none_of(std::array{"static ", "constexpr ", "thread_local ", "__thread "}, mentions);
}

void count_declarations(Lines& lines, const Tally::File& tally, const std::vector<std::string>& text) {
    for (const auto& [number, count] : tally.declaration_counts) {
        if (number <= text.size() && has_initialiser(text[number - 1])) {
            Line& line = lines[number];
            line.counted = true;
            line.count = line.count != 0 ? line.count : count;
        }
    }
}

bool is_closing_brace(std::string_view text) {
    constexpr std::string_view blanks = " \t";
    text = without_comment(text);
    const std::size_t first = text.find_first_not_of(blanks);
    return first != std::string_view::npos && first == text.find_last_not_of(blanks) && text[first] == '}';
}

/// A function that ran only where it was inlined must not be missed for lines that only its out-of-line copy has.
void credit_inlined_calls(Lines& lines, const Tally::TalliedFunction& tallied, const std::vector<std::string>& text) {
    if (tallied.inlined_entries == 0) {
        return;
    }
    const auto missed = [&](std::uint32_t number) {
        const auto found = lines.find(number);
        return found != lines.end() && found->second.counted && found->second.count == 0 ? &found->second : nullptr;
    };
    for (const std::uint32_t number : tallied.first_lines) {
        if (Line* line = missed(number)) {
            line->count = tallied.inlined_entries;
        }
    }
    // An inlined call has no return instruction, so nothing tells whether it came to the closing brace.
    const std::uint32_t last = tallied.function.end_line;
    Line* closing = last - 1 < text.size() ? missed(last) : nullptr;
    if (closing != nullptr && closing->branches.empty() && is_closing_brace(text[last - 1])) {
        closing->counted = false;
    }
}

} // namespace

void count_lost_lines(Lines& lines, const Tally::File& tally, const std::vector<std::string>& text) {
    count_declarations(lines, tally, text);
    for (const auto& [key, function] : tally.functions) {
        credit_inlined_calls(lines, function, text);
    }
}

} // namespace emucov
