#pragma once

// QEMU's CPUARMState and DisasContext (target/arm/cpu.h and translate.h) as Unicorn 2.1.2 lays them out, with QEMU's
// names, as far as the supplied instructions use them. Unicorn is compiled once for ARM and once for AArch64, and the
// two layouts agree up to the vector registers.

#include "targets/arm/softfloat.hpp"
#include "targets/emitter.hpp"

#include <array>
#include <cstddef>
#include <cstdint>

namespace emucov::arm {

/// The Cortex-M registers. Those that come in pairs have a Non-secure and a Secure copy.
struct V7MState {
    std::uint32_t unused_stack_pointers[7];
    std::uint32_t control[2];
    std::uint32_t ccr[2];
    std::uint32_t unused_fault_status[11];
    std::uint32_t exception;
    std::uint32_t unused_masks[5];
    std::uint32_t secure;
    std::uint32_t unused_selectors[4];
    std::uint32_t msplim[2];
    std::uint32_t psplim[2];
    std::uint32_t fpcar[2];
    std::uint32_t fpccr[2];
    std::uint32_t fpdscr[2];
    std::uint32_t unused_access_controls[3];
};

template <typename VectorRegisters>
struct CpuArmState {
    std::uint32_t regs[16];
    std::uint64_t xregs[32]; ///< The last is SP.
    std::uint64_t pc;
    std::uint8_t unused_banks[0xc0];
    std::uint32_t cf; ///< 0 or 1.
    std::uint32_t vf; ///< V is bit 31.
    std::uint32_t nf; ///< N is bit 31.
    std::uint32_t zf; ///< Z is set if this is 0.
    std::uint32_t qf; ///< 0 or 1.
    std::uint32_t ge;
    std::uint8_t unused_modes[0x80];
    std::uint64_t sctlr_el[4];
    std::uint64_t cpacr_el1;
    std::uint64_t cptr_el[4];
    std::uint8_t unused_system_registers[0x830];
    V7MState v7m;
    std::uint32_t syndrome;
    std::uint32_t fsr;
    std::uint64_t vaddress; ///< The address of the last access that aborted.
    std::uint8_t unused_exception[0x30];

    VectorRegisters vectors;
    alignas(16) std::uint32_t qc[4]; ///< FPSCR.QC is set if any of these is not 0.
    std::uint32_t vec_len;           ///< FPSCR's bits 18 to 16, which Armv8.1-M calls LTPSIZE.
    std::uint32_t vec_stride;
    std::uint32_t fpsid;
    std::uint32_t fpscr; ///< Only the flags N, Z, C and V, and the modes.
    std::uint32_t unused_vfp_registers[9];
    std::uint32_t vpr; ///< Unicorn leaves this word unused.
    std::uint32_t unused_scratch[12];
    fp::FloatStatus fp_status;
    fp::FloatStatus fp_status_f16;
    fp::FloatStatus standard_fp_status;
    std::uint64_t zcr_el[4];

    void set_nzcv(bool negative, bool zero, bool carry, bool overflow) {
        nf = negative ? 1U << 31 : 0;
        zf = zero ? 0 : 1;
        cf = carry ? 1 : 0;
        vf = overflow ? 1U << 31 : 0;
    }
};

/// Q0 to Q15, or D0 to D31, or in its first half S0 to S31. Unicorn reserves the same again.
struct NeonRegisters {
    std::uint8_t bytes[512];
};
using State = CpuArmState<NeonRegisters>;

static_assert(offsetof(State, cf) == 0x208 && offsetof(State, sctlr_el) == 0x2a0 && offsetof(State, v7m) == 0xb18 &&
              offsetof(State, v7m.secure) == 0xb88 && offsetof(State, vaddress) == 0xbd8 &&
              offsetof(State, vectors) == 0xc10 && offsetof(State, vpr) == 0xe54 &&
              offsetof(State, fp_status) == 0xe88);

inline State& state_of(const Registers& registers) {
    return *reinterpret_cast<State*>(registers.state());
}

/// Whether one of ARM's conditions, from 0 (eq) to 15, holds.
template <typename VectorRegisters>
bool condition_holds(unsigned condition, const CpuArmState<VectorRegisters>& state) {
    const bool negative = state.nf >> 31 != 0;
    const bool zero = state.zf == 0;
    const bool carry = state.cf != 0;
    const bool overflow = state.vf >> 31 != 0;
    // Conditions come in pairs (eq ne, cs cc, mi pl, vs vc, hi ls, ge lt, gt le), and the odd one is the opposite.
    const bool even[] = {
        zero, carry, negative, overflow, carry && !zero, negative == overflow, !zero && negative == overflow};
    return condition / 2 >= std::size(even) || even[condition / 2] != (condition % 2 == 1);
}

constexpr StateField core_register(unsigned number) {
    return {offsetof(State, regs) + 4 * number, 4};
}

/// Members of the ARMCPU that holds the state, as offsets from the state.
constexpr std::size_t features_offset = 0xfa0;     ///< QEMU's ARM_FEATURE_* bits.
constexpr std::size_t id_isar5_offset = 0x11bc;    ///< ID_ISAR5 and ID_ISAR6, which list the extensions of Armv8.
constexpr std::size_t mvfr_offset = 0x11d8;        ///< MVFR0, MVFR1 and MVFR2, which say what the FPU can do.
constexpr std::size_t id_aa64pfr0_offset = 0x1200; ///< QEMU asks this whether FPSCR has the bit FZ16.

/// What the translator of 32-bit ARM knows of the block that it is in.
struct DisasContext {
    std::uint8_t unused_start[96];
    int fp_excp_el; ///< Not 0 if the FPU is turned off.
    std::uint8_t unused_between[22];
    bool v8m_stackcheck;
    bool v8m_fpccr_s_wrong;
    bool v7m_new_fp_ctxt_needed;
    bool v7m_lspact; ///< The floating-point registers have yet to be stacked for the current exception.
};

} // namespace emucov::arm
