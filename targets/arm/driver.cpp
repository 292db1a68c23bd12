#include "targets/arm/driver.hpp"

#include "targets/arm/comparisons.hpp"
#include "targets/arm/encodings.hpp"
#include "targets/arm/features.hpp"
#include "targets/arm/generic_timer.hpp"
#include "targets/arm/interrupts.hpp"
#include "targets/arm/m_profile_fixups.hpp"
#include "targets/arm/rules.hpp"
#include "targets/arm/state.hpp"
#include "targets/arm/v81m/encoding.hpp"

#include <fmt/format.h>
#include <unicorn/unicorn.h>

#include <algorithm>
#include <cstring>

namespace emucov {
namespace {

using arm::core_register;
using arm::State;
using Op = Emitter::Op;
using Value = Emitter::Value;

// EPSR has the same bits on both profiles, as Unicorn shows it.
constexpr std::uint32_t thumb_bit = 1U << 24;
constexpr unsigned it_low_shift = 25;
constexpr unsigned it_high_shift = 8;
constexpr std::uint32_t it_low_bits = 0x03;
constexpr std::uint32_t it_high_bits = 0xfc;

constexpr std::uint32_t user_mode_cpsr = 0x10;
constexpr std::uint32_t cpsr_mode = 0x1f;
constexpr std::uint32_t nsacr_cp10_and_cp11 = 3U << 10;
constexpr std::uint32_t cpacr_asedis = 1U << 31;
constexpr std::uint32_t floating_point_enabled = 1U << 30;
constexpr std::uint32_t floating_point_access = 0xfU << 20;

constexpr std::uint32_t sctlr_a = 1U << 1;
constexpr std::uint32_t ccr_unalign_trp = 1U << 3;
constexpr std::uint32_t ccr_div_0_trp = 1U << 4;

/// A Thumb instruction of two halfwords has its first in the upper half.
Bits bits_of(const Instruction& instruction, Bytes bytes) {
    const std::uint32_t word = little_endian(bytes, bytes.size());
    return Bits(instruction.thumb && bytes.size() == 4 ? std::rotl(word, 16) : word);
}

/// Gives Unicorn's Cortex-M33 the FPU of a Cortex-M55, which has half and double precision.
void add_helium(const Cpu& cpu) {
    constexpr std::uint32_t mvfr[] = {0x10110221, 0x12100211, 0x00000040};
    constexpr std::uint64_t half_precision = 1U << 16;
    std::memcpy(cpu.state() + arm::mvfr_offset, mvfr, sizeof mvfr);
    std::memcpy(cpu.state() + arm::id_aa64pfr0_offset, &half_precision, sizeof half_precision);
    arm::state_of(cpu).vec_len = arm::v81m::no_tail_predication;
}

/// Takes from Unicorn's newest CPU all that came after Armv8.0-A.
void remove_later_extensions(const Cpu& cpu) {
    constexpr std::uint32_t id_isar5_and_6[] = {0x00011121, 0};
    std::memcpy(cpu.state() + arm::id_isar5_offset, id_isar5_and_6, sizeof id_isar5_and_6);
}

/// sdiv and udiv.
bool divides(Bits bits, bool thumb) {
    return thumb ? bits.matches(0xffd0f0f0, 0xfb90f0f0) : bits.matches(0x0fd0f0f0, 0x0710f010) && bits(31, 28) != 0xf;
}

/// smlad and smladx set Q if the whole sum overflows. Unicorn also sets it if only the sum of the two products does.
bool translate_smlad(Emitter& emit, Bits bits, bool thumb) {
    const bool is_smlad = thumb ? bits.matches(0xfff000e0, 0xfb200000)
                                : bits.matches(0x0ff000d0, 0x07000010) && bits(31, 28) <= arm::condition_always;
    if (!is_smlad || bits(15, 12) == arm::program_counter) {
        return false;
    }
    const auto field = [&](unsigned number, unsigned low, unsigned width) {
        return emit.compute(Op::Sar, emit.compute(Op::Shl, emit.get(core_register(number)), 64 - low - width),
                            64 - width);
    };
    const unsigned first = thumb ? bits(19, 16) : bits(3, 0);
    const unsigned second = thumb ? bits(3, 0) : bits(11, 8);
    const unsigned exchange = bits[thumb ? 4 : 5] ? 16 : 0;
    Value sum = field(bits(15, 12), 0, 32);
    for (const unsigned low : {0U, 16U}) {
        sum =
            emit.compute(Op::Add, sum, emit.compute(Op::Mul, field(first, low, 16), field(second, low ^ exchange, 16)));
    }
    const Value overflows = emit.compute(Op::Ne, sum, emit.compute(Op::Sar, emit.compute(Op::Shl, sum, 32), 32));
    constexpr StateField q_flag{offsetof(State, qf), 4};
    emit.set(q_flag, emit.compute(Op::Or, emit.get(q_flag), overflows));
    emit.set(core_register(thumb ? bits(11, 8) : bits(19, 16)), sum);
    return true;
}

/// CNTP_TVAL and CNTP_CTL with `mcr` or `mrc`, CNTP_CVAL with `mcrr`, and the same three of CNTV.
void translate_timer_access(Emitter& emit, Bits bits, const Instruction& instruction) {
    const auto source = [&](unsigned low_bit) { return emit.get(core_register(bits(low_bit + 3, low_bit))); };
    if (instruction.size == 4 && bits.matches(0x0fef0fde, 0x0e0e0f12)) {
        arm::access_timer(emit, bits[0], static_cast<arm::TimerRegister>(bits(5, 5)),
                          bits[20] ? std::nullopt : std::optional(source(12)));
    } else if (instruction.size == 4 && bits.matches(0x0ff00fef, 0x0c400f2e)) {
        arm::access_timer(emit, bits[4], arm::TimerRegister::Cval,
                          emit.compute(Op::Or, emit.compute(Op::Shl, source(16), 32), source(12)));
    }
}

class ArmDriver final : public CpuDriver {
public:
    explicit ArmDriver(const CpuModel& cpu) : model_(cpu) {}

    [[nodiscard]] EngineKind engine_kind() const override {
        // UC_MODE_MCLASS would force a Cortex-M33, whatever the model.
        return {.architecture = UC_ARCH_ARM,
                .mode = model_.microcontroller ? UC_MODE_THUMB : UC_MODE_ARM,
                .symbol_suffix = "arm",
                .pc_register = UC_ARM_REG_PC,
                .sp_register = UC_ARM_REG_SP,
                .pc_offset = offsetof(arm::State, regs[arm::program_counter]),
                .insn_start_words = arm::insn_start_words,
                .page_size_varies = true,
                .smallest_page = 1024};
    }

    [[nodiscard]] std::optional<ConstantComparison> comparison_of(const Instruction& instruction,
                                                                  Bytes bytes) const override {
        return arm::comparison_of(instruction, bytes);
    }

    void set_up(Cpu& cpu, const CpuSetup& setup) override {
        cpu_ = &cpu;
        state_ = &arm::state_of(cpu);
        user_mode_ = setup.user_mode;
        if (has(arm::Mve)) {
            add_helium(cpu);
        } else if (has(arm::V80)) {
            remove_later_extensions(cpu);
        }
        if (model_.microcontroller) {
            set_decode_state(cpu, {.thumb = true});
            return;
        }
        arm::state_of(cpu).nsacr = nsacr_cp10_and_cp11; // Unicorn starts in Non-secure state, and would ignore CPACR.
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

    [[nodiscard]] bool can_execute(DecodeState state) const override { return state.thumb || !model_.microcontroller; }

    [[nodiscard]] Trap trap_for(std::uint32_t interrupt) const override { return arm::trap_for_interrupt(interrupt); }

    [[nodiscard]] std::uint64_t misaligned_address() const override { return state_->vaddress; }

    [[nodiscard]] bool really_undefined(const InstructionText& text) const override {
        // Each named CPU has all of its instructions here. Only "max" stands for chips that have more.
        constexpr std::string_view never_run[] = {"udf", "hlt", "trap"};
        constexpr std::string_view privileged[] = {"mcr", "mrc", "mrrc", "ldc", "stc", "cdp", "hvc",  "smc", "eret",
                                                   "rfe", "srs", "mrs",  "msr", "ldm", "stm", "vmrs", "vmsr"};
        const auto is_mnemonic = [&](std::string_view start) { return text.mnemonic.starts_with(start); };
        return model_.name != "max" || std::ranges::any_of(never_run, is_mnemonic) ||
               (user_mode_ && std::ranges::any_of(privileged, is_mnemonic));
    }

    [[nodiscard]] std::string explain(Bytes bytes) const override {
        const bool is_v81m = model_.microcontroller && bytes.size() == 4 &&
                             arm::v81m::find_encoding(bits_of({.thumb = true}, bytes)) != nullptr;
        return is_v81m && !has(arm::Mve)
                   ? fmt::format("it needs Armv8.1-M, which the CPU {} lacks; choose another with --cpu", model_.name)
                   : "";
    }

    [[nodiscard]] bool takes_effect(unsigned condition, const Registers& /*registers*/) const override {
        return arm::condition_holds(condition, *state_);
    }

    [[nodiscard]] MaskedAccesses masked_accesses(std::uint32_t access_mask, Cpu& /*cpu*/) const override {
        return arm::v81m::active_accesses(access_mask, *state_);
    }

    std::optional<ActiveElements> count_active_elements(Emitter& emit, std::uint32_t access_mask) override {
        return arm::v81m::count_active_elements(emit, access_mask, *state_);
    }

    void translate(Emitter& emit, const Instruction& instruction, Bytes bytes) override {
        const Bits bits = bits_of(instruction, bytes);
        if (model_.microcontroller && arm::may_change_fpu_state(emit, instruction, bytes)) {
            emit.exit_to_main_loop();
        }
        if (model_.microcontroller && translate_for_m_profile(emit, instruction, bits)) {
            return;
        }
        if (divides(bits, instruction.thumb) && has(instruction.thumb ? arm::NoThumbDivide : arm::NoA32Divide)) {
            emit.raise(Trap::Undefined);
            return;
        }
        if (instruction.size == 4 && !has(arm::PreV6) && translate_smlad(emit, bits, instruction.thumb)) {
            return;
        }
        if (!user_mode_ && !model_.microcontroller) {
            if (!is_fpu_on_for(arm::fpu_use(bits, instruction))) {
                emit.raise(Trap::NoCoprocessor);
                return;
            }
            if (arm::changes_translation(bits, instruction)) {
                emit.call(arm::forget_translations);
                emit.exit_to_main_loop();
            }
            translate_timer_access(emit, bits, instruction);
        }
        emit.delegate();
        // A Cortex-M's SP is always aligned.
        const bool push_or_pop = instruction.size == 2 && bits.matches(0xf600, 0xb400);
        if (!(push_or_pop && model_.microcontroller)) {
            emit.require_alignment(arm::required_alignment(bits, instruction, traps_unaligned_accesses()));
            if (!user_mode_) {
                emit.require_device_alignment(arm::required_alignment(bits, instruction, true));
            }
        }
        if (model_.microcontroller) {
            arm::align_stack_pointer(emit, instruction, bits);
        }
    }

private:
    [[nodiscard]] bool has(arm::Feature feature) const { return (model_.features & feature) != 0; }

    [[nodiscard]] bool traps_unaligned_accesses() const {
        if (model_.microcontroller) {
            return has(arm::V6M) || has(arm::V8MBaseline) || (state_->v7m.ccr[0] & ccr_unalign_trp) != 0;
        }
        // Armv5 would rotate the bytes of an unaligned load, which no compiled program means to happen.
        return has(arm::PreV6) || (state_->sctlr_el[1] & sctlr_a) != 0;
    }

    /// On A and R profile. Armv5 has no CPACR.
    [[nodiscard]] bool is_fpu_on_for(arm::FpuUse use) const {
        if (use == arm::FpuUse::None) {
            return true;
        }
        const bool privileged = (cpu_->read(UC_ARM_REG_CPSR) & cpsr_mode) != user_mode_cpsr;
        const std::uint64_t cp10 = state_->cpacr_el1 >> 20 & 3;
        return (has(arm::PreV6) || cp10 == 3 || (cp10 == 1 && privileged)) &&
               (use == arm::FpuUse::Control || (cpu_->read(UC_ARM_REG_FPEXC) & floating_point_enabled) != 0) &&
               (use != arm::FpuUse::Neon || (state_->cpacr_el1 & cpacr_asedis) == 0);
    }

    /// Returns false if the instruction is still to be translated.
    bool translate_for_m_profile(Emitter& emit, const Instruction& instruction, Bits bits) const {
        const arm::v81m::Encoding* const encoding = instruction.size == 4 ? arm::v81m::find_encoding(bits) : nullptr;
        // Without Helium, Unicorn itself gives the fault for a missing coprocessor.
        const bool for_coprocessor = instruction.size == 4 && bits.matches(0xec000000, 0xec000000);
        if ((has(arm::V6M) && !arm::is_in_v6m(bits, instruction)) ||
            (has(arm::V8MBaseline) && !arm::is_in_v8m_baseline(bits, instruction)) ||
            (has(arm::NoDsp) && arm::needs_dsp(bits)) ||
            (encoding == nullptr && bits.matches(0xffe00fff, 0xeee00a10) && bits(19, 16) != 1) || // FPEXC and the like
            (encoding != nullptr && !has(arm::Mve) && !for_coprocessor)) {
            emit.raise(Trap::Undefined);
            return true;
        }
        if (encoding != nullptr && has(arm::Mve)) {
            arm::v81m::translate(emit, *encoding, bits, instruction);
            return true;
        }
        const bool vlldm_or_vlstm = bits.matches(0xffe0ff00, 0xec200a00);
        if (has(arm::Mve) && for_coprocessor && bits(11, 9) == 0b101 && !vlldm_or_vlstm) {
            arm::v81m::check_fpu_access(emit); // Unicorn's own check would not reset VPR and LTPSIZE.
        }
        if (divides(bits, true) && !has(arm::V6M) && (state_->v7m.ccr[0] & ccr_div_0_trp) != 0) {
            emit.raise_if(emit.compute(Op::Eq, emit.get(core_register(bits(3, 0))), 0), Trap::DivideError);
        }
        return false;
    }

    CpuModel model_;
    const Cpu* cpu_ = nullptr;
    const State* state_ = nullptr;
    bool user_mode_ = false;
};

} // namespace

std::unique_ptr<CpuDriver> make_arm_driver(const CpuModel& cpu) {
    return std::make_unique<ArmDriver>(cpu);
}

} // namespace emucov
