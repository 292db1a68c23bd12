#pragma once

#include <array>
#include <chrono>
#include <csignal>
#include <optional>

namespace emucov {

/// While it exists, the signals that would end emucov are only noted, so that the counts can be saved first.
class TerminationSignals {
public:
    TerminationSignals();
    TerminationSignals(const TerminationSignals&) = delete;
    TerminationSignals& operator=(const TerminationSignals&) = delete;
    ~TerminationSignals();

    /// The signal that has come, or 0.
    [[nodiscard]] static int signal();

    /// Blocks until standard input can be read. False if a signal or the deadline comes first.
    static bool wait_for_input(std::optional<std::chrono::steady_clock::time_point> deadline);

private:
    static constexpr std::array signals{SIGHUP, SIGINT, SIGTERM, SIGPIPE};

    std::array<struct sigaction, signals.size()> previous_{};
};

} // namespace emucov
