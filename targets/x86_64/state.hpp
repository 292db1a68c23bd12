#pragma once

#include "targets/emitter.hpp"
#include "targets/host_instruction.hpp"

#include <array>
#include <cstddef>
#include <cstdint>

namespace emucov::x86_64 {

using VectorRegister = std::array<std::uint8_t, 64>;

/// General registers, by their numbers in the encoding.
enum GeneralRegister : std::uint8_t { Rax, Rcx, Rdx, Rbx, Rsp, Rbp, Rsi, Rdi, R11 = 11 };
enum Segment : std::uint8_t { Es, Cs, Ss, Ds, Fs, Gs };

/// The start of CPUX86State in Unicorn 2.1.2, with QEMU's names.
struct State {
    struct SegmentCache {
        std::uint32_t selector;
        std::uint64_t base;
        std::uint32_t limit;
        std::uint32_t flags;
    };
    struct X87Register {
        alignas(16) std::array<std::uint8_t, 10> bytes;
    };

    std::uint64_t regs[16];
    std::uint64_t eip;
    std::uint64_t eflags;
    // QEMU computes the arithmetic flags lazily, from the last operation that set them and its operands.
    std::uint64_t cc_dst;
    std::uint64_t cc_src;
    std::uint64_t cc_src2;
    std::uint32_t cc_op;
    std::int32_t df;
    std::uint32_t hflags;
    std::uint32_t hflags2;
    SegmentCache segs[6];
    std::uint8_t unused_system[276];
    std::uint32_t fpstt; ///< The top of the x87's stack.
    std::uint16_t fpus;
    std::uint16_t fpuc;
    bool fptags[8]; ///< Whether each register is empty.
    X87Register fpregs[8];
    std::uint8_t unused_opcode[8];
    std::uint64_t fpip;
    std::uint8_t unused_softfloat[48];
    std::uint32_t mxcsr;
    std::uint32_t unused_padding;
    VectorRegister xmm_regs[32];
    std::uint64_t xmm_t0[8]; ///< Scratch space within one instruction.
    std::uint8_t unused_halves[264];
    std::uint64_t opmask_regs[8];
    std::uint8_t unused_registers[1640];
    std::uint64_t xcr0;
    std::uint8_t unused_exceptions[584];
    std::int32_t old_exception;
};
static_assert(offsetof(State, fpstt) == 0x25c && offsetof(State, mxcsr) == HostInstruction::mxcsr_offset &&
              offsetof(State, xmm_regs) == HostInstruction::vectors_offset &&
              offsetof(State, xmm_t0) == HostInstruction::flags_offset && offsetof(State, xcr0) == 0x1328 &&
              offsetof(State, old_exception) == 0x1578);

inline State& state_of(const Registers& registers) {
    return *reinterpret_cast<State*>(registers.state());
}

constexpr StateField general_register(unsigned number) {
    return {offsetof(State, regs) + sizeof(std::uint64_t) * number, sizeof(std::uint64_t)};
}

} // namespace emucov::x86_64
