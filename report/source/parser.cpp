// Finds function bodies. DWARF names the line on which each function is declared, so nothing outside a function's head
// and body is ever parsed: not the classes, templates and macros around it.

#include "report/source/parser.hpp"

#include "report/source/graph_builder.hpp"

#include <algorithm>
#include <optional>

namespace emucov {
namespace {

class BodyFinder {
public:
    BodyFinder(Tokens tokens, Language language) : tokens_(tokens), language_(language) {}

    [[nodiscard]] std::string_view text(std::uint32_t at) const {
        return at < tokens_.size() ? tokens_[at].text : std::string_view();
    }

    /// The body that follows a function's head, from any token of the head that is not in its parameters.
    [[nodiscard]] std::optional<BodyRange> body_after(std::uint32_t at) const {
        constexpr int longest_head = 200;
        std::uint32_t first = no_token;
        bool has_parameters = false;
        for (int length = 0; length < longest_head && at < tokens_.size(); ++length, at = skip(at)) {
            const std::string_view word = text(at);
            const bool is_c_family = language_ == Language::C || language_ == Language::Cxx;
            if (word == "{" && !is_part_of_head(at, first != no_token && text(first) == ":")) {
                return tokens_[at].partner != no_token ? std::optional(BodyRange{std::min(first, at), end_of(at)})
                                                       : BodyRange{at, at + 1};
            }
            // Between the head and the body of an old-style C function, its parameters are declared.
            const bool is_old_style = language_ == Language::C && has_parameters && text(at - 1) != ")";
            if (word == "}" || (word == ";" && !is_old_style) || (word == "=" && is_c_family && has_parameters)) {
                break;
            }
            has_parameters |= word == "(";
            if (language_ == Language::Cxx && first == no_token && has_parameters && (word == ":" || word == "try")) {
                first = at;
            }
        }
        return std::nullopt;
    }

    /// The body of the lambda or closure that starts at this token, if one does.
    [[nodiscard]] std::optional<BodyRange> closure_at(std::uint32_t at) const {
        const std::string_view word = text(at);
        const bool starts_operand =
            at == 0 || is_among(text(at - 1), " return move ") ||
            (tokens_[at - 1].kind == Token::Kind::Punctuation && !is_among(text(at - 1), " ) ] "));
        if ((language_ == Language::Cxx && word == "[" && starts_operand &&
             is_among(text(skip(at)), " ( { < mutable ")) ||
            (language_ == Language::Go && word == "func") || (language_ == Language::Rust && word == "async")) {
            return body_after(at);
        }
        if (language_ != Language::Rust || !starts_operand || (word != "|" && word != "||")) {
            return std::nullopt;
        }
        const std::uint32_t first = (word == "|" ? end_of_list(at + 1, " | ") : at) + 1;
        if (text(first) == "->") {
            return body_after(first);
        }
        const std::uint32_t last = end_of_list(first, " , ; ");
        return first < last ? std::optional(BodyRange{first, last}) : std::nullopt;
    }

private:
    [[nodiscard]] std::uint32_t skip(std::uint32_t at) const {
        return at < tokens_.size() && tokens_[at].opens() && tokens_[at].partner != no_token ? tokens_[at].partner + 1
                                                                                             : at + 1;
    }

    [[nodiscard]] std::uint32_t end_of_list(std::uint32_t at, std::string_view ends) const {
        constexpr int longest = 1000;
        for (int length = 0; length < longest && at < tokens_.size(); ++length, at = skip(at)) {
            if (tokens_[at].closes() || is_among(text(at), ends)) {
                break;
            }
        }
        return std::min<std::size_t>(at, tokens_.size());
    }

    /// Whether a brace opens a member's initialiser, a constraint or a Go type, and not the body.
    [[nodiscard]] bool is_part_of_head(std::uint32_t brace, bool in_initialisers) const {
        return brace != 0 && ((in_initialisers && (tokens_[brace - 1].is_name() || text(brace - 1) == ">")) ||
                              is_among(text(brace - 1), " requires interface struct "));
    }

    /// The end of a body, with the handlers of a function-try-block.
    [[nodiscard]] std::uint32_t end_of(std::uint32_t open) const {
        std::uint32_t end = skip(open);
        while (language_ == Language::Cxx && text(end) == "catch" && text(skip(end + 1)) == "{") {
            end = skip(skip(end + 1));
        }
        return end;
    }

    Tokens tokens_;
    Language language_;
};

/// The token that spells a function's name, given DWARF's name for it.
std::string_view name_as_written(std::string_view name, Language language) {
    if (language == Language::Go) {
        name = name.substr(0, name.ends_with(']') ? name.find('[') : name.size());
        return name.substr(name.rfind('.') + 1);
    }
    if (name.starts_with("operator") && name.find_first_of(" ([+-*/%^&|~!=<>,\"") == 8) {
        return "operator";
    }
    name.remove_prefix(name.starts_with('~') ? 1 : 0);
    return name.substr(0, name.find_first_of("<["));
}

} // namespace

std::vector<BodyRange> find_bodies(Tokens tokens, Language language, std::uint32_t line, std::string_view name) {
    const BodyFinder finder(tokens, language);
    const auto on_line = std::ranges::equal_range(tokens, line, {}, &Token::line);
    const auto first = static_cast<std::uint32_t>(on_line.begin() - tokens.begin());
    // Past this many tokens on one line, as in generated code, each search would take as long as the whole file.
    constexpr std::size_t longest_line = 2000;
    const std::uint32_t last = first + std::min(on_line.size(), longest_line);
    const bool is_go_closure = language == Language::Go && name.find(".func") != std::string_view::npos;
    name = name_as_written(name, language);

    std::vector<BodyRange> bodies;
    for (std::uint32_t at = first; at < last; ++at) {
        const bool is_head =
            finder.text(at) == name && (name == "operator" || is_among(finder.text(at + 1), " ( < ) [ "));
        const std::uint32_t rest = name == "operator" && finder.text(at + 1) != "(" ? at + 2 : at + 1;
        if (std::optional<BodyRange> body = is_head ? finder.body_after(rest) : std::nullopt) {
            body->named = true;
            bodies.push_back(*body);
        }
    }
    if (!bodies.empty()) {
        return bodies;
    }
    // Go gives an inlined function no line of declaration, so `line` is one in its body.
    constexpr std::uint32_t longest_search = 2000;
    for (std::uint32_t at = first; language == Language::Go && at != 0 && first - at < longest_search; --at) {
        if (tokens[at - 1].column == 1 && finder.text(at - 1) == "func") {
            const std::uint32_t receiver_end = tokens[std::min<std::size_t>(at, tokens.size() - 1)].partner;
            const std::uint32_t own = finder.text(at) == "(" && receiver_end != no_token ? receiver_end + 1 : at;
            if (std::optional<BodyRange> body = finder.text(own) == name ? finder.body_after(own) : std::nullopt) {
                body->named = true;
                return {*body};
            }
            break;
        }
    }
    for (std::uint32_t at = first; is_go_closure && at != 0 && first - at < longest_search && bodies.empty(); --at) {
        const bool is_literal = finder.text(at - 1) == "func" && tokens[at - 1].column != 1;
        if (const std::optional<BodyRange> body = is_literal ? finder.closure_at(at - 1) : std::nullopt;
            body && body->last > first) {
            bodies.push_back(*body);
        }
    }
    // The function is a lambda, or else a macro makes its name, as `TEST(Suite, Name) {` does.
    for (std::uint32_t at = first; at < last; ++at) {
        if (const std::optional<BodyRange> body = finder.closure_at(at)) {
            bodies.push_back(*body);
        }
    }
    if (const std::optional<BodyRange> body =
            bodies.empty() && first < last && language != Language::Go ? finder.body_after(first) : std::nullopt) {
        bodies.push_back(*body);
    }
    return bodies;
}

std::optional<BodyRange> closure_at(Tokens tokens, Language language, std::uint32_t token) {
    return BodyFinder(tokens, language).closure_at(token);
}

FlowGraph parse_body(Tokens tokens, Language language, const BodyRange& body, const IsFunction& is_function,
                     const CasesOfMacro& cases_of) {
    return language == Language::Rust || language == Language::Go
               ? parse_rust_or_go_body(tokens, language, body, is_function)
               : parse_c_body(tokens, language, body, is_function, cases_of);
}

} // namespace emucov
