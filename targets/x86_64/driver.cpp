#include "targets/x86_64/driver.hpp"

#include "targets/x86_64/comparisons.hpp"
#include "targets/x86_64/state.hpp"
#include "targets/x86_64/target.hpp"
#include "targets/x86_64/translator.hpp"
#include "targets/x86_64/x87.hpp"
#include "targets/x86_64/xsave.hpp"

#include <unicorn/unicorn.h>

#include <bit>

namespace emucov {
namespace {

using namespace x86_64;

/// The exceptions that Unicorn's translation of integer instructions can raise.
enum Vector : std::uint32_t {
    DivideByZero = 0,
    Debug = 1,
    BreakpointInstruction = 3,
    InvalidOpcode = 6,
    StackFault = 12,
    GeneralProtection = 13,
    AlignmentCheck = 17,
};

constexpr std::uint64_t cr4_fsgsbase = 1U << 16;
constexpr std::uint64_t user_flags = 0x202;
constexpr std::uint32_t user_privilege = 3; // The low bits of `hflags` are the current privilege level.
constexpr std::uint32_t user_code_selector = 0x33;
constexpr std::uint32_t user_stack_selector = 0x2b;

class X86Driver final : public CpuDriver {
public:
    explicit X86Driver(const CpuModel& cpu) : model_(cpu) {}

    [[nodiscard]] EngineKind engine_kind() const override {
        return {.architecture = UC_ARCH_X86,
                .mode = UC_MODE_64,
                .symbol_suffix = "x86_64",
                .pc_register = UC_X86_REG_RIP,
                .sp_register = UC_X86_REG_RSP,
                .pc_offset = offsetof(State, eip),
                .insn_start_words = insn_start_words,
                .bytes_pushed_by_call = 8,
                .long_blocks_exit_to_main_loop = true,
                .runs_on_host = true};
    }

    [[nodiscard]] std::optional<ConstantComparison> comparison_of(const Instruction& /*instruction*/,
                                                                  Bytes bytes) const override {
        return x86_64::comparison_of(bytes);
    }

    [[nodiscard]] bool tests_unsigned_order(const Instruction& instruction, Bytes bytes) const override {
        return x86_64::tests_unsigned_order(instruction, bytes);
    }

    void set_up(Cpu& cpu, const CpuSetup& setup) override {
        const Extensions offered = offered_extensions(model_);
        translator_.emplace(offered, cpuid_signature(model_), setup.deterministic);
        state_ = &state_of(cpu);
        state_->xcr0 = xcr0_for(offered);
        reset_registers(*state_);
        cpu.write(UC_X86_REG_CR4, cpu.read(UC_X86_REG_CR4) | cr4_fsgsbase);
        cpu.write(UC_X86_REG_RFLAGS, user_flags);
        state_->hflags |= user_privilege;
        state_->segs[Cs].selector = user_code_selector;
        state_->segs[Ss].selector = user_stack_selector;
    }

    void begin_run(Cpu& /*cpu*/) override { load_host_x87(*state_); }
    void end_run(Cpu& /*cpu*/) override { save_host_x87(*state_); }
    bool take_over_host_fault(void* context) override {
        return translator_->take_over_fault(*static_cast<ucontext_t*>(context));
    }

    [[nodiscard]] Trap trap_for(std::uint32_t interrupt) const override {
        switch (interrupt) {
        case DivideByZero:
            return Trap::DivideError;
        case BreakpointInstruction:
            return Trap::Breakpoint;
        case InvalidOpcode:
            return Trap::Undefined;
        case StackFault:
        case GeneralProtection:
            return Trap::Privileged;
        case AlignmentCheck:
            return Trap::Misaligned;
        case Debug:
        default:
            return Trap::Unknown;
        }
    }

    void after_trap(Cpu& cpu, Trap trap) override {
        if (trap == Trap::SystemCall) {
            state_->regs[Rcx] = state_->eip;
            state_->regs[R11] = cpu.read(UC_X86_REG_RFLAGS);
            return;
        }
        // Unicorn never forgets the last exception, and so would make a double fault of a second divide error.
        state_->old_exception = -1;
    }

    [[nodiscard]] bool really_undefined(const InstructionText& text) const override {
        return text.mnemonic.starts_with("ud");
    }

    [[nodiscard]] bool takes_effect(unsigned counts_in_ecx, const Registers& /*registers*/) const override {
        return (counts_in_ecx != 0 ? static_cast<std::uint32_t>(state_->regs[Rcx]) : state_->regs[Rcx]) != 0;
    }

    [[nodiscard]] MaskedAccesses masked_accesses(std::uint32_t access_mask, Cpu& /*cpu*/) const override {
        const auto mask = std::bit_cast<AccessMask>(access_mask);
        const Accesses accesses = mask.accesses(*state_);
        return mask.stores != 0 ? MaskedAccesses{.writes = accesses} : MaskedAccesses{.reads = accesses};
    }

    std::optional<ActiveElements> count_active_elements(Emitter& emit, std::uint32_t access_mask) override {
        return translator_->count_active_elements(emit, std::bit_cast<AccessMask>(access_mask));
    }

    void translate(Emitter& emit, const Instruction& instruction, Bytes bytes) override {
        translator_->translate(emit, instruction, bytes);
        if (translator_->has_translated_x87()) {
            start_using_host_x87(*state_);
        }
    }

    [[nodiscard]] std::string explain(Bytes bytes) const override { return translator_->explain(bytes, model_.name); }

private:
    const CpuModel& model_;
    State* state_ = nullptr;
    std::optional<Translator> translator_;
};

} // namespace

std::unique_ptr<CpuDriver> make_x86_64_driver(const CpuModel& cpu) {
    return std::make_unique<X86Driver>(cpu);
}

} // namespace emucov
