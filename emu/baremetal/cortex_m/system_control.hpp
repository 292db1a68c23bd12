#pragma once

#include "emu/baremetal/cortex_m/nvic.hpp"
#include "emu/baremetal/cortex_m/timers.hpp"
#include "emu/board/board_file.hpp"
#include "emu/board/console.hpp"
#include "emu/board/core_registers.hpp"
#include "emu/board/virtual_clock.hpp"
#include "emu/machine/machine.hpp"
#include "targets/arm/m_profile.hpp"

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string_view>

namespace emucov {

/// All in the system registers that a reset restores.
struct SystemState {
    Nvic nvic;
    Timers timers;
    std::uint32_t vector_table = 0;
    std::uint32_t fault_status = 0;      ///< CFSR.
    std::uint32_t hard_fault_status = 0; ///< HFSR.
    std::uint32_t fault_address = 0;     ///< BFAR.
    unsigned current_exception = 0;
    bool reset_requested = false;
    bool sleep_on_exit = false;
    bool trap_division_by_zero = false;
    bool allow_nested_thread_mode = false;
    bool preserve_float_state = true;
    std::uint32_t cycle_count = 0;                 ///< DWT's, as of `counting_since`.
    std::optional<std::uint64_t> counting_since;   ///< Empty while the counter is off.
    std::map<std::uint32_t, std::uint32_t> stored; ///< What was last written, for registers that only read back.
};

/// The registers that Arm puts in every Cortex-M: ITM, DWT, SysTick, the NVIC and the system control block.
class SystemControl : public CoreRegisters {
public:
    SystemControl(Machine& machine, const VirtualClock& clock, Console& console, const Board& board,
                  std::uint32_t vector_table);

    void reset();
    [[nodiscard]] SystemState& state() { return state_; }
    [[nodiscard]] const MProfileCore& core() const { return core_; }

    std::uint32_t read(std::uint32_t address) override;
    void write(std::uint32_t address, std::uint32_t value, std::uint32_t lanes) override;
    [[nodiscard]] bool has_bit_banding() const override { return core_.bit_banding; }

    [[nodiscard]] std::uint64_t reads() const { return reads_; }
    /// Counts the accesses after which a repeated loop might go another way: reads of a running counter, and writes.
    [[nodiscard]] std::uint64_t changes() const { return changes_; }

private:
    [[nodiscard]] std::uint32_t stored(std::uint32_t address) const;
    [[nodiscard]] std::optional<std::uint32_t> read_nvic(std::uint32_t address) const;
    [[nodiscard]] std::uint32_t read_priorities(unsigned first) const;
    [[nodiscard]] std::uint32_t read_interrupt_state() const;
    [[nodiscard]] std::uint32_t read_handler_state() const;
    [[nodiscard]] std::uint32_t cycle_count() const;
    void write_trace_port(std::uint32_t address, std::uint32_t value, std::uint32_t lanes);
    bool write_nvic(std::uint32_t address, std::uint32_t value, std::uint32_t lanes);
    void write_priorities(unsigned first, std::uint32_t value, std::uint32_t lanes);
    void write_interrupt_state(std::uint32_t value);
    void write_handler_state(std::uint32_t value);
    void write_setting(std::uint32_t address, std::uint32_t value);
    void notice_unmodelled(std::uint32_t address, std::uint32_t value);

    Machine& machine_;
    const VirtualClock& clock_;
    Console& console_;
    const Board& board_;
    MProfileCore core_;
    std::uint32_t first_vector_table_;
    std::uint8_t priority_mask_;
    std::uint8_t probed_priority_mask_;
    SystemState state_;
    std::set<std::string_view> warnings_;
    std::uint64_t reads_ = 0;
    std::uint64_t changes_ = 0;
};

} // namespace emucov
