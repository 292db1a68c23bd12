#include "emu/baremetal/cortex_m/cortex_m.hpp"

#include "emu/baremetal/cortex_m/vector_table.hpp"
#include "targets/arm/encodings.hpp"

#include <cstring>

namespace emucov {
namespace {

using namespace exceptions;

constexpr std::uint32_t cfsr_iaccviol = 1U << 0;
constexpr std::uint32_t cfsr_ibuserr = 1U << 8;
constexpr std::uint32_t cfsr_preciserr = 1U << 9;
constexpr std::uint32_t cfsr_unstkerr = 1U << 11;
constexpr std::uint32_t cfsr_stkerr = 1U << 12;
constexpr std::uint32_t cfsr_bfarvalid = 1U << 15;
constexpr std::uint32_t cfsr_undefinstr = 1U << 16;
constexpr std::uint32_t cfsr_invstate = 1U << 17;
constexpr std::uint32_t cfsr_invpc = 1U << 18;
constexpr std::uint32_t cfsr_nocp = 1U << 19;
constexpr std::uint32_t cfsr_stkof = 1U << 20;
constexpr std::uint32_t cfsr_unaligned = 1U << 24;
constexpr std::uint32_t cfsr_divbyzero = 1U << 25;
constexpr std::uint32_t hfsr_forced = 1U << 30;
constexpr std::uint32_t hfsr_debugevt = 1U << 31;

/// A handler that returns without curing a fault meets it again at once, for ever.
constexpr unsigned most_repeats_of_a_fault = 1000;

/// The default memory map allows no code among peripherals, devices and system registers.
bool is_execute_never(std::uint32_t address) {
    return (address >= 0x40000000 && address < 0x60000000) || address >= 0xa0000000;
}

} // namespace

CortexM::CortexM(const CoreParts& parts)
    : machine_(parts.machine), clock_(parts.clock),
      system_(machine_, clock_, parts.console, parts.board, parts.layout.vector_table.value_or(0)),
      state_(system_.state()), core_(system_.core()), image_(parts.image), layout_(parts.layout),
      registers_(machine_.registers()) {}

void CortexM::reset() {
    system_.reset();
    open_fault_.reset();
    ++transitions_;
    registers_.reset(layout_.ram.stack_base);
    const auto vector = layout_.vector_table
                            ? machine_.memory().load<std::uint32_t>(*layout_.vector_table + reset_vector)
                            : std::nullopt;
    machine_.branch_to(vector.value_or(image_.entry()) | 1);
}

void CortexM::set_irq_line(unsigned irq, bool level) {
    if (state_.nvic.set_line(first_irq + irq, level)) {
        machine_.pause();
    }
}

std::optional<Outcome> CortexM::take_interrupt() {
    if (state_.trap_division_by_zero && !divisions_) {
        watch_divisions();
    }
    Nvic& nvic = state_.nvic;
    state_.timers.advance(clock_.now(), nvic);
    machine_.pause_after_system_instructions(false);
    const auto number = nvic.most_urgent();
    if (!number || !nvic.preempts(*number, nvic.execution_priority({}))) {
        return std::nullopt;
    }
    if (!nvic.preempts(*number, execution_priority())) {
        machine_.pause_after_system_instructions(true);
        return std::nullopt;
    }
    return enter(*number);
}

std::uint64_t CortexM::budget() const {
    return state_.timers.next_interrupt(state_.nvic, state_.nvic.execution_priority({})) - clock_.now();
}

std::uint64_t CortexM::wake_time() {
    Nvic& nvic = state_.nvic;
    state_.timers.advance(clock_.now(), nvic);
    // An interrupt that only PRIMASK holds back ends a sleep all the same.
    InterruptMasks masks = registers_.masks();
    masks.primask = false;
    const int priority = nvic.execution_priority(masks);
    const auto number = nvic.most_urgent();
    return number && nvic.preempts(*number, priority) ? clock_.now() : state_.timers.next_interrupt(nvic, priority);
}

std::optional<Outcome> CortexM::handle(const Stop& stop) {
    state_.timers.advance(clock_.now(), state_.nvic);
    if (stop.reason == Stop::Reason::SystemCall) {
        return call_supervisor(stop);
    }
    // The engine does not notice an exception return that emucov made for a skipped function.
    const bool fetch_fault = stop.reason == Stop::Reason::MemoryFault && stop.access == may_execute;
    if (stop.reason == Stop::Reason::ExceptionReturn || fetch_fault) {
        const auto target = static_cast<std::uint32_t>(fetch_fault ? machine_.pc() : stop.address);
        if (exception() != 0 && target >= ExceptionReturn::lowest) {
            return leave(target, stop.instruction);
        }
        machine_.set_pc(target & ~1U);
        return fault_at({Stop::Reason::MemoryFault, target & ~1U, target & ~1U, may_execute});
    }
    return fault_at(stop);
}

std::optional<Outcome> CortexM::call_supervisor(const Stop& stop) {
    if (state_.nvic.preempts(supervisor_call, execution_priority())) {
        state_.nvic.set_pending(supervisor_call, true);
        return std::nullopt;
    }
    state_.hard_fault_status |= hfsr_forced;
    return raise({hard_fault}, "svc with interrupts masked, or in a handler that it cannot preempt", stop.instruction);
}

std::optional<Outcome> CortexM::fault_at(const Stop& stop) {
    Report report{usage_fault, cfsr_undefinstr};
    switch (stop.reason) {
    case Stop::Reason::MemoryFault:
        if (stop.access == may_execute) {
            report = is_execute_never(stop.address) ? Report{memory_management, cfsr_iaccviol}
                                                    : Report{bus_fault, cfsr_ibuserr};
        } else {
            state_.fault_address = stop.address;
            report = {bus_fault, cfsr_preciserr | cfsr_bfarvalid};
        }
        break;
    case Stop::Reason::Breakpoint:
        state_.hard_fault_status |= hfsr_debugevt;
        report = {hard_fault};
        break;
    case Stop::Reason::NoCoprocessor:
        report.status = cfsr_nocp;
        break;
    case Stop::Reason::Misaligned:
        report.status = cfsr_unaligned;
        break;
    case Stop::Reason::DivideError:
        report.status = cfsr_divbyzero;
        break;
    case Stop::Reason::StackLimit:
        report.status = cfsr_stkof;
        break;
    default:
        break;
    }
    if (!registers_.in_thumb_state() && stop.reason != Stop::Reason::MemoryFault) {
        return raise({usage_fault, cfsr_invstate}, fmt::format("jump to {:#x} without the Thumb bit", stop.instruction),
                     stop.instruction);
    }
    return raise(report, cause_of(machine_, stop), stop.instruction);
}

std::optional<unsigned> CortexM::escalate(Report report, const Fault& fault) {
    if (!open_fault_) {
        open_fault_ = fault;
    }
    state_.fault_status |= report.status;
    const int priority = execution_priority();
    if (state_.nvic.preempts(report.number, priority)) {
        return report.number;
    }
    state_.hard_fault_status |= hfsr_forced;
    return state_.nvic.preempts(hard_fault, priority) ? std::optional(hard_fault) : std::nullopt;
}

Outcome CortexM::lock_up() const {
    const std::string_view consequence = is_fault(exception()) ? "the fault handler faulted too, and the core locked up"
                                                               : "no handler can run here, and the core locked up";
    return crash(machine_, *open_fault_, consequence, machine_.pc());
}

std::optional<Outcome> CortexM::raise(Report report, std::string cause, std::uint64_t instruction) {
    const Fault fault{name(core_.mainline ? report.number : hard_fault), std::move(cause), instruction};
    const ExceptionFrame frame = registers_.make_frame(machine_.pc(), false);
    const bool same = last_fault_frame_ && last_fault_frame_->words == frame.words;
    repeats_of_fault_ = same ? repeats_of_fault_ + 1 : 0;
    last_fault_frame_ = frame;
    if (repeats_of_fault_ == most_repeats_of_a_fault) {
        return crash(machine_, fault, "the handler returns to the same fault again and again", machine_.pc());
    }
    const auto number = escalate(report, fault);
    return number ? enter(*number) : lock_up();
}

std::optional<std::uint32_t> CortexM::handler_of(unsigned number) const {
    const GuestMemory& memory = machine_.memory();
    std::uint32_t table = state_.vector_table;
    if (table == 0 && !layout_.vector_table) {
        return std::nullopt;
    }
    if (table == 0 && memory.region_at(0) == nullptr) {
        // Chips whose flash is elsewhere show it at 0 too. That alias is left unmapped, to catch null pointers.
        table = *layout_.vector_table;
    }
    const auto handler = memory.load<std::uint32_t>(table + 4 * number);
    return handler && *handler % 2 == 1 && memory.allows(*handler - 1, 2, may_execute) ? handler : std::nullopt;
}

std::optional<Outcome> CortexM::enter(unsigned number) {
    const std::uint64_t pc = machine_.pc();
    const ExceptionFrame frame = registers_.make_frame(pc, state_.preserve_float_state);
    if (!machine_.memory().write(frame.address, frame.words.data(), frame.size())) {
        const std::string cause =
            fmt::format("stack overflow: no RAM at {:#x} to enter {}", frame.address, name(number));
        const auto derived =
            escalate({bus_fault, cfsr_stkerr}, {name(core_.mainline ? bus_fault : hard_fault), cause, pc});
        if (!derived) {
            return lock_up();
        }
        number = *derived;
    }
    const auto handler = handler_of(number);
    if (!handler) {
        const bool has_table = layout_.vector_table || state_.vector_table != 0;
        const std::string reason =
            has_table ? "the vector table has no handler for it" : "the image has no vector table";
        if (is_fault(number) && open_fault_) {
            return crash(machine_, *open_fault_, "", pc);
        }
        return crash(machine_, {name(number), reason, pc}, "", pc);
    }
    if (exception() == 0) {
        thread_frame_ = frame.address;
    }
    machine_.transfers().pushed_frame(frame.address);
    machine_.transfers().enter_handler();
    state_.nvic.set_active(number, true);
    state_.nvic.set_pending(number, false);
    state_.current_exception = number;
    registers_.enter_handler(number, frame);
    machine_.branch_to(*handler);
    ++transitions_;
    return std::nullopt;
}

/// An interrupt that is pending is taken straight afterwards, which a guest cannot tell from tail-chaining.
std::optional<Outcome> CortexM::leave(std::uint32_t exc_return, std::uint64_t instruction) {
    Nvic& nvic = state_.nvic;
    const auto refuse = [&](Report report, const std::string& cause) {
        machine_.branch_to(instruction | 1);
        return raise(report, cause, instruction);
    };
    const auto destination = ExceptionReturn::decode(exc_return, core_);
    if (!destination) {
        return refuse({usage_fault, cfsr_invpc}, fmt::format("return with invalid EXC_RETURN {:#x}", exc_return | 1));
    }
    ExceptionFrame frame{.address = registers_.frame_address(*destination), .extended = destination->extended};
    if (!machine_.memory().read(frame.address, frame.words.data(), frame.size())) {
        return refuse({bus_fault, cfsr_unstkerr},
                      fmt::format("return to a stack at unmapped address {:#x}", frame.address));
    }
    const bool leaves_others_active = destination->to_thread && nvic.active_count() > 1;
    if (destination->to_thread != (frame.interrupted_exception() == 0) ||
        (leaves_others_active && !state_.allow_nested_thread_mode)) {
        return refuse({usage_fault, cfsr_invpc}, "return to a mode that was not interrupted; is the stack damaged?");
    }

    nvic.set_active(exception(), false);
    if (exception() != nmi) {
        registers_.clear_faultmask();
    }
    if (is_fault(exception()) && !is_fault(frame.interrupted_exception())) {
        open_fault_.reset();
    }
    state_.current_exception = frame.interrupted_exception();
    registers_.leave_handler(*destination, frame);
    machine_.branch_to(frame.return_address());
    machine_.transfers().leave_handler();
    ++transitions_;
    if (destination->to_thread) {
        task_switches_ += frame.address != thread_frame_ ? 1 : 0;
        sleep_requested_ = state_.sleep_on_exit;
    }
    return std::nullopt;
}

/// Unicorn's divisions never trap, so each is watched.
void CortexM::watch_divisions() {
    divisions_.emplace();
    for (const CodeRange& range : image_.code_ranges()) {
        const Bytes code = image_.bytes_at(range.begin);
        const std::size_t size = std::min<std::size_t>(code.size(), range.end - range.begin);
        for (std::size_t offset = 0; offset + 4 <= size;) {
            std::array<std::uint16_t, 2> halves{};
            std::memcpy(halves.data(), &code[offset], sizeof halves);
            if (MProfileRegisters::is_division(halves[0], halves[1])) {
                divisions_->emplace(range.begin + offset, halves[1]);
                machine_.breakpoints().add(range.begin + offset);
            }
            offset += halves[0] >= arm::first_wide_halfword ? 4 : 2;
        }
    }
}

std::optional<Outcome> CortexM::handle_watched_address() {
    if (!state_.trap_division_by_zero || !divisions_) {
        return std::nullopt;
    }
    const auto found = divisions_->find(machine_.pc());
    if (found == divisions_->end() || registers_.divisor(found->second) != 0 || !machine_.code().condition_holds()) {
        return std::nullopt;
    }
    return fault_at({.reason = Stop::Reason::DivideError, .instruction = found->first});
}

} // namespace emucov
