#include "emu/baremetal/termination_signals.hpp"

#include <poll.h>
#include <unistd.h>

namespace emucov {
namespace {

constexpr int poll_milliseconds = 50;

volatile std::sig_atomic_t received = 0;

void note(int number) {
    received = number;
}

} // namespace

TerminationSignals::TerminationSignals() {
    for (std::size_t index = 0; index < signals.size(); ++index) {
        sigaction(signals[index], nullptr, &previous_[index]);
        // What is ignored, as under nohup, stays so.
        if (previous_[index].sa_handler != SIG_IGN) {
            struct sigaction action{};
            action.sa_handler = note;
            sigaction(signals[index], &action, nullptr);
        }
    }
}

TerminationSignals::~TerminationSignals() {
    for (std::size_t index = 0; index < signals.size(); ++index) {
        sigaction(signals[index], &previous_[index], nullptr);
    }
    received = 0;
}

int TerminationSignals::signal() {
    return received;
}

bool TerminationSignals::wait_for_input(std::optional<std::chrono::steady_clock::time_point> deadline) {
    while (received == 0 && (!deadline || std::chrono::steady_clock::now() < *deadline)) {
        pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
        if (poll(&input, 1, poll_milliseconds) > 0) {
            return true;
        }
    }
    return false;
}

} // namespace emucov
