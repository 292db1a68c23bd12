// Rust and Go check bounds, divisors and overflow with jumps that have the place of the expression, and so look like
// the test of a condition that is written there. One way out of such a jump leads straight to a particular panic.

#include "report/verdicts/runtime_checks.hpp"

#include <algorithm>
#include <array>

namespace emucov {

bool fails_check(const MachineGraph& machine, std::uint32_t index) {
    // These are parts of symbols, and survive both of Rust's ways of mangling.
    constexpr auto panics = std::to_array<std::string_view>(
        {"panic_const_", "panic_bounds_check", "panic_misaligned_pointer", "panic_null_pointer", "panic_invalid_enum",
         "runtime.panicIndex", "runtime.panicSlice", "runtime.panicBounds", "runtime.panicdivide",
         "runtime.panicshift"});
    if (index == no_index || machine.code.instructions[index].flow != Flow::Call) {
        return false;
    }
    const std::string_view symbol = machine.symbol_called(index);
    return std::ranges::any_of(panics,
                               [&](std::string_view part) { return symbol.find(part) != std::string_view::npos; });
}

bool is_part_of_check(const MachineGraph& machine, std::uint32_t index) {
    const std::uint32_t jump = machine.next_anchor(index);
    if (jump == no_index || !machine.code.instructions[jump].conditional) {
        return false;
    }
    const FunctionCode::Step& own = machine.code.steps[index];
    // An optimiser may let a written test lead straight to the panic, which then has another place.
    const auto panics_here = [&](const MachineGraph::Arc& arc) {
        const std::uint32_t call = arc.to != no_index ? machine.next_anchor(arc.to) : no_index;
        return fails_check(machine, call) && machine.code.steps[call].line == own.line &&
               machine.code.steps[call].column == own.column;
    };
    return std::ranges::any_of(machine.arcs_from(jump), panics_here);
}

} // namespace emucov
