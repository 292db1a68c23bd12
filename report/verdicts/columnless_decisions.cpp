// Go records no columns, so all the jumps of `a && b || c` seem to test `a`. Their shape can still tell them apart. One
// outcome of each condition leads to the next condition, so the jumps form a chain, and each jump must lead to the same
// later jumps as its condition does to later conditions.
//
// If they do not, the compiler has merged tests, or has computed `a && b` as a value and tested that. The decision is
// then read as one that was merged (merged_decisions.cpp).

#include "report/verdicts/columnless_decisions.hpp"

#include "report/verdicts/runtime_checks.hpp"

#include <algorithm>
#include <map>

namespace emucov {
namespace {

using Anchor = CopyEvidence::Anchor;

constexpr std::size_t most_conditions = 32;
constexpr int longest_walk = 64;

class Matcher {
public:
    Matcher(const MachineGraph& machine, CopyEvidence& copy, const FlowDecision& decision, std::vector<Anchor*> anchors)
        : machine_(machine), copy_(copy), conditions_(decision.conditions), anchors_(std::move(anchors)) {}

    bool place() {
        std::vector<Anchor*> chain;
        std::ranges::copy_if(anchors_, std::back_inserter(chain), [](const Anchor* each) { return !each->is_call; });
        if (chain.size() != conditions_.size() || chain.size() > most_conditions || !sort_into_chain(chain)) {
            return false;
        }
        for (std::size_t position = 0; position < chain.size(); ++position) {
            std::vector<std::size_t> later;
            for (const Anchor* next : jumps_after(*chain[position])) {
                if (const std::size_t found = std::ranges::find(chain, next) - chain.begin(); found > position) {
                    later.push_back(found);
                }
            }
            std::ranges::sort(later);
            if (later != conditions_after(position)) {
                return false;
            }
        }
        assign(chain);
        return true;
    }

private:
    /// The decision's next jump from an instruction, past its calls and any checks; null if control leaves it first.
    [[nodiscard]] Anchor* jump_from(std::uint32_t index) const {
        for (int length = 0; length < longest_walk && index != no_index; ++length) {
            index = machine_.next_anchor(index);
            const auto own = std::ranges::lower_bound(anchors_, index, {}, &Anchor::index);
            const bool is_own = own != anchors_.end() && (*own)->index == index;
            if (is_own && !(*own)->is_call) {
                return *own;
            }
            if (index == no_index || (!is_own && !is_part_of_check(machine_, index))) {
                break;
            }
            const std::span<const MachineGraph::Arc> arcs = machine_.arcs_from(index);
            const auto onward = std::ranges::find_if(arcs, [&](const MachineGraph::Arc& arc) {
                return arc.to != no_index && !fails_check(machine_, machine_.next_anchor(arc.to));
            });
            index = onward != arcs.end() ? onward->to : no_index;
        }
        return nullptr;
    }

    [[nodiscard]] std::vector<Anchor*> jumps_after(const Anchor& jump) const {
        std::vector<Anchor*> jumps;
        for (const MachineGraph::Arc& arc : machine_.arcs_from(jump.index)) {
            if (Anchor* next = jump_from(arc.to)) {
                jumps.push_back(next);
            }
        }
        return jumps;
    }

    /// The positions of the later conditions that a condition's outcomes lead straight to.
    [[nodiscard]] std::vector<std::size_t> conditions_after(std::size_t position) const {
        const std::vector<FlowNode>& nodes = copy_.graph->nodes;
        std::vector<std::size_t> later;
        for (std::uint32_t node : nodes[conditions_[position]].successors) {
            for (int length = 0; length < longest_walk && !nodes[node].has_text() && !nodes[node].successors.empty();
                 ++length) {
                node = nodes[node].successors.front();
            }
            const std::size_t found = std::ranges::find(conditions_, node) - conditions_.begin();
            if (found > position && found != conditions_.size()) {
                later.push_back(found);
            }
        }
        std::ranges::sort(later);
        return later;
    }

    /// Each jump comes after all those that lead to it.
    [[nodiscard]] bool sort_into_chain(std::vector<Anchor*>& jumps) const {
        for (auto rest = jumps.begin(); rest != jumps.end(); ++rest) {
            std::vector<Anchor*> led_to;
            for (auto each = rest; each != jumps.end(); ++each) {
                std::ranges::copy(jumps_after(**each), std::back_inserter(led_to));
            }
            const auto first = std::find_if(rest, jumps.end(),
                                            [&](const Anchor* each) { return std::ranges::count(led_to, each) == 0; });
            if (first == jumps.end()) {
                return false;
            }
            std::iter_swap(rest, first);
        }
        return true;
    }

    /// A call belongs to the condition whose jump follows it.
    void assign(const std::vector<Anchor*>& chain) {
        for (std::size_t position = 0; position < chain.size(); ++position) {
            chain[position]->node = conditions_[position];
            NodeEvidence& seen = copy_.nodes[conditions_[position]];
            seen.has_branch = seen.has_code = true;
            seen.has_call = false;
            seen.max_call_count = 0;
            seen.max_count = machine_.code.steps[chain[position]->index].count;
        }
        for (Anchor* call : anchors_) {
            if (const Anchor* jump = call->is_call ? jump_from(call->index) : nullptr) {
                call->node = jump->node;
                NodeEvidence& seen = copy_.nodes[jump->node];
                seen.has_call = true;
                seen.max_call_count = std::max(seen.max_call_count, machine_.code.steps[call->index].count);
            }
        }
    }

    const MachineGraph& machine_;
    CopyEvidence& copy_;
    const std::vector<std::uint32_t>& conditions_;
    std::vector<Anchor*> anchors_; ///< Those of the decision, by index.
};

void mark_as_merged(const FlowDecision& decision, CopyEvidence& copy) {
    for (const std::uint32_t node : decision.conditions) {
        NodeEvidence& seen = copy.nodes[node];
        seen.shares_place = true;
        seen.has_code |= !copy.graph->nodes[node].looks_constant;
        seen.max_count = std::max(seen.max_count, copy.nodes[decision.conditions.front()].max_count);
        seen.needs_code = false;
    }
}

} // namespace

void place_jumps_without_columns(const MachineGraph& machine, CopyEvidence& copy) {
    const FlowGraph& graph = *copy.graph;
    const auto has_column = [&](const Anchor& each) { return each.own && machine.code.steps[each.index].column != 0; };
    if (std::ranges::any_of(copy.anchors, has_column)) {
        return;
    }
    std::map<std::uint32_t, std::vector<Anchor*>> anchors; // By decision.
    for (Anchor& anchor : copy.anchors) {
        if (anchor.node < graph.nodes.size() && graph.nodes[anchor.node].decision != no_node) {
            anchors[graph.nodes[anchor.node].decision].push_back(&anchor);
        }
    }
    const auto line_of = [&](std::uint32_t node) { return graph.line_of(node); };
    const auto has_select = [&](std::uint32_t node) { return copy.nodes[node].has_select; };
    for (auto& [index, own] : anchors) {
        const FlowDecision& decision = graph.decisions[index];
        const std::vector<std::uint32_t>& all = decision.conditions;
        const bool is_plain = std::ranges::all_of(own, &Anchor::own) && std::ranges::none_of(all, has_select);
        if (std::ranges::adjacent_find(all, {}, line_of) != all.end() &&
            !(is_plain && Matcher(machine, copy, decision, std::move(own)).place())) {
            mark_as_merged(decision, copy);
        }
    }
    std::erase_if(copy.selects, [&](const CopyEvidence::Select& select) {
        return select.node != no_node && copy.nodes[select.node].shares_place;
    });
}

} // namespace emucov
