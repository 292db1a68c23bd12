#pragma once

#include "emu/baremetal/fault.hpp"
#include "emu/baremetal/system_control.hpp"
#include "emu/board/memory_map.hpp"
#include "emu/board/virtual_clock.hpp"
#include "emu/machine/machine.hpp"
#include "targets/arm/m_profile.hpp"

#include <cstdint>
#include <map>
#include <optional>

namespace emucov {

/// A Cortex-M core's behaviour between runs of the machine: taking exceptions, returning from them, and faulting.
/// The methods that return an Outcome do so when the core cannot go on.
class CortexM {
public:
    CortexM(Machine& machine, const VirtualClock& clock, SystemControl& system, const ElfFile& image,
            const MemoryLayout& layout);

    void reset();
    [[nodiscard]] bool reset_requested() const { return state_.reset_requested; }

    /// Brings the timers up to date, and enters the handler of the most urgent interrupt if it may preempt.
    [[nodiscard]] std::optional<Outcome> take_interrupt();
    /// How many instructions may run before `take_interrupt` is due again.
    [[nodiscard]] std::uint64_t budget() const;

    /// Deals with a supervisor call, an exception return or a fault.
    [[nodiscard]] std::optional<Outcome> handle(const Stop& stop);
    /// Faults if PC is at a division that the guest has asked to trap.
    [[nodiscard]] std::optional<Outcome> check_division();

    /// Whether the core has just returned to thread mode and is set to sleep there. True once.
    [[nodiscard]] bool take_sleep_request() { return std::exchange(sleep_requested_, false); }
    /// When a sleep that starts now would end: now, later or `VirtualClock::never`.
    [[nodiscard]] std::uint64_t wake_time();
    [[nodiscard]] int execution_priority() { return state_.nvic.execution_priority(registers_.masks()); }

    /// The exception whose handler is running, or 0.
    [[nodiscard]] unsigned exception() const { return state_.current_exception; }
    /// The fault whose handler has not returned. If that handler faulted too, still the first.
    [[nodiscard]] const std::optional<Fault>& open_fault() const { return open_fault_; }
    /// Counts entries to handlers, returns from them, and resets.
    [[nodiscard]] std::uint64_t transitions() const { return transitions_; }
    /// Counts the returns to another thread than the one that was interrupted.
    [[nodiscard]] std::uint64_t task_switches() const { return task_switches_; }

private:
    /// A fault as the guest's handlers see it.
    struct Report {
        unsigned number = 0;
        std::uint32_t status = 0; ///< For CFSR.
    };

    [[nodiscard]] std::optional<Outcome> call_supervisor(const Stop& stop);
    [[nodiscard]] std::optional<Outcome> fault_at(const Stop& stop);
    [[nodiscard]] std::optional<Outcome> raise(Report report, std::string cause, std::uint64_t instruction);
    /// Records a fault, and says which handler it goes to: none if the core locks up.
    [[nodiscard]] std::optional<unsigned> escalate(Report report, const Fault& fault);
    [[nodiscard]] std::optional<Outcome> enter(unsigned number);
    [[nodiscard]] std::optional<Outcome> leave(std::uint32_t exc_return, std::uint64_t instruction);
    [[nodiscard]] std::optional<std::uint32_t> handler_of(unsigned number) const;
    [[nodiscard]] Outcome lock_up() const;
    void watch_divisions();

    Machine& machine_;
    const VirtualClock& clock_;
    SystemState& state_;
    const MProfileCore& core_;
    const ElfFile& image_;
    MemoryLayout layout_;
    MProfileRegisters registers_;
    std::optional<Fault> open_fault_;
    std::optional<ExceptionFrame> last_fault_frame_;
    unsigned repeats_of_fault_ = 0;
    /// The second halfword of each division, by address, once the guest has asked to trap them.
    std::optional<std::map<std::uint64_t, std::uint16_t>> divisions_;
    std::uint32_t thread_frame_ = 0;
    std::uint64_t transitions_ = 0;
    std::uint64_t task_switches_ = 0;
    bool sleep_requested_ = false;
};

} // namespace emucov
