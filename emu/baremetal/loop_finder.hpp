#pragma once

#include "emu/machine/machine.hpp"
#include "targets/bare_metal_abi.hpp"

#include <cstdint>
#include <optional>
#include <unordered_map>

namespace emucov {

/// A hash of the registers that a program computes with.
std::uint64_t hash_registers(Machine& machine, const BareMetalAbi& abi);

/// Finds out that a guest is only waiting: that it goes round a loop after which registers, memory and devices are
/// all as they were. Now and then it has the machine go one block at a time, until the registers repeat; then once
/// more round the loop, to compare memory. It looks ever more rarely at a guest that is doing work.
class LoopFinder {
public:
    /// What only the caller can see of the guest's state.
    struct Surroundings {
        std::uint64_t fingerprint = 0;  ///< Of devices and output.
        std::uint64_t system_reads = 0; ///< How often the core's own registers have been read.
        int priority = 0;               ///< At which the code is running.
    };

    struct Loop {
        std::uint64_t key = 0;        ///< The same when the same loop is found with the same registers.
        std::uint64_t start_time = 0; ///< The machine's clock before its last round.
        int weakest_priority = 0;     ///< An interrupt must be more urgent than this to get in.
        bool reads_system = false;
        /// False if memory was not compared, because it was when this key was last found.
        bool certain = false;
    };

    LoopFinder(Machine& machine, const BareMetalAbi& abi);

    /// How many instructions may run before `observe` is due.
    [[nodiscard]] std::uint64_t budget() const;
    [[nodiscard]] bool is_due() const { return machine_.clock() >= next_look_; }
    /// Call between runs, when it is due.
    [[nodiscard]] std::optional<Loop> observe(const Surroundings& surroundings);

    /// The guest's course was changed from outside, as by an interrupt.
    void disturb();
    /// The guest is likely to be waiting now.
    void look_soon();
    /// The guest is likely to be busy for a moment.
    void look_later();
    /// Makes the next loop that is found a certain one.
    void forget() { known_key_.reset(); }

private:
    /// One more round of a loop whose registers repeat.
    struct Round {
        Loop loop;
        std::uint64_t state = 0;
        std::uint64_t memory = 0;
        std::uint64_t system_reads = 0;
        std::size_t steps_left = 0;
    };

    struct Sighting {
        std::size_t step = 0;
        std::uint64_t key_before = 0;
    };

    void start_round(std::uint64_t state, const Sighting& earlier, const Surroundings& surroundings);
    [[nodiscard]] std::optional<Loop> finish_round(std::uint64_t state, const Surroundings& surroundings);
    void look_again_in(std::uint64_t instructions);
    void give_up();
    [[nodiscard]] std::uint64_t hash_memory() const;

    Machine& machine_;
    const BareMetalAbi& abi_;
    std::uint64_t interval_;
    std::uint64_t next_look_;
    std::uint64_t next_memory_comparison_ = 0;
    std::uint64_t memory_comparison_cost_ = 0; ///< In instructions that could be run instead.
    std::unordered_map<std::uint64_t, Sighting> sightings_;
    std::uint64_t running_key_ = 0;
    std::optional<Round> round_;
    std::optional<std::uint64_t> known_key_;
};

} // namespace emucov
