#pragma once

#include "emu/linux/signal_info.hpp"
#include "emu/machine/machine.hpp"

#include <csignal>
#include <cstdint>
#include <ctime>
#include <optional>

namespace emucov::kernel {

/// Catches the signals that the host sends to this process, and keeps them for the guest. One exists at a time.
///
/// It also makes a signal of its own arrive every few milliseconds: the tick. All guest threads share one host thread,
/// and the tick is why no call into the host's kernel can keep it for long, whatever that call waits for.
class HostSignals {
public:
    static constexpr Nanoseconds tick = 10 * millisecond;

    enum class Disposition : std::uint8_t { Catch, Ignore, Default };

    HostSignals();
    HostSignals(const HostSignals&) = delete;
    HostSignals& operator=(const HostSignals&) = delete;
    ~HostSignals();

    /// What emucov was started with, which the guest inherits.
    [[nodiscard]] SignalSet inherited_mask() const { return inherited_mask_; }
    [[nodiscard]] SignalSet inherited_ignored() const { return inherited_ignored_; }

    /// Only the host can reap children by itself, stop the process or keep a terminal from signalling it, so it must
    /// know some of the guest's choices. `flags` may hold SA_NOCLDSTOP and SA_NOCLDWAIT.
    static void set_disposition(int number, Disposition disposition, int flags = 0);
    static void set_mask(SignalSet mask);

    [[nodiscard]] static std::optional<SignalInfo> take();
    /// Makes SIGKILL pending in another emucov process, which then saves its profile as it ends.
    static void ask_to_die(int process);
    /// Keeps the tick from cutting short a call that is long but does not wait, until the next `set_mask`.
    static void hold_ticks();
    /// Changes whenever a tick arrives.
    [[nodiscard]] static unsigned ticks();

    /// Hands the host's faults to this machine, if its guest's code caused them. A syscall handler may also touch a
    /// mapped page that lies past the end of its file. Zeroes then stand in for the page, so that the handler can
    /// finish.
    static void guard(Machine* machine);
    /// The guest address of such an access, after putting the pages back.
    [[nodiscard]] static std::optional<std::uint64_t> take_bus_error();

    /// Starts or stops the tick. A child does not inherit it, and a native program must not get one.
    void start_ticking();
    void stop_ticking();

private:
    SignalSet inherited_mask_ = 0;
    SignalSet inherited_ignored_ = 0;
    timer_t timer_{};
};

} // namespace emucov::kernel
