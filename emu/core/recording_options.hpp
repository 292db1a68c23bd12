#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace emucov {

/// In bytes, ways and bytes, as Cachegrind's `--D1=SIZE,WAYS,LINE`.
struct CacheGeometry {
    std::uint64_t size = 0;
    std::uint64_t ways = 0;
    std::uint64_t line = 0;
};

struct CacheOptions {
    CacheGeometry instructions{32768, 8, 64};
    CacheGeometry data{32768, 8, 64};
    CacheGeometry last_level{8388608, 16, 64};
};

enum class RecorderKind : std::uint8_t { Blocks, Instructions };

struct RecordingOptions {
    RecorderKind recorder = RecorderKind::Blocks;
    std::optional<CacheOptions> caches;
    std::vector<std::string> toggle_collect; ///< Patterns, as in loader/function_pattern.hpp.
    std::optional<std::filesystem::path> trace;
    std::vector<std::string> trace_functions; ///< Patterns.
    std::vector<std::string> tests;           ///< Patterns for the test functions, or "auto".
    std::optional<std::string> test_name;     ///< The test that all counts outside `tests` belong to.
    bool check_stack = true; ///< On bare metal, a stack that runs into a variable or the heap ends the run.
    /// An earlier program of this process has started the test, and has taken the name of the trace file.
    bool follows_exec = false;
};

} // namespace emucov
