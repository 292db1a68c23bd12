#pragma once

// AArch64's variant of the layouts in targets/arm/state.hpp.

#include "targets/arm/state.hpp"

#include <algorithm>
#include <bit>

namespace emucov::aarch64 {

constexpr unsigned longest_vector = 256; ///< In bytes.
constexpr unsigned first_fault_register = 16;
/// Register 31 is SP in an address, and zero in most other places.
constexpr unsigned zero_or_stack = 31;

struct SveRegisters {
    std::uint8_t z[32][longest_vector];     ///< Their first 16 bytes are V0 to V31.
    std::uint8_t p[18][longest_vector / 8]; ///< P0 to P15, FFR, and one that QEMU uses as scratch.
};
using State = arm::CpuArmState<SveRegisters>;

static_assert(offsetof(State, vectors.p) == 0x2c10 && offsetof(State, zcr_el) == 0x2ee0);

inline State& state_of(const Registers& registers) {
    return *reinterpret_cast<State*>(registers.state());
}

constexpr StateField general_register(unsigned number) {
    return {offsetof(State, xregs) + 8 * number, 8};
}

/// CPACR_EL1.ZEN, which lets programs use SVE.
constexpr std::uint64_t sve_enabled = 3U << 16;

/// In bytes, or 0 if SVE is absent or turned off. ZCR_EL3 holds the CPU's own length, and ZCR_EL1 may shorten it.
inline unsigned vector_length(const State& state) {
    const std::uint64_t quadwords = std::min(state.zcr_el[1] & 0xf, state.zcr_el[3]) + 1;
    return (state.cpacr_el1 & sve_enabled) != 0 ? 16 * std::bit_floor(quadwords) : 0;
}

/// Members of the ARMCPU that holds the state, as offsets from the state.
constexpr std::size_t id_registers_offset = 0x3280; ///< ID_AA64ISAR0_EL1, ID_AA64ISAR1_EL1 and ID_AA64PFR0_EL1.
constexpr std::size_t sve_max_vq_offset = 0x33e8;   ///< The longest vector, in quadwords.
constexpr std::size_t sve_vq_map_offset = 0x33f0;   ///< Bit N - 1 allows vectors of N quadwords.

/// What the translator of AArch64 knows of the block that it is in.
struct DisasContext {
    std::uint8_t unused_start[116];
    int sve_excp_el; ///< Not 0 if SVE is turned off.
    int sve_len;     ///< In bytes.
};

} // namespace emucov::aarch64
