#pragma once

#include <cstdint>
#include <vector>

namespace emucov {

/// A read of a peripheral register, identified so that a repeat of the run can stop just before it.
struct RegisterRead {
    std::uint64_t address = 0;
    std::uint64_t block = 0; ///< The translation block that made it.
    std::uint32_t value = 0;
    std::uint64_t earlier_reads = 0; ///< The reads of all peripherals before this execution of the block.
    std::uint64_t clock = 0;         ///< The machine's clock.
};

/// Notices where a guest may be waiting for a register: a block that reads the same value from it again and again.
class PollLog {
public:
    /// The history of one register at one block. The register keeps these, so that a read needs no second lookup.
    struct Site {
        RegisterRead latest;
        RegisterRead repeat;           ///< An early read of the present run of equal values.
        std::uint64_t equal_reads = 0; ///< The length of that run.
        RegisterRead quiet_repeat;     ///< The same two, counting only since the last write to any peripheral.
        std::uint64_t quiet_reads = 0;
        std::uint64_t writes = 0;
    };

    /// A run of this many equal values is taken for polling.
    static constexpr std::uint64_t least_repeats = 6;

    void note_read(std::vector<Site>& sites, std::uint64_t address, std::uint64_t block, std::uint32_t value,
                   std::uint64_t clock);
    void note_write() { ++writes_; }

    [[nodiscard]] std::uint64_t reads() const { return reads_; }
    [[nodiscard]] std::uint64_t writes() const { return writes_; }
    /// One read from each loop that polled a register and wrote to no peripheral meanwhile, earliest first.
    [[nodiscard]] const std::vector<RegisterRead>& quiet_polls() const { return quiet_polls_; }

private:
    std::uint64_t reads_ = 0;
    std::uint64_t writes_ = 0;
    std::uint64_t current_block_ = 0;
    std::uint64_t first_address_ = 0;
    std::uint64_t reads_before_block_ = 0;
    std::vector<RegisterRead> quiet_polls_;
};

} // namespace emucov
