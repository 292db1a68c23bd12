// A `switch` that only chooses a value may compile to no jump at all:
//
//     sub  w8, w0, #3          The cases are 3 to 7, and their results are 1, 11, 21 and so on.
//     cmp  w8, #5
//     madd w8, w8, w9, w10
//     csel w0, w8, wzr, lo
//
// The profile has the values that the range check found, and so the outcomes. For a switch that has jumps, dispatch.cpp
// uses those values instead.

#include "report/verdicts/checked_switches.hpp"

#include <algorithm>
#include <map>

namespace emucov {
namespace {

using lifted::Condition;
using lifted::Operation;

constexpr std::uint32_t longest_walk = 8;

/// What was subtracted from a value just before a range check.
std::int64_t offset_at(const MachineGraph& machine, std::uint32_t check) {
    lifted::Operand value = machine.operation(check).left;
    for (std::uint32_t at = check;
         check - at < longest_walk && machine.is_only_fallen_into(at) && !machine.is_anchor(at - 1);) {
        const Operation& before = machine.operation(--at);
        if (before.destination != value) {
            continue;
        }
        if (before.right.is_constant() &&
            (before.kind == Operation::Kind::Subtract || before.kind == Operation::Kind::Add)) {
            const auto amount = static_cast<std::int32_t>(before.right.value);
            return before.kind == Operation::Kind::Subtract ? amount : -std::int64_t{amount};
        }
        if (before.kind != Operation::Kind::And || !before.left.is_register()) {
            break;
        }
        value = before.left;
    }
    return 0;
}

} // namespace

std::optional<std::uint64_t> greatest_admitted(const MachineGraph& machine, std::uint32_t check) {
    const std::uint64_t constant = machine.operation(check).right.value;
    for (std::uint32_t at = check + 1; at - check <= longest_walk && at < machine.code.size(); ++at) {
        const Condition condition = machine.operation(at).condition;
        if (condition == Condition::Higher || condition == Condition::LowerOrSame) {
            return constant;
        }
        if (condition == Condition::HigherOrSame || condition == Condition::Lower) {
            return constant - 1;
        }
    }
    return std::nullopt;
}

void find_checked_switches(const MachineGraph& machine, std::span<const SourceComparison> comparisons,
                           CopyEvidence& copy) {
    std::map<std::uint32_t, CopyEvidence::CheckedSwitch> found;
    for (const CopyEvidence::Row& row :
         machine.code.checks.empty() ? std::span<const CopyEvidence::Row>() : copy.rows) {
        const SourceComparison& written = comparisons[row.node];
        const NodeEvidence& seen = copy.nodes[row.node];
        const std::span<const FunctionCode::Check> checks = machine.code.checks_at(row.index);
        if (row.is_mark || written.cases.empty() || seen.has_branch || seen.is_dispatched || checks.empty()) {
            continue;
        }
        // The check must be for exactly the range of the cases.
        const std::int64_t offset = offset_at(machine, row.index);
        const std::optional<std::uint64_t> greatest = greatest_admitted(machine, row.index);
        if (!greatest || written.cases.back().value != offset + static_cast<std::int64_t>(*greatest) ||
            written.cases.front().value < offset || (offset != 0 && written.cases.front().value != offset)) {
            continue;
        }
        CopyEvidence::CheckedSwitch& counts = found.try_emplace(row.node, row.node).first->second;
        for (const FunctionCode::Check& check : checks) {
            const std::int64_t value = offset + static_cast<std::int64_t>(check.value);
            counts.outcomes[written.outcome_for(copy.graph->nodes[row.node], value)] += check.count;
            counts.total += check.count;
        }
    }
    for (auto& [node, counts] : found) {
        for (const std::uint32_t outcome : copy.graph->nodes[node].successors) {
            copy.nodes[outcome].is_refuted = !counts.outcomes.contains(outcome);
        }
        copy.checked_switches.push_back(std::move(counts));
    }
}

} // namespace emucov
