// This is the only file that includes toml11, which is slow to compile.

#include "emu/board/toml_tree.hpp"

#include "support/error.hpp"
#include "support/text.hpp"

#include <toml11/parser.hpp>
#include <toml11/types.hpp>

#include <algorithm>
#include <cmath>

namespace emucov {
namespace {

constexpr std::size_t deepest_nesting = 16;
/// toml11 copies the whole line for each value on it.
constexpr std::size_t longest_line = 8192;

/// The position just after the comment or string that starts at `start`, or after that one character if none does.
std::size_t skip_token(std::string_view text, std::size_t start) {
    const char first = text[start];
    if (first == '#') {
        return std::min(text.find('\n', start), text.size());
    }
    if (first != '"' && first != '\'') {
        return start + 1;
    }
    const std::string quotes(text.substr(start).starts_with(std::string(3, first)) ? 3 : 1, first);
    std::size_t end = start + quotes.size();
    while (end < text.size() && !text.substr(end).starts_with(quotes)) {
        end += first == '"' && text[end] == '\\' ? 2 : 1;
    }
    // A multi-line string may end with quotes of its own.
    return std::min(text.find_first_not_of(first, end), text.size());
}

/// toml11 recurses once for each level of brackets or of a dotted key, with no limit of its own.
void check_nesting(std::string_view text, const std::string& name) {
    std::size_t brackets = 0;
    std::size_t dots = 0;
    for (std::size_t at = 0; at < text.size(); at = skip_token(text, at)) {
        const char character = text[at];
        brackets += character == '[' || character == '{' ? 1 : 0;
        brackets -= (character == ']' || character == '}') && brackets > 0 ? 1 : 0;
        dots = character == '\n' || character == ',' ? 0 : dots + (character == '.' ? 1 : 0);
        if (std::max(brackets, dots) > deepest_nesting) {
            fail("{}:{}: brackets or dotted keys are nested more than {} deep", name,
                 std::ranges::count(text.substr(0, at), '\n') + 1, deepest_nesting);
        }
    }
}

bool is_whole(double number) {
    constexpr double too_large = 0x1p63;
    return std::abs(number) < too_large && std::trunc(number) == number;
}

TomlValue convert(const toml::value& value) {
    using Type = TomlValue::Type;
    TomlValue result{.line = value.location().first_line_number()};
    if (value.is_integer() || (value.is_floating() && is_whole(value.as_floating()))) {
        result.type = Type::Integer;
        result.number = value.is_integer() ? value.as_integer() : static_cast<std::int64_t>(value.as_floating());
    } else if (value.is_boolean()) {
        result.type = Type::Boolean;
        result.number = value.as_boolean() ? 1 : 0;
    } else if (value.is_string()) {
        result.type = Type::String;
        result.text = value.as_string();
    } else if (value.is_array()) {
        result.type = Type::Array;
        for (const toml::value& element : value.as_array()) {
            result.children.push_back(convert(element));
        }
    } else if (value.is_table()) {
        result.type = Type::Table;
        for (const auto& [key, member] : value.as_table()) {
            result.children.emplace_back(convert(member)).key = key;
        }
        std::ranges::sort(result.children, {}, [](const TomlValue& each) { return std::tie(each.line, each.key); });
    }
    return result;
}

} // namespace

TomlValue parse_toml(std::string_view text, const std::string& name) {
    const std::vector<std::string_view> lines = split(text, '\n');
    for (std::size_t index = 0; index < lines.size(); ++index) {
        if (lines[index].size() > longest_line) {
            fail("{}:{}: a line may have at most {} bytes; a list can be spread over several lines", name, index + 1,
                 with_commas(longest_line));
        }
    }
    check_nesting(text, name);
    auto document = toml::try_parse_str(std::string(text));
    if (document.is_ok()) {
        return convert(document.as_ok());
    }
    const toml::error_info& error = document.as_err().front();
    // A title starts with the name of the function that found the mistake, as in "toml::parse_key: ".
    std::string_view title = error.title();
    if (const std::size_t colon = title.find(": "); title.starts_with("toml::") && colon != std::string_view::npos) {
        title.remove_prefix(colon + 2);
    }
    const std::size_t line = std::clamp<std::size_t>(
        error.locations().empty() ? 1 : error.locations().front().first.first_line_number(), 1, lines.size());
    const std::string_view content = lines[line - 1].substr(0, lines[line - 1].find('\r'));
    fail("{}:{}: {}, in: {}", name, line, printable(title), printable(content.substr(0, 80)));
}

} // namespace emucov
