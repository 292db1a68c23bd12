#pragma once

#include <chrono>
#include <csignal>
#include <map>
#include <optional>

namespace emucov {

/// While this exists, a signal that would end emucov is only noted, so that the counts can be saved first.
class TerminationSignals {
public:
    TerminationSignals();
    TerminationSignals(const TerminationSignals&) = delete;
    TerminationSignals& operator=(const TerminationSignals&) = delete;
    ~TerminationSignals();

    /// The signal that has arrived, or 0.
    [[nodiscard]] static int signal();

    /// Blocks until standard input can be read. Returns false if a signal or the deadline comes first.
    static bool wait_for_input(std::optional<std::chrono::steady_clock::time_point> deadline);

private:
    void catch_signal(int number);

    std::map<int, struct sigaction> previous_;
};

} // namespace emucov
