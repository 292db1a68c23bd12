#pragma once

#include <CLI/CLI.hpp>

#include <functional>

namespace emucov {

/// Does a command's work once its options are parsed, and gives the exit status.
using Action = std::function<int()>;

// Each describes one subcommand and adds its options.
Action set_up_run(CLI::App& command);
Action set_up_report(CLI::App& command);
Action set_up_annotate(CLI::App& command);
Action set_up_static(CLI::App& command);
Action set_up_locstats(CLI::App& command);
Action set_up_diff(CLI::App& command);

} // namespace emucov
