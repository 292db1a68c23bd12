#include "report/verdicts/machine_graph.hpp"

#include <algorithm>

namespace emucov {
namespace {

constexpr std::uint32_t not_yet_known = no_index - 1;

const FunctionCode::Table* table_at(const FunctionCode& code, std::uint32_t index) {
    const auto table = std::ranges::lower_bound(code.tables, index, {}, &FunctionCode::Table::jump);
    return table != code.tables.end() && table->jump == index ? &*table : nullptr;
}

} // namespace

MachineGraph::MachineGraph(const FunctionCode& function, std::uint32_t entry)
    : code(function), next_anchor_(code.size(), not_yet_known), predecessors_(code.size()) {
    std::vector<std::uint64_t> jumped_to(code.size());
    for (const Jump& jump : code.jumps) {
        jumped_to[jump.to] += jump.taken;
    }
    for (std::uint32_t index = 0; index < code.size(); ++index) {
        const Instruction& instruction = code.instructions[index];
        const bool is_predicated_call = instruction.flow == Flow::Call && instruction.predicated;
        const bool is_plain_jump = !instruction.conditional && code.steps[index].target != no_index;
        if (instruction.flow != Flow::Next && !is_predicated_call && !is_plain_jump) {
            next_anchor_[index] = index;
            add_edges(index, jumped_to);
        } else if (next(index) != no_index) {
            ++predecessors_[next(index)];
        }
    }
    find_next_anchors();
    for (const Edge& edge : edges_) {
        if (edge.to != no_index) {
            ++predecessors_[edge.to];
        }
        if (edge.to != no_index && edge.count != 0) {
            arrivals_.push_back(edge);
        }
    }
    if (entry != no_index) {
        ++predecessors_[entry];
        if (code.steps[entry].count > jumped_to[entry]) {
            arrivals_.push_back({no_index, entry, code.steps[entry].count - jumped_to[entry]});
        }
    }
    std::ranges::stable_sort(arrivals_, {}, [this](const Edge& edge) { return next_anchor_[edge.to]; });
}

bool MachineGraph::is_call(std::uint32_t index) const {
    const Instruction& instruction = code.instructions[index];
    if (instruction.flow == Flow::Next || instruction.flow == Flow::Return || code.steps[index].target != no_index ||
        table_at(code, index) != nullptr) {
        return false;
    }
    return instruction.flow == Flow::Call ||
           (!instruction.conditional && std::ranges::equal_range(code.jumps, index, {}, &Jump::from).empty());
}

std::uint32_t MachineGraph::next(std::uint32_t index) const {
    const FunctionCode::Step& step = code.steps[index];
    if (step.target != no_index && !code.instructions[index].conditional) {
        return step.target;
    }
    return step.falls_through ? index + 1 : no_index;
}

void MachineGraph::add_edges(std::uint32_t index, const std::vector<std::uint64_t>& jumped_to) {
    const Instruction& instruction = code.instructions[index];
    const FunctionCode::Step& step = code.steps[index];
    const auto recorded = std::ranges::equal_range(code.jumps, index, {}, &Jump::from);
    // Returns are not recorded, so their share of an instruction's count is what came to it in no other way.
    const auto returns_to = [&](std::uint32_t to, std::uint64_t fallen) {
        const std::uint64_t count = code.steps[to].count;
        return std::min(step.count, count - std::min(count, jumped_to[to] + fallen));
    };
    if (const FunctionCode::Table* table = table_at(code, index)) {
        const std::size_t first = edges_.size();
        for (const std::uint32_t target : table->targets) {
            // Thumb-1 dispatches by returning from a helper.
            const bool by_helper = instruction.flow == Flow::Call;
            edges_.push_back({index, target, by_helper ? returns_to(target, code.fallen_into(target)) : 0});
        }
        for (const Jump& jump : recorded) {
            edges_[first + (std::ranges::lower_bound(table->targets, jump.to) - table->targets.begin())].count +=
                jump.taken;
        }
    } else if (instruction.flow == Flow::Call) {
        if (step.falls_through) {
            edges_.push_back({index, index + 1, returns_to(index + 1, 0)});
        }
    } else if (step.target == no_index && !recorded.empty()) {
        for (const Jump& jump : recorded) {
            edges_.push_back({index, jump.to, jump.taken});
        }
    } else {
        edges_.push_back({index, step.target, step.taken});
    }
    if (instruction.conditional && step.falls_through) {
        edges_.push_back({index, index + 1, step.count - step.taken});
    }
}

void MachineGraph::find_next_anchors() {
    std::vector<std::uint32_t> path;
    for (std::uint32_t start = 0; start < code.size(); ++start) {
        std::uint32_t index = start;
        // Marking the path as it grows ends the walk in a loop that has no anchor.
        for (; index != no_index && next_anchor_[index] == not_yet_known; index = next(index)) {
            next_anchor_[index] = no_index;
            path.push_back(index);
        }
        const std::uint32_t anchor = index != no_index ? next_anchor_[index] : no_index;
        for (const std::uint32_t passed : path) {
            next_anchor_[passed] = anchor;
        }
        path.clear();
    }
}

std::span<const MachineGraph::Edge> MachineGraph::edges_from(std::uint32_t anchor) const {
    return std::ranges::equal_range(edges_, anchor, {}, &Edge::from);
}

std::span<const MachineGraph::Edge> MachineGraph::arrivals_at(std::uint32_t anchor) const {
    return std::ranges::equal_range(arrivals_, anchor, {}, [this](const Edge& edge) { return next_anchor_[edge.to]; });
}

} // namespace emucov
