#pragma once

// A Cortex-M core takes an exception by pushing the caller-saved registers on the current stack, so that a handler is
// a plain C function. LR then holds an EXC_RETURN value, 0xffffffxx, whose bits say which stack has the frame and
// whether it includes floating-point registers; branching to that value pops the frame. See the Armv7-M Architecture
// Reference Manual (DDI 0403), section B1.5. Unicorn does none of this, and this file does the part in registers.

#include "targets/registers.hpp"
#include "targets/target.hpp"

#include <array>
#include <cstdint>
#include <optional>

namespace emucov {

struct MProfileCore {
    std::uint32_t cpuid = 0;
    std::uint32_t mvfr0 = 0; ///< Describes the floating-point unit; 0 if there is none.
    bool mainline = true;    ///< False for Armv6-M, where every fault is a HardFault and priorities have two bits.
    bool bit_banding = false;
    bool version_8 = false;
};

MProfileCore describe_m_profile_core(const CpuModel& cpu);

struct InterruptMasks {
    bool primask = false;
    bool faultmask = false;
    std::uint8_t basepri = 0;
};

/// What an exception leaves on the stack.
struct ExceptionFrame {
    static constexpr std::size_t basic_words = 8;
    static constexpr std::size_t extended_words = 26;

    std::array<std::uint32_t, extended_words> words{};
    std::uint32_t address = 0;
    bool extended = false; ///< With s0 to s15 and FPSCR.

    [[nodiscard]] std::uint32_t size() const { return 4 * (extended ? extended_words : basic_words); }
    /// The exception whose handler was interrupted, or 0 for thread mode.
    [[nodiscard]] unsigned interrupted_exception() const;
    /// With a Thumb bit.
    [[nodiscard]] std::uint32_t return_address() const;
};

/// The fields of an EXC_RETURN value.
struct ExceptionReturn {
    bool to_thread = false;
    bool process_stack = false;
    bool extended = false;

    static constexpr std::uint32_t lowest = 0xffffff00;
    /// Empty if the value is not one that this core accepts.
    static std::optional<ExceptionReturn> decode(std::uint32_t value, const MProfileCore& core);
};

/// A Cortex-M core's registers, whatever the guest's privilege. PC is left to the caller.
class MProfileRegisters {
public:
    explicit MProfileRegisters(Registers& registers) : registers_(registers) {}

    void reset(std::uint32_t stack_pointer);

    /// The exception whose handler is running, or 0 in thread mode.
    [[nodiscard]] unsigned exception() const;
    /// False after a branch to an even address.
    [[nodiscard]] bool in_thumb_state() const;
    [[nodiscard]] InterruptMasks masks();
    void clear_faultmask();

    /// The frame that an exception taken now would push, and where.
    [[nodiscard]] ExceptionFrame make_frame(std::uint32_t return_address, bool preserve_float_state) const;
    /// Moves past the frame and into handler mode.
    void enter_handler(unsigned number, const ExceptionFrame& frame);
    /// Where the frame for this return lies. Only for handler mode.
    [[nodiscard]] std::uint32_t frame_address(const ExceptionReturn& destination) const;
    void leave_handler(const ExceptionReturn& destination, const ExceptionFrame& frame);

    /// Whether these are the halfwords of `sdiv` or `udiv`.
    static bool is_division(std::uint16_t first, std::uint16_t second);
    [[nodiscard]] std::uint32_t divisor(std::uint16_t second) const;

private:
    [[nodiscard]] std::uint32_t get(int id) const { return registers_.read(id); }
    void set_mode(unsigned number, std::uint32_t control);

    Registers& registers_;
};

} // namespace emucov
