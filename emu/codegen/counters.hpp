#pragma once

#include <cstdint>

namespace emucov::codegen {

/// A recorder's running totals. Generated code keeps them in registers, and has stored them whenever it calls out.
struct Counters {
    void* recorder = nullptr;
    std::int64_t* allowance = nullptr;
    std::uint64_t* instructions = nullptr;
    void* traffic = nullptr;  ///< Four 64-bit sums, aligned to 16 bytes.
    void** current = nullptr; ///< The block that is running, or whose edge to the next is still to be recorded.
    void* nowhere = nullptr;  ///< What `current` is when there is none.

    /// Does all that the code at the start of a block does, and more. It is called instead if the allowance does not
    /// cover the block, or the block is reached from the main loop.
    void (*enter)(void* recorder, void* block) = nullptr;
};

/// What the code of one block counts.
struct BlockPlan {
    void* block = nullptr;
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    std::uint32_t instructions = 0;
    std::uint64_t* count = nullptr; ///< Null if the recorder counts by probes alone.
    const void* traffic = nullptr;  ///< Null if it has none.
    std::uint64_t* taken = nullptr; ///< Counts the exits to elsewhere than `end`, unless it is null.
    bool always_enter = false;      ///< `Counters::enter` is called every time.
    bool may_change = false;        ///< It is called if the guest's code is not as it was.
    // An exit to a fixed address is linked to its target, unless it must be followed.
    bool follow_to_end = false;
    bool follow_elsewhere = false;
    /// Is called with the Exit in RBX, and returns in RAX the code to go on with. That of a return is jumped to, and
    /// goes on by itself.
    const std::uint8_t* follower = nullptr;
    bool calls = false;
    bool returns = false;
};

/// A call of this in a block, with constant arguments, becomes code that adds 1 to the counter, and the traffic to its
/// total unless that is null.
void count_in_place(void* counter, void* traffic);

} // namespace emucov::codegen
