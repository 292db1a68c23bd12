#include "emu/baremetal/fault.hpp"

namespace emucov {
namespace {

/// The farthest from SP that an access is taken to be to the stack.
constexpr std::uint64_t largest_frame = 4096;

std::string memory_fault_cause(Machine& machine, Permissions access, std::uint64_t address) {
    const Region* region = machine.memory().region_at(address);
    if (access == may_execute) {
        return fmt::format("jump to {} address {:#x}", region == nullptr ? "unmapped" : "non-executable", address);
    }
    const bool on_stack = address + largest_frame - machine.sp() < 2 * largest_frame &&
                          !machine.memory().allows(machine.sp() - largest_frame / 8, 1, may_write);
    return fmt::format("{}{} {} address {:#x}", on_stack ? "stack overflow: " : "",
                       access == may_write ? "write to" : "read from", region == nullptr ? "unmapped" : "read-only",
                       address);
}

} // namespace

std::string cause_of(Machine& machine, const Stop& stop) {
    switch (stop.reason) {
    case Stop::Reason::MemoryFault:
        return memory_fault_cause(machine, stop.access, stop.address);
    case Stop::Reason::Breakpoint:
        return "breakpoint instruction";
    case Stop::Reason::NoCoprocessor:
        return fmt::format("floating-point or coprocessor instruction, which a {} lacks", machine.cpu().name);
    case Stop::Reason::Misaligned:
        return "unaligned access";
    case Stop::Reason::DivideError:
        return "division by zero";
    case Stop::Reason::StackLimit:
        return "stack overflow past the stack limit register";
    default:
        InstructionText text;
        if (!machine.code().decode(stop.instruction, &text).valid) {
            return "undefined instruction";
        }
        return fmt::format("undefined instruction '{}{}{}'", text.mnemonic, text.operands.empty() ? "" : " ",
                           text.operands);
    }
}

std::string describe(const Machine& machine, const Fault& fault) {
    return fmt::format("{}: {}, at {}", fault.name, fault.cause, machine.diagnostics().describe(fault.instruction));
}

Outcome crash(const Machine& machine, const Fault& fault, std::string_view consequence, std::uint64_t pc) {
    return {.status = crash_status,
            .message = fmt::format("{}\n{}{}{}", describe(machine, fault), consequence, consequence.empty() ? "" : "\n",
                                   machine.diagnostics().backtrace(pc))};
}

} // namespace emucov
