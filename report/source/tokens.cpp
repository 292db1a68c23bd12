#include "report/source/tokens.hpp"

#include "report/source/inactive_arms.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace emucov {
namespace {

bool is_digit(char character) {
    return character >= '0' && character <= '9';
}

bool is_name_character(char character) {
    return (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z') || is_digit(character) ||
           character == '_' || character == '$' || static_cast<unsigned char>(character) >= 0x80;
}

class Lexer {
public:
    Lexer(std::string_view text, Language language)
        : text_(text), language_(language), has_preprocessor_(language == Language::C || language == Language::Cxx) {
        if (text_.starts_with("\xEF\xBB\xBF")) {
            text_.remove_prefix(3);
        }
    }

    void run() {
        while (position_ < text_.size()) {
            const char character = peek();
            if (character == '\n' || character == '\r') {
                end_line();
            } else if (static_cast<unsigned char>(character) <= ' ') {
                ++position_;
            } else if (character == '\\') {
                skip_escape();
            } else if (character == '/' && peek(1) == '/') {
                skip_line_comment();
            } else if (character == '/' && peek(1) == '*') {
                skip_block_comment();
            } else if (character == '#' && has_preprocessor_ && !in_directive_) {
                in_directive_ = true;
                expects_directive_name_ = true;
                ++position_;
            } else {
                read_token();
            }
        }
    }

    std::vector<Token> tokens;
    std::vector<Directive> directives;

private:
    [[nodiscard]] char peek(std::size_t ahead = 0) const {
        return position_ + ahead < text_.size() ? text_[position_ + ahead] : '\0';
    }
    [[nodiscard]] bool at_line_end() const { return position_ >= text_.size() || peek() == '\n' || peek() == '\r'; }

    /// GCC and Clang end a line at LF, at CRLF and at a lone CR.
    void advance() {
        if (position_ >= text_.size()) {
            return;
        }
        const bool ends_line = at_line_end();
        position_ += peek() == '\r' && peek(1) == '\n' ? 2 : 1;
        if (ends_line) {
            ++line_;
            line_start_ = position_;
        }
    }

    void skip_escape() {
        ++position_;
        advance();
    }

    /// Go's grammar has semicolons, which its lexer supplies at the end of a line that could end a statement.
    void end_line() {
        if (language_ == Language::Go && !tokens.empty()) {
            const Token& last = tokens.back();
            if (last.kind != Token::Kind::Punctuation || last.closes() || last.text == "++" || last.text == "--") {
                tokens.push_back({.text = ";", .line = line_, .column = column()});
            }
        }
        in_directive_ = false;
        in_condition_ = false;
        advance();
    }

    [[nodiscard]] std::uint32_t column() const { return position_ - line_start_ + 1; }

    void skip_line_comment() {
        while (!at_line_end()) {
            peek() == '\\' && has_preprocessor_ ? skip_escape() : advance();
        }
    }

    void skip_block_comment() {
        position_ += 2;
        for (std::size_t depth = 1; depth != 0 && position_ < text_.size();) {
            if (peek() == '*' && peek(1) == '/') {
                --depth;
                position_ += 2;
            } else if (language_ == Language::Rust && peek() == '/' && peek(1) == '*') {
                ++depth;
                position_ += 2;
            } else {
                advance();
            }
        }
    }

    void read_token() {
        const std::size_t start = position_;
        Token token{.line = line_, .column = column()};
        token.kind = skip_token();
        token.text = text_.substr(start, position_ - start);
        if (!in_directive_) {
            token.follows_include = std::exchange(has_included_, false);
            tokens.push_back(token);
        } else if (std::exchange(expects_directive_name_, false)) {
            add_directive(token.text);
        } else if (in_condition_) {
            directives.back().add_to_condition(token.text);
        }
    }

    void add_directive(std::string_view name) {
        const auto next = static_cast<std::uint32_t>(tokens.size());
        has_included_ |= name == "include";
        if (name.starts_with("if")) {
            directives.push_back({.kind = Directive::Kind::If, .line = line_, .next_token = next});
            directives.back().add_to_condition(name == "ifndef" ? "!" : "");
            in_condition_ = true;
        } else if (name.starts_with("el")) {
            directives.push_back({.kind = Directive::Kind::Else, .line = line_, .next_token = next});
            in_condition_ = true;
        } else if (name == "endif") {
            directives.push_back({.kind = Directive::Kind::End, .line = line_, .next_token = next});
        }
    }

    Token::Kind skip_token() {
        const char first = peek();
        if (is_digit(first)) {
            while (is_name_character(peek()) || ((peek() == '.' || peek() == '\'') && is_digit(peek(1)))) {
                ++position_;
            }
            return Token::Kind::Literal;
        }
        // A Rust lifetime or label, such as 'outer, is a name.
        const bool is_lifetime = language_ == Language::Rust && first == '\'' && is_name_character(peek(1)) &&
                                 static_cast<unsigned char>(peek(1)) < 0x80 && peek(2) != '\'';
        if (is_name_character(first) || is_lifetime) {
            const std::size_t start = position_++;
            while (is_name_character(peek())) {
                ++position_;
            }
            return skip_raw_string(text_.substr(start, position_ - start)) ? Token::Kind::Literal : Token::Kind::Name;
        }
        if (first == '"' || first == '\'') {
            skip_quoted(first);
            return Token::Kind::Literal;
        }
        if (first == '`' && language_ == Language::Go) {
            ++position_;
            skip_past("`");
            return Token::Kind::Literal;
        }
        position_ += operator_length();
        return Token::Kind::Punctuation;
    }

    [[nodiscard]] std::size_t operator_length() const {
        const char first = peek();
        const char second = peek(1);
        if (first == second && std::string_view("&|+-:<>").find(first) != std::string_view::npos) {
            return (first == '<' || first == '>') && peek(2) == '=' ? 3 : 2;
        }
        const bool is_pair =
            (second == '=' && std::string_view("=!<>+-*/%&|^").find(first) != std::string_view::npos) ||
            (first == '-' && second == '>') || (first == '=' && second == '>' && language_ == Language::Rust) ||
            (first == ':' && second == '=' && language_ == Language::Go);
        return is_pair ? 2 : 1;
    }

    /// A quote that is never closed, as in the prose of an `#if 0`, ends with its line.
    void skip_quoted(char quote) {
        const bool spans_lines = language_ == Language::Rust && quote == '"';
        ++position_;
        while (position_ < text_.size() && peek() != quote && (spans_lines || !at_line_end())) {
            peek() == '\\' ? skip_escape() : advance();
        }
        position_ += peek() == quote ? 1 : 0;
    }

    /// Skips C++'s R"x(...)x" or Rust's r#"..."#, if the name just read is the prefix of one.
    bool skip_raw_string(std::string_view prefix) {
        constexpr std::size_t longest_delimiter = 17;
        const std::string_view rest = text_.substr(position_, longest_delimiter + 1);
        if (has_preprocessor_ && peek() == '"' && is_among(prefix, " R LR uR UR u8R ")) {
            if (const std::size_t open = rest.find('('); open != std::string_view::npos) {
                skip_past(')' + std::string(rest.substr(1, open - 1)) + '"');
                return true;
            }
        } else if (language_ == Language::Rust && is_among(prefix, " r br cr ")) {
            if (const std::size_t hashes = rest.find_first_not_of('#'); hashes < rest.size() && rest[hashes] == '"') {
                position_ += hashes + 1;
                skip_past('"' + std::string(hashes, '#'));
                return true;
            }
        }
        return false;
    }

    void skip_past(std::string_view ending) {
        const std::size_t found = text_.find(ending, position_);
        const std::size_t end = found != std::string_view::npos ? found + ending.size() : text_.size();
        while (position_ < end) {
            advance();
        }
    }

    std::string_view text_;
    Language language_;
    bool has_preprocessor_;
    bool in_directive_ = false;
    bool expects_directive_name_ = false;
    bool in_condition_ = false;
    bool has_included_ = false;
    std::size_t position_ = 0;
    std::size_t line_start_ = 0;
    std::uint32_t line_ = 1;
};

/// A closing bracket matches the nearest open one of its kind, and the open brackets between the two match nothing.
void match_brackets(std::vector<Token>& tokens) {
    const auto kind_of = [](const Token& token) { return std::string_view("()[]{}").find(token.text[0]) / 2; };
    std::vector<std::uint32_t> open;
    std::array<std::size_t, 3> open_of_kind{};
    for (std::uint32_t index = 0; index < tokens.size(); ++index) {
        Token& token = tokens[index];
        if (token.opens()) {
            open.push_back(index);
            ++open_of_kind[kind_of(token)];
        }
        while (token.closes() && token.partner == no_token && open_of_kind[kind_of(token)] != 0) {
            Token& opening = tokens[open.back()];
            --open_of_kind[kind_of(opening)];
            if (kind_of(opening) == kind_of(token)) {
                opening.partner = index;
                token.partner = open.back();
            }
            open.pop_back();
        }
    }
}

} // namespace

std::vector<Token> tokenize(std::string_view text, Language language, std::span<const std::uint32_t> lines_with_code,
                            const IsSet& is_set) {
    Lexer lexer(text, language);
    lexer.run();
    remove_inactive_arms(lexer.tokens, lexer.directives, lines_with_code, is_set);
    match_brackets(lexer.tokens);
    return std::move(lexer.tokens);
}

std::string spell(Tokens tokens, std::uint32_t first, std::uint32_t last) {
    constexpr std::size_t longest = 80;
    std::string text;
    for (std::uint32_t index = first; index < last && text.size() <= longest; ++index) {
        const Token& token = tokens[index];
        const Token& before = tokens[index == first ? index : index - 1];
        if (index != first && (before.line != token.line || before.column + before.text.size() != token.column)) {
            text += ' ';
        }
        text += token.text.substr(0, longest + 1);
    }
    std::ranges::replace_if(text, [](unsigned char byte) { return byte < ' '; }, ' ');
    if (text.size() > longest) {
        text.replace(longest - 3, std::string::npos, 3, '.');
    }
    return text;
}

bool is_among(std::string_view word, std::string_view words) {
    for (std::size_t at = words.find(word, 1); at < words.size() && !word.empty(); at = words.find(word, at + 1)) {
        if (words[at - 1] == ' ' && words.substr(at + word.size()).starts_with(' ')) {
            return true;
        }
    }
    return false;
}

bool is_in_capitals(std::string_view name) {
    return std::ranges::none_of(name, [](char each) { return each >= 'a' && each <= 'z'; }) &&
           std::ranges::any_of(name, [](char each) { return each >= 'A' && each <= 'Z'; });
}

} // namespace emucov
