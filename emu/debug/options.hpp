#pragma once

#include <filesystem>
#include <optional>

namespace emucov {

class Debugger;

/// What `--gdb` and `--core` ask of an environment.
struct DebugOptions {
    Debugger* debugger = nullptr; ///< Null unless GDB is connected.
    std::optional<std::filesystem::path> core_file;
};

} // namespace emucov
