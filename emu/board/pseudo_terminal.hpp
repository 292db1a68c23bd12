#pragma once

#include <filesystem>
#include <string_view>

namespace emucov {

/// A pseudo-terminal in raw mode that another program can open as if it were the board's serial port.
class PseudoTerminal {
public:
    /// Makes a symbolic link to the new device. Throws an Error if that fails, or if the name is taken.
    explicit PseudoTerminal(const std::filesystem::path& link);
    PseudoTerminal(const PseudoTerminal&) = delete;
    PseudoTerminal& operator=(const PseudoTerminal&) = delete;
    ~PseudoTerminal();

    /// Reading this gives what the other program has written. It never blocks.
    [[nodiscard]] int descriptor() const { return master_; }
    /// As on a serial line, text is lost if nobody reads it for long.
    void write(std::string_view text);

private:
    /// Waits for a short time at most, until the other program has read everything. Returns whether it has.
    [[nodiscard]] bool drain() const;

    std::filesystem::path link_;
    int master_ = -1;
    int slave_ = -1; ///< Kept open, so that other programs may come and go without hanging up the master.
    bool overrun_ = false;
};

} // namespace emucov
