// Lays machine code over the source: each instruction goes to the node that is written at its line and column, in the
// copy of the function that DWARF puts it in. For the functions that this copy was inlined into, it goes to the node
// that makes the call.

#include "report/verdicts/evidence.hpp"

#include "report/model/layout.hpp"
#include "report/verdicts/places.hpp"
#include "report/verdicts/refinement.hpp"
#include "report/verdicts/runtime_checks.hpp"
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
          sources_(sources), evidence_(copies_.size()), places_(machine, compiled, unit, finder, sources, evidence_),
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
            if (copy.graph != nullptr && ran_ &&
                !(copy.anchors.empty() && copy.selects.empty() && code_.checks.empty())) {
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
        evidence.language = unit_.language;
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
                places_.place_in(places_.parent_of(index), sources_[index].call_file, copy.call_line, copy.call_column)
                    .node;
        }
        if (evidence.call_node != no_node) {
            evidence_[places_.parent_of(index)].nodes[evidence.call_node].has_inlined = true;
        }
    }

    void add_instruction(std::uint32_t index) {
        const Place place = places_.place_that_ran(index);
        const bool is_users = code_.steps[index].exemption == Exemption::None;
        if (evidence_[place.copy].graph != nullptr) {
            add_own(index, is_users ? place : Place{place.copy});
        }
        for (std::uint32_t copy = place.copy; copy != 0; copy = places_.parent_of(copy)) {
            CopyEvidence& parent = evidence_[places_.parent_of(copy)];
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
            const bool only_jumps =
                (instruction.flow == Flow::Jump && !machine_.is_anchor(index)) ||
                (instruction.kind == InstructionClass::Nop && places_.node_at(place)->outer != no_node);
            if (NodeEvidence& node = copy.nodes[place.node]; !only_jumps && !instruction.opens_it_block) {
                node.max_own_count = std::max(node.max_own_count, code_.times_effective(index));
                node.has_own_code = true;
                const FlowNode& written = *places_.node_at(place);
                if (place.token >= written.first && place.token < written.last && !instruction.conditional) {
                    node.max_inside_count = std::max(node.max_inside_count, step.count);
                    // LLVM takes the line off a load that it makes on speculation.
                    node.has_guarded_load |= (instruction.predicated || !unit_.marks_statements) &&
                                             instruction.reads.count != 0 && code_.times_effective(index) != 0;
                }
            }
        }
        const bool starts_predicate = instruction.predicated && !machine_.is_anchor(index) && !has_predicate_;
        if ((instruction.selects || starts_predicate) && is_users && !is_check(index)) {
            const Place decided = places_.decided_by(index, place);
            if (decided.node != no_node) {
                copy.nodes[decided.node].has_select = true;
            }
            const bool is_stray = decided.node == no_node && place.node != no_node;
            (is_stray ? copy.stray_selects : copy.selects)
                .push_back({index, is_stray ? place.node : decided.node, instruction.selects ? step.held : step.passes,
                            instruction.selects ? step.failed : step.count - step.passes,
                            places_.is_in_macro(decided)});
        }
        if (machine_.is_anchor(index)) {
            copy.anchors.push_back(is_users ? own_anchor(index, place) : CopyEvidence::Anchor{index});
        }
    }

    [[nodiscard]] bool has_checks() const { return unit_.language == Language::Rust || unit_.language == Language::Go; }
    [[nodiscard]] bool is_check(std::uint32_t index) const { return has_checks() && is_part_of_check(machine_, index); }

    /// Optimisers turn loops and assignments into calls of `memcpy` and its kin, which then stand for no one statement.
    /// A static glibc calls those through stubs without names.
    [[nodiscard]] bool is_unwritten_memory_call(std::uint32_t index, const Place& place) const {
        const auto handles_memory = [](std::string_view name) {
            return name.starts_with("mem") || name.starts_with("__aeabi_mem") || name == "strlen";
        };
        const Instruction& instruction = code_.instructions[index];
        const std::string_view callee = machine_.callee(index);
        const FlowNode* node = places_.node_at(place);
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
            place = only_returns || is_check(index) ? Place{place.copy}
                    : instruction.conditional       ? places_.decided_by(index, place)
                                                    : place;
            anchor.written_in = instruction.conditional ? written_in : no_node;
            if (instruction.conditional && written_in != no_node && place.node == no_node) {
                evidence_[place.copy].nodes[written_in].has_hidden_branch = true;
            }
        }
        // A statement that can panic is not one that always makes a call.
        if (anchor.is_call && has_checks() && fails_check(machine_, index)) {
            anchor.node = step.count != 0 ? place.node : no_node;
            return anchor;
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
        anchor.in_macro = places_.is_in_macro(place);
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
        Place place = places_.place_in(evidence_[finder_.copy_of(statement)].holder, statement.file, statement.line,
                                       statement.column);
        if (place.node == no_node) {
            return;
        }
        CopyEvidence& copy = evidence_[place.copy];
        // The mark of a loop's test is at its outermost operator.
        if (const std::uint32_t decision = places_.node_at(place)->decision;
            decision != no_node && !places_.is_in_macro(place)) {
            place.node = copy.graph->decisions[decision].conditions.front();
        }
        NodeEvidence& node = copy.nodes[place.node];
        node.has_mark = true;
        node.max_mark_count = std::max(node.max_mark_count, code_.steps[statement.index].count);
        if (ran_) {
            copy.rows.push_back({statement.index, place.node, true});
        }
    }

    const MachineGraph& machine_;
    const FunctionCode& code_;
    const std::vector<FunctionCopy>& copies_;
    const DebugUnit& unit_;
    const CopyFinder& finder_;
    std::span<const CopySource> sources_;
    std::vector<CopyEvidence> evidence_;
    Placer places_;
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
