#include "report/verdicts/borrowed_anchors.hpp"

#include <algorithm>
#include <map>

namespace emucov {
namespace {

class Borrower {
public:
    Borrower(const MachineGraph& machine, CopyEvidence& copy) : machine_(machine), copy_(copy) {
        for (std::uint32_t node = 0; node < copy.nodes.size(); ++node) {
            for (const std::string_view name : copy.graph->nodes[node].callees) {
                if (!copy.nodes[node].has_call && !copy.nodes[node].has_inlined) {
                    const auto [known, is_new] = uncalled_.try_emplace(name, node);
                    known->second = known->second == node ? node : CopyEvidence::any_call;
                }
            }
        }
    }

    void run() {
        std::vector<Anchor> pending = copy_.anchors;
        std::map<std::uint32_t, Anchor> found;
        while (!pending.empty()) {
            const Anchor from = pending.back();
            pending.pop_back();
            for (const MachineGraph::Arc& arc : machine_.arcs_from(from.index)) {
                const std::uint32_t index =
                    arc.count != 0 && arc.to != no_index ? machine_.next_anchor(arc.to) : no_index;
                if (index == no_index || copy_.anchor_at(index) != nullptr || found.contains(index)) {
                    continue;
                }
                if (const std::optional<Anchor> anchor = borrow(from, index)) {
                    pending.push_back(found.emplace(index, *anchor).first->second);
                }
            }
        }
        for (const auto& [index, anchor] : found) {
            copy_.anchors.push_back(anchor);
        }
        std::ranges::sort(copy_.anchors, {}, &Anchor::index);
    }

private:
    using Anchor = CopyEvidence::Anchor;

    [[nodiscard]] std::optional<Anchor> borrow(const Anchor& from, std::uint32_t index) const {
        // A call that the copy names but does not have has been merged with another, or else it is dead.
        if (machine_.is_call(index)) {
            const auto named = uncalled_.empty() ? uncalled_.end() : uncalled_.find(machine_.callee(index));
            if (named == uncalled_.end()) {
                return std::nullopt;
            }
            return Anchor{.index = index, .node = named->second, .own = true, .is_call = true, .is_borrowed = true};
        }
        if (from.is_borrowed && from.is_call && from.node < copy_.nodes.size() &&
            copy_.graph->nodes[from.node].kind == FlowNode::Kind::Condition && !copy_.nodes[from.node].has_branch &&
            machine_.code.instructions[index].conditional) {
            return Anchor{.index = index, .node = from.node, .own = true, .is_borrowed = true};
        }
        // LLVM may leave a jump in the middle of a copy with no line, and so outside the copy.
        return machine_.code.steps[index].line == 0 && leads_back(index, 3) && comes_from_copy(index, from.index)
                   ? std::optional(Anchor{.index = index, .own = true})
                   : std::nullopt;
    }

    [[nodiscard]] bool comes_from_copy(std::uint32_t index, std::uint32_t known) const {
        return std::ranges::all_of(machine_.arrivals_at(index), [&](const MachineGraph::Arc& arc) {
            return arc.from == known || arc.from == index || copy_.anchor_at(arc.from) != nullptr;
        });
    }

    [[nodiscard]] bool leads_back(std::uint32_t index, int depth) const {
        return std::ranges::any_of(machine_.arcs_from(index), [&](const MachineGraph::Arc& arc) {
            const std::uint32_t next = arc.to != no_index ? machine_.next_anchor(arc.to) : no_index;
            return next != no_index && (copy_.anchor_at(next) != nullptr ||
                                        (depth != 0 && machine_.code.steps[next].line == 0 &&
                                         machine_.table_at(next) == nullptr && leads_back(next, depth - 1)));
        });
    }

    const MachineGraph& machine_;
    CopyEvidence& copy_;
    std::map<std::string_view, std::uint32_t> uncalled_; ///< The node that names each; any_call if several do.
};

} // namespace

void borrow_anchors(const MachineGraph& machine, CopyEvidence& copy) {
    Borrower(machine, copy).run();
}

} // namespace emucov
