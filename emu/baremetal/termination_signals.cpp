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

/// These are all the signals that end a process by default, except SIGKILL and those that report a crash of its own.
TerminationSignals::TerminationSignals() {
    for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, SIGPIPE, SIGALRM, SIGTERM, SIGSTKFLT, SIGXCPU,
                             SIGVTALRM, SIGPROF, SIGIO, SIGPWR}) {
        catch_signal(number);
    }
    for (int number = SIGRTMIN; number <= SIGRTMAX; ++number) {
        catch_signal(number);
    }
}

/// A signal that is ignored, as under nohup, or that has a handler, stays as it is.
void TerminationSignals::catch_signal(int number) {
    struct sigaction previous{};
    if (sigaction(number, nullptr, &previous) == 0 && previous.sa_handler == SIG_DFL) {
        previous_[number] = previous;
        struct sigaction action{};
        action.sa_handler = note;
        sigaction(number, &action, nullptr);
    }
}

TerminationSignals::~TerminationSignals() {
    for (const auto& [number, action] : previous_) {
        sigaction(number, &action, nullptr);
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
