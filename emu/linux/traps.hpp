#pragma once

#include "emu/linux/signal_info.hpp"
#include "emu/machine/machine.hpp"

namespace emucov::kernel {

/// The signal that Linux raises for the fault or trap that stopped the machine.
SignalInfo signal_for_trap(const Stop& stop, Machine& machine);

} // namespace emucov::kernel
