#pragma once

#include "emu/baremetal/core.hpp"
#include "emu/baremetal/cortex_m/system_control.hpp"
#include "targets/arm/m_profile.hpp"

#include <cstdint>
#include <map>
#include <optional>

namespace emucov {

/// A Cortex-M core's reset, exception entry, exception return and faults.
class CortexM final : public Core {
public:
    explicit CortexM(const CoreParts& parts);

    void reset() override;
    [[nodiscard]] bool reset_requested() const override { return state_.reset_requested; }
    [[nodiscard]] CoreRegisters* registers() override { return &system_; }

    [[nodiscard]] unsigned irq_count() const override { return emucov::irq_count; }
    void set_irq_line(unsigned irq, bool level) override;
    [[nodiscard]] std::optional<Outcome> take_interrupt() override;
    [[nodiscard]] std::uint64_t budget() const override;

    [[nodiscard]] std::optional<Outcome> handle(const Stop& stop) override;
    [[nodiscard]] std::optional<Outcome> handle_watched_address() override;

    [[nodiscard]] bool take_sleep_request() override { return std::exchange(sleep_requested_, false); }
    [[nodiscard]] std::uint64_t wake_time() override;
    [[nodiscard]] std::uint64_t next_timer_interrupt(int priority) const override {
        return state_.timers.next_interrupt(state_.nvic, priority);
    }
    [[nodiscard]] std::uint64_t next_timer_expiry() const override { return state_.timers.next_expiry(); }
    [[nodiscard]] int execution_priority() override { return state_.nvic.execution_priority(registers_.masks()); }
    [[nodiscard]] Activity activity() const override {
        return {transitions_, task_switches_, system_.reads(), system_.changes()};
    }

    [[nodiscard]] unsigned exception() const override { return state_.current_exception; }
    [[nodiscard]] std::string exception_name() const override { return exceptions::name(exception()); }
    [[nodiscard]] const Fault* open_fault() const override { return open_fault_ ? &*open_fault_ : nullptr; }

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
    SystemControl system_;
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
