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

/// Where events nest: a thread's own call stack is its stack 0, and its handlers, tasks and coroutines have others.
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

    /// `beside`: leave the file alone, and write one that has the process's number in its name.
    TraceFile(std::filesystem::path path, bool beside);

    /// The place with its texts as the file holds them. Events take only such places.
    [[nodiscard]] TracePlace quoted(TracePlace place) const;
    void enter(std::uint64_t clock, TraceTrack track, const TracePlace& place);
    void exit(std::uint64_t clock, TraceTrack track, const TracePlace& place);
    void jump(std::uint64_t clock, TraceTrack track, const TracePlace& place, std::optional<std::uint64_t> target,
              bool taken);

    /// Makes the file whole. Events may still follow.
    void finish();
    /// In the child of a fork: goes on in a file of its own.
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
    bool is_own_file_ = false; ///< Not a device, a pipe or a log that others write to.
    std::string pending_;
    std::uint64_t written_ = 0; ///< Without the ending.
    std::map<TraceTrack, std::size_t> track_numbers_;
    std::optional<std::string> failure_;
};

} // namespace emucov
