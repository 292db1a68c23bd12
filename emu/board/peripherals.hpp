#pragma once

#include "emu/board/board_file.hpp"
#include "emu/board/console.hpp"
#include "emu/machine/machine.hpp"
#include "loader/elf_file.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace emucov {

/// The chip's peripheral registers. Unless the board file says otherwise, each starts at 0 and returns what was
/// written.
class Peripherals {
public:
    /// The last read of a register.
    struct Read {
        std::uint64_t address = 0;
        std::uint64_t block = 0; ///< The code that read it.
        std::uint32_t value = 0;
        bool may_count = false; ///< It was first read elsewhere and never written, like a free-running timer.
    };

    /// More than any chip has. A run that touches more is writing through a wild pointer.
    static constexpr std::size_t most_registers = 1 << 18;

    Peripherals(const Machine& machine, Console& console, const Board& board);

    /// These take whole words. `lanes` has the bits of the bytes that are written.
    std::uint32_t read(std::uint64_t address);
    void write(std::uint64_t address, std::uint32_t value, std::uint32_t lanes);
    /// Forgets what was written. Sequences go on, so that one can tell a first start from a second.
    void reset();

    /// Whether the board file names this word.
    [[nodiscard]] bool is_described(std::uint64_t address) const;
    [[nodiscard]] bool overflowed() const { return overflowed_; }
    /// A hash of the state that determines what later reads return.
    [[nodiscard]] std::uint64_t fingerprint() const { return fingerprint_; }
    /// The registers that were read after this reading of the machine's clock, by address.
    [[nodiscard]] std::vector<Read> read_since(std::uint64_t clock) const;
    /// How many reads there have been since the last write that changed anything.
    [[nodiscard]] std::uint64_t unanswered_reads() const { return unanswered_reads_; }

    /// Makes a register read as this value, or as usual again.
    void force(std::uint64_t address, std::optional<std::uint32_t> value);

    /// A list of the registers that were used and that the board file does not describe; empty if there are none.
    [[nodiscard]] std::string describe_unknown(const ElfFile& image) const;

private:
    struct Word {
        const Board::Register* description = nullptr;
        std::optional<std::uint32_t> forced;
        std::uint32_t written = 0;
        std::uint32_t last_value = 0;
        std::uint64_t reads = 0;
        std::uint32_t reads_since_write = 0;
        std::uint64_t writes = 0;
        std::uint64_t first_block = 0;
        std::uint64_t last_reader = 0;
        std::uint64_t last_read_time = 0;
    };

    Word& word_at(std::uint64_t address);
    [[nodiscard]] bool holds_uart(std::uint64_t address) const;

    const Machine& machine_;
    Console& console_;
    std::optional<std::uint64_t> uart_;
    std::unordered_map<std::uint64_t, Word> words_;
    Word overflow_;
    bool overflowed_ = false;
    std::uint64_t fingerprint_ = 0;
    std::uint64_t unanswered_reads_ = 0;
};

} // namespace emucov
