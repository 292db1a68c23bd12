#pragma once

#include "emu/core/recording_options.hpp"
#include "emu/engine/engine.hpp"
#include "emu/record/call_tracker.hpp"
#include "emu/record/trace_file.hpp"
#include "loader/symbolizer.hpp"
#include "targets/decoder.hpp"

#include <map>
#include <optional>
#include <set>
#include <unordered_map>

namespace emucov {

/// Turns calls, returns and conditional jumps into the events of a trace file.
class Trace final : public CallObserver {
public:
    Trace(Engine& engine, Decoder& decoder, const RecordingOptions& options);

    [[nodiscard]] TraceFile& file() { return file_; }
    void set_thread(std::uint32_t thread) { thread_ = thread; }

    void entered(const CallStack& stack, const Block& callee) override;
    void left(const CallStack& stack, const Block& callee) override;
    void ended(const CallStack& stack) override;
    /// `from` ends in a conditional jump, call or return.
    void branched(const CallStack& stack, const Block& from, const Block& to);

private:
    /// Empty if `--trace-function` leaves the place out.
    using Place = std::optional<TracePlace>;

    Place place_of(const Block& block, std::uint64_t address);
    const Place& entry_of(const Block& callee);
    TraceTrack track_of(const CallStack& stack);

    Engine& engine_;
    Decoder& decoder_;
    std::vector<std::string> functions_;
    TraceFile file_;
    std::uint32_t thread_ = 0;
    std::map<const ElfFile*, Symbolizer> symbolizers_;
    std::unordered_map<const Block*, Place> entries_;
    std::unordered_map<const Block*, Place> branches_;
    std::map<std::uint32_t, TraceTrack> tracks_; ///< The track of each live stack, by CallStack::number.
    std::set<TraceTrack> tracks_in_use_;
};

} // namespace emucov
