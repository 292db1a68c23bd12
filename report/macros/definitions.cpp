#include "report/macros/definitions.hpp"

#include <algorithm>
#include <map>
#include <memory>

namespace emucov {
namespace {

/// The white space and comments between two tokens.
std::string_view gap_between(const Token& before, const Token& after) {
    return {std::to_address(before.text.end()), std::to_address(after.text.begin())};
}

/// Whether a gap holds a line end that is neither escaped nor inside a comment.
bool ends_directive(std::string_view gap) {
    for (std::size_t at = 0; at < gap.size(); ++at) {
        const std::string_view rest = gap.substr(at);
        if (rest.starts_with("/*")) {
            at = std::min(gap.find("*/", at + 2), gap.size()) + 1;
        } else if (rest.starts_with('\\')) {
            at += rest.starts_with("\\\r\n") ? 2 : 1;
        } else if (rest.starts_with('\n') || rest.starts_with('\r') || rest.starts_with("//")) {
            return true;
        }
    }
    return false;
}

/// `words` are those after `#define`.
MacroDefinition read_definition(Tokens words) {
    MacroDefinition macro{.name = words[0].text, .line = words[0].line};
    std::size_t at = 1;
    macro.takes_arguments = words.size() > 1 && words[1].text == "(" && gap_between(words[0], words[1]).empty();
    if (macro.takes_arguments) {
        for (at = 2; at < words.size() && words[at].text != ")"; ++at) {
            if (words[at].is_name()) {
                macro.parameters.push_back(words[at].text);
            } else if (words[at].text == "." && !std::exchange(macro.is_variadic, true) && !words[at - 1].is_name()) {
                macro.parameters.emplace_back("__VA_ARGS__");
            }
        }
        ++at;
    }
    for (; at < words.size(); ++at) {
        const bool follows_space = !gap_between(words[at - 1], words[at]).empty();
        if (words[at].text == "#" && !follows_space && !macro.body.empty() && macro.body.back().text == "#") {
            macro.body.back().text = "##";
        } else {
            macro.body.push_back({words[at].text, words[at].kind, follows_space});
        }
    }
    return macro;
}

/// Guesses from its first term whether the test of an `#if` holds in a build by GCC or Clang without `-D`.
bool holds_by_default(Tokens words) {
    bool is_negated = words[0].text.ends_with("ndef");
    for (const Token& word : words.subspan(1)) {
        if (!is_among(word.text, " ! ( defined ")) {
            return is_among(word.text, " __GNUC__ __STDC__ 1 ") != is_negated;
        }
        is_negated ^= word.text == "!";
    }
    return false;
}

class DirectiveReader {
public:
    /// `words` are those after the `#`.
    void read(Tokens words) {
        const std::string_view name = words[0].text;
        const std::string_view next = words.size() > 1 ? words[1].text : "";
        if (name.starts_with("if")) {
            open_arm(holds_by_default(words), words.size() == 2 && next == "0");
            arms_.back().tested = next;
        } else if (name.starts_with("el") && !arms_.empty()) {
            const Arm before = arms_.back();
            arms_.pop_back();
            open_arm(!before.follows_default && (name == "else" || holds_by_default(words)), false);
            arms_.back().follows_default |= before.follows_default;
        } else if (name == "endif" && !arms_.empty()) {
            arms_.pop_back();
        } else if (words.size() < 2 || (!arms_.empty() && arms_.back().is_dead)) {
            return;
        } else if (name == "define" && words[1].is_name()) {
            MacroDefinition& macro = directives.definitions.emplace_back(read_definition(words.subspan(1)));
            open_[{macro.name, arm_number()}] = directives.definitions.size() - 1;
            macro.options_needed = arms_.empty() ? 0 : arms_.back().options_needed;
            macro.is_optional = macro.options_needed != 0 || (!arms_.empty() && arms_.back().tested == macro.name);
            macro.is_unconditional = !macro.is_optional && arms_.size() <= 1;
        } else if (name == "undef") {
            if (const auto defined = open_.extract({next, arm_number()})) {
                directives.definitions[defined.mapped()].last_line = words[0].line;
            }
        } else if (name == "include" && next.size() > 2 && next.starts_with('"')) {
            directives.includes.emplace_back(next.substr(1, next.size() - 2));
        } else if (name == "include" && next == "<" && words.back().text == ">") {
            directives.includes.emplace_back(gap_between(words[1], words.back()));
        }
    }

    Directives directives;

private:
    struct Arm {
        bool follows_default = false; ///< It or an earlier one is the arm that is compiled without options.
        bool is_dead = false;         ///< This and the next take in the arms around it.
        std::uint32_t options_needed = 0;
        std::size_t number = 0;
        std::string_view tested; ///< The word after its `#ifdef` or the like.
    };

    void open_arm(bool is_default, bool is_dead) {
        const Arm outer = arms_.empty() ? Arm{} : arms_.back();
        arms_.push_back(
            {is_default, is_dead || outer.is_dead, outer.options_needed + (is_default ? 0 : 1), ++arms_opened_});
    }

    [[nodiscard]] std::size_t arm_number() const { return arms_.empty() ? 0 : arms_.back().number; }

    std::vector<Arm> arms_;
    std::size_t arms_opened_ = 0;
    /// The definitions that have had no `#undef`, by name and arm.
    std::map<std::pair<std::string_view, std::size_t>, std::size_t> open_;
};

} // namespace

Directives read_directives(std::string_view text) {
    // A language without a preprocessor keeps the tokens of the directives.
    const std::vector<Token> tokens = tokenize(text, Language::Other, {});
    const auto starts_line = [&](std::size_t at) {
        return at == 0 || ends_directive(gap_between(tokens[at - 1], tokens[at]));
    };
    DirectiveReader reader;
    for (std::size_t at = 0; at < tokens.size();) {
        if (tokens[at].text != "#" || !starts_line(at)) {
            ++at;
            continue;
        }
        const std::size_t first = ++at;
        while (at < tokens.size() && !starts_line(at)) {
            ++at;
        }
        if (at != first) {
            reader.read(Tokens(tokens).subspan(first, at - first));
        }
    }
    return std::move(reader.directives);
}

} // namespace emucov
