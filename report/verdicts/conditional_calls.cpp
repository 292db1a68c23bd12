// LLVM compiles `if (ready) return send();` to one conditional jump to `send`, with the line of the test. The statement
// then has no instruction, and only the name of the callee shows that the jump stands for it.

#include "report/verdicts/conditional_calls.hpp"

#include <algorithm>

namespace emucov {
namespace {

/// The statement that calls a function without having a call of its own, on the straight way from an outcome.
std::uint32_t caller_after(const CopyEvidence& copy, std::uint32_t outcome, std::string_view callee) {
    constexpr int longest_walk = 16;
    std::uint32_t node = outcome;
    for (int length = 0; length < longest_walk && copy.graph->nodes[node].successors.size() == 1; ++length) {
        if (copy.nodes[node].has_call) {
            break;
        }
        if (std::ranges::count(copy.graph->nodes[node].callees, callee) != 0) {
            return node;
        }
        node = copy.graph->nodes[node].successors.front();
    }
    return no_node;
}

} // namespace

void place_conditional_calls(const MachineGraph& machine, CopyEvidence& copy) {
    for (CopyEvidence::Anchor& jump : copy.anchors) {
        const Instruction& instruction = machine.code.instructions[jump.index];
        const FunctionCode::Step& step = machine.code.steps[jump.index];
        if (!jump.own || !instruction.conditional || instruction.flow != Flow::Jump || !instruction.target ||
            step.target != no_index || jump.node >= copy.nodes.size() ||
            copy.graph->nodes[jump.node].kind != FlowNode::Kind::Condition) {
            continue;
        }
        const std::vector<std::uint32_t>& outcomes = copy.graph->nodes[jump.node].successors;
        const std::uint32_t if_true = caller_after(copy, outcomes[0], machine.callee(jump.index));
        const std::uint32_t if_false = caller_after(copy, outcomes[1], machine.callee(jump.index));
        if ((if_true == no_node) == (if_false == no_node)) {
            continue;
        }
        jump.polarity = if_true != no_node;
        NodeEvidence& caller = copy.nodes[std::min(if_true, if_false)];
        caller.has_code = true;
        caller.has_unused_code |= step.taken == 0;
        caller.max_count = std::max(caller.max_count, step.taken);
    }
}

} // namespace emucov
