#include "report/model.hpp"

#include <algorithm>

namespace emucov {

Ratio& Ratio::operator+=(const Ratio& other) {
    covered += other.covered;
    total += other.total;
    undecided += other.undecided;
    return *this;
}

Totals& Totals::operator+=(const Totals& other) {
    lines += other.lines;
    branches += other.branches;
    functions += other.functions;
    instructions += other.instructions;
    mcdc += other.mcdc;
    return *this;
}

std::string_view describe(Exemption exemption) {
    switch (exemption) {
    case Exemption::LandingPad:
        return "landing pad";
    case Exemption::StackProtector:
        return "stack protector";
    case Exemption::StaticGuard:
        return "static-initialisation guard";
    case Exemption::None:
        break;
    }
    return {};
}

std::span<const Jump> Binary::jumps_from(std::uint32_t index) const {
    return std::ranges::equal_range(jumps, index, {}, &Jump::from);
}

std::uint32_t Binary::find(std::uint64_t address) const {
    const auto found = std::ranges::lower_bound(instructions, address, {}, &CodeInstruction::address);
    if (found == instructions.end() || found->address != address) {
        return no_index;
    }
    return static_cast<std::uint32_t>(found - instructions.begin());
}

bool Branch::reached() const {
    return ratio().covered != 0;
}

Ratio Branch::ratio() const {
    Ratio result;
    for (std::size_t outcome = 0; outcome < outcomes.size(); ++outcome) {
        result.add(outcomes[outcome] != 0, is_undecided(outcome));
    }
    return result;
}

Ratio Decision::ratio() const {
    Ratio result;
    for (const Condition& condition : conditions) {
        result.add(condition.covered, condition.undecided);
    }
    return result;
}

Ratio Line::branch_ratio() const {
    Ratio result;
    for (const Branch& branch : branches) {
        result += branch.ratio();
    }
    return result;
}

LineState Line::state() const {
    if (!counted) {
        return LineState::Uncounted;
    }
    if (count == 0) {
        return undecided ? LineState::Undecided : LineState::Missed;
    }
    const Ratio ratio = branch_ratio();
    return ratio.covered == ratio.total ? LineState::Hit : LineState::Partial;
}

const Line* SourceFile::find_line(std::uint32_t number) const {
    const auto result = std::ranges::lower_bound(lines, number, {}, &Line::number);
    return result != lines.end() && result->number == number ? &*result : nullptr;
}

std::span<const CallArc> Model::calls_from(InstructionRef site) const {
    return std::ranges::equal_range(calls, std::optional(site), {}, &CallArc::site);
}

} // namespace emucov
