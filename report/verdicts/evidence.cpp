// Lays machine code over the source: each instruction goes to the node that is written at its line and column, in the
// copy of the function that DWARF puts it in. For the functions that this copy was inlined into, it goes to the node
// that makes the call.
//
// Compilers disagree on the column of a conditional jump. For `if (a && b)`:
//
//     the jump that tests    GCC puts at            LLVM puts at
//     a                      the `if` or its `(`    the `&&`
//     b                      the `&&`               the start of the whole condition

#include "report/verdicts/evidence.hpp"

#include "report/model/layout.hpp"
#include "report/verdicts/refinement.hpp"
#include "report/verdicts/shared_rows.hpp"
#include "report/verdicts/traceless_arms.hpp"

#include <algorithm>

namespace emucov {
namespace {

class EvidenceGatherer {
public:
    EvidenceGatherer(const MachineGraph& machine, const CompiledFunction& compiled, const DebugUnit& unit,
                     const CopyFinder& finder, std::span<const CopySource> sources)
        : machine_(machine), code_(machine.code), copies_(compiled.copies), unit_(unit), finder_(finder),
          sources_(sources), evidence_(copies_.size()),
          ran_(std::ranges::any_of(code_.steps, [](const FunctionCode::Step& step) { return step.count != 0; })) {
        for (std::uint32_t copy = 0; copy < copies_.size(); ++copy) {
            add_copy(copy);
        }
    }

    std::vector<CopyEvidence> gather(std::span<const Statement> statements) {
        for (std::uint32_t index = 0; index < code_.size(); ++index) {
            if (!code_.steps[index].padding) {
                add_instruction(index);
            }
        }
        if (unit_.marks_statements && unit_.optimised) {
            for (const Statement& statement : statements) {
                add_mark(statement);
            }
        }
        for (CopyEvidence& copy : evidence_) {
            std::ranges::stable_sort(copy.rows, {}, &CopyEvidence::Row::index);
            if (copy.graph != nullptr) {
                reassign_tests(machine_, unit_.optimised, copy);
            }
            if (copy.graph != nullptr && ran_ && !(copy.anchors.empty() && copy.selects.empty())) {
                interpret_tests(machine_, sources_[&copy - evidence_.data()].values().comparisons, unit_.optimised,
                                copy);
            }
            if (copy.graph != nullptr && ran_ && unit_.optimised) {
                find_dead_arms(copy);
            }
        }
        return std::move(evidence_);
    }

private:
    /// A token in the body of a copy.
    struct Place {
        std::uint32_t copy = 0;
        std::uint32_t token = no_token;
        std::uint32_t node = no_node;
    };

    void add_copy(std::uint32_t index) {
        const FunctionCopy& copy = copies_[index];
        CopyEvidence& evidence = evidence_[index];
        const CopySource& parent = sources_[copy.parent];
        const bool is_split_part = index != 0 && parent.graph != nullptr && sources_[index].graph == parent.graph &&
                                   copy.call_line == parent.line &&
                                   parent.graph->token_at(copy.call_line, copy.call_column, false) == no_token;
        evidence.holder = is_split_part ? evidence_[copy.parent].holder : index;
        if (is_split_part) {
            return;
        }
        evidence.graph = sources_[index].graph;
        evidence.from_gcc = unit_.marks_statements;
        evidence.optimised = unit_.optimised;
        evidence.nodes.resize(evidence.graph != nullptr ? evidence.graph->nodes.size() : 0);
        for (std::size_t node = 0; node < evidence.nodes.size(); ++node) {
            evidence.nodes[node].needs_code = unit_.marks_statements ? evidence.graph->nodes[node].has_effect
                                                                     : (*sources_[index].calls_out_of_line)[node];
            const FlowNode& written = evidence.graph->nodes[node];
            evidence.nodes[node].has_code_elsewhere = unit_.language == Language::Rust && written.has_macro &&
                                                      written.kind == FlowNode::Kind::Statement &&
                                                      evidence.graph->use_of(written.first).in_macro;
        }
        if (index != 0) {
            evidence.call_node =
                place_in(parent_of(index), sources_[index].call_file, copy.call_line, copy.call_column).node;
        }
        if (evidence.call_node != no_node) {
            evidence_[parent_of(index)].nodes[evidence.call_node].has_inlined = true;
        }
    }

    [[nodiscard]] std::uint32_t parent_of(std::uint32_t copy) const { return evidence_[copies_[copy].parent].holder; }

    [[nodiscard]] Place place_in(std::uint32_t copy, std::uint32_t file, std::uint32_t line, std::uint32_t column,
                                 bool is_branch = false) const {
        const FlowGraph* graph = sources_[copy].graph;
        const std::uint32_t token =
            graph != nullptr && file == sources_[copy].file ? graph->token_at(line, column, is_branch) : no_token;
        return {copy, token, token != no_token ? graph->use_of(token).node : no_node};
    }

    /// The ranges of an inlined call may take in an instruction whose line is the caller's.
    [[nodiscard]] Place place_of(std::uint32_t index) const {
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

    [[nodiscard]] const FlowNode* node_at(const Place& place) const {
        return place.node != no_node ? &sources_[place.copy].graph->nodes[place.node] : nullptr;
    }

    [[nodiscard]] bool is_fork(const Place& place) const { return place.node != no_node && node_at(place)->is_fork(); }

    [[nodiscard]] bool is_in_macro(const Place& place) const {
        return place.node != no_node && sources_[place.copy].graph->use_of(place.token).in_macro;
    }

    /// The comparison whose flags an instruction most likely reads; no_index if its block has none.
    [[nodiscard]] std::uint32_t comparison_before(std::uint32_t index) const {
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
    [[nodiscard]] std::uint32_t first_nested_condition(const Place& place) const {
        if (place.node == no_node || !unit_.marks_statements) {
            return no_node;
        }
        // The nodes that are nested in a statement follow it, and only joins come before their first condition.
        const std::vector<FlowNode>& nodes = sources_[place.copy].graph->nodes;
        std::uint32_t node = place.node + 1;
        while (node < nodes.size() && nodes[node].outer == place.node && nodes[node].kind == FlowNode::Kind::Join) {
            ++node;
        }
        const bool is_nested =
            node < nodes.size() && nodes[node].outer == place.node && nodes[node].decision != no_node;
        return is_nested && !nodes[node].looks_constant ? node : no_node;
    }

    /// Clang may place the jump that closes a loop at the loop's last statement, such as `i++`. If the jump does not
    /// depend on the instruction before it, which may be any part of the body, this returns the loop's test.
    [[nodiscard]] std::uint32_t loop_closed_by(std::uint32_t index, const Place& own, std::uint32_t comparison) const {
        if (!code_.instructions[index].conditional || code_.steps[index].target > index || own.node == no_node ||
            node_at(own)->successors.size() != 1) {
            return no_node;
        }
        const std::vector<FlowNode>& nodes = sources_[own.copy].graph->nodes;
        std::uint32_t node = node_at(own)->successors.front();
        for (std::uint32_t steps = 0; steps < longest_look_back && nodes[node].kind == FlowNode::Kind::Join &&
                                      nodes[node].successors.size() == 1;
             ++steps) {
            node = nodes[node].successors.front();
        }
        const bool is_test = nodes[node].is_fork() && nodes[node].tests_loop && !nodes[node].looks_constant;
        return is_test && (machine_.operation(index).tests_own_result || !machine_.operation(comparison).sets_flags)
                   ? node
                   : no_node;
    }

    /// Clang places the jump of `do statement; while (test)` at the statement. This returns the test, or else no_node.
    [[nodiscard]] std::uint32_t do_loop_starting_at(const Place& place) const {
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

    /// The place of the condition that a jump or a select decides, given its own place. Its node is no_node if that is
    /// not a decision of the source.
    [[nodiscard]] Place decided_by(std::uint32_t index, Place own) const {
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
            own.node = is_fork(own) || (own.node != no_node && node_at(own)->has_macro) ? own.node : no_node;
            return own;
        }
        if (unit_.marks_statements || node_at(own)->decision == no_node || code_.steps[index].column == 0) {
            return own;
        }
        const bool is_near = comparison + 1 == index || !unit_.optimised;
        if (is_usable && is_near && compared.token != own.token &&
            node_at(compared)->decision == node_at(own)->decision && compared.token >= node_at(compared)->first &&
            compared.token < node_at(compared)->last) {
            own.node = compared.node;
            return own;
        }
        return as_placed_by_llvm(index, own);
    }

    /// LLVM puts the test of a condition at the operator after it, and that of the last one at the decision's start.
    [[nodiscard]] Place as_placed_by_llvm(std::uint32_t index, Place place) const {
        if (unit_.marks_statements || node_at(place)->decision == no_node || code_.steps[index].column == 0) {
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
    [[nodiscard]] bool stays_in_macro(std::uint32_t index) const {
        const FunctionCode::Step& step = code_.steps[index];
        return std::ranges::any_of(machine_.arcs_from(index), [&](const MachineGraph::Arc& arc) {
            const std::uint32_t next = arc.to != no_index ? machine_.next_anchor(arc.to) : no_index;
            return next != no_index && next > index && code_.steps[next].line == step.line &&
                   code_.steps[next].column != 0;
        });
    }

    /// On ARM, LLVM chains nested tests as `tst; cmpne; bne`, and the jump has the place of the last one. If that
    /// comparison never took effect, the jump only ever read the flags of an earlier one, and is no sign that its own
    /// place was reached.
    [[nodiscard]] Place place_that_ran(std::uint32_t index) const {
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

    void add_instruction(std::uint32_t index) {
        const Place place = place_that_ran(index);
        const bool is_users = code_.steps[index].exemption == Exemption::None;
        if (evidence_[place.copy].graph != nullptr) {
            add_own(index, is_users ? place : Place{place.copy});
        }
        for (std::uint32_t copy = place.copy; copy != 0; copy = parent_of(copy)) {
            CopyEvidence& parent = evidence_[parent_of(copy)];
            const std::uint32_t node = is_users ? evidence_[copy].call_node : no_node;
            if (!ran_ && (node == no_node || parent.nodes[node].has_code)) {
                break;
            }
            if (node != no_node) {
                add_row(parent, index, node);
                parent.nodes[node].has_inlined_code = true;
                parent.nodes[node].inlined_code_ran |= code_.steps[index].count != 0;
                if (machine_.is_anchor(index)) {
                    (machine_.is_call(index) ? parent.nodes[node].has_inlined_call
                                             : parent.nodes[node].has_inlined_branch) = true;
                }
            }
            if (ran_ && parent.graph != nullptr && machine_.is_anchor(index)) {
                parent.anchors.push_back({.index = index, .node = node, .is_call = machine_.is_call(index)});
            }
        }
        // A predicate is one decision for all the instructions that it guards.
        const Instruction& instruction = code_.instructions[index];
        has_predicate_ =
            (has_predicate_ || instruction.predicated) && !instruction.sets_flags && instruction.flow == Flow::Next;
    }

    void add_row(CopyEvidence& copy, std::uint32_t index, std::uint32_t node) {
        const Instruction& instruction = code_.instructions[index];
        if (instruction.opens_it_block) {
            return;
        }
        NodeEvidence& evidence = copy.nodes[node];
        if (unit_.optimised && stores_blend(machine_, copy, index, node)) {
            evidence.has_store = true;
            return;
        }
        const std::uint64_t count = code_.times_effective(index);
        const bool stores = instruction.writes.count != 0 && instruction.flow == Flow::Next;
        evidence.has_code = true;
        evidence.has_store |= stores;
        evidence.has_masked_off_store |= code_.steps[index].is_masked_off;
        evidence.max_count = std::max(evidence.max_count, count);
        evidence.has_unused_code |= code_.steps[index].count == 0;
        evidence.max_store_count = std::max(evidence.max_store_count, stores ? count : 0);
        evidence.max_predicated_count = std::max(evidence.max_predicated_count, instruction.predicated ? count : 0);
        if (count != 0 && instruction.flow == Flow::Call && machine_.is_anchor(index) && machine_.is_call(index)) {
            const auto arcs = machine_.arcs_from(index);
            evidence.max_call_count = std::max(evidence.max_call_count, count);
            evidence.may_not_return |= arcs.empty() || arcs.front().count < count;
        }
        if (ran_) {
            copy.rows.push_back({index, node});
        }
    }

    void add_own(std::uint32_t index, const Place& place) {
        CopyEvidence& copy = evidence_[place.copy];
        const Instruction& instruction = code_.instructions[index];
        const FunctionCode::Step& step = code_.steps[index];
        const bool is_users = step.exemption == Exemption::None;
        if (place.node != no_node) {
            add_row(copy, index, place.node);
            // GCC keeps a place with a nop where it leaves out a jump, such as that after the last arm of a `?:`.
            const bool only_jumps = (instruction.flow == Flow::Jump && !machine_.is_anchor(index)) ||
                                    (instruction.kind == InstructionClass::Nop && node_at(place)->outer != no_node);
            if (NodeEvidence& node = copy.nodes[place.node]; !only_jumps && !instruction.opens_it_block) {
                node.max_own_count = std::max(node.max_own_count, code_.times_effective(index));
                node.has_own_code = true;
                const FlowNode& written = *node_at(place);
                if (place.token >= written.first && place.token < written.last && !instruction.conditional) {
                    node.max_inside_count = std::max(node.max_inside_count, step.count);
                }
            }
        }
        const bool starts_predicate = instruction.predicated && !machine_.is_anchor(index) && !has_predicate_;
        if ((instruction.selects || starts_predicate) && is_users) {
            const Place decided = decided_by(index, place);
            if (decided.node != no_node) {
                copy.nodes[decided.node].has_select = true;
            }
            const bool is_stray = decided.node == no_node && place.node != no_node;
            (is_stray ? copy.stray_selects : copy.selects)
                .push_back({index, is_stray ? place.node : decided.node, instruction.selects ? step.held : step.passes,
                            instruction.selects ? step.failed : step.count - step.passes, is_in_macro(decided)});
        }
        if (machine_.is_anchor(index)) {
            copy.anchors.push_back(is_users ? own_anchor(index, place) : CopyEvidence::Anchor{index});
        }
    }

    /// Optimisers turn loops and assignments into calls of `memcpy` and its kin, which then stand for no one statement.
    /// A static glibc calls those through stubs without names.
    [[nodiscard]] bool is_unwritten_memory_call(std::uint32_t index, const Place& place) const {
        const auto handles_memory = [](std::string_view name) {
            return name.starts_with("mem") || name.starts_with("__aeabi_mem") || name == "strlen";
        };
        const Instruction& instruction = code_.instructions[index];
        const std::string_view callee = machine_.callee(index);
        const FlowNode* node = node_at(place);
        return instruction.flow == Flow::Call && instruction.target && (callee.empty() || handles_memory(callee)) &&
               (node == nullptr || node->callees.empty());
    }

    /// Go calls its run-time library for failed checks, write barriers and growing slices, each only when it has to.
    [[nodiscard]] bool is_go_runtime_call(std::uint32_t index) const {
        const std::optional<std::uint64_t> target = code_.instructions[index].target;
        const std::string_view symbol =
            unit_.language == Language::Go && target ? code_.layout->callee_at(*target) : "";
        return (symbol.starts_with("runtime.") && symbol != "runtime.gopanic") || symbol.starts_with("gcWriteBarrier");
    }

    /// GCC gives the call of the part that it split off a function the line of whatever comes before it.
    [[nodiscard]] bool calls_split_part(std::uint32_t index, std::uint32_t copy) const {
        const std::optional<std::uint64_t> target = code_.instructions[index].target;
        return unit_.marks_statements && unit_.optimised && target &&
               code_.layout->callee_at(*target).find(".part.") != std::string_view::npos &&
               machine_.callee(index) == sources_[copy].name;
    }

    CopyEvidence::Anchor own_anchor(std::uint32_t index, Place place) {
        const FunctionCode::Step& step = code_.steps[index];
        const Instruction& instruction = code_.instructions[index];
        CopyEvidence::Anchor anchor{.index = index, .own = true, .is_call = machine_.is_call(index)};
        if (!anchor.is_call) {
            const bool only_returns = instruction.flow == Flow::Return && !instruction.conditional;
            const std::uint32_t written_in = place.node;
            place = only_returns ? Place{place.copy} : instruction.conditional ? decided_by(index, place) : place;
            if (instruction.conditional && written_in != no_node && place.node == no_node) {
                evidence_[place.copy].nodes[written_in].has_hidden_branch = true;
            }
        }
        if (anchor.is_call && ran_ &&
            (is_go_runtime_call(index) || (unit_.optimised && is_unwritten_memory_call(index, place)))) {
            return {.index = index};
        }
        if (anchor.is_call && ran_ && calls_split_part(index, place.copy)) {
            anchor.node = CopyEvidence::split_part_call;
            return anchor;
        }
        anchor.node = place.node;
        anchor.in_macro = is_in_macro(place);
        if (place.node != no_node) {
            NodeEvidence& node = evidence_[place.copy].nodes[place.node];
            node.has_call |= anchor.is_call;
            node.has_branch |= !anchor.is_call;
            node.never_returns |= anchor.is_call && instruction.flow == Flow::Call && !step.falls_through;
        } else if (anchor.is_call && unit_.optimised && step.line == 0) {
            anchor.node = CopyEvidence::any_call;
        } else if (anchor.is_call && unit_.optimised && unit_.marks_statements && place.token == no_token &&
                   step.line == sources_[place.copy].line) {
            anchor.node = CopyEvidence::split_part_call;
        }
        return anchor;
    }

    void add_mark(const Statement& statement) {
        Place place =
            place_in(evidence_[finder_.copy_of(statement)].holder, statement.file, statement.line, statement.column);
        if (place.node == no_node) {
            return;
        }
        CopyEvidence& copy = evidence_[place.copy];
        // The mark of a loop's test is at its outermost operator.
        if (const std::uint32_t decision = node_at(place)->decision; decision != no_node && !is_in_macro(place)) {
            place.node = copy.graph->decisions[decision].conditions.front();
        }
        NodeEvidence& node = copy.nodes[place.node];
        node.has_mark = true;
        node.max_mark_count = std::max(node.max_mark_count, code_.steps[statement.index].count);
        if (ran_) {
            copy.rows.push_back({statement.index, place.node, true});
        }
    }

    /// Keeps the search for a comparison from making a long block quadratic.
    static constexpr std::uint32_t longest_look_back = 16;

    const MachineGraph& machine_;
    const FunctionCode& code_;
    const std::vector<FunctionCopy>& copies_;
    const DebugUnit& unit_;
    const CopyFinder& finder_;
    std::span<const CopySource> sources_;
    std::vector<CopyEvidence> evidence_;
    bool ran_;
    bool has_predicate_ = false; ///< Whether an instruction has been predicated since the flags were last set.
};

} // namespace

const CopyEvidence::Anchor* CopyEvidence::anchor_at(std::uint32_t index) const {
    const auto found = std::ranges::lower_bound(anchors, index, {}, &Anchor::index);
    return found != anchors.end() && found->index == index ? &*found : nullptr;
}

std::uint32_t CopyEvidence::guard_of(std::uint32_t node) const {
    constexpr int longest_walk = 32;
    for (int length = 0; length < longest_walk && graph->nodes[node].predecessors.size() == 1; ++length) {
        node = graph->nodes[node].predecessors.front();
        if (graph->nodes[node].is_fork()) {
            return node;
        }
    }
    return no_node;
}

std::vector<CopyEvidence> gather_evidence(const MachineGraph& machine, const CompiledFunction& compiled,
                                          const DebugUnit& unit, const CopyFinder& finder,
                                          std::span<const CopySource> sources, std::span<const Statement> statements) {
    return EvidenceGatherer(machine, compiled, unit, finder, sources).gather(statements);
}

} // namespace emucov
