#pragma once

#include "emu/core/memory.hpp"
#include "emu/record/code_map.hpp"
#include "loader/elf_file.hpp"
#include "profile/profile.hpp"
#include "targets/driver.hpp"

#include <cstdint>
#include <span>

namespace emucov {

struct Junction;

/// Dr, Dw, RdBytes and WrBytes, laid out to be added two at a time.
struct Traffic {
    using Pair = std::uint64_t __attribute__((vector_size(16)));
    Pair accesses{}; ///< Reads, then writes.
    Pair bytes{};

    static Traffic of(Accesses reads, Accesses writes) {
        return {Pair{reads.count, writes.count}, Pair{reads.bytes(), writes.bytes()}};
    }
    Traffic& operator+=(const Traffic& other) {
        accesses += other.accesses;
        bytes += other.bytes;
        return *this;
    }
    Traffic& operator-=(const Traffic& other) {
        accesses -= other.accesses;
        bytes -= other.bytes;
        return *this;
    }
};

/// One instruction of a block.
struct Step {
    std::uint64_t address = 0;
    /// What its Ir has over the block's count, modulo 2^64: all of it where instructions are counted, and minus the
    /// times that a fault kept it from running where blocks are.
    std::uint64_t count = 0;
    std::uint64_t passes = 0; ///< If it is guarded.
    CacheMisses* misses = nullptr;
    Accesses reads;
    Accesses writes;
    std::uint32_t module = 0;
    std::uint8_t size = 0;
    std::uint8_t condition = 0;
    bool guarded = false;   ///< It may have no effect: it is predicated, or a rep.
    bool generated = false; ///< Its bytes are in no file.

    [[nodiscard]] Traffic traffic() const { return Traffic::of(reads, writes); }
};

/// Instructions that the engine runs as one. Translating the same code again gives the same Block.
struct alignas(64) Block {
    /// What leaving the block means to the call graph.
    enum class Exit : std::uint8_t { Nothing, Return, Call, Jump, Stub, StartStack };
    /// What must be done before the block may run.
    enum class Gate : std::uint8_t { Open, Watched, Replay, CannotExecute };

    // All that its code touches is in the first cache line.
    Traffic traffic; ///< Of the steps that are not guarded.
    std::uint64_t count = 0;
    std::uint64_t taken = 0; ///< Times the next block was not the one at `end`, if it is conditional or repeats.
    std::uint64_t begin = 0;
    std::uint64_t end = 0;

    std::uint32_t instructions = 0;
    Exit exit = Exit::Nothing;
    std::uint64_t fingerprint = 0;
    Junction* junction = nullptr;
    Step* first_step = nullptr;
    const ElfFile* file = nullptr;
    std::uint64_t bias = 0;
    std::uint32_t number = 0; ///< Well mixed, for hash tables.
    std::uint32_t module = 0; ///< Of the file.
    DecodeState state;        ///< At its start.
    bool stub = false;
    bool shared = false;   ///< Its code can change without the engine's knowing.
    bool complete = false; ///< False while it is translated, and if that was abandoned.
    Gate gate = Gate::Open;

    // The last instruction.
    Flow flow = Flow::Next;
    bool conditional = false;
    bool repeats = false;
    bool direct = false;
    std::uint64_t target = 0; ///< If it is direct.

    [[nodiscard]] std::span<Step> steps() const { return {first_step, instructions}; }
    [[nodiscard]] const Step& last_step() const { return steps().back(); }
    [[nodiscard]] Location location_of(const Step& step) const {
        return {step.module, step.generated ? step.address : step.address - bias};
    }
    /// A block has no steps if it stands for an address that could not be fetched from.
    [[nodiscard]] Location location() const {
        return instructions > 0 ? location_of(*first_step) : Location{module, begin - bias};
    }
    [[nodiscard]] const Symbol* function() const { return file != nullptr ? file->function_at(begin - bias) : nullptr; }

    /// Of its place and of the code that is there now.
    [[nodiscard]] std::uint64_t fingerprint_in(const GuestMemory& memory) const {
        const auto* code = reinterpret_cast<const char*>(begin < end ? memory.host(begin) : nullptr);
        return std::hash<std::string_view>()({code, end - begin}) ^ repeatable_random(begin);
    }
    [[nodiscard]] bool is_stale(const GuestMemory& memory) const {
        return shared && fingerprint_in(memory) != fingerprint;
    }

    void forget_counts() {
        count = taken = 0;
        for (Step& step : steps()) {
            step.count = step.passes = 0;
            step.misses = nullptr;
        }
    }

    void place(std::uint64_t address, const CodeMap::Mapping& mapping) {
        begin = end = address;
        file = mapping.file;
        bias = mapping.bias;
        module = mapping.module;
    }
};

} // namespace emucov
