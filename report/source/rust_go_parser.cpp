// Parses the statements of a Rust or Go function. In both, a condition needs no parentheses and the statement that it
// governs is always a block, so the first brace after a keyword ends the condition. Rust's `if`, `match` and loops are
// expressions too, and are parsed wherever they stand.

#include "report/source/graph_builder.hpp"

#include <algorithm>

namespace emucov {
namespace {

class RustGoParser : public GraphBuilder {
public:
    using GraphBuilder::GraphBuilder;

private:
    [[nodiscard]] bool is_rust() const { return language_ == Language::Rust; }

    void parse_function() override { parse_statements(graph_.first, graph_.last); }

    std::uint32_t parse_embedded(std::uint32_t at, std::uint32_t last) override {
        const std::string_view word = text(at);
        if (!is_rust()) {
            const std::uint32_t open = word == "func" ? find(at, last, " { , ") : at;
            return word == "func" && text(open) == "{" ? disown_through(open, skip(open)) : open;
        }
        const bool starts_operand = at == graph_.first || is_among(text(at - 1), " ( , = { ; => return ");
        if (word == "async" || (word == "move" && text(at + 1) == "{")) {
            return disown_through(at, std::min(skip(find(at, last, " { ")), last));
        }
        if (word == "move" || (starts_operand && (word == "|" || word == "||"))) {
            const std::uint32_t bar = word == "move" ? at + 1 : at;
            const std::uint32_t body = text(bar) == "|" ? find(bar + 1, last, " | ") : bar;
            return disown_through(std::min(body + 1, last), find(body, last, " , ; "));
        }
        if (word.starts_with('\'') && text(at + 1) == ":" && at + 2 < last && starts_compound(at + 2)) {
            return parse_compound(at + 2, last, word);
        }
        if (word == "else" && text(at + 1) == "{") {
            return parse_let_else(at);
        }
        const bool is_block = word == "{" && (starts_operand || text(at - 1) == "unsafe");
        return is_block || is_among(word, " if match while for loop ") ? parse_compound(at, last, {}) : at;
    }

    std::uint32_t disown_through(std::uint32_t first, std::uint32_t last) {
        disown(first, last);
        return last;
    }

    void parse_statements(std::uint32_t at, std::uint32_t last) {
        while (at < last) {
            at = parse_statement(at, last);
        }
    }

    std::uint32_t parse_block(std::uint32_t open) {
        const std::uint32_t close = expect_group(open, "{");
        parse_statements(open + 1, close);
        disown(open, open + 1);
        return disown_through(close, close + 1);
    }

    std::uint32_t parse_statement(std::uint32_t at, std::uint32_t last) {
        const Nesting nesting(*this, at);
        const std::string_view word = text(at);
        if (word == ";" || word == "unsafe") {
            return at + 1;
        }
        if (word == "#") {
            return skip(at + 1);
        }
        if (tokens_[at].is_name() && text(at + 1) == ":") {
            if (!is_rust()) {
                go_on(label_named(word));
            }
            const std::uint32_t next = at + (text(at + 2) == ";" ? 3 : 2);
            return next < last && starts_compound(next) ? parse_compound(next, last, word) : next;
        }
        if (starts_compound(at)) {
            return parse_compound(at, last, {});
        }
        if (is_among(word, is_rust() ? " fn struct enum impl trait mod use type static const macro_rules "
                                     : " type const ")) {
            const std::uint32_t end =
                find(at, last, is_rust() && !is_among(word, " use static const ") ? " ; { " : " ; ");
            return disown_through(at, std::min(skip(end), last));
        }
        const std::uint32_t end = find(at, last, " ; ");
        parse_simple(at, end);
        return end + 1;
    }

    [[nodiscard]] bool starts_compound(std::uint32_t at) const {
        return is_among(text(at), is_rust() ? " { if match while for loop " : " { if for switch select ");
    }

    void parse_simple(std::uint32_t first, std::uint32_t last) {
        if (first >= last) {
            return;
        }
        if (is_among(text(first), " break continue goto ")) {
            add_jump(first, last);
        } else if (text(first) == "return") {
            add_return(first, last);
        } else {
            const std::uint32_t added = add_expression(Kind::Statement, first, first, last);
            // The value of a Rust block may be a mere name or constant.
            node(added).does_work |= is_rust() && text(last) != ";" && !node(added).has_macro && text(first) != "(";
            node(added).does_work |= is_rust() ? has_standard_effect(first, last) : is_go_work(first);
            if (text(first) == "panic" || (text(first + 1) == "!" && is_among(text(first), " unreachable todo "))) {
                node(added).does_work = true;
                current_ = no_node;
            }
        }
    }

    /// Whether a statement awaits, or starts with a macro of Rust's standard library that is never turned off.
    [[nodiscard]] bool has_standard_effect(std::uint32_t first, std::uint32_t last) const {
        constexpr std::string_view macros = " print println eprint eprintln write writeln format vec assert assert_eq "
                                            "assert_ne unimplemented matches dbg ";
        return (text(first + 1) == "!" && is_among(text(first), macros)) || find(first, last, " await ") != last;
    }

    /// Go rejects a statement that does nothing, other than a declaration or an assignment to `_`.
    [[nodiscard]] bool is_go_work(std::uint32_t first) const { return !is_among(text(first), " var _ fallthrough "); }

    std::uint32_t parse_compound(std::uint32_t at, std::uint32_t last, std::string_view label) {
        const Nesting nesting(*this, at);
        const std::string_view word = text(at);
        if (word == "{") {
            const std::uint32_t after = add(Kind::Join);
            breakables_.push_back({.on_break = label.empty() ? no_node : after, .label = label});
            at = parse_block(at);
            breakables_.pop_back();
            go_on(after);
            return at;
        }
        if (word == "if") {
            return parse_if(at, last);
        }
        if (word == "match") {
            return parse_match(at, last);
        }
        return is_among(word, " switch select ") ? parse_switch(at, last, label) : parse_loop(at, last, label);
    }

    /// The brace that opens the block which a keyword governs. Braces in a Rust pattern or a Go literal come before it,
    /// and are told by what follows them.
    [[nodiscard]] std::uint32_t find_block(std::uint32_t at, std::uint32_t last) const {
        std::uint32_t open = find(at, last, " { ");
        const auto is_operand = [&](std::uint32_t brace) {
            return is_among(text(skip(brace)), " = in | == != ") ||
                   (is_rust() ? text(brace - 1) == "unsafe" : is_among(text(skip(brace)), " { ( . [ "));
        };
        while (open != last && is_operand(open)) {
            open = find(skip(open), last, " { ");
        }
        if (open == last) {
            reject("a missing `{`", at);
        }
        return open;
    }

    /// Parses the `init;` that Go allows after a keyword. Returns the token after it.
    std::uint32_t parse_initialiser(std::uint32_t keyword, std::uint32_t open) {
        const std::uint32_t semicolon = find(keyword + 1, open, " ; ");
        if (semicolon == open) {
            return keyword + 1;
        }
        parse_simple(keyword + 1, semicolon);
        return semicolon + 1;
    }

    std::uint32_t parse_if(std::uint32_t at, std::uint32_t last) {
        const std::uint32_t after = add(Kind::Join);
        while (true) {
            const std::uint32_t open = find_block(at, last);
            const std::uint32_t if_false = add_decision(at, parse_initialiser(at, open), open);
            at = parse_block(open);
            jump(after);
            current_ = if_false;
            if (text(at) != "else" || text(at + 1) != "if") {
                break;
            }
            ++at;
        }
        if (text(at) == "else") {
            at = parse_block(at + 1);
        }
        go_on(after);
        return at;
    }

    /// The `else` of `let PATTERN = VALUE else {...}`.
    std::uint32_t parse_let_else(std::uint32_t at) {
        const std::uint32_t fork = add_expression(Kind::Macro, at, at + 1, at + 1);
        start_outcome(fork);
        at = parse_block(at + 1);
        start_outcome(fork);
        return at;
    }

    std::uint32_t parse_loop(std::uint32_t at, std::uint32_t last, std::string_view label) {
        const std::uint32_t open = find_block(at, last);
        const std::uint32_t first = parse_initialiser(at, open);
        const std::uint32_t end = find(first, open, " ; ");
        const std::uint32_t top = add(Kind::Join);
        const std::uint32_t next = add(Kind::Join);
        go_on(top);
        const bool is_range = text(at) == "for" && find(first, open, is_rust() ? " in " : " range ") != open;
        const std::uint32_t after = is_range ? add_iteration(at, open) : add_decision(at, first, end, true);
        breakables_.push_back({.on_break = after, .on_continue = next, .label = label});
        at = parse_block(open);
        breakables_.pop_back();
        go_on(next);
        parse_simple(end + 1, open);
        jump(top);
        current_ = after;
        return at;
    }

    /// Gives the current outcome the labels that it would have in C, one for each of the values [first, last).
    /// A name may be a pattern or a type, whatever enumerator is called so too.
    void add_case_labels(std::uint32_t first, std::uint32_t last, std::string_view separator) {
        const auto is_name = [](const Token& token) { return token.is_name() && !is_among(token.text, " _ default "); };
        if (first >= last || std::ranges::any_of(tokens_.subspan(first, last - first), is_name)) {
            return;
        }
        for (std::uint32_t end = 0; first < last; first = end + 1) {
            end = find(first, last, separator);
            const bool is_default = end == first + 1 && is_among(text(first), " _ default ");
            FlowNode::LabelWords& words = node(current_).case_labels.emplace_back(1, is_default ? "default" : "case");
            for (std::uint32_t at = first; at < end && !is_default; ++at) {
                words.emplace_back(text(at));
            }
        }
    }

    std::uint32_t parse_match(std::uint32_t at, std::uint32_t last) {
        const std::uint32_t open = find_block(at, last);
        const std::uint32_t close = tokens_[open].partner;
        const std::uint32_t fork = add_expression(Kind::Switch, at, at + 1, open);
        const std::uint32_t after = add(Kind::Join);
        current_ = no_node;
        for (std::uint32_t arm = open + 1, arrow = 0; (arrow = find(arm, close, " => ")) != close;) {
            claim(arm, arrow + 1, fork);
            start_outcome(fork, spell(tokens_, arm, arrow));
            add_case_labels(arm, arrow, " | ");
            if (starts_compound(arrow + 1)) {
                arm = parse_compound(arrow + 1, close, {});
            } else {
                arm = find(arrow + 1, close, " , ");
                parse_simple(arrow + 1, arm);
            }
            arm += text(arm) == "," ? 1 : 0;
            jump(after);
        }
        current_ = after;
        return disown_through(open, close + 1);
    }

    std::uint32_t parse_switch(std::uint32_t at, std::uint32_t last, std::string_view label) {
        const std::uint32_t open = find_block(at, last);
        const std::uint32_t close = tokens_[open].partner;
        const std::uint32_t fork = add_expression(Kind::Switch, at, parse_initialiser(at, open), open);
        const std::uint32_t after = add(Kind::Join);
        node(fork).looks_constant = false;
        bool has_default = text(at) == "select";
        current_ = no_node;
        breakables_.push_back({.on_break = after, .label = label});
        for (std::uint32_t arm = find(open + 1, close, " case default "); arm != close;) {
            const std::uint32_t colon = find(arm, close, " : ");
            const std::uint32_t end = find(colon, close, " case default ");
            has_default |= text(arm) == "default";
            claim(arm, colon + 1, fork);
            const std::uint32_t start = add(Kind::Join);
            go_on(start);
            start_outcome(fork, spell(tokens_, arm, colon));
            add_case_labels(text(arm) == "case" ? arm + 1 : arm, colon, " , ");
            go_on(start);
            parse_statements(colon + 1, end);
            if (text(end - 2) != "fallthrough") {
                jump(after);
            }
            arm = end;
        }
        breakables_.pop_back();
        go_on(after);
        if (!has_default) {
            start_outcome(fork, "default");
            go_on(after);
        }
        return close + 1;
    }
};

} // namespace

FlowGraph parse_rust_or_go_body(Tokens tokens, Language language, const BodyRange& body,
                                const IsFunction& is_function) {
    return RustGoParser(tokens, language, body, is_function).build();
}

} // namespace emucov
