#pragma once

#include "emu/linux/run.hpp"

#include <CLI/CLI.hpp>

#include <string>
#include <vector>

namespace emucov {

/// Adds the options of `emucov run` that concern Linux programs.
void add_linux_options(CLI::App& command, LinuxOptions& options);

/// The command line with QEMU's single-dash long options, such as `-cpu`, spelled with two dashes. What follows
/// the program's name is the guest's, and is left alone.
std::vector<std::string> respell_qemu_options(const CLI::App& run_command, std::vector<std::string> arguments);

} // namespace emucov
