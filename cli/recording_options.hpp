#pragma once

#include "emu/core/recording_options.hpp"

#include <CLI/CLI.hpp>

namespace emucov {

/// Adds the options of `emucov run` that say what to record.
void add_recording_options(CLI::App& command, RecordingOptions& options);

} // namespace emucov
