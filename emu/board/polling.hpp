#pragma once

#include "emu/board/peripherals.hpp"
#include "emu/machine/machine.hpp"
#include "targets/bare_metal_abi.hpp"

#include <string>

namespace emucov {

/// Explains the endless loop that the guest is in, if it polls peripheral registers: which, where, and what in a
/// board file would end it. Otherwise empty. It finds that out by trying values on the guest, so call it only after
/// the profile is saved and the console is closed.
std::string explain_polling(Machine& machine, const BareMetalAbi& abi, Peripherals& peripherals);

} // namespace emucov
