#include "targets/arm/m_profile.hpp"

#include <unicorn/arm.h>

namespace emucov {
namespace {

constexpr std::uint32_t control_unprivileged = 1U << 0;
constexpr std::uint32_t control_process_stack = 1U << 1;
constexpr std::uint32_t control_float_active = 1U << 2;
constexpr std::uint32_t control_secure_float_active = 1U << 3;

constexpr std::uint32_t xpsr_exception = 0x1ff;
constexpr std::uint32_t xpsr_stack_was_padded = 1U << 9;
constexpr std::uint32_t xpsr_thumb = 1U << 24;

constexpr std::uint32_t return_fixed_bits = 0xffffffe1;
constexpr std::uint32_t return_process_stack = 1U << 2;
constexpr std::uint32_t return_to_thread = 1U << 3;
constexpr std::uint32_t return_basic_frame = 1U << 4;
/// Armv8-M's S and DCRS bits. With one security state they choose nothing.
constexpr std::uint32_t return_security_bits = 0x60;

constexpr std::array stacked_registers{UC_ARM_REG_R0, UC_ARM_REG_R1,  UC_ARM_REG_R2,
                                       UC_ARM_REG_R3, UC_ARM_REG_R12, UC_ARM_REG_LR};
constexpr std::size_t frame_return_address = 6;
constexpr std::size_t frame_xpsr = 7;
constexpr std::size_t frame_s0 = 8;
constexpr std::size_t frame_fpscr = 24;
constexpr int stacked_float_registers = 16;

} // namespace

MProfileCore describe_m_profile_core(const CpuModel& cpu) {
    constexpr std::uint32_t single_precision = 0x10110021;
    constexpr std::uint32_t double_precision = 0x10110221;
    switch (cpu.unicorn_model) {
    case UC_CPU_ARM_CORTEX_M0:
        return {.cpuid = 0x410cc200, .mainline = false};
    case UC_CPU_ARM_CORTEX_M3:
        return {.cpuid = 0x410fc231, .bit_banding = true};
    case UC_CPU_ARM_CORTEX_M4:
        return {.cpuid = 0x410fc240, .mvfr0 = single_precision, .bit_banding = true};
    case UC_CPU_ARM_CORTEX_M7:
        return {.cpuid = 0x411fc272, .mvfr0 = double_precision};
    default:
        return {.cpuid = 0x410fd213, .mvfr0 = single_precision, .version_8 = true};
    }
}

unsigned ExceptionFrame::interrupted_exception() const {
    return words[frame_xpsr] & xpsr_exception;
}

std::uint32_t ExceptionFrame::return_address() const {
    return (words[frame_return_address] & ~1U) | ((words[frame_xpsr] & xpsr_thumb) != 0 ? 1 : 0);
}

std::optional<ExceptionReturn> ExceptionReturn::decode(std::uint32_t value, const MProfileCore& core) {
    const ExceptionReturn result{.to_thread = (value & return_to_thread) != 0,
                                 .process_stack = (value & return_process_stack) != 0,
                                 .extended = (value & return_basic_frame) == 0};
    const std::uint32_t ignored = 1U | (core.version_8 ? return_security_bits : 0);
    const bool well_formed = ((value | ignored) & return_fixed_bits) == return_fixed_bits;
    if (!well_formed || (result.process_stack && !result.to_thread) || (result.extended && core.mvfr0 == 0)) {
        return std::nullopt;
    }
    return result;
}

/// Unicorn's register interface obeys the guest's rules: CONTROL can be written only with privilege, and its stack
/// bit only in thread mode. So this goes through the modes in turn; each write of IPSR swaps the stacks as needed.
void MProfileRegisters::set_mode(unsigned number, std::uint32_t control) {
    if (get(UC_ARM_REG_CONTROL) != control) {
        registers_.write(UC_ARM_REG_IPSR, 1);
        registers_.write(UC_ARM_REG_CONTROL, 0);
        registers_.write(UC_ARM_REG_IPSR, 0);
        registers_.write(UC_ARM_REG_CONTROL, control);
    }
    registers_.write(UC_ARM_REG_IPSR, number);
    // Only this register makes Unicorn recompute the mode that it translates code for.
    registers_.write(UC_ARM_REG_APSR_NZCV, get(UC_ARM_REG_APSR_NZCV));
}

void MProfileRegisters::reset(std::uint32_t stack_pointer) {
    set_mode(0, 0);
    registers_.write(UC_ARM_REG_XPSR_NZCVQG, xpsr_thumb);
    for (const int mask : {UC_ARM_REG_PRIMASK, UC_ARM_REG_BASEPRI, UC_ARM_REG_FAULTMASK}) {
        registers_.write(mask, 0);
    }
    registers_.write(UC_ARM_REG_SP, stack_pointer & ~3U);
    registers_.write(UC_ARM_REG_LR, 0xffffffff);
}

unsigned MProfileRegisters::exception() const {
    return get(UC_ARM_REG_IPSR) & xpsr_exception;
}

bool MProfileRegisters::in_thumb_state() const {
    return (get(UC_ARM_REG_EPSR) & xpsr_thumb) != 0;
}

InterruptMasks MProfileRegisters::masks() {
    // They read as zero without privilege, which handler mode has.
    const unsigned number = exception();
    registers_.write(UC_ARM_REG_IPSR, 1);
    const InterruptMasks result{.primask = get(UC_ARM_REG_PRIMASK) != 0,
                                .faultmask = get(UC_ARM_REG_FAULTMASK) != 0,
                                .basepri = static_cast<std::uint8_t>(get(UC_ARM_REG_BASEPRI))};
    registers_.write(UC_ARM_REG_IPSR, number);
    return result;
}

void MProfileRegisters::clear_faultmask() {
    registers_.write(UC_ARM_REG_FAULTMASK, 0);
}

ExceptionFrame MProfileRegisters::make_frame(std::uint32_t return_address, bool preserve_float_state) const {
    ExceptionFrame frame;
    frame.extended = preserve_float_state && (get(UC_ARM_REG_CONTROL) & control_float_active) != 0;
    const std::uint32_t stack_pointer = get(UC_ARM_REG_SP);
    frame.address = (stack_pointer - frame.size()) & ~7U;
    for (std::size_t index = 0; index < stacked_registers.size(); ++index) {
        frame.words[index] = get(stacked_registers[index]);
    }
    frame.words[frame_return_address] = return_address;
    frame.words[frame_xpsr] = get(UC_ARM_REG_XPSR) | ((stack_pointer & 4) != 0 ? xpsr_stack_was_padded : 0);
    if (frame.extended) {
        for (int index = 0; index < stacked_float_registers; ++index) {
            frame.words[frame_s0 + index] = get(UC_ARM_REG_S0 + index);
        }
        frame.words[frame_fpscr] = get(UC_ARM_REG_FPSCR);
    }
    return frame;
}

void MProfileRegisters::enter_handler(unsigned number, const ExceptionFrame& frame) {
    const std::uint32_t control = get(UC_ARM_REG_CONTROL);
    const bool from_thread = exception() == 0;
    std::uint32_t link = return_fixed_bits;
    link |= from_thread ? return_to_thread : 0;
    link |= from_thread && (control & control_process_stack) != 0 ? return_process_stack : 0;
    link |= frame.extended ? 0 : return_basic_frame;

    registers_.write(UC_ARM_REG_SP, frame.address);
    registers_.write(UC_ARM_REG_LR, link);
    registers_.write(UC_ARM_REG_EPSR, xpsr_thumb);
    set_mode(number, control & control_unprivileged);
}

std::uint32_t MProfileRegisters::frame_address(const ExceptionReturn& destination) const {
    return get(destination.process_stack ? UC_ARM_REG_PSP : UC_ARM_REG_MSP);
}

void MProfileRegisters::leave_handler(const ExceptionReturn& destination, const ExceptionFrame& frame) {
    std::uint32_t control = get(UC_ARM_REG_CONTROL) & control_unprivileged;
    control |= destination.process_stack ? control_process_stack : 0;
    // Without both bits, an M33 resets FPSCR at the next floating-point instruction.
    control |= frame.extended ? control_float_active | control_secure_float_active : 0;
    set_mode(frame.interrupted_exception(), control);

    const std::uint32_t xpsr = frame.words[frame_xpsr];
    registers_.write(UC_ARM_REG_XPSR_NZCVQG, xpsr);
    registers_.write(UC_ARM_REG_SP, (frame.address + frame.size()) | ((xpsr & xpsr_stack_was_padded) != 0 ? 4 : 0));
    for (std::size_t index = 0; index < stacked_registers.size(); ++index) {
        registers_.write(stacked_registers[index], frame.words[index]);
    }
    if (frame.extended) {
        for (int index = 0; index < stacked_float_registers; ++index) {
            registers_.write(UC_ARM_REG_S0 + index, frame.words[frame_s0 + index]);
        }
        registers_.write(UC_ARM_REG_FPSCR, frame.words[frame_fpscr]);
    }
}

bool MProfileRegisters::is_division(std::uint16_t first, std::uint16_t second) {
    return (first & 0xffd0) == 0xfb90 && (second & 0xf0f0) == 0xf0f0;
}

std::uint32_t MProfileRegisters::divisor(std::uint16_t second) const {
    // SP and PC cannot be divisors.
    const int number = second % 16;
    return get(number <= 12 ? UC_ARM_REG_R0 + number : UC_ARM_REG_LR);
}

} // namespace emucov
