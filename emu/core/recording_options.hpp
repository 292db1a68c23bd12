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
    std::vector<std::string> toggle_collect; ///< Globs of function names.
    std::optional<std::filesystem::path> trace;
    std::vector<std::string> trace_functions; ///< Globs of function names.
    /// The trace file's name is taken, by an earlier program of this run: add the process's number to it.
    bool trace_beside = false;
};

} // namespace emucov
