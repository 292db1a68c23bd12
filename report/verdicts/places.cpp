// Compilers disagree on the column of a conditional jump. For `if (a && b)`:
//
//     the jump that tests    GCC puts at            LLVM puts at
//     a                      the `if` or its `(`    the `&&`
//     b                      the `&&`               the start of the whole condition
//
// That is for C and C++. rustc puts each jump at the start of its own condition.

#include "report/verdicts/places.hpp"

#include <algorithm>

namespace emucov {
namespace {

/// Keeps the search for a comparison from making a long block quadratic.
constexpr std::uint32_t longest_look_back = 16;

} // namespace

std::uint32_t Placer::parent_of(std::uint32_t copy) const {
    return evidence_[copies_[copy].parent].holder;
}

Place Placer::place_in(std::uint32_t copy, std::uint32_t file, std::uint32_t line, std::uint32_t column,
                       bool is_branch) const {
    const FlowGraph* graph = sources_[copy].graph;
    const std::uint32_t token =
        graph != nullptr && file == sources_[copy].file ? graph->token_at(line, column, is_branch) : no_token;
    return {copy, token, token != no_token ? graph->use_of(token).node : no_node};
}

/// Unoptimised, GCC gives no row to the code that copies the arguments of an `always_inline` call. That code continues
/// the row before it, which is wrong where a jump lands on it: `return NULL;` would seem to run with the call after it.
std::vector<std::uint32_t> Placer::find_argument_copies() const {
    std::vector<std::uint32_t> calls;
    if (!unit_.marks_statements || unit_.optimised || copies_.size() == 1) {
        return calls;
    }
    calls.resize(code_.size());
    const auto continues_row = [&](std::uint32_t index) {
        const FunctionCode::Step& step = code_.steps[index];
        const FunctionCode::Step& before = code_.steps[index - 1];
        return step.file == before.file && step.line == before.line && step.column == before.column;
    };
    for (std::uint32_t start = 1; start < code_.size(); ++start) {
        if (!code_.steps[start].is_target || !continues_row(start)) {
            continue;
        }
        std::uint32_t end = start;
        while (end < code_.size() && code_.instructions[end].flow == Flow::Next && continues_row(end) &&
               (end == start || !code_.steps[end].is_target)) {
            ++end;
        }
        if (end == code_.size() || continues_row(end)) {
            continue;
        }
        const std::uint32_t caller = finder_.owner(start - 1);
        std::uint32_t call = finder_.owner(end);
        while (call != 0 && copies_[call].parent != caller) {
            call = copies_[call].parent;
        }
        std::fill(calls.begin() + start, calls.begin() + end, call);
    }
    return calls;
}

/// The ranges of an inlined call may take in an instruction whose line is the caller's.
Place Placer::place_of(std::uint32_t index) const {
    if (const std::uint32_t call = argument_copies_.empty() ? 0 : argument_copies_[index]; call != 0) {
        return place_in(parent_of(call), sources_[call].call_file, copies_[call].call_line, copies_[call].call_column);
    }
    const FunctionCode::Step& step = code_.steps[index];
    const Instruction& instruction = code_.instructions[index];
    const bool is_branch = instruction.conditional || instruction.selects;
    const std::uint32_t owner = evidence_[finder_.owner(index)].holder;
    const Place own = place_in(owner, step.file, step.line, step.column, is_branch);
    if (own.token != no_token || owner == 0 || step.line == 0 || sources_[owner].graph == nullptr) {
        return own;
    }
    const Place outer = place_in(parent_of(owner), step.file, step.line, step.column, is_branch);
    return outer.node != no_node ? outer : own;
}

const FlowNode* Placer::node_at(const Place& place) const {
    return place.node != no_node ? &sources_[place.copy].graph->nodes[place.node] : nullptr;
}

bool Placer::is_fork(const Place& place) const {
    return place.node != no_node && node_at(place)->is_fork();
}

bool Placer::is_in_macro(const Place& place) const {
    return place.node != no_node && sources_[place.copy].graph->use_of(place.token).in_macro;
}

/// The comparison whose flags an instruction most likely reads; no_index if its block has none.
std::uint32_t Placer::comparison_before(std::uint32_t index) const {
    const bool flags_are_known = code_.instructions[index].predicated;
    for (std::uint32_t at = index; at != 0 && !machine_.is_join(at) && code_.steps[at - 1].falls_through; --at) {
        const Instruction& before = code_.instructions[at - 1];
        const bool computes = before.kind == InstructionClass::Integer || before.kind == InstructionClass::Float;
        if (flags_are_known ? before.sets_flags : computes) {
            return at - 1;
        }
        if (before.flow == Flow::Call || index - at == longest_look_back) {
            break;
        }
    }
    return no_index;
}

/// GCC may put the test of a `?:` at the assignment or the call that takes its value.
std::uint32_t Placer::first_nested_condition(const Place& place) const {
    if (place.node == no_node || !unit_.marks_statements) {
        return no_node;
    }
    // The nodes that are nested in a statement follow it, and only joins come before their first condition.
    const std::vector<FlowNode>& nodes = sources_[place.copy].graph->nodes;
    std::uint32_t node = place.node + 1;
    while (node < nodes.size() && nodes[node].outer == place.node && nodes[node].kind == FlowNode::Kind::Join) {
        ++node;
    }
    const bool is_nested = node < nodes.size() && nodes[node].outer == place.node && nodes[node].decision != no_node;
    return is_nested && !nodes[node].looks_constant ? node : no_node;
}

/// Clang may place the jump that closes a loop at the loop's last statement, such as `i++`. If the jump does not
/// depend on the instruction before it, which may be any part of the body, this returns the loop's test.
std::uint32_t Placer::loop_closed_by(std::uint32_t index, const Place& own, std::uint32_t comparison) const {
    if (!code_.instructions[index].conditional || code_.steps[index].target > index || own.node == no_node ||
        node_at(own)->successors.size() != 1) {
        return no_node;
    }
    const std::vector<FlowNode>& nodes = sources_[own.copy].graph->nodes;
    std::uint32_t node = node_at(own)->successors.front();
    for (std::uint32_t steps = 0;
         steps < longest_look_back && nodes[node].kind == FlowNode::Kind::Join && nodes[node].successors.size() == 1;
         ++steps) {
        node = nodes[node].successors.front();
    }
    const bool is_test = nodes[node].is_fork() && nodes[node].tests_loop && !nodes[node].looks_constant;
    return is_test && (machine_.operation(index).tests_own_result || !machine_.operation(comparison).sets_flags)
               ? node
               : no_node;
}

/// Clang places the jump of `do statement; while (test)` at the statement. This returns the test, or else no_node.
std::uint32_t Placer::do_loop_starting_at(const Place& place) const {
    const FlowGraph* graph = sources_[place.copy].graph;
    if (place.node == no_node || unit_.marks_statements || place.token == graph->first ||
        graph->tokens[place.token - 1].text != "do" || node_at(place)->last + 3 >= graph->last ||
        graph->tokens[node_at(place)->last + 1].text != "while") {
        return no_node;
    }
    const std::uint32_t test = graph->use_of(node_at(place)->last + 3).node;
    return test != no_node && graph->nodes[test].decision != no_node
               ? graph->decisions[graph->nodes[test].decision].conditions.back()
               : no_node;
}

Place Placer::decided_by(std::uint32_t index, Place own) const {
    const auto own_if_it_may_decide = [&] {
        const bool may_decide = is_fork(own) || (own.node != no_node && node_at(own)->has_macro);
        return Place{own.copy, own.token, may_decide ? own.node : no_node};
    };
    if (unit_.language == Language::Rust &&
        (!unit_.optimised || (is_fork(own) && code_.instructions[index].conditional))) {
        return own_if_it_may_decide();
    }
    const std::uint32_t comparison = comparison_before(index);
    const Place compared = comparison != no_index ? place_of(comparison) : Place{};
    const Instruction& instruction = code_.instructions[index];
    // A jump such as `tbz` reads no flags, so a comparison that an earlier jump has used is not its own.
    const bool is_used_up = comparison != no_index && instruction.conditional && !instruction.predicated &&
                            own.node != no_node && machine_.next_anchor(comparison) != index;
    const bool is_usable = compared.copy == own.copy && (is_fork(compared) || is_in_macro(compared)) && !is_used_up;
    if (!instruction.conditional || instruction.predicated || !is_fork(own)) {
        if (is_usable && !(is_in_macro(own) && !instruction.predicated)) {
            const bool is_in_body = is_fork(compared) && !node_at(compared)->tests_loop && !is_fork(own);
            const std::uint32_t loop = is_in_body ? loop_closed_by(index, own, comparison) : no_node;
            return loop != no_node ? Place{own.copy, own.token, loop}
                   : unit_.optimised && is_fork(compared) && !is_in_macro(compared)
                       ? as_placed_by_llvm(comparison, compared)
                       : compared;
        }
        for (const Place& place : {own, compared}) {
            const bool may_take_value = !is_fork(own) && !is_in_macro(own) && place.copy == own.copy;
            if (const std::uint32_t nested = may_take_value ? first_nested_condition(place) : no_node;
                nested != no_node) {
                return {place.copy, place.token, nested};
            }
        }
        if (const std::uint32_t loop = do_loop_starting_at(own);
            loop != no_node && instruction.conditional && code_.steps[index].target <= index) {
            return {own.copy, own.token, loop};
        }
        return own_if_it_may_decide();
    }
    if (unit_.marks_statements || node_at(own)->decision == no_node || code_.steps[index].column == 0) {
        return own;
    }
    const bool is_near = comparison + 1 == index || !unit_.optimised;
    if (is_usable && is_near && compared.token != own.token && node_at(compared)->decision == node_at(own)->decision &&
        compared.token >= node_at(compared)->first && compared.token < node_at(compared)->last) {
        own.node = compared.node;
        return own;
    }
    return as_placed_by_llvm(index, own);
}

/// LLVM puts the test of a condition at the operator after it, and that of the last one at the decision's start.
Place Placer::as_placed_by_llvm(std::uint32_t index, Place place) const {
    if (unit_.marks_statements || unit_.language == Language::Rust || node_at(place)->decision == no_node ||
        code_.steps[index].column == 0) {
        return place;
    }
    const FlowGraph& graph = *sources_[place.copy].graph;
    const FlowDecision& decision = graph.decisions[node_at(place)->decision];
    if (is_among(graph.tokens[place.token].text, " && || and or ")) {
        const auto right = std::ranges::lower_bound(decision.conditions, place.node);
        place.node = right != decision.conditions.begin() ? *std::prev(right) : place.node;
    } else if (place.token <= decision.first && !(is_in_macro(place) && stays_in_macro(index))) {
        place.node = decision.conditions.back();
    }
    return place;
}

/// Whether another jump from the same place follows, so that this one cannot be the last of its decision.
bool Placer::stays_in_macro(std::uint32_t index) const {
    const FunctionCode::Step& step = code_.steps[index];
    return std::ranges::any_of(machine_.arcs_from(index), [&](const MachineGraph::Arc& arc) {
        const std::uint32_t next = arc.to != no_index ? machine_.next_anchor(arc.to) : no_index;
        return next != no_index && next > index && code_.steps[next].line == step.line && code_.steps[next].column != 0;
    });
}

Place Placer::place_that_ran(std::uint32_t index) const {
    const Place own = place_of(index);
    const std::uint32_t comparison = machine_.comparison_in_force(index);
    if (comparison == no_index) {
        return own;
    }
    const Place compared = place_of(comparison);
    const bool is_one_decision = compared.copy == own.copy && is_fork(own) && is_fork(compared) &&
                                 node_at(own)->decision == node_at(compared)->decision;
    return is_one_decision ? own : Place{compared.copy};
}

} // namespace emucov
