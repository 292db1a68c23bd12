#pragma once

#include "report/source/parser.hpp"

#include <set>
#include <string_view>
#include <vector>

namespace emucov {

/// What the parsers of all languages share: making nodes and edges, and parsing expressions as far as `&&`, `||` and
/// `?:`. A derived class parses the statements. Ranges of tokens are [first, last), and their brackets all match.
class GraphBuilder {
public:
    GraphBuilder(Tokens tokens, Language language, const BodyRange& body, const IsFunction& is_function);
    GraphBuilder(const GraphBuilder&) = delete;
    GraphBuilder& operator=(const GraphBuilder&) = delete;
    virtual ~GraphBuilder() = default;

    FlowGraph build();

protected:
    using Kind = FlowNode::Kind;

    /// A loop or switch that the parser is inside.
    struct Breakable {
        std::uint32_t on_break = no_node;
        std::uint32_t on_continue = no_node;
        std::uint32_t fork = no_node; ///< The node of a switch.
        std::string_view label;
    };

    /// Limits the depth of recursion for as long as it lives.
    class Nesting {
    public:
        Nesting(GraphBuilder& builder, std::uint32_t token);
        Nesting(const Nesting&) = delete;
        Nesting& operator=(const Nesting&) = delete;
        ~Nesting() { --builder_.depth_; }

    private:
        GraphBuilder& builder_;
    };

    virtual void parse_function() = 0;
    /// Parses a construct that starts at `at` inside an expression and has statements, such as a lambda. Returns the
    /// token after it, or `at` if there is none.
    virtual std::uint32_t parse_embedded(std::uint32_t at, std::uint32_t last) = 0;

    /// Empty outside the body.
    [[nodiscard]] std::string_view text(std::uint32_t token) const {
        return token >= graph_.first && token < graph_.last ? tokens_[token].text : std::string_view();
    }
    /// The token after this one, or after the whole group that it opens.
    [[nodiscard]] std::uint32_t skip(std::uint32_t token) const {
        return token < graph_.last && tokens_[token].opens() ? tokens_[token].partner + 1 : token + 1;
    }
    /// The first token outside brackets that is one of `words` (see is_among), or `last`.
    [[nodiscard]] std::uint32_t find(std::uint32_t first, std::uint32_t last, std::string_view words) const;
    [[noreturn]] void reject(std::string_view what, std::uint32_t token) const;
    /// Returns the bracket that closes the group.
    [[nodiscard]] std::uint32_t expect_group(std::uint32_t token, std::string_view bracket) const;

    FlowNode& node(std::uint32_t index) { return graph_.nodes[index]; }
    std::uint32_t add(Kind kind, std::uint32_t first = 0, std::uint32_t last = 0);
    /// Control passes from the current node to this one, which becomes the current node.
    void go_on(std::uint32_t to);
    /// Control passes to this node, and what follows cannot be reached from here.
    void jump(std::uint32_t to);
    /// Adds an outcome to a fork, and makes it the current node.
    void start_outcome(std::uint32_t fork, std::string label = {});
    /// Gives a node those tokens of a range that belong to no other.
    void claim(std::uint32_t first, std::uint32_t last, std::uint32_t owner);
    /// Marks the body of a lambda or a local class, which is no part of this function.
    void disown(std::uint32_t first, std::uint32_t last);
    std::uint32_t label_named(std::string_view name);

    /// Adds a node for the tokens [first, last), whose expression starts at `value`.
    std::uint32_t add_expression(Kind kind, std::uint32_t first, std::uint32_t value, std::uint32_t last);
    /// Adds a `break`, `continue` or `goto`, as its first token says.
    void add_jump(std::uint32_t first, std::uint32_t last);
    void add_return(std::uint32_t first, std::uint32_t last);
    /// Adds the conditions of the Boolean expression [first, last). The tokens from `keyword` on belong to them too.
    /// Afterwards the current node is where it is true; the result is where it is false.
    std::uint32_t add_decision(std::uint32_t keyword, std::uint32_t first, std::uint32_t last, bool tests_loop = false);
    /// Adds a loop's test that is not written as an expression, as in `for (item : items)`. The result is as above.
    std::uint32_t add_iteration(std::uint32_t first, std::uint32_t last);

    Tokens tokens_;
    Language language_;
    FlowGraph graph_;
    std::uint32_t current_ = FlowGraph::entry; ///< no_node after a jump.
    std::vector<Breakable> breakables_;

private:
    struct DecisionState {
        std::uint32_t index = 0;
        std::uint32_t unclaimed = 0; ///< The tokens from here on, such as an operator, go to the next condition.
        bool tests_loop = false;
    };

    void parse_value(std::uint32_t first, std::uint32_t last, std::uint32_t owner);
    [[nodiscard]] bool continues_operand(std::uint32_t at) const;
    [[nodiscard]] std::uint32_t end_of_operand(std::uint32_t first, std::uint32_t last) const;
    void add_try(std::uint32_t first, std::uint32_t mark);
    void parse_operands(std::uint32_t first, std::uint32_t last, std::uint32_t owner);
    std::uint32_t parse_name(std::uint32_t at, std::uint32_t last, std::uint32_t owner);
    void parse_choice(std::uint32_t first, std::uint32_t question, std::uint32_t last);
    void parse_condition(std::uint32_t first, std::uint32_t last, std::uint32_t if_true, std::uint32_t if_false,
                         DecisionState& state);
    void add_condition(std::uint32_t first, std::uint32_t last, std::uint32_t if_true, std::uint32_t if_false,
                       DecisionState& state);
    [[nodiscard]] std::uint32_t find_logical(std::uint32_t first, std::uint32_t last, std::string_view word) const;
    [[nodiscard]] bool is_compound(std::uint32_t first, std::uint32_t last) const;
    [[nodiscard]] bool looks_constant(std::uint32_t first, std::uint32_t last) const;
    [[nodiscard]] bool is_c_family() const { return language_ == Language::C || language_ == Language::Cxx; }

    const IsFunction& is_function_;
    std::vector<std::uint32_t> goto_targets_;
    std::set<std::string_view> assigned_; ///< The variables whose names are in capitals, like those of constants.
    std::uint32_t outer_ = no_node;       ///< The node whose expression is being parsed.
    unsigned depth_ = 0;
};

/// The two derived parsers.
FlowGraph parse_c_body(Tokens tokens, Language language, const BodyRange& body, const IsFunction& is_function,
                       const CasesOfMacro& cases_of);
FlowGraph parse_rust_or_go_body(Tokens tokens, Language language, const BodyRange& body, const IsFunction& is_function);

} // namespace emucov
