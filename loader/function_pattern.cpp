#include "loader/function_pattern.hpp"

#include "loader/demangle.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <cctype>

namespace emucov {

std::string bare_function_name(std::string_view name) {
    constexpr std::string_view keyword = "operator";
    std::string bare;
    int depth = 0;
    for (std::size_t index = 0; index < name.size(); ++index) {
        const char character = name[index];
        if (depth == 0 && bare.ends_with(keyword) && character != '_' && std::isalnum(character) == 0) {
            return bare.append(name.substr(index, name.find('(', index + 1) - index));
        }
        if (character == '<' || character == '(' || character == '[' || character == '{') {
            ++depth;
        } else if (character == '>' || character == ')' || character == ']' || character == '}') {
            --depth;
            const std::string_view rest = name.substr(index + 1);
            if (depth == 0 && character == ')' && !rest.starts_with("::") && !rest.starts_with('.')) {
                break;
            }
        } else if (depth == 0 && character == ' ') {
            bare.clear();
        } else if (depth == 0) {
            bare += character;
        }
    }
    return bare;
}

std::string_view without_clone_suffix(std::string_view name) {
    constexpr std::string_view markers[] = {"constprop", "isra",   "part",        "cold",   "lto_priv",
                                            "llvm",      "__uniq", "specialized", "__part", "localalias"};
    for (std::size_t dot = name.find('.', 1); dot != std::string_view::npos; dot = name.find('.', dot + 1)) {
        const std::string_view word = name.substr(dot + 1, name.find('.', dot + 1) - dot - 1);
        if (!word.empty() && (std::isdigit(word.front()) != 0 || std::ranges::count(markers, word) != 0)) {
            return name.substr(0, dot);
        }
    }
    return name;
}

bool names_function(const std::string& pattern, const std::string& name, const std::string& symbol) {
    const auto matches = [&](const std::string& text) {
        return text == pattern || fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
    };
    if (matches(name) || matches(symbol) || name.starts_with(pattern + "(")) {
        return true;
    }
    const std::string original(without_clone_suffix(symbol));
    if ((original != symbol && (matches(original) || matches(demangle(original)))) ||
        (pattern.find('<') != std::string::npos && matches(demangle_name_only(original)))) {
        return true;
    }
    // C++ and Rust separate scopes with "::", and Go with '.' and '/'.
    const std::string bare = bare_function_name(without_clone_suffix(name));
    for (std::size_t start = 0; start < bare.size();) {
        if (matches(bare.substr(start))) {
            return true;
        }
        start = bare.find_first_not_of(":./", bare.find_first_of(":./", start));
    }
    return false;
}

bool names_symbol(std::span<const std::string> patterns, std::string_view symbol) {
    const std::string name = demangle(symbol);
    const std::string linked(symbol);
    return std::ranges::any_of(patterns,
                               [&](const std::string& pattern) { return names_function(pattern, name, linked); });
}

bool names_function_of(std::span<const std::string> patterns, const ElfFile& file, const Symbol& function) {
    const auto is_named_alias = [&](const Symbol& alias) {
        return alias.in_code && alias.kind == Symbol::Kind::Function && alias.name != function.name &&
               names_symbol(patterns, alias.name);
    };
    return names_symbol(patterns, function.name) ||
           std::ranges::any_of(std::ranges::equal_range(file.symbols(), function.address, {}, &Symbol::address),
                               is_named_alias);
}

} // namespace emucov
