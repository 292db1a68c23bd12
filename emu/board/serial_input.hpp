#pragma once

#include "emu/board/console.hpp"
#include "emu/board/input_options.hpp"
#include "emu/board/pseudo_terminal.hpp"
#include "emu/board/virtual_clock.hpp"

#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>

namespace emucov {

/// The queue of bytes that wait to be received by the board's UART.
///
/// The dialogue and regular files give the same bytes at the same virtual time on every run. A pipe or a terminal is
/// *live*: its bytes join the queue whenever they happen to arrive.
class SerialInput {
public:
    struct Setup {
        bool deterministic = false; ///< Wait for the pipe that `--uart-input` names, as if it were a regular file.
        bool repeat = false;        ///< The run is a repeat: it must leave standard input and live sources alone.
        std::function<bool()> interrupted; ///< Whether a signal or `--timeout` ends any wait.
    };

    /// Throws an Error if a source cannot be opened. The options must outlive this object.
    SerialInput(const InputOptions& options, Setup setup, Machine& machine, const VirtualClock& clock,
                Console& console);
    SerialInput(const SerialInput&) = delete;
    SerialInput& operator=(const SerialInput&) = delete;
    ~SerialInput();

    /// Whether a byte is waiting. These two never throw.
    [[nodiscard]] bool available();
    [[nodiscard]] std::optional<std::uint8_t> take();

    [[nodiscard]] std::uint64_t bytes_taken() const { return bytes_taken_; }

    /// Whether the queue is empty and a live source may yet add to it.
    [[nodiscard]] bool may_arrive() const;
    /// Whether somebody is typing, so that virtual time should not run ahead of real time.
    [[nodiscard]] bool is_interactive() const { return interactive_; }
    /// Blocks until the source has bytes or has ended, for this long at most.
    void wait(std::optional<std::chrono::nanoseconds> longest);

    /// The `--expect` text that the console has not shown yet.
    [[nodiscard]] std::optional<std::string> unmet_expectation() const;

private:
    void open_file(const std::filesystem::path& path);
    void observe(std::string_view output, bool from_uart);
    void send_what_is_due();
    [[nodiscard]] bool is_reading_source() const { return descriptor_ >= 0 && step_ == options_.dialogue.size(); }
    /// Returns false if the time passed with nothing to read.
    bool read_source(std::chrono::nanoseconds longest);

    const InputOptions& options_;
    Setup setup_;
    Machine& machine_;
    const VirtualClock& clock_;
    Console& console_;
    std::deque<std::uint8_t> queue_;
    std::size_t step_ = 0;
    std::string recent_output_; ///< The end of what the console has shown since the last step.
    std::unique_ptr<PseudoTerminal> terminal_;
    int descriptor_ = -1; ///< -1 once the source has ended.
    int own_descriptor_ = -1;
    bool blocks_ = false;
    bool interactive_ = false;
    std::uint64_t next_poll_ = 0;
    std::uint64_t bytes_taken_ = 0;
};

} // namespace emucov
