#include "report/source/graph_builder.hpp"

#include "report/source/constants.hpp"
#include "support/error.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace emucov {
namespace {

constexpr std::string_view assignments = " = := += -= *= /= %= &= |= ^= <<= >>= ";
/// What follows these in parentheses is not evaluated.
constexpr std::string_view unevaluated = " sizeof alignof _Alignof __alignof__ decltype typeof __typeof__ __typeof "
                                         "noexcept offsetof __attribute__ alignas requires _Generic ";
/// These may stand before a parenthesis, but are not called.
constexpr std::string_view not_called = " return throw new delete co_await co_yield co_return and or not in as mut let "
                                        "int char long short unsigned signed float double bool void const volatile ";

/// Whether a macro's name allows that it leaves the statement. One that is spelled like a function acts like one.
bool may_jump(std::string_view name) {
    const auto mentions = [&](std::string_view word) { return name.find(word) != std::string_view::npos; };
    return is_in_capitals(name.substr(0, 2)) ||
           std::ranges::any_of(std::array{"return", "goto", "break", "throw", "try", "fail", "bail"}, mentions);
}

} // namespace

GraphBuilder::Nesting::Nesting(GraphBuilder& builder, std::uint32_t token) : builder_(builder) {
    constexpr unsigned deepest = 400;
    if (builder.depth_ == deepest) {
        builder.reject("nesting that is too deep", token);
    }
    ++builder.depth_;
}

GraphBuilder::GraphBuilder(Tokens tokens, Language language, const BodyRange& body, const IsFunction& is_function)
    : tokens_(tokens), language_(language), graph_{.tokens = tokens, .first = body.first, .last = body.last},
      is_function_(is_function) {}

FlowGraph GraphBuilder::build() {
    for (std::uint32_t index = graph_.first; index < graph_.last; ++index) {
        const Token& token = tokens_[index];
        if (token.is_name() && index >= graph_.first + 1 && is_in_capitals(token.text) &&
            is_among(text(index + 1), assignments) && is_among(text(index - 1), " ; { } ( ) else ") &&
            (index < 3 || (text(index - 2) != "enum" && text(index - 3) != "enum"))) {
            assigned_.insert(token.text);
        }
        if ((token.opens() || token.closes()) && (token.partner < graph_.first || token.partner >= graph_.last)) {
            reject("a bracket without its partner", index);
        }
    }
    graph_.uses.resize(graph_.last - graph_.first);
    constexpr std::size_t tokens_for_a_node = 4;
    graph_.nodes.reserve(graph_.uses.size() / tokens_for_a_node + 8);
    add(Kind::Entry);
    add(Kind::Exit);
    parse_function();
    jump(FlowGraph::exit);
    std::ranges::sort(goto_targets_);
    for (const auto& [name, label] : graph_.labels) {
        node(label).has_unknown_predecessor = !std::ranges::binary_search(goto_targets_, label);
    }
    return std::move(graph_);
}

std::uint32_t GraphBuilder::find(std::uint32_t first, std::uint32_t last, std::string_view words) const {
    while (first < last && !is_among(text(first), words)) {
        first = skip(first);
    }
    return std::min(first, last);
}

void GraphBuilder::reject(std::string_view what, std::uint32_t token) const {
    fail("{} on line {}", what, tokens_[std::min(token, graph_.last - 1)].line);
}

std::uint32_t GraphBuilder::expect_group(std::uint32_t token, std::string_view bracket) const {
    if (text(token) != bracket) {
        reject(fmt::format("a missing `{}`", bracket), token);
    }
    return tokens_[token].partner;
}

std::uint32_t GraphBuilder::add(Kind kind, std::uint32_t first, std::uint32_t last) {
    first = std::clamp(first, graph_.first, graph_.last - 1);
    graph_.nodes.push_back(
        {.kind = kind, .first = first, .last = std::clamp(last, first, graph_.last), .outer = outer_});
    return graph_.nodes.size() - 1;
}

void GraphBuilder::go_on(std::uint32_t to) {
    if (current_ != no_node) {
        // A label that is defined twice, in two arms of an `#if`, would give its node two successors.
        if (!node(current_).is_fork() && !node(current_).successors.empty()) {
            reject("a label that is defined twice", node(to).first);
        }
        node(current_).successors.push_back(to);
        node(to).predecessors.push_back(current_);
    }
    current_ = to;
}

void GraphBuilder::jump(std::uint32_t to) {
    if (to != no_node) {
        go_on(to);
    }
    current_ = no_node;
}

void GraphBuilder::start_outcome(std::uint32_t fork, std::string label) {
    current_ = fork;
    go_on(add(Kind::Outcome, node(fork).first));
    node(current_).label = std::move(label);
}

void GraphBuilder::claim(std::uint32_t first, std::uint32_t last, std::uint32_t owner) {
    for (std::uint32_t token = first; token < std::min(last, graph_.last); ++token) {
        if (FlowGraph::TokenUse& use = graph_.uses[token - graph_.first]; !use.claimed) {
            use.node = owner;
            use.claimed = true;
        }
    }
}

void GraphBuilder::disown(std::uint32_t first, std::uint32_t last) {
    claim(first, last, no_node);
}

std::uint32_t GraphBuilder::label_named(std::string_view name) {
    const auto [label, is_new] = graph_.labels.try_emplace(name);
    if (is_new) {
        label->second = add(Kind::Join);
    }
    return label->second;
}

std::uint32_t GraphBuilder::add_expression(Kind kind, std::uint32_t first, std::uint32_t value, std::uint32_t last) {
    const std::uint32_t added = add(kind, first, last);
    const std::uint32_t outer = std::exchange(outer_, added);
    parse_value(value, last, added);
    outer_ = outer;
    claim(first, last, added);
    node(added).looks_constant = kind != Kind::Statement && looks_constant(value, last);
    go_on(added);
    return added;
}

void GraphBuilder::add_jump(std::uint32_t first, std::uint32_t last) {
    const std::uint32_t added = add_expression(Kind::Statement, first, last, last);
    node(added).does_work = node(added).is_jump = true;
    const std::string_view name = first + 1 < last && tokens_[first + 1].is_name() ? text(first + 1) : "";
    if (text(first) == "goto") {
        // A computed `goto` has no edge, and the labels that it may reach are handlers.
        node(added).has_macro = node(added).may_jump = name.empty();
        jump(name.empty() ? no_node : goto_targets_.emplace_back(label_named(name)));
        return;
    }
    const bool is_labelled = !name.empty() && (language_ == Language::Go || name.starts_with('\''));
    for (const Breakable& breakable : breakables_ | std::views::reverse) {
        const std::uint32_t target = text(first) == "break" ? breakable.on_break : breakable.on_continue;
        if (target != no_node && (!is_labelled || breakable.label == name)) {
            jump(target);
            return;
        }
    }
    reject(fmt::format("a `{}` outside any loop", text(first)), first);
}

void GraphBuilder::add_return(std::uint32_t first, std::uint32_t last) {
    const std::uint32_t added = add_expression(Kind::Statement, first, first + 1, last);
    node(added).does_work = true;
    node(added).is_jump = first + 1 >= last;
    jump(FlowGraph::exit);
}

std::uint32_t GraphBuilder::add_decision(std::uint32_t keyword, std::uint32_t first, std::uint32_t last,
                                         bool tests_loop) {
    const std::uint32_t if_true = add(Kind::Join);
    const std::uint32_t if_false = add(Kind::Join);
    DecisionState state{static_cast<std::uint32_t>(graph_.decisions.size()), keyword, tests_loop};
    graph_.decisions.push_back({.first = first, .last = last, .if_true = if_true, .if_false = if_false});
    parse_condition(first, last, if_true, if_false, state);
    if (const std::vector<std::uint32_t>& conditions = graph_.decisions[state.index].conditions; !conditions.empty()) {
        claim(state.unclaimed, last, conditions.back());
    }
    current_ = if_true;
    return if_false;
}

std::uint32_t GraphBuilder::add_iteration(std::uint32_t first, std::uint32_t last) {
    const std::uint32_t test = add_expression(Kind::Condition, first, last, last);
    const std::uint32_t if_true = add(Kind::Join);
    const std::uint32_t if_false = add(Kind::Join);
    node(test).looks_constant = false;
    node(test).tests_loop = true;
    node(test).decision = graph_.decisions.size();
    graph_.decisions.push_back({first, last, {test}, if_true, if_false});
    for (const std::uint32_t target : {if_true, if_false}) {
        start_outcome(test);
        jump(target);
    }
    current_ = if_true;
    return if_false;
}

/// The first `&&` or `||`, as `word` says, that joins two operands. The same tokens also spell an rvalue reference, the
/// address of a label and a closure without parameters.
std::uint32_t GraphBuilder::find_logical(std::uint32_t first, std::uint32_t last, std::string_view word) const {
    const std::string_view alternative = language_ != Language::Cxx ? word : word == "&&" ? "and" : "or";
    for (std::uint32_t at = skip(first); at + 1 < last; at = skip(at)) {
        if (text(at) != word && text(at) != alternative) {
            continue;
        }
        const Token& before = tokens_[at - 1];
        const bool follows_operand = before.kind != Token::Kind::Punctuation
                                         ? !is_among(before.text, " auto move ")
                                         : is_among(before.text, " ) ] } ++ -- > ? ");
        if (follows_operand && !is_among(text(at + 1), " > >> , . ")) {
            return at;
        }
    }
    return last;
}

bool GraphBuilder::is_compound(std::uint32_t first, std::uint32_t last) const {
    return (find_logical(first, last, "||") != last || find_logical(first, last, "&&") != last) &&
           (!is_c_family() || (find(first, last, " , ? ") == last && find(first, last, assignments) == last));
}

void GraphBuilder::parse_condition(std::uint32_t first, std::uint32_t last, std::uint32_t if_true,
                                   std::uint32_t if_false, DecisionState& state) {
    const Nesting nesting(*this, first);
    if (is_compound(first, last)) {
        const std::string_view word = find_logical(first, last, "||") != last ? "||" : "&&";
        for (std::uint32_t end = 0; (end = find_logical(first, last, word)) != last; first = end + 1) {
            const std::uint32_t rest = add(Kind::Join);
            parse_condition(first, end, word == "||" ? if_true : rest, word == "||" ? rest : if_false, state);
            current_ = rest;
        }
        parse_condition(first, last, if_true, if_false, state);
        return;
    }
    // Parentheses, negations and hints around a compound condition are seen through.
    bool is_negated = false;
    for (std::uint32_t begin = first, end = last; begin < end;) {
        if (text(begin) == "!") {
            is_negated = !is_negated;
            ++begin;
            continue;
        }
        const std::uint32_t open = is_hint(text(begin)) ? begin + 1 : begin;
        if (text(open) != "(" || skip(open) != end) {
            break;
        }
        end = open != begin ? find(open + 1, end - 1, " , ") : end - 1;
        if (begin == first && open == begin) {
            first = open + 1;
            last = end;
        }
        begin = open + 1;
        if (is_compound(begin, end)) {
            parse_condition(begin, end, is_negated ? if_false : if_true, is_negated ? if_true : if_false, state);
            return;
        }
    }
    add_condition(first, last, if_true, if_false, state);
}

void GraphBuilder::add_condition(std::uint32_t first, std::uint32_t last, std::uint32_t if_true, std::uint32_t if_false,
                                 DecisionState& state) {
    if (first >= last || (first + 1 == last && is_among(text(first), " 0 1 true false "))) {
        jump(first < last && is_among(text(first), " 0 false ") ? if_false : if_true);
        return;
    }
    const std::uint32_t added = add_expression(Kind::Condition, first, first, last);
    claim(std::exchange(state.unclaimed, last), first, added);
    node(added).tests_loop = state.tests_loop;
    node(added).decision = state.index;
    graph_.decisions[state.index].conditions.push_back(added);
    for (const std::uint32_t target : {if_true, if_false}) {
        start_outcome(added);
        jump(target);
    }
}

bool GraphBuilder::looks_constant(std::uint32_t first, std::uint32_t last) const {
    for (std::uint32_t at = first; at < last; ++at) {
        const std::string_view name = text(at);
        if (is_among(name, unevaluated)) {
            at = skip(at + 1) - 1;
        } else if (assigned_.contains(name) ||
                   (tokens_[at].is_name() && !is_in_capitals(name) && text(at + 1) != "::" && text(at - 1) != "::" &&
                    !name.ends_with("_v") && name != "cfg" &&
                    !(name.starts_with('k') && is_in_capitals(name.substr(1, 1))))) {
            return false;
        }
    }
    return true;
}

void GraphBuilder::parse_value(std::uint32_t first, std::uint32_t last, std::uint32_t owner) {
    const Nesting nesting(*this, first);
    // Each turn takes the tokens up to a comma, an assignment or a colon, none of which an operand of `&&` can hold.
    while (first < last) {
        std::uint32_t end = first;
        const auto separates = [&](std::uint32_t at) {
            return tokens_[at].kind == Token::Kind::Punctuation &&
                   (is_among(text(at), " , ; : ") || is_among(text(at), assignments) ||
                    (text(at) == "?" && is_c_family()));
        };
        // In Rust, an `if`, a `match` or a closure takes in operators that are not in brackets.
        const auto takes_rest = [&](std::uint32_t at) {
            return language_ == Language::Rust &&
                   (is_among(text(at), " if match while for ") || (text(at).starts_with('\'') && text(at + 1) == ":") ||
                    (at == first && is_among(text(at), " | || move ")));
        };
        while (end < last && !separates(end) && !takes_rest(end)) {
            end = skip(end);
        }
        if (end < last && takes_rest(end)) {
            parse_operands(first, end, owner);
            first = std::max(parse_embedded(end, last), end + 1);
            continue;
        }
        if (end < last && text(end) == "?") {
            const std::uint32_t question = end;
            end = find(question, last, " , ; ");
            parse_choice(first, question, end);
        } else if (end < last && is_among(text(end), assignments)) {
            node(owner).does_work = true;
            node(owner).has_effect |= text(first) == "*" || find(first, end, " -> ") != end;
            parse_operands(first, end, owner);
        } else if (is_compound(first, end)) {
            const std::uint32_t after = add(Kind::Join);
            const std::uint32_t if_false = add_decision(first, first, end);
            jump(after);
            current_ = if_false;
            go_on(after);
        } else {
            parse_operands(first, end, owner);
        }
        first = end + 1;
    }
}

/// Parses `a ? b : c`, and in the same loop any further `?:` that `c` consists of.
void GraphBuilder::parse_choice(std::uint32_t first, std::uint32_t question, std::uint32_t last) {
    const std::uint32_t after = add(Kind::Join);
    for (; question != last; question = find(first, last, " ? ")) {
        std::uint32_t colon = question;
        for (unsigned open = 1; open != 0 && colon != last; open += text(colon) == "?" ? 1 : -1) {
            colon = find(colon + 1, last, " ? : ");
        }
        const std::size_t decision = graph_.decisions.size();
        const std::uint32_t if_false = add_decision(first, first, question);
        if (const std::vector<std::uint32_t>& conditions = graph_.decisions[decision].conditions; !conditions.empty()) {
            claim(question, question + 1, conditions.front());
            claim(colon, std::min(colon + 1, last), conditions.front());
        }
        if (question + 1 < colon) {
            add_expression(Kind::Statement, question + 1, question + 1, colon);
        }
        jump(after);
        current_ = if_false;
        first = std::min(colon + 1, last);
    }
    if (first < last) {
        add_expression(Kind::Statement, first, first, last);
    }
    go_on(after);
}

/// Whether a token belongs to the same chain of names, calls, indices and `?` as the one before it, as in `a.b()[0]?`.
bool GraphBuilder::continues_operand(std::uint32_t at) const {
    const Token& before = tokens_[at - 1];
    const bool follows_value = before.kind != Token::Kind::Punctuation || before.closes() || before.text == "?";
    return is_among(before.text, " . :: ") || is_among(text(at), " . :: ? ") ||
           (follows_value && is_among(text(at), " ( [ ! ") && !is_among(before.text, " return break in mut else ")) ||
           (before.text == "!" && tokens_[at - 2].is_name() && tokens_[at].opens());
}

/// The token after the last `?` of the Rust operand that starts at a token, or after the whole operand if it has none.
std::uint32_t GraphBuilder::end_of_operand(std::uint32_t first, std::uint32_t last) const {
    // The arguments of `parse::<u32>()` are followed by a call. The limit keeps the search for that linear.
    constexpr std::uint32_t longest_arguments = 64;
    if (tokens_[first].kind == Token::Kind::Punctuation && !tokens_[first].opens()) {
        return first;
    }
    std::uint32_t after_try = no_token;
    std::uint32_t at = skip(first);
    while (at < last && continues_operand(at)) {
        after_try = text(at) == "?" ? at + 1 : after_try;
        at = skip(text(at) == "<" ? find(at, std::min(last, at + longest_arguments), " ( ") : at);
    }
    return after_try != no_token ? after_try : std::min(at, last);
}

void GraphBuilder::add_try(std::uint32_t first, std::uint32_t mark) {
    const std::uint32_t test = add_expression(Kind::Condition, first, first, mark);
    const std::uint32_t onward = add(Kind::Join);
    claim(mark, mark + 1, test);
    node(test).last = mark + 1;
    node(test).looks_constant = false;
    node(test).decision = graph_.decisions.size();
    graph_.decisions.push_back({first, mark + 1, {test}, onward, FlowGraph::exit});
    start_outcome(test, "goes on");
    jump(onward);
    start_outcome(test, "returns");
    jump(FlowGraph::exit);
    current_ = onward;
}

void GraphBuilder::parse_operands(std::uint32_t first, std::uint32_t last, std::uint32_t owner) {
    for (std::uint32_t at = first, operand_end = first; at < last;) {
        if (const std::uint32_t after = parse_embedded(at, last); after != at) {
            at = after;
            continue;
        }
        if (language_ == Language::Rust && at >= operand_end && (at == first || !continues_operand(at))) {
            operand_end = end_of_operand(at, last);
            if (operand_end > at + 1 && text(operand_end - 1) == "?") {
                node(owner).does_work = true;
                add_try(std::exchange(at, operand_end), operand_end - 1);
                continue;
            }
        }
        if (tokens_[at].is_name()) {
            at = parse_name(at, last, owner);
        } else {
            if (tokens_[at].opens()) {
                parse_value(at + 1, tokens_[at].partner, owner);
            }
            node(owner).does_work |= text(at) == "++" || text(at) == "--";
            // A statement that only shifts would be pointless, so this writes to a stream.
            node(owner).does_work |=
                text(at) == "<<" && language_ == Language::Cxx && node(owner).kind == Kind::Statement;
            at = skip(at);
        }
    }
}

/// Returns the token after the name, or after its arguments if they are not to be parsed.
std::uint32_t GraphBuilder::parse_name(std::uint32_t at, std::uint32_t last, std::uint32_t owner) {
    const std::string_view name = text(at);
    const bool is_rust_macro = language_ == Language::Rust && text(at + 1) == "!" && at + 2 < last;
    const bool has_arguments = at + 1 < last && text(at + 1) == "(";
    if (has_arguments && (is_among(name, unevaluated) || (is_literal_macro(name) && skip(at + 1) == at + 4))) {
        return skip(at + 1);
    }
    const bool is_call = is_rust_macro || (has_arguments && !is_among(name, not_called));
    if (is_call) {
        node(owner).callees.push_back(name);
    }
    const bool is_member = is_among(text(at - 1), " . -> :: ");
    if (is_call && !is_rust_macro && (is_member || !is_c_family() || is_function_(name))) {
        node(owner).does_work = node(owner).has_effect = true;
        return at + 1;
    }
    // Compilers expand these in line, with decisions that no source has.
    const bool is_builtin = name.starts_with("__builtin_") || name.starts_with("va_") ||
                            is_among(name, " memcpy memmove memset memcmp strlen strcmp strncmp strcpy abs fabs ");
    // In `Type name(arguments)` the name is a variable's.
    const bool is_declared = at != graph_.first && tokens_[at - 1].is_name() && at > node(owner).first &&
                             !is_among(text(at - 1), " return throw new and or not ");
    // A lone name makes no statement unless it is a macro, but it does make an arm of `?:`.
    const bool stands_alone =
        at == node(owner).first && node(owner).last == at + 1 && (node(owner).outer == no_node || is_in_capitals(name));
    const bool is_macro = is_call ? !is_builtin && !is_hint(name) && (is_rust_macro || !is_declared)
                                  : is_c_family() && stands_alone && node(owner).kind == Kind::Statement;
    if (!is_macro) {
        node(owner).does_work |= is_call && is_builtin && !name.starts_with("__builtin_") && name != "va_end";
        return at + 1;
    }
    const std::uint32_t after = is_call ? skip(is_rust_macro ? at + 2 : at + 1) : at + 1;
    node(owner).has_macro = true;
    for (const Breakable& breakable : breakables_) {
        node(owner).on_break = breakable.on_break != no_node ? breakable.on_break : node(owner).on_break;
        node(owner).on_continue = breakable.on_continue != no_node ? breakable.on_continue : node(owner).on_continue;
    }
    node(owner).may_jump |=
        is_rust_macro || (at == node(owner).first && node(owner).kind != Kind::Condition && may_jump(name));
    for (std::uint32_t token = at; token < after; ++token) {
        graph_.uses[token - graph_.first].in_macro = true;
        if (token != at && tokens_[token].is_name() && text(token + 1) == "(") {
            node(owner).callees.push_back(text(token));
        }
    }
    return after;
}

} // namespace emucov
