#pragma once

#include "emu/board/console.hpp"
#include "emu/core/memory.hpp"
#include "loader/elf_file.hpp"

#include <cstdint>
#include <vector>

namespace emucov {

/// SEGGER's Real-Time Transfer: the guest writes to a ring buffer in RAM, and a debug probe empties it. By default
/// the guest drops what does not fit, so the buffer must be emptied before it can fill.
class RttReader {
public:
    RttReader(const std::vector<const ElfFile*>& images, GuestMemory& memory, unsigned word_size);

    /// The functions before which `drain` must be called.
    [[nodiscard]] const std::vector<std::uint64_t>& writers() const { return writers_; }
    /// How many instructions may run before the next `drain`.
    [[nodiscard]] std::uint64_t budget() const;
    /// Moves what is in channel 0 to the console.
    void drain(Console& console);

private:
    void drain_block(std::uint64_t control_block, Console& console);

    GuestMemory& memory_;
    unsigned word_size_;
    std::vector<std::uint64_t> control_blocks_; ///< One for each image that uses RTT.
    std::vector<std::uint64_t> writers_;
    std::uint32_t buffer_size_ = 0;
};

} // namespace emucov
