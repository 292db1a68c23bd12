#include "targets/aarch64/driver.hpp"

#include "targets/aarch64/branch_protection.hpp"
#include "targets/aarch64/features.hpp"
#include "targets/aarch64/stack_alignment.hpp"
#include "targets/aarch64/state.hpp"
#include "targets/aarch64/sve/encoding.hpp"
#include "targets/aarch64/sve/memory.hpp"
#include "targets/aarch64/system.hpp"
#include "targets/aarch64/target.hpp"
#include "targets/arm/generic_timer.hpp"
#include "targets/arm/interrupts.hpp"
#include "targets/arm/rules.hpp"
#include "targets/capstone.hpp"

#include <fmt/format.h>
#include <unicorn/unicorn.h>

#include <cstring>

namespace emucov {
namespace {

using namespace aarch64;

constexpr std::uint64_t top_byte = 0xffULL << 56;
constexpr std::uint64_t floating_point_access = 3U << 20;

constexpr std::uint64_t sctlr_a = 1U << 1;
constexpr std::uint64_t sctlr_sa = 1U << 3;
constexpr std::uint64_t linux_sctlr = sctlr_sa | sctlr_keys | sctlr_bt;
constexpr std::uint64_t cpacr_fpen_el1 = 1U << 20;
constexpr std::uint64_t cptr_ez = 1U << 8;
constexpr std::uint64_t scr_rw = 1U << 10; ///< EL1 is AArch64, which decides the format of its page tables.

constexpr std::uint32_t destination_bits = 0x1f;
constexpr std::uint32_t read_random = read_of(3, 2, 4, 0);
constexpr std::uint32_t read_reseeded_random = read_of(3, 2, 4, 1);

std::uint64_t repeatable_number(Cpu& cpu, std::uint64_t word, std::uint64_t, std::uint64_t, std::uint64_t) {
    return repeatable_random(cpu.clock() + word);
}

/// The helper that gives the value of an `mrs` in a deterministic run, or null.
Helper repeatable_source(std::uint32_t word) {
    switch (word & ~destination_bits) {
    case read_random:
    case read_reseeded_random:
        return repeatable_number;
    default:
        return nullptr;
    }
}

/// Unicorn's translator asks the ID registers which instructions exist.
void choose_instructions(const Cpu& cpu, const CpuModel& model) {
    constexpr std::uint64_t exception_levels = 0xffff;
    std::array<std::uint64_t, 3> registers{};
    std::memcpy(registers.data(), cpu.state() + id_registers_offset, sizeof registers);
    registers = {id_register(model, Isar0), id_register(model, Isar1),
                 id_register(model, Pfr0) | (registers[Pfr0] & exception_levels)};
    std::memcpy(cpu.state() + id_registers_offset, registers.data(), sizeof registers);
}

void enable_sve(const Cpu& cpu, unsigned vector_size) {
    const std::uint32_t quadwords = vector_size / sve::segment_size;
    constexpr std::uint64_t powers_of_two = 0b1000'0000'1000'1011;
    std::memcpy(cpu.state() + sve_max_vq_offset, &quadwords, sizeof quadwords);
    std::memcpy(cpu.state() + sve_vq_map_offset, &powers_of_two, sizeof powers_of_two);
    State& state = state_of(cpu);
    std::ranges::fill(state.zcr_el, quadwords - 1);
    state.cpacr_el1 |= sve_enabled;
    state.cptr_el[3] |= cptr_ez;
}

/// Which of SVE, SVE2, BF16 and I8MM an instruction needs.
std::uint64_t vector_features_of(Bits bits) {
    const std::optional<sve::Transfer> transfer = sve::decode_transfer(bits);
    const sve::Encoding* const encoding = sve::find_encoding(bits);
    return (bits(28, 25) == 0b0010 ? Sve : std::uint64_t{0}) | (encoding != nullptr ? encoding->features : 0) |
           (transfer && transfer->addressing == sve::Addressing::VectorPlusScalar ? Sve2 : std::uint64_t{0});
}

/// Every Advanced SIMD instruction clears the rest of its destination's SVE vector. Unicorn forgets to after AES, SHA,
/// SM3 and SM4.
void clear_rest_after_cipher(Emitter& emit, Bits bits) {
    const bool is_cipher =
        bits.matches(0xef3e0c00, 0x4e280800) || bits.matches(0xffe08c00, 0x5e000000) || bits(31, 24) == 0xce;
    const unsigned length = is_cipher ? static_cast<const DisasContext*>(emit.disas_context())->sve_len : 0;
    for (unsigned byte = sve::segment_size; byte < length; byte += 8) {
        emit.set({offsetof(State, vectors.z) + bits(4, 0) * longest_vector + byte, 8}, emit.constant(0));
    }
}

Emitter::Value source_register(Emitter& emit, Bits bits) {
    return bits(4, 0) == zero_or_stack ? emit.constant(0) : emit.get(general_register(bits(4, 0)));
}

/// `dc zva` gives an alignment fault in Device memory, whatever its address. So it starts by zeroing two of its block's
/// bytes with an unaligned store, which faults there too.
void check_zeroed_memory(Emitter& emit, Bits bits) {
    constexpr std::uint64_t block_size = 64;
    if (bits.matches(0xffffffe0, 0xd50b7420)) {
        const Emitter::Value block = emit.compute(Emitter::Op::And, source_register(emit, bits), ~(block_size - 1));
        emit.store(emit.compute(Emitter::Op::Or, block, 1), 2, emit.constant(0));
        emit.require_device_alignment(2); // Before `delegate`, this applies to the store above.
    }
}

/// CNTP_TVAL_EL0, CNTP_CTL_EL0 and CNTP_CVAL_EL0, and the same three of CNTV.
void translate_timer_access(Emitter& emit, Bits bits) {
    if (bits.matches(0xffdffe80, 0xd51be200) && bits(6, 5) != 3) {
        arm::access_timer(emit, bits[8], static_cast<arm::TimerRegister>(bits(6, 5)),
                          bits[21] ? std::nullopt : std::optional(source_register(emit, bits)));
    }
}

class Aarch64Driver final : public CpuDriver {
public:
    explicit Aarch64Driver(const CpuModel& cpu) : model_(cpu) {}

    [[nodiscard]] EngineKind engine_kind() const override {
        return {.architecture = UC_ARCH_ARM64,
                .mode = UC_MODE_ARM,
                .symbol_suffix = "aarch64",
                .pc_register = UC_ARM64_REG_PC,
                .sp_register = UC_ARM64_REG_SP,
                .pc_offset = offsetof(State, pc),
                .insn_start_words = arm::insn_start_words,
                .page_size_varies = true,
                .ignored_address_bits = top_byte};
    }

    [[nodiscard]] std::optional<ConstantComparison> comparison_of(const Instruction& instruction,
                                                                  Bytes bytes) const override {
        // This is SUBS with an unshifted immediate. Register 31 would be SP.
        const Bits bits(little_endian(bytes, instruction.size));
        if (!bits.matches(0x7fc00000, 0x71000000) || bits(9, 5) == 31) {
            return std::nullopt;
        }
        return ConstantComparison{aarch64::general_register(bits(9, 5)), bits[31] ? 8U : 4U, bits(21, 10)};
    }

    void set_up(Cpu& cpu, const CpuSetup& setup) override {
        setup_ = setup;
        cpu_ = &cpu;
        state_ = &state_of(cpu);
        // A Linux program needs branch types only once it has a guarded page.
        track_branch_types(cpu, !setup.user_mode && has(model_, V85));
        if (setup.user_mode) {
            choose_keys(cpu);
        } else {
            state_of(cpu).scr_el3 |= scr_rw;
        }
        cpu.write(UC_ARM64_REG_CPACR_EL1, floating_point_access);
        choose_instructions(cpu, model_);
        if (has(model_, Sve)) {
            enable_sve(cpu, model_.vector_size);
        }
        arm_rebuild_hflags_aarch64(cpu.state());
    }

    void begin_run(Cpu& cpu) override { stack_alignment_.begin_run(cpu); }

    [[nodiscard]] Trap trap_for(std::uint32_t interrupt) const override { return arm::trap_for_interrupt(interrupt); }

    [[nodiscard]] std::uint64_t misaligned_address() const override { return state_->vaddress; }

    [[nodiscard]] bool really_undefined(const InstructionText& text) const override {
        // A named CPU has no instructions but those that run and those that the decoder refuses. Firmware may still
        // want a system register that Unicorn lacks.
        const bool system = text.mnemonic == "mrs" || text.mnemonic == "msr" || text.mnemonic.starts_with("sys") ||
                            text.mnemonic == "hvc" || text.mnemonic == "smc";
        return is_raw(text) || text.mnemonic == "udf" || text.mnemonic == "hlt" ||
               (system ? setup_.user_mode : !has(model_, Newer));
    }

    [[nodiscard]] std::string explain(Bytes bytes) const override {
        const Bits bits(little_endian(bytes, bytes.size()));
        const auto needs = [&](std::string_view extension) {
            return fmt::format("it needs {}, which the CPU {} lacks; choose another with --cpu", extension,
                               model_.name);
        };
        DecodeState state;
        InstructionText text;
        const bool is_refused = make_aarch64_decoder(model_)->decode(bytes, 0, state, &text).unsupported;
        if (!text.extension.empty() && !is_raw(text)) {
            return is_refused || has(model_, Newer) ? ""
                                                    : fmt::format("'{}' needs {}, which the CPU {} lacks",
                                                                  text.mnemonic, text.extension, model_.name);
        }
        const std::uint64_t missing = vector_features_of(bits) & ~model_.features;
        for (const auto& [feature, name] : {std::pair{Sve2, "SVE2"}, {Sve, "SVE"}, {Bf16, "BF16"}, {I8mm, "I8MM"}}) {
            if ((missing & feature) != 0) {
                return needs(name);
            }
        }
        return has(model_, Pauth) ? explain_branch_protection(bits, *cpu_) : "";
    }

    [[nodiscard]] bool takes_effect(unsigned condition, const Registers& /*registers*/) const override {
        return arm::condition_holds(condition, *state_);
    }

    [[nodiscard]] MaskedAccesses masked_accesses(std::uint32_t access_mask, Cpu& cpu) const override {
        return sve::active_accesses(access_mask, cpu);
    }

    std::optional<ActiveElements> count_active_elements(Emitter& emit, std::uint32_t access_mask) override {
        // The decoder's facts, which size the table of traffic, are for the CPU's own length.
        return vector_length(*state_) == model_.vector_size
                   ? sve::count_active_elements(emit, access_mask, model_.vector_size)
                   : std::nullopt;
    }

    void translate(Emitter& emit, const Instruction& instruction, Bytes bytes) override {
        const Bits bits(little_endian(bytes, bytes.size()));
        const std::uint64_t sctlr = setup_.user_mode ? linux_sctlr : state_->sctlr_el[1];
        const bool has_bti = tracks_branch_types(*cpu_);
        if (has_bti && !check_landing_pad(emit, bits, instruction, *cpu_, sctlr)) {
            return;
        }
        if (refused_extension_of(bits) != nullptr || (setup_.user_mode && is_privileged(bits))) {
            emit.raise(Trap::Undefined);
            return;
        }
        if ((state_->cpacr_el1 & cpacr_fpen_el1) == 0 && needs_fpu(bits)) {
            emit.raise(Trap::NoCoprocessor);
            return;
        }
        if ((sctlr & sctlr_sa) != 0) {
            stack_alignment_.before(emit, bits, instruction);
        }
        if (!has(model_, Pauth) || !translate_pointer_authentication(emit, bits, model_, sctlr)) {
            translate_ordinary(emit, bits, instruction, sctlr);
        }
        stack_alignment_.after(emit, bits, instruction, bytes, (sctlr & sctlr_sa) != 0);
        if (has_bti) {
            note_branch_type(emit, bits, instruction, *cpu_);
        }
    }

private:
    void translate_ordinary(Emitter& emit, Bits bits, const Instruction& instruction, std::uint64_t sctlr) const {
        if (bits(31, 22) == 0b1101010100) {
            translate_system(emit, bits);
        } else if (!translate_vector(emit, bits)) {
            emit.delegate();
            emit.require_alignment(required_alignment(bits, instruction, (sctlr & sctlr_a) != 0));
            if (!setup_.user_mode) {
                emit.require_device_alignment(required_alignment(bits, instruction, true));
            }
            clear_rest_after_cipher(emit, bits);
        }
    }

    void translate_system(Emitter& emit, Bits bits) const {
        const auto set_destination = [&](Emitter::Value value) {
            if (bits(4, 0) != zero_or_stack) {
                emit.set(general_register(bits(4, 0)), value);
            }
        };
        if (const std::optional<std::uint64_t> value = identification(bits, model_, setup_.user_mode)) {
            set_destination(emit.constant(*value));
            return;
        }
        if (changes_translation(bits)) {
            emit.call(arm::forget_translations);
            emit.exit_to_main_loop();
        }
        if (!setup_.user_mode) {
            check_zeroed_memory(emit, bits);
            translate_timer_access(emit, bits);
        }
        emit.delegate();
        if (const Helper source = setup_.deterministic ? repeatable_source(bits.value()) : nullptr) {
            set_destination(emit.call(source, {emit.constant(bits.value())}));
        }
    }

    /// Returns false if the instruction is left to Unicorn.
    bool translate_vector(Emitter& emit, Bits bits) const {
        const auto& context = *static_cast<const DisasContext*>(emit.disas_context());
        const bool is_sve = bits(28, 25) == 0b0010;
        const std::optional<sve::Transfer> transfer = sve::decode_transfer(bits);
        const sve::Encoding* const encoding = sve::find_encoding(bits);
        if (!has(model_, vector_features_of(bits)) || (is_sve && context.sve_excp_el != 0)) {
            emit.raise(Trap::Undefined);
        } else if (transfer) {
            sve::translate(emit, *transfer, bits, context.sve_len);
        } else if (encoding != nullptr) {
            sve::translate(emit, *encoding, bits, context.sve_len);
        } else {
            return is_sve && sve::translate_while(emit, bits, context.sve_len);
        }
        return true;
    }

    CpuModel model_;
    CpuSetup setup_;
    const Cpu* cpu_ = nullptr;
    const State* state_ = nullptr;
    StackAlignment stack_alignment_;
};

} // namespace

std::unique_ptr<CpuDriver> make_aarch64_driver(const CpuModel& cpu) {
    return std::make_unique<Aarch64Driver>(cpu);
}

} // namespace emucov
