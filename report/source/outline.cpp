// Lists the functions that a file defines, from its tokens alone.
//
// At the top of a file, every opening brace has a head: the tokens since the last semicolon or closing brace. The head
// tells whether the brace opens a function, a scope that holds more definitions, or something to skip.

#include "report/source/outline.hpp"

#include <algorithm>
#include <cctype>
#include <optional>

namespace emucov {
namespace {

bool mentions(std::string_view name, std::string_view word) {
    return !std::ranges::search(name, word, {}, [](unsigned char each) { return std::tolower(each); }).empty();
}

class Outliner {
public:
    Outliner(Tokens tokens, Language language) : tokens_(tokens), language_(language) {}

    std::vector<OutlinedFunction> run() {
        constexpr std::size_t deepest = 32;
        scopes_.push_back({.close = static_cast<std::uint32_t>(tokens_.size())});
        for (std::uint32_t at = 0; at < tokens_.size();) {
            const std::string_view word = text(at);
            std::uint32_t next = skip(at);
            if (at == scopes_.back().close) {
                scopes_.pop_back();
            } else if (word == "{" && !is_go_type(at) && tokens_[at].partner != no_token) {
                open_ = at;
                if (std::optional<Scope> scope = read_head(); scope && scopes_.size() < deepest) {
                    scopes_.push_back(std::move(*scope));
                    next = at + 1;
                }
            } else if (word != ";" && word != "}") {
                at = next;
                continue;
            }
            word == ";" ? declarations_.push_back(head_) : declarations_.clear();
            head_ = at = next;
        }
        return std::move(functions_);
    }

private:
    /// A namespace, an `extern "C"`, or a Rust module, `impl` or trait.
    struct Scope {
        std::uint32_t close = 0;
        OutlinedFunction shared; ///< What its functions have in common. The qualified name is their prefix.
    };

    [[nodiscard]] std::string_view text(std::uint32_t at) const {
        return at < tokens_.size() ? tokens_[at].text : std::string_view();
    }

    [[nodiscard]] std::uint32_t skip(std::uint32_t at) const {
        return tokens_[at].opens() && tokens_[at].partner != no_token ? tokens_[at].partner + 1 : at + 1;
    }

    /// The first of the words in the head, outside brackets and not before `from`; the brace if there is none.
    [[nodiscard]] std::uint32_t find(std::string_view words, std::uint32_t from = 0) const {
        std::uint32_t at = std::max(from, head_);
        while (at < open_ && !is_among(text(at), words)) {
            at = skip(at);
        }
        return std::min(at, open_);
    }

    [[nodiscard]] bool is_go_type(std::uint32_t brace) const {
        return language_ == Language::Go && is_among(text(brace - 1), " interface struct ");
    }

    /// Adds the function that the head declares, or returns the scope that it opens.
    std::optional<Scope> read_head() {
        Scope scope{.close = tokens_[open_].partner, .shared = scopes_.back().shared};
        if (language_ == Language::Go) {
            read_go_head();
            return std::nullopt;
        }
        const bool opens_scope = language_ == Language::Rust ? read_rust_head(scope.shared) : read_c_head(scope.shared);
        return opens_scope ? std::optional(std::move(scope)) : std::nullopt;
    }

    /// The qualified name ends in the tokens [first, name].
    void add(OutlinedFunction function, std::uint32_t first, std::uint32_t name) {
        function.name = text(name);
        function.qualified_name += spell(tokens_, first, name + 1);
        function.line = tokens_[name].line;
        function.last_line = tokens_[tokens_[open_].partner].line;
        functions_.push_back(std::move(function));
    }

    void read_go_head() {
        const bool is_method = text(head_ + 1) == "(";
        const std::uint32_t name = is_method ? skip(head_ + 1) : head_ + 1;
        if (text(head_) != "func" || name >= open_ || !tokens_[name].is_name() || text(name) == "_") {
            return;
        }
        OutlinedFunction function{.is_method = is_method};
        if (is_method) {
            const std::uint32_t type = std::min(find(" [ ", head_ + 2), name - 1) - 1;
            const std::string written = spell(tokens_, type, type + 1);
            function.qualified_name = text(type - 1) == "*" ? "(*" + written + ")." : written + '.';
        }
        add(std::move(function), name, name);
    }

    bool read_rust_head(OutlinedFunction& shared) {
        for (std::uint32_t at = find(" # "); at != open_; at = find(" # ", at + 1)) {
            if (text(at + 1) == "[" && (text(at + 2) == "cfg" || is_among(text(at + 2), " test bench test_case ") ||
                                        (text(at + 3) == "::" && text(at + 4) == "test"))) {
                shared.first_configured_line = tokens_[at].line;
                shared.last_configured_line = tokens_[tokens_[open_].partner].line;
            }
        }
        if (text(open_ + 1) == "#" && text(open_ + 2) == "!" && text(open_ + 4) == "cfg") {
            shared.first_configured_line = tokens_[open_].line;
            shared.last_configured_line = tokens_[tokens_[open_].partner].line;
        }
        const std::uint32_t keyword = find(" fn mod impl trait struct enum union type static = macro_rules ");
        if (text(keyword) == "fn" && tokens_[keyword + 1].is_name()) {
            add(shared, keyword + 1, keyword + 1);
        } else if (is_among(text(keyword), " mod trait impl ")) {
            const std::uint32_t end = find(" where ", keyword);
            const std::uint32_t preposition = find(" for ", keyword);
            const std::uint32_t name = first_name_outside_angles(preposition < end ? preposition : keyword, end);
            shared.qualified_name += spell(tokens_, name, std::min(name + 1, end)) + "::";
            shared.is_method = text(keyword) != "mod";
            shared.implements_trait = text(keyword) == "trait" || preposition < end;
            return true;
        }
        return false;
    }

    /// The last component of the first path after a Rust keyword, not counting its generic parameters.
    [[nodiscard]] std::uint32_t first_name_outside_angles(std::uint32_t keyword, std::uint32_t end) const {
        std::uint32_t at = keyword + 1;
        for (std::ptrdiff_t depth = 0; at < end; ++at) {
            const std::string_view word = text(at);
            if (depth == 0 && tokens_[at].is_name() && text(at + 1) != "::" && !word.starts_with('\'') &&
                !is_among(word, " mut dyn ")) {
                break;
            }
            depth += is_among(word, " < << ") ? std::ssize(word) : is_among(word, " > >> ") ? -std::ssize(word) : 0;
        }
        return at;
    }

    bool read_c_head(OutlinedFunction& shared) {
        if (const std::uint32_t keyword = find(" namespace "); language_ == Language::Cxx && keyword != open_) {
            const bool is_unnamed = keyword + 1 == open_;
            shared.is_static |= is_unnamed;
            shared.qualified_name += is_unnamed ? "(anonymous namespace)::" : spell(tokens_, keyword + 1, open_) + "::";
            return true;
        }
        if (open_ >= head_ + 2 && text(open_ - 2) == "extern") {
            return true;
        }
        find_old_style_head();
        const std::uint32_t name = find_c_name();
        if (name == open_ || find(" template operator typedef = ") < name) {
            return false;
        }
        bool has_macro = false;
        for (std::uint32_t at = head_; at < name; at = skip(at)) {
            shared.is_inline |= mentions(text(at), "inline") || mentions(text(at), "conste");
            has_macro |= tokens_[at].is_name() && is_in_capitals(text(at));
        }
        shared.is_static |= find(" static ") < name && !has_macro;
        std::uint32_t first = text(name - 1) == "~" ? name - 1 : name;
        while (first >= head_ + 2 && text(first - 1) == "::") {
            first -= 2;
        }
        add(shared, first, name);
        return false;
    }

    /// A function's name follows a type or a `::`, and precedes its parameters. Only qualifiers follow those. A name in
    /// capitals is more likely a macro's, and is taken only if no other fits.
    [[nodiscard]] std::uint32_t find_c_name() const {
        constexpr std::string_view keywords = " if for while switch catch alignas _Alignas decltype typeof noexcept ";
        constexpr std::string_view tags = " struct union class enum ";
        const std::uint32_t tag = find(tags);
        for (std::uint32_t at = find(" ( "); at != open_; at = find(" ( ", skip(at))) {
            const std::uint32_t after = skip(at);
            // It returns a pointer to a function, as in `void (*handler(int number))(int)`.
            if (text(at + 1) == "*" && text(at + 3) == "(" && tokens_[at + 2].is_name() && text(after) == "(") {
                return at + 2;
            }
            if (at < head_ + 2 || !tokens_[at - 1].is_name() || is_among(text(at - 1), keywords) ||
                is_among(text(at - 2), tags) || text(at + 1) == "(") {
                continue;
            }
            const bool is_last = after == open_ || (has_old_style_head_ && tokens_[after].is_name());
            if (is_in_capitals(text(at - 1))
                    ? is_last && text(at - 2) != ")" && (tag > at || text(at - 2) == "*")
                    : is_last || is_among(text(after), " const noexcept throw try -> : & && ") ||
                          (is_in_capitals(text(after)) && tag > at)) {
                return at - 1;
            }
        }
        return open_;
    }

    /// The parameters of an old-style C function are declared between its head and its body, each with a semicolon.
    /// This goes back to the declaration that has a name after its first parentheses.
    void find_old_style_head() {
        constexpr std::size_t most_parameters = 32;
        has_old_style_head_ = language_ == Language::C && head_ == open_ && text(open_ - 1) == ";";
        for (std::size_t back = 0; has_old_style_head_ && back < std::min(most_parameters, declarations_.size());
             ++back) {
            head_ = declarations_[declarations_.size() - 1 - back];
            if (const std::uint32_t group = find(" ( ; "); text(group) == "(" && tokens_[skip(group)].is_name()) {
                return;
            }
            head_ = open_;
        }
    }

    Tokens tokens_;
    Language language_;
    std::vector<Scope> scopes_;
    std::uint32_t head_ = 0; ///< The head is the tokens [head_, open_).
    std::uint32_t open_ = 0;
    std::vector<std::uint32_t> declarations_; ///< The starts of those that have ended in `;` since the last brace.
    bool has_old_style_head_ = false;
    std::vector<OutlinedFunction> functions_;
};

} // namespace

std::vector<OutlinedFunction> outline(Tokens tokens, Language language) {
    return Outliner(tokens, language).run();
}

} // namespace emucov
