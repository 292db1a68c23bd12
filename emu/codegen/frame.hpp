#pragma once

#include "emu/codegen/assembler.hpp"
#include "emu/codegen/tcg.hpp"

#include <array>

/// How generated code uses the host's registers and stack. RAX, RCX and RDX are scratch. Between blocks, all of the
/// guest's registers are in memory.
namespace emucov::codegen::frame {

inline constexpr x86::Register cpu = x86::Rbp;
inline constexpr x86::Register guest_memory = x86::R15;
inline constexpr x86::Register allowance = x86::R14;
/// The instructions spent plus the allowance, which counting a block does not change.
inline constexpr x86::Register instructions_at_end = x86::R13;
/// XMM registers, with two sums in each.
inline constexpr std::array<unsigned, 2> traffic = {14, 15};
/// For values, in order of preference.
inline constexpr std::array value_registers = {x86::Rbx, x86::R12, x86::R10, x86::R11,
                                               x86::R9,  x86::R8,  x86::Rsi, x86::Rdi};
inline constexpr std::array changed_by_calls = {x86::Rsi, x86::Rdi, x86::R8, x86::R9, x86::R10, x86::R11};

// Offsets from RSP.
inline constexpr int guest_memory_size = 0;
inline constexpr int spills = 8;
inline constexpr int most_spills = 4095;
inline constexpr int local_variables = spills + 8 * most_spills;
inline constexpr int saved_registers = local_variables + 8 * tcg::most_temporaries;
inline constexpr int size = saved_registers + 8 * x86::None;

} // namespace emucov::codegen::frame
