// Names and bits are those of the Armv7-M Architecture Reference Manual (DDI 0403), chapters B3 and C1.

#include "emu/baremetal/cortex_m/system_control.hpp"

#include "support/messages.hpp"

#include <array>

namespace emucov {
namespace {

constexpr std::uint32_t itm_port_0 = 0xe0000000;
constexpr std::uint32_t itm_ports_end = 0xe0000400;
constexpr std::uint32_t itm_ter = 0xe0000e00;
constexpr std::uint32_t itm_tcr = 0xe0000e80;
constexpr std::uint32_t dwt_ctrl = 0xe0001000;
constexpr std::uint32_t dwt_cyccnt = 0xe0001004;
constexpr std::uint32_t ictr = 0xe000e004;
constexpr std::uint32_t syst_csr = 0xe000e010;
constexpr std::uint32_t syst_rvr = 0xe000e014;
constexpr std::uint32_t syst_cvr = 0xe000e018;
constexpr std::uint32_t syst_calib = 0xe000e01c;
constexpr std::uint32_t nvic_iser = 0xe000e100;
constexpr std::uint32_t nvic_icer = 0xe000e180;
constexpr std::uint32_t nvic_ispr = 0xe000e200;
constexpr std::uint32_t nvic_icpr = 0xe000e280;
constexpr std::uint32_t nvic_iabr = 0xe000e300;
constexpr std::uint32_t nvic_bank_size = 0x80;
constexpr std::uint32_t nvic_ipr = 0xe000e400;
constexpr std::uint32_t cpuid = 0xe000ed00;
constexpr std::uint32_t icsr = 0xe000ed04;
constexpr std::uint32_t vtor = 0xe000ed08;
constexpr std::uint32_t aircr = 0xe000ed0c;
constexpr std::uint32_t scr = 0xe000ed10;
constexpr std::uint32_t ccr = 0xe000ed14;
constexpr std::uint32_t shpr1 = 0xe000ed18;
constexpr std::uint32_t shcsr = 0xe000ed24;
constexpr std::uint32_t cfsr = 0xe000ed28;
constexpr std::uint32_t hfsr = 0xe000ed2c;
constexpr std::uint32_t bfar = 0xe000ed38;
constexpr std::uint32_t mpu_type = 0xe000ed90;
constexpr std::uint32_t mpu_ctrl = 0xe000ed94;
constexpr std::uint32_t sau_ctrl = 0xe000edd0;
constexpr std::uint32_t demcr = 0xe000edfc;
constexpr std::uint32_t stir = 0xe000ef00;
constexpr std::uint32_t fpccr = 0xe000ef34;
constexpr std::uint32_t fpdscr = 0xe000ef3c;
constexpr std::uint32_t mvfr0 = 0xe000ef40;
constexpr std::uint32_t vtor_ns = 0xe002ed08;

constexpr std::uint32_t enable = 1U << 0;
constexpr std::uint32_t itm_port_ready = 1;
constexpr std::uint32_t syst_tickint = 1U << 1;
constexpr std::uint32_t syst_clksource = 1U << 2;
constexpr std::uint32_t syst_countflag = 1U << 16;
constexpr std::uint32_t syst_counter_bits = 0xffffff;
constexpr std::uint32_t icsr_rettobase = 1U << 11;
constexpr unsigned icsr_vectpending_shift = 12;
constexpr std::uint32_t icsr_isrpending = 1U << 22;
constexpr std::uint32_t icsr_pendstclr = 1U << 25;
constexpr std::uint32_t icsr_pendstset = 1U << 26;
constexpr std::uint32_t icsr_pendsvclr = 1U << 27;
constexpr std::uint32_t icsr_pendsvset = 1U << 28;
constexpr std::uint32_t icsr_nmipendset = 1U << 31;
constexpr std::uint32_t vtor_address_bits = 0xffffff80;
constexpr std::uint32_t aircr_write_key = 0x05fa;
constexpr std::uint32_t aircr_read_key = 0xfa050000;
constexpr std::uint32_t aircr_sysresetreq = 1U << 2;
constexpr unsigned aircr_prigroup_shift = 8;
constexpr std::uint32_t scr_sleeponexit = 1U << 1;
constexpr std::uint32_t ccr_nonbasethrdena = 1U << 0;
constexpr std::uint32_t ccr_unalign_trp = 1U << 3;
constexpr std::uint32_t ccr_div_0_trp = 1U << 4;
constexpr std::uint32_t ccr_stkalign = 1U << 9;
constexpr std::uint32_t mpu_eight_regions = 8U << 8;
constexpr std::uint32_t demcr_trcena = 1U << 24;
constexpr std::uint32_t fpccr_lspen = 1U << 30;
constexpr std::uint32_t fpccr_aspen = 1U << 31;
constexpr std::uint32_t stir_irq_bits = 0x1ff;

struct HandlerBit {
    unsigned bit;
    unsigned number;
};

using namespace exceptions;
constexpr std::array<HandlerBit, 6> shcsr_active{
    {{0, memory_management}, {1, bus_fault}, {3, usage_fault}, {7, supervisor_call}, {10, pend_sv}, {11, systick}}};
constexpr std::array<HandlerBit, 4> shcsr_pending{
    {{12, usage_fault}, {13, memory_management}, {14, bus_fault}, {15, supervisor_call}}};
constexpr std::array<HandlerBit, 3> shcsr_enabled{{{16, memory_management}, {17, bus_fault}, {18, usage_fault}}};

constexpr std::uint32_t flag(bool condition, std::uint32_t bits) {
    return condition ? bits : 0;
}

constexpr std::uint8_t top_bits(unsigned width) {
    return static_cast<std::uint8_t>(0xff00U >> width);
}

/// The first exception whose priority is in this word, if it holds priorities.
std::optional<unsigned> first_priority_in(std::uint32_t address) {
    if (address - nvic_ipr < irq_count) {
        return first_irq + (address - nvic_ipr);
    }
    if (address - shpr1 < first_irq - memory_management) {
        return memory_management + (address - shpr1);
    }
    return std::nullopt;
}

} // namespace

SystemControl::SystemControl(Machine& machine, const VirtualClock& clock, Console& console, const Board& board,
                             std::uint32_t vector_table)
    : machine_(machine), clock_(clock), console_(console), board_(board), core_(describe_m_profile_core(machine.cpu())),
      first_vector_table_(vector_table), priority_mask_(top_bits(board.priority_bits.value_or(core_.mainline ? 8 : 2))),
      probed_priority_mask_(priority_mask_), state_{.timers = Timers({}, 0)} {
    // FreeRTOS up to 10.5 writes all ones to a priority and asserts that as many bits stick as its chip has.
    // Flash at this address means an STM32 or a clone of one, and those have four.
    constexpr std::uint32_t stm32_flash_page = 0x08;
    if (!board.priority_bits && core_.mainline && vector_table >> 24 == stm32_flash_page) {
        probed_priority_mask_ = top_bits(4);
    }
    reset();
}

void SystemControl::reset() {
    state_ = {.timers = Timers(board_.interrupts, clock_.now()), .vector_table = first_vector_table_};
    state_.allow_nested_thread_mode = core_.version_8;
    state_.stored = {
        {ccr, ccr_stkalign | flag(!core_.mainline, ccr_unalign_trp) | flag(core_.version_8, ccr_nonbasethrdena)},
        {fpccr, flag(core_.mvfr0 != 0, fpccr_aspen | fpccr_lspen)},
        // As a debug probe leaves them when it listens to port 0.
        {demcr, demcr_trcena},
        {itm_tcr, enable},
        {itm_ter, enable},
    };
}

std::uint32_t SystemControl::stored(std::uint32_t address) const {
    const auto found = state_.stored.find(address);
    return found == state_.stored.end() ? 0 : found->second;
}

std::uint32_t SystemControl::cycle_count() const {
    return state_.cycle_count + (state_.counting_since ? clock_.now() - *state_.counting_since : 0);
}

std::uint32_t SystemControl::read(std::uint32_t address) {
    if (address < itm_ports_end) {
        return itm_port_ready;
    }
    ++reads_;
    state_.timers.advance(clock_.now(), state_.nvic);
    SysTick& tick = state_.timers.systick();
    switch (address) {
    case dwt_cyccnt:
        changes_ += state_.counting_since ? 1 : 0;
        return cycle_count();
    case ictr:
        return (irq_count - 1) / 32;
    case syst_csr:
        return (stored(syst_csr) & (enable | syst_tickint | syst_clksource)) |
               flag(std::exchange(tick.reached_zero, false), syst_countflag);
    case syst_rvr:
        return tick.reload;
    case syst_cvr:
        changes_ += tick.enabled ? 1 : 0;
        return tick.value;
    case syst_calib:
        return (std::max<std::uint64_t>(board_.clock_hz / 100, 1) - 1) & syst_counter_bits;
    case cpuid:
        return core_.cpuid;
    case icsr:
        return read_interrupt_state();
    case vtor:
        return state_.vector_table;
    case aircr:
        return aircr_read_key | state_.nvic.grouping() << aircr_prigroup_shift;
    case shcsr:
        return read_handler_state();
    case cfsr:
        return state_.fault_status;
    case hfsr:
        return state_.hard_fault_status;
    case bfar:
        return state_.fault_address;
    case mpu_type:
        return mpu_eight_regions;
    case mvfr0:
        return core_.mvfr0;
    default:
        return read_nvic(address).value_or(stored(address));
    }
}

std::optional<std::uint32_t> SystemControl::read_nvic(std::uint32_t address) const {
    if (const auto first = first_priority_in(address)) {
        return read_priorities(*first);
    }
    if (address < nvic_iser || address >= nvic_iabr + nvic_bank_size) {
        return std::nullopt;
    }
    const auto test = address < nvic_ispr ? &Nvic::enabled : address < nvic_iabr ? &Nvic::pending : &Nvic::active;
    const unsigned first = first_irq + address % nvic_bank_size * 8;
    std::uint32_t value = 0;
    for (unsigned bit = 0; bit < 32 && first + bit < count; ++bit) {
        value |= flag((state_.nvic.*test)(first + bit), 1U << bit);
    }
    return value;
}

std::uint32_t SystemControl::read_priorities(unsigned first) const {
    std::uint32_t value = 0;
    for (unsigned lane = 0; lane < 4; ++lane) {
        value |= static_cast<std::uint32_t>(state_.nvic.priority(first + lane)) << 8 * lane;
    }
    return value;
}

std::uint32_t SystemControl::read_interrupt_state() const {
    const Nvic& nvic = state_.nvic;
    return state_.current_exception | flag(nvic.active_count() <= 1, icsr_rettobase) |
           nvic.most_urgent().value_or(0) << icsr_vectpending_shift | flag(nvic.any_irq_pending(), icsr_isrpending) |
           flag(nvic.pending(systick), icsr_pendstset) | flag(nvic.pending(pend_sv), icsr_pendsvset) |
           flag(nvic.pending(nmi), icsr_nmipendset);
}

std::uint32_t SystemControl::read_handler_state() const {
    std::uint32_t value = 0;
    for (const auto [bit, number] : shcsr_active) {
        value |= flag(state_.nvic.active(number), 1U << bit);
    }
    for (const auto [bit, number] : shcsr_pending) {
        value |= flag(state_.nvic.pending(number), 1U << bit);
    }
    for (const auto [bit, number] : shcsr_enabled) {
        value |= flag(state_.nvic.enabled(number), 1U << bit);
    }
    return value;
}

void SystemControl::write(std::uint32_t address, std::uint32_t value, std::uint32_t lanes) {
    if (address < itm_ports_end) {
        write_trace_port(address, value, lanes);
        return;
    }
    ++changes_;
    // Most of these registers can make an interrupt due.
    machine_.pause();
    state_.timers.advance(clock_.now(), state_.nvic);
    if (write_nvic(address, value, lanes)) {
        return;
    }
    switch (address) {
    case icsr:
        write_interrupt_state(value);
        break;
    case aircr:
        if (value >> 16 == aircr_write_key) {
            state_.nvic.set_grouping(core_.mainline ? (value >> aircr_prigroup_shift) % 8 : 0);
            state_.reset_requested = state_.reset_requested || (value & aircr_sysresetreq) != 0;
        }
        break;
    case shcsr:
        write_handler_state((read_handler_state() & ~lanes) | value);
        break;
    case cfsr:
        state_.fault_status &= ~value;
        break;
    case hfsr:
        state_.hard_fault_status &= ~value;
        break;
    case stir:
        if ((value & stir_irq_bits) < irq_count) {
            state_.nvic.set_pending(first_irq + (value & stir_irq_bits), true);
        }
        break;
    default:
        write_setting(address, (stored(address) & ~lanes) | value);
    }
}

void SystemControl::write_trace_port(std::uint32_t address, std::uint32_t value, std::uint32_t lanes) {
    for (unsigned shift = 0; address == itm_port_0 && shift < 32; shift += 8) {
        if ((lanes >> shift) % 2 != 0) {
            const auto character = static_cast<char>(value >> shift);
            console_.write({&character, 1});
        }
    }
}

bool SystemControl::write_nvic(std::uint32_t address, std::uint32_t value, std::uint32_t lanes) {
    if (const auto first = first_priority_in(address)) {
        write_priorities(*first, value, lanes);
        return true;
    }
    if (address < nvic_iser || address >= nvic_iabr) {
        return false;
    }
    const std::uint32_t bank = address - address % nvic_bank_size;
    const auto change = bank == nvic_iser || bank == nvic_icer ? &Nvic::set_enabled : &Nvic::set_pending;
    const unsigned first = first_irq + (address - bank) * 8;
    for (unsigned bit = 0; bit < 32 && first + bit < count; ++bit) {
        if ((value >> bit) % 2 != 0) {
            (state_.nvic.*change)(first + bit, bank != nvic_icer && bank != nvic_icpr);
        }
    }
    return true;
}

void SystemControl::write_priorities(unsigned first, std::uint32_t value, std::uint32_t lanes) {
    for (unsigned lane = 0; lane < 4; ++lane) {
        const auto level = static_cast<std::uint8_t>(value >> 8 * lane);
        if ((lanes >> 8 * lane) % 2 != 0) {
            state_.nvic.set_priority(first + lane,
                                     level == top_bits(8) ? probed_priority_mask_ : level & priority_mask_);
        }
    }
}

void SystemControl::write_interrupt_state(std::uint32_t value) {
    const auto apply = [&](unsigned number, std::uint32_t set, std::uint32_t clear) {
        if ((value & (set | clear)) != 0) {
            state_.nvic.set_pending(number, (value & set) != 0);
        }
    };
    apply(nmi, icsr_nmipendset, 0);
    apply(pend_sv, icsr_pendsvset, icsr_pendsvclr);
    apply(systick, icsr_pendstset, icsr_pendstclr);
}

void SystemControl::write_handler_state(std::uint32_t value) {
    if (!core_.mainline) {
        return;
    }
    for (const auto [bit, number] : shcsr_active) {
        state_.nvic.set_active(number, (value >> bit) % 2 != 0);
    }
    for (const auto [bit, number] : shcsr_pending) {
        state_.nvic.set_pending(number, (value >> bit) % 2 != 0);
    }
    for (const auto [bit, number] : shcsr_enabled) {
        state_.nvic.set_enabled(number, (value >> bit) % 2 != 0);
    }
}

void SystemControl::write_setting(std::uint32_t address, std::uint32_t value) {
    state_.stored[address] = value;
    SysTick& tick = state_.timers.systick();
    switch (address) {
    case dwt_ctrl:
        state_.cycle_count = cycle_count();
        state_.counting_since = (value & enable) != 0 ? std::optional(clock_.now()) : std::nullopt;
        break;
    case dwt_cyccnt:
        state_.cycle_count += value - cycle_count();
        break;
    case syst_csr:
        tick.enabled = (value & enable) != 0;
        tick.interrupts = (value & syst_tickint) != 0;
        break;
    case syst_rvr:
        tick.reload = value & syst_counter_bits;
        break;
    case syst_cvr:
        tick.value = 0;
        tick.reached_zero = false;
        break;
    case vtor:
        state_.vector_table = value & vtor_address_bits;
        break;
    case scr:
        state_.sleep_on_exit = (value & scr_sleeponexit) != 0;
        break;
    case ccr:
        state_.trap_division_by_zero = core_.mainline && (value & ccr_div_0_trp) != 0;
        state_.allow_nested_thread_mode = core_.version_8 || (value & ccr_nonbasethrdena) != 0;
        break;
    case bfar:
        state_.fault_address = value;
        break;
    case fpccr:
        state_.preserve_float_state = (value & fpccr_aspen) != 0;
        break;
    default:
        break;
    }
    notice_unmodelled(address, value);
}

void SystemControl::notice_unmodelled(std::uint32_t address, std::uint32_t value) {
    std::string_view warning;
    if (address == mpu_ctrl && (value & enable) != 0) {
        warning = "the MPU, which is not modelled: no access faults because of it";
    } else if (core_.version_8 && ((address == sau_ctrl && value != 0) || address == vtor_ns)) {
        warning = "TrustZone, which is not modelled: there is one security state";
    } else if (address == ccr && core_.mainline && (value & ccr_unalign_trp) != 0) {
        warning = "CCR.UNALIGN_TRP, which is not modelled: unaligned accesses do not fault";
    } else if (address == fpdscr && value != 0) {
        warning = "floating-point modes in FPDSCR, which is not modelled: set them in FPSCR";
    }
    if (!warning.empty() && warnings_.insert(warning).second) {
        console_.flush();
        warn("the image turns on {}", warning);
    }
}

} // namespace emucov
