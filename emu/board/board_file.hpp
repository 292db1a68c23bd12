#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace emucov {

/// The contents of a board file. Each `origin` is "FILE:LINE", for the mistakes that can be found only once the image
/// is loaded, such as a register that lies in its RAM.
struct Board {
    struct Memory {
        std::uint64_t address = 0;
        std::uint64_t size = 0;
        std::string origin;
    };

    /// A status bit that reads as the value last written to a control bit, as a ready flag follows an enable bit.
    struct Follower {
        unsigned bit = 0;
        unsigned leader = 0;
    };

    /// A 32-bit register that does more than return what was written to it.
    struct Register {
        std::uint64_t address = 0;
        /// Successive reads return these values, and then the last one for ever. A fixed value is a sequence of one.
        std::vector<std::uint32_t> sequence;
        std::uint32_t always_set = 0;
        std::uint32_t step = 0; ///< Added after each read, so that the register looks like a timer's counter.
        std::vector<Follower> followers;
        std::string origin;
    };

    struct Interrupt {
        unsigned irq = 0;
        std::uint64_t period = 0; ///< In cycles.
        std::string origin;
    };

    struct Skip {
        std::string function;
        std::int64_t result = 0;
        std::string origin;
    };

    std::uint64_t clock_hz = 100'000'000;
    std::optional<std::uint64_t> uart;
    std::optional<unsigned> priority_bits;
    std::optional<bool> bit_banding;
    std::vector<Memory> memory;
    std::vector<Register> registers;
    std::vector<Interrupt> interrupts;
    std::vector<Skip> skips;
};

inline constexpr std::size_t largest_board_file = 1 << 20;
inline constexpr unsigned irq_count = 496;

/// Throws an Error that starts with "NAME:LINE:" and names the key.
Board parse_board(std::string_view text, const std::string& name);

} // namespace emucov
