#pragma once

#include <compare>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

namespace emucov {

struct TracePlace {
    std::string function;
    std::string source; ///< FILE:LINE, if it is known.
    std::string mnemonic;
    std::uint64_t address = 0;
};

/// A row of the timeline, within which calls nest. A thread's own call stack is its stack 0. Its handlers, tasks and
/// coroutines get the following numbers.
struct TraceTrack {
    std::uint32_t thread = 0;
    std::uint32_t stack = 0;

    auto operator<=>(const TraceTrack&) const = default;
};

/// Streams events as tab-separated text or, for a name that ends in .json, as a timeline that Perfetto opens.
/// Events come from translated code, which exceptions cannot pass through, so a failure is kept for `failure`.
class TraceFile {
public:
    static constexpr std::uint64_t largest = std::uint64_t{64} << 30;

    /// With `beside`, leaves `path` alone and writes a file next to it that has the process ID in its name.
    TraceFile(std::filesystem::path path, bool beside);

    /// Escapes a place's texts for this file's format. The events below expect places that have been through this.
    [[nodiscard]] TracePlace quoted(TracePlace place) const;
    void enter(std::uint64_t clock, TraceTrack track, const TracePlace& place);
    void exit(std::uint64_t clock, TraceTrack track, const TracePlace& place);
    void jump(std::uint64_t clock, TraceTrack track, const TracePlace& place, std::optional<std::uint64_t> target,
              bool taken);

    /// Writes the end marker. If more events follow, they replace it.
    void finish();
    /// Continues in a new file next to the first. The child of a fork calls this.
    void start_beside();
    [[nodiscard]] const std::optional<std::string>& failure() const { return failure_; }

private:
    void start();
    void begin_event(std::uint64_t clock, TraceTrack track);
    void end_event();
    void write_out();

    std::filesystem::path named_;
    std::filesystem::path path_;
    bool json_;
    bool is_own_file_ = false; ///< It is a regular file that only we write to, so it can be truncated.
    std::string pending_;
    std::uint64_t written_ = 0; ///< The bytes in the file, without the end marker.
    std::map<TraceTrack, std::size_t> track_numbers_;
    std::optional<std::string> failure_;
};

} // namespace emucov
