#pragma once

// Emits the instructions of an x86-64 guest that run on the host as they are (see targets/host_instruction.hpp).
//
// The guest's vector and mask registers live in `env`, and within a block the host's registers are a write-through
// cache of them. A register is loaded when it is first read and stored whenever it is written, so `env` is right at any
// fault, and a call or a label needs only to empty the cache. For `vmulps ymm3, ymm3, [rax]; vaddps ymm7, ymm7, ymm3`:
//
//     vmovups ymm1, [env + ymm3]
//     vmulps  ymm1, ymm1, [r15 + rbx]
//     vmovups [env + ymm3], ymm1
//     vmovups ymm2, [env + ymm7]
//     vaddps  ymm2, ymm2, ymm1
//     vmovups [env + ymm7], ymm2
//
// Changing MXCSR takes tens of cycles, so that is done lazily. The first floating-point instruction loads the guest's
// MXCSR and sets a flag. It then stays loaded from block to block, until the code calls into C++.
//
// If the host's instruction faults, the guest's would too. The instruction's helper then runs it once more with every
// check, and raises the guest's fault.

#include "emu/codegen/assembler.hpp"
#include "emu/codegen/frame.hpp"
#include "emu/codegen/register_allocator.hpp"
#include "targets/host_instruction.hpp"

#include <array>
#include <cstdint>
#include <span>

namespace emucov::codegen {

class HostEmitter {
public:
    HostEmitter(RegisterAllocator& registers, x86::Assembler& code) : registers_(registers), code_(code) {}

    /// Call this at the start of a block, at a label and after a call.
    void forget_registers();
    /// Whether the host's vector registers or MXCSR hold anything that later code relies on.
    [[nodiscard]] bool holds_registers() const { return holds_registers_; }

    /// Emits code that loads the guest's MXCSR by this trampoline, unless it is known to be loaded.
    void acquire_mxcsr(const std::uint8_t* load_mxcsr);
    /// Emits the moves that bring the instruction's operands, and returns its bytes, which must be emitted next.
    [[nodiscard]] HostCode load_operands(const HostInstruction& instruction, const Node& node, HostAddress address);
    void store_results(const HostInstruction& instruction);

private:
    struct CachedRegister {
        std::uint16_t offset = 0; ///< Of the guest's register in `env`, or 0 for none.
        std::uint8_t size = 0;    ///< How many of its bytes the host's register holds.
        std::uint32_t last_use = 0;
    };

    /// Returns the number of the host's register for a register of the guest's, evicting the least recently used.
    std::uint8_t allocate(std::span<CachedRegister> bank, std::uint16_t offset);
    std::span<CachedRegister> bank_of(const HostInstruction::Operand& operand);
    void zero_upper_halves(unsigned register_size);

    RegisterAllocator& registers_;
    x86::Assembler& code_;
    /// XMM0 is kept for the guest's XMM0, which some instructions imply. K0 is not used, as it cannot be a mask.
    std::array<CachedRegister, frame::traffic[0].index> vectors_{};
    std::array<CachedRegister, 8> masks_{};
    std::array<std::uint8_t, HostInstruction::most_operands> numbers_{}; ///< For the current instruction's operands.
    std::uint32_t instructions_ = 0;
    bool has_mxcsr_ = false;
    bool holds_registers_ = false;
};

/// Returns the offset in `env` of the buffer for `Op::HostBuffered`, which is aligned for any instruction.
inline std::int32_t operand_buffer_offset(const std::uint8_t* env) {
    return HostInstruction::spare_offset + -reinterpret_cast<std::uintptr_t>(env + HostInstruction::spare_offset) % 64;
}

/// Emits the body of a trampoline that puts the guest's MXCSR in force. It changes no register and no flag.
void emit_load_mxcsr(x86::Assembler& code);
/// Emits code that gives the host its own MXCSR back if the guest's is in force. It may change RCX.
void emit_release_mxcsr(x86::Assembler& code);

// These emit code that keeps the vector registers and MXCSR across the slow path of an access. They may change RAX, RCX
// and RDX.
void emit_save_vector_state(x86::Assembler& code);
void emit_restore_vector_state(x86::Assembler& code);

} // namespace emucov::codegen
