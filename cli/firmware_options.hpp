#pragma once

#include "emu/baremetal/run.hpp"

#include <CLI/CLI.hpp>

namespace emucov {

/// Adds the options of `emucov run` that concern bare-metal images.
void add_firmware_options(CLI::App& command, FirmwareOptions& options);

} // namespace emucov
