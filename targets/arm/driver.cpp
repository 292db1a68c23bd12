#include "targets/arm/driver.hpp"

#include <unicorn/unicorn.h>

namespace emucov {
namespace {

// Unicorn's interrupt numbers.
enum Interrupt : std::uint32_t {
    UndefinedInstruction = 1,
    SupervisorCall = 2,
    PrefetchAbort = 3,
    DataAbort = 4,
    BreakpointInstruction = 7,
    ExceptionExit = 8,
    CoprocessorAbsent = 17,
    InvalidState = 18,
    StackOverflow = 19,
    UnalignedAccess = 22,
};

// EPSR has the same bits on both profiles, as Unicorn shows it.
constexpr std::uint32_t thumb_bit = 1U << 24;
constexpr unsigned it_low_shift = 25;
constexpr unsigned it_high_shift = 8;
constexpr std::uint32_t it_low_bits = 0x03;
constexpr std::uint32_t it_high_bits = 0xfc;

constexpr std::uint32_t user_mode_cpsr = 0x10;
constexpr std::uint32_t floating_point_enabled = 1U << 30;
constexpr std::uint32_t floating_point_access = 0xfU << 20;

bool condition_holds(unsigned condition, std::uint32_t flags) {
    const bool negative = (flags >> 31 & 1) != 0;
    const bool zero = (flags >> 30 & 1) != 0;
    const bool carry = (flags >> 29 & 1) != 0;
    const bool overflow = (flags >> 28 & 1) != 0;
    // Conditions come in pairs (EQ NE, CS CC, MI PL, VS VC, HI LS, GE LT, GT LE); the odd one is the opposite.
    const bool even[] = {
        zero, carry, negative, overflow, carry && !zero, negative == overflow, !zero && negative == overflow};
    return condition / 2 >= std::size(even) || even[condition / 2] != (condition % 2 == 1);
}

class ArmDriver final : public CpuDriver {
public:
    explicit ArmDriver(const CpuModel& cpu) : microcontroller_(cpu.microcontroller) {}

    [[nodiscard]] EngineKind engine_kind() const override {
        // UC_MODE_MCLASS would force a Cortex-M33, whatever the model.
        return {.architecture = UC_ARCH_ARM,
                .mode = microcontroller_ ? UC_MODE_THUMB : UC_MODE_ARM,
                .symbol_suffix = "arm",
                .pc_register = UC_ARM_REG_PC,
                .sp_register = UC_ARM_REG_SP,
                .pc_offset = 0x3c,
                .insn_start_words = 3,
                .page_size_varies = true,
                .smallest_page = 1024};
    }

    void set_up(Cpu& cpu, const CpuSetup& setup) override {
        if (microcontroller_) {
            set_decode_state(cpu, {.thumb = true});
            return;
        }
        cpu.write(UC_ARM_REG_C1_C0_2, floating_point_access);
        cpu.write(UC_ARM_REG_FPEXC, floating_point_enabled);
        if (setup.user_mode) {
            cpu.write(UC_ARM_REG_CPSR, user_mode_cpsr);
        }
    }

    [[nodiscard]] DecodeState decode_state(const Registers& registers) const override {
        const std::uint64_t status = registers.read(UC_ARM_REG_EPSR);
        const std::uint64_t it = (status >> it_low_shift & it_low_bits) | (status >> it_high_shift & it_high_bits);
        return {.thumb = (status & thumb_bit) != 0, .it = static_cast<std::uint8_t>(it)};
    }

    void set_decode_state(Registers& registers, DecodeState state) const override {
        registers.write(UC_ARM_REG_EPSR, (state.thumb ? thumb_bit : 0) | (state.it & it_low_bits) << it_low_shift |
                                             (state.it & it_high_bits) << it_high_shift);
    }

    [[nodiscard]] bool can_execute(DecodeState state) const override { return state.thumb || !microcontroller_; }

    [[nodiscard]] Trap trap_for(std::uint32_t interrupt) const override {
        switch (interrupt) {
        case UndefinedInstruction:
        case InvalidState:
            return Trap::Undefined;
        case SupervisorCall:
            return Trap::SystemCall;
        case PrefetchAbort:
            return Trap::FetchFault;
        // Permissions are checked by the engine, so alignment is the only cause left for an abort.
        case DataAbort:
        case UnalignedAccess:
            return Trap::Misaligned;
        case BreakpointInstruction:
            return Trap::Breakpoint;
        case ExceptionExit:
            return Trap::ExceptionReturn;
        case CoprocessorAbsent:
            return Trap::NoCoprocessor;
        case StackOverflow:
            return Trap::StackLimit;
        default:
            return Trap::Unknown;
        }
    }

    [[nodiscard]] bool really_undefined(const InstructionText& text) const override {
        // Unicorn has the whole instruction set of each Cortex-M that it models.
        return microcontroller_ || text.mnemonic.starts_with("udf") || text.mnemonic.starts_with("hlt") ||
               text.mnemonic == "trap";
    }

    [[nodiscard]] bool takes_effect(unsigned condition, const Registers& registers) const override {
        return condition_holds(condition, registers.read(UC_ARM_REG_APSR_NZCV));
    }

private:
    bool microcontroller_;
};

} // namespace

std::unique_ptr<CpuDriver> make_arm_driver(const CpuModel& cpu) {
    return std::make_unique<ArmDriver>(cpu);
}

} // namespace emucov
