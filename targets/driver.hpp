#pragma once

#include "support/files.hpp"
#include "targets/cpu.hpp"
#include "targets/decoder.hpp"
#include "targets/emitter.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace emucov {

/// How Unicorn knows an architecture.
struct EngineKind {
    int architecture = 0;
    int mode = 0;
    std::string_view symbol_suffix; ///< What Unicorn appends to the names of this architecture's internal functions.
    int pc_register = 0;
    int sp_register = 0;
    unsigned pc_offset = 0;        ///< In QEMU's structure of the registers.
    unsigned insn_start_words = 0; ///< QEMU's TARGET_INSN_START_WORDS.
    unsigned bytes_pushed_by_call = 0;
    bool page_size_varies = false;
    /// Whether a block that ends without a branch (DISAS_TOO_MANY) returns to the main loop, instead of being chained.
    bool long_blocks_exit_to_main_loop = false;
    bool runs_on_host = false; ///< Whether the driver uses `Emitter::run_on_host`.
    unsigned smallest_page = 4096;
    std::uint64_t ignored_address_bits = 0; ///< Of data addresses, in user mode.
};

struct CpuSetup {
    bool user_mode = true;
    bool deterministic = false;
};

/// How many elements a masked access is about to reach, as translated code computes it.
struct ActiveElements {
    Emitter::Value count;
    unsigned size = 0; ///< The bytes of each.
    /// They make this many accesses together if there are any. It is 0 if each is an access of its own.
    unsigned accesses = 0;
};

/// An instruction that compares a general register with a constant that is not negative.
struct ConstantComparison {
    StateField operand;
    unsigned size = 0; ///< How many of the register's low bytes it compares.
    std::uint64_t constant = 0;
};

/// What the engine must know to run one architecture.
class CpuDriver {
public:
    virtual ~CpuDriver() = default;

    [[nodiscard]] virtual EngineKind engine_kind() const = 0;
    /// Turns Unicorn's reset state into the one that a guest expects.
    virtual void set_up(Cpu& cpu, const CpuSetup& setup) = 0;

    /// These are called around each run, for registers that stay in the host's while the guest runs.
    virtual void begin_run(Cpu& /*cpu*/) {}
    virtual void end_run(Cpu& /*cpu*/) {}
    /// From a signal handler, with its `ucontext_t`: returns true if one of the driver's helpers has trapped on the
    /// guest's behalf and can go on.
    virtual bool take_over_host_fault(void* /*context*/) { return false; }

    /// The state in which the next instruction is decoded. Right between blocks, not inside one.
    [[nodiscard]] virtual DecodeState decode_state(const Registers& /*registers*/) const { return {}; }
    virtual void set_decode_state(Registers& /*registers*/, DecodeState /*state*/) const {}
    /// False if the CPU faults on any instruction in this state.
    [[nodiscard]] virtual bool can_execute(DecodeState /*state*/) const { return true; }

    /// What one of Unicorn's interrupt numbers means.
    [[nodiscard]] virtual Trap trap_for(std::uint32_t interrupt) const = 0;
    /// The address of the access, after Unicorn has reported Trap::Misaligned.
    [[nodiscard]] virtual std::uint64_t misaligned_address() const { return 0; }
    /// What it means when Unicorn halts by itself.
    [[nodiscard]] virtual Trap halt() const { return Trap::WaitForInterrupt; }
    /// Does what the hardware does on a trap and Unicorn leaves out.
    virtual void after_trap(Cpu& /*cpu*/, Trap /*trap*/) {}
    /// Whether an instruction that Unicorn refused is refused by this CPU too.
    [[nodiscard]] virtual bool really_undefined(const InstructionText& text) const = 0;

    /// For a `predicated` or repeating instruction that is about to run: whether it will do anything.
    [[nodiscard]] virtual bool takes_effect(unsigned /*condition*/, const Registers& /*registers*/) const {
        return true;
    }
    /// If the instruction at the start of `bytes` cannot run for want of an extension, says which and where.
    [[nodiscard]] virtual std::string explain(Bytes /*bytes*/) const { return {}; }
    /// `bytes` are exactly those of a valid instruction, here and below.
    [[nodiscard]] virtual std::optional<ConstantComparison> comparison_of(const Instruction& instruction,
                                                                          Bytes bytes) const = 0;
    /// Whether a conditional instruction asks which of two unsigned numbers is the greater. These are ARM's HS, LO, HI
    /// and LS.
    [[nodiscard]] virtual bool tests_unsigned_order(const Instruction& instruction, Bytes /*bytes*/) const {
        return instruction.condition / 2 == 1 || instruction.condition / 2 == 4;
    }
    /// Supplies an instruction, or leaves it to Unicorn. See targets/emitter.hpp.
    virtual void translate(Emitter& emit, const Instruction& /*instruction*/, Bytes /*bytes*/) { emit.delegate(); }
    /// For an instruction with an `Instruction::access_mask` that is about to run: what it will access.
    [[nodiscard]] virtual MaskedAccesses masked_accesses(std::uint32_t /*access_mask*/, Cpu& /*cpu*/) const {
        return {};
    }
    /// Writes operations that find the same as `masked_accesses`, which is much faster. It may decline.
    virtual std::optional<ActiveElements> count_active_elements(Emitter& /*emit*/, std::uint32_t /*access_mask*/) {
        return std::nullopt;
    }
};

/// A well-mixed number that depends only on `seed`, for random-number instructions in a repeatable run.
constexpr std::uint64_t repeatable_random(std::uint64_t seed) {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    std::uint64_t value = (seed + 1) * golden_ratio;
    value = (value ^ (value >> 32)) * golden_ratio;
    return value ^ (value >> 29);
}

} // namespace emucov
