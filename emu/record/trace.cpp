#include "emu/record/trace.hpp"

#include "loader/function_pattern.hpp"

#include <fmt/format.h>

namespace emucov {

Trace::Trace(Engine& engine, Decoder& decoder, const RecordingOptions& options)
    : engine_(engine), decoder_(decoder), functions_(options.trace_functions),
      file_(*options.trace, options.follows_exec) {}

Trace::Place Trace::place_of(const Block& block, std::uint64_t address) {
    const Symbol* function = block.file != nullptr ? block.file->function_at(address - block.bias) : nullptr;
    if (block.stub ||
        (!functions_.empty() && (function == nullptr || !names_function_of(functions_, *block.file, *function)))) {
        return std::nullopt;
    }
    TracePlace place{.address = address - block.bias};
    if (block.file != nullptr) {
        const Symbolizer& symbolizer = symbolizers_.try_emplace(block.file, *block.file).first->second;
        const std::vector<SourceFrame> frames = symbolizer.frames_at(place.address);
        place.function = frames.back().function;
        if (frames.front().line != 0) {
            place.source = fmt::format("{}:{}", frames.front().file, frames.front().line);
        }
    }
    if (place.function.empty()) {
        place.function = block.file != nullptr ? block.file->path().filename().string() : "generated code";
    }
    return file_.quoted(std::move(place));
}

const Trace::Place& Trace::entry_of(const Block& callee) {
    const auto [entry, is_new] = entries_.try_emplace(&callee);
    if (is_new) {
        entry->second = place_of(callee, callee.begin);
    }
    return entry->second;
}

TraceTrack Trace::track_of(const CallStack& stack) {
    const auto [entry, is_new] = tracks_.try_emplace(stack.number, TraceTrack{thread_, 0});
    while (is_new && !tracks_in_use_.insert(entry->second).second) {
        ++entry->second.stack;
    }
    return entry->second;
}

void Trace::entered(const CallStack& stack, const Block& callee) {
    const TraceTrack track = track_of(stack);
    if (const Place& place = entry_of(callee)) {
        file_.enter(engine_.instructions_run(), track, *place);
    }
}

void Trace::left(const CallStack& stack, const Block& callee) {
    if (const Place& place = entry_of(callee)) {
        file_.exit(engine_.instructions_run(), track_of(stack), *place);
    }
}

void Trace::ended(const CallStack& stack) {
    if (const auto entry = tracks_.extract(stack.number)) {
        tracks_in_use_.erase(entry.mapped());
    }
}

void Trace::branched(const CallStack& stack, const Block& from, const Block& to) {
    const auto [entry, is_new] = branches_.try_emplace(&from);
    Place& place = entry->second;
    if (is_new) {
        place = place_of(from, from.last_instruction().address);
    }
    if (is_new && place) {
        DecodeState state = from.state;
        InstructionText text;
        for (const BlockInstruction& instruction : from.instructions()) {
            decoder_.decode({engine_.memory().host(instruction.address), instruction.size}, instruction.address, state,
                            &text);
        }
        place->mnemonic = text.mnemonic;
    }
    if (!place) {
        return;
    }
    const bool taken = to.begin != from.end;
    std::optional<std::uint64_t> target;
    if (from.direct || taken) {
        target = from.direct ? from.target - from.bias : to.begin - to.bias;
    }
    file_.jump(engine_.instructions_run(), track_of(stack), *place, target, taken);
}

} // namespace emucov
