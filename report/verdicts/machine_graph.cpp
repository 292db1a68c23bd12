#include "report/verdicts/machine_graph.hpp"

#include "loader/demangle.hpp"
#include "report/model/layout.hpp"

#include <algorithm>

namespace emucov {
namespace {

constexpr std::uint32_t not_yet_known = no_index - 1;

/// The last part of a qualified name, without its template arguments and ABI tags.
std::string unqualified(std::string_view name) {
    std::string result;
    int depth = 0;
    for (const char character : name) {
        depth += character == '<' || character == '[' ? 1 : 0;
        if (depth == 0) {
            character == ':' ? result.clear() : result.push_back(character);
        }
        depth -= depth != 0 && (character == '>' || character == ']') ? 1 : 0;
    }
    return result;
}

} // namespace

MachineGraph::MachineGraph(const FunctionCode& function, std::uint32_t entry, bool is_optimised)
    : code(function), optimised(is_optimised), next_anchor_(code.size(), not_yet_known), predecessors_(code.size()),
      latches_(code.size()) {
    std::vector<std::uint64_t> jumped_to(code.size());
    for (const Jump& jump : code.jumps) {
        jumped_to[jump.to] += jump.taken;
    }
    for (std::uint32_t index = 0; index < code.size(); ++index) {
        const Instruction& instruction = code.instructions[index];
        const bool is_movable_call =
            instruction.flow == Flow::Call && (instruction.predicated || code.steps[index].calls_arithmetic);
        const bool is_plain_jump = !instruction.conditional && code.steps[index].target != no_index;
        if (instruction.flow != Flow::Next && !is_movable_call && !is_plain_jump) {
            next_anchor_[index] = index;
            add_arcs(index, jumped_to);
        } else if (next(index) != no_index) {
            ++predecessors_[next(index)];
        }
    }
    find_next_anchors();
    for (const Arc& arc : arcs_) {
        if (arc.to != no_index) {
            ++predecessors_[arc.to];
            latches_[arc.to] +=
                arc.to <= arc.from && code.instructions[arc.from].conditional && next_anchor_[arc.to] == arc.from ? 1
                                                                                                                  : 0;
        }
        if (arc.to != no_index && arc.count != 0) {
            arrivals_.push_back(arc);
        }
    }
    if (entry != no_index) {
        ++predecessors_[entry];
        if (code.steps[entry].count > jumped_to[entry]) {
            arrivals_.push_back({no_index, entry, code.steps[entry].count - jumped_to[entry]});
        }
    }
    std::ranges::stable_sort(arrivals_, {}, [this](const Arc& arc) { return next_anchor_[arc.to]; });
}

bool MachineGraph::is_call(std::uint32_t index) const {
    const Instruction& instruction = code.instructions[index];
    if (instruction.flow == Flow::Next || instruction.flow == Flow::Return || code.steps[index].target != no_index ||
        table_at(index) != nullptr) {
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

std::vector<std::uint32_t> MachineGraph::came_from(std::uint32_t index) const {
    if (jumps_.empty()) {
        for (const Jump& jump : code.jumps) {
            jumps_.emplace_back(jump.to, jump.from);
        }
        for (std::uint32_t from = 0; from < code.size(); ++from) {
            if (const std::uint32_t to = code.steps[from].target; to != no_index && code.steps[to].count == 0) {
                jumps_.emplace_back(to, from);
            }
        }
        jumps_.emplace_back(no_index, no_index);
        std::ranges::sort(jumps_);
    }
    std::vector<std::uint32_t> sources;
    for (auto jump = std::ranges::lower_bound(jumps_, std::pair(index, 0U)); jump->first == index; ++jump) {
        sources.push_back(jump->second);
    }
    if (index != 0 && code.steps[index - 1].falls_through &&
        (code.steps[index].count == 0 || code.fallen_into(index) != 0)) {
        sources.push_back(index - 1);
    }
    return sources;
}

std::uint32_t MachineGraph::landing(std::uint32_t index) const {
    constexpr int longest_chain = 16;
    for (int length = 0; length < longest_chain && index != no_index && !is_anchor(index); ++length) {
        const Instruction& instruction = code.instructions[index];
        if (instruction.flow != Flow::Jump && instruction.kind != InstructionClass::Nop) {
            break;
        }
        index = next(index);
    }
    return index;
}

std::uint32_t MachineGraph::comparison_in_force(std::uint32_t jump) const {
    constexpr std::uint32_t longest_look_back = 16;
    if (!code.instructions[jump].conditional || code.steps[jump].count == 0) {
        return no_index;
    }
    bool has_skipped_one = false;
    for (std::uint32_t at = jump; jump - at < longest_look_back && is_only_fallen_into(at) && !is_anchor(at - 1);) {
        if (!code.instructions[--at].sets_flags) {
            continue;
        }
        if (code.times_effective(at) != 0) {
            return has_skipped_one && !operation(jump).tests_own_result ? at : no_index;
        }
        has_skipped_one = true;
    }
    return no_index;
}

const FunctionCode::Table* MachineGraph::table_at(std::uint32_t index) const {
    const auto table = std::ranges::lower_bound(code.tables, index, {}, &FunctionCode::Table::jump);
    return table != code.tables.end() && table->jump == index ? &*table : nullptr;
}

const lifted::Operation& MachineGraph::operation(std::uint32_t index) const {
    const auto [known, is_new] = operations_.try_emplace(index);
    if (is_new) {
        known->second = code.layout->lift(code, index);
    }
    return known->second;
}

std::string_view MachineGraph::symbol_called(std::uint32_t index) const {
    const std::optional<std::uint64_t> target = code.instructions[index].target;
    return target ? code.layout->callee_at(*target) : code.layout->callee_through_got(code, index);
}

std::string_view MachineGraph::callee(std::uint32_t index) const {
    const auto [known, is_new] = callees_.try_emplace(index);
    if (is_new) {
        const std::string_view symbol = symbol_called(index);
        // Go qualifies a name by its package and receiver, with dots. In other languages a dot starts a clone's suffix.
        const bool is_from_go = symbol.find_first_of("/(") != std::string_view::npos || symbol.starts_with("main.");
        known->second = is_from_go ? std::string(symbol.substr(symbol.rfind('.') + 1))
                                   : unqualified(demangle_name_only(original_symbol(symbol)));
    }
    return known->second;
}

void MachineGraph::add_arcs(std::uint32_t index, const std::vector<std::uint64_t>& jumped_to) {
    const Instruction& instruction = code.instructions[index];
    const FunctionCode::Step& step = code.steps[index];
    const auto recorded = std::ranges::equal_range(code.jumps, index, {}, &Jump::from);
    // Returns are not recorded, so their share of an instruction's count is what came to it in no other way.
    const auto returns_to = [&](std::uint32_t to, std::uint64_t fallen) {
        const std::uint64_t count = code.steps[to].count;
        return std::min(step.count, count - std::min(count, jumped_to[to] + fallen));
    };
    if (const FunctionCode::Table* table = table_at(index)) {
        const std::size_t first = arcs_.size();
        for (const std::uint32_t target : table->targets) {
            // Thumb-1 dispatches by returning from a helper.
            const bool by_helper = instruction.flow == Flow::Call;
            arcs_.push_back({index, target, by_helper ? returns_to(target, code.fallen_into(target)) : 0});
        }
        for (const Jump& jump : recorded) {
            arcs_[first + (std::ranges::lower_bound(table->targets, jump.to) - table->targets.begin())].count +=
                jump.taken;
        }
    } else if (instruction.flow == Flow::Call) {
        if (step.falls_through) {
            arcs_.push_back({index, index + 1, returns_to(index + 1, 0)});
        }
    } else if (step.target == no_index && !recorded.empty()) {
        for (const Jump& jump : recorded) {
            arcs_.push_back({index, jump.to, jump.taken});
        }
    } else {
        arcs_.push_back({index, step.target, step.taken});
    }
    if (instruction.conditional && step.falls_through) {
        arcs_.push_back({index, index + 1, step.count - step.taken});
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

std::span<const MachineGraph::Arc> MachineGraph::arcs_from(std::uint32_t anchor) const {
    return std::ranges::equal_range(arcs_, anchor, {}, &Arc::from);
}

std::span<const MachineGraph::Arc> MachineGraph::arrivals_at(std::uint32_t anchor) const {
    return std::ranges::equal_range(arrivals_, anchor, {}, [this](const Arc& arc) { return next_anchor_[arc.to]; });
}

} // namespace emucov
