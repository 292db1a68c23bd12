#pragma once

#include "support/messages.hpp"
#include "support/text.hpp"

#include <unistd.h>

#include <chrono>
#include <utility>

namespace emucov {

/// One line on a terminal that says how far long work has come. Short work shows nothing.
class ProgressLine {
public:
    ProgressLine() = default;
    ProgressLine(const ProgressLine&) = delete;
    ProgressLine& operator=(const ProgressLine&) = delete;
    ~ProgressLine() { erase(); }

    void erase() {
        if (std::exchange(shown_, false)) {
            write_diagnostics(erase_line);
        }
    }

    void show(std::string_view task, std::size_t done, std::size_t total) {
        if (!on_terminal_ || Clock::now() < next_) {
            return;
        }
        next_ = Clock::now() + interval;
        shown_ = true;
        write_diagnostics(fmt::format("{}{}emucov: {}: {} of {}{}", erase_line, stop_wrapping, printable(task),
                                      with_commas(done), with_commas(total), resume_wrapping));
    }

private:
    using Clock = std::chrono::steady_clock;
    static constexpr std::string_view erase_line = "\r\x1b[K";
    // Only one row can be erased, so on a narrow terminal the text must be cut and not wrap.
    static constexpr std::string_view stop_wrapping = "\x1b[?7l";
    static constexpr std::string_view resume_wrapping = "\x1b[?7h";
    static constexpr std::chrono::milliseconds delay{500};
    static constexpr std::chrono::milliseconds interval{100};

    bool on_terminal_ = isatty(STDERR_FILENO) != 0;
    bool shown_ = false;
    Clock::time_point next_ = Clock::now() + delay;
};

} // namespace emucov
