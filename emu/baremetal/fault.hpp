#pragma once

#include "emu/machine/machine.hpp"
#include "emu/machine/session.hpp"

#include <cstdint>
#include <string>

namespace emucov {

/// The status of an image that crashed. It is what a shell reports for a segmentation fault.
inline constexpr int crash_status = 139;

/// Something that the guest did wrong.
struct Fault {
    std::string name;  ///< The architecture's, such as "BusFault".
    std::string cause; ///< "write to unmapped address 0x4".
    std::uint64_t instruction = 0;
};

/// Puts a stop at a faulting instruction into words.
std::string cause_of(Machine& machine, const Stop& stop);

/// "BusFault: write to unmapped address 0x4, at 0x1c2 in main at main.c:7". Reads DWARF.
std::string describe(const Machine& machine, const Fault& fault);

/// The end of a run, with the fault, what came of it, and a backtrace from `pc`.
Outcome crash(const Machine& machine, const Fault& fault, std::string_view consequence, std::uint64_t pc);

} // namespace emucov
