#pragma once

#include "emu/linux/clock.hpp"
#include "emu/linux/signal_info.hpp"

#include <cstdint>
#include <map>
#include <optional>

namespace emucov::kernel {

/// What a timer measures.
enum class TimeBase : std::uint8_t { Monotonic, Calendar, Cpu };

struct Timer {
    TimeBase base = TimeBase::Monotonic;
    /// In CPU time if that is its base, and otherwise monotonic.
    std::optional<Nanoseconds> due;
    Nanoseconds interval = 0;
    std::optional<SignalInfo> signal;
    int thread = 0;          ///< The id of the thread to signal, or 0 for the process.
    bool descriptor = false; ///< It belongs to a timerfd.
    int overruns = 0;
};

/// A process's interval timers, POSIX timers and timerfds. None is the host's, so that they all follow the Clock.
class Timers {
public:
    static constexpr std::size_t most_timers = 65536;

    explicit Timers(Process& process);

    /// ITIMER_REAL, ITIMER_VIRTUAL or ITIMER_PROF; null for another number.
    [[nodiscard]] Timer* interval_timer(int which);
    [[nodiscard]] Timer* find(int id);
    /// Its id, unless there are too many.
    std::optional<int> create(const Timer& timer);
    void remove(int id);

    /// A value of 0 disarms it.
    void set(Timer& timer, Nanoseconds value, Nanoseconds interval, bool absolute);
    [[nodiscard]] Nanoseconds time_left(const Timer& timer) const;

    /// When the first timer expires that runs while the process waits.
    [[nodiscard]] std::optional<Nanoseconds> next_due() const { return next_due_; }
    /// Sends the signals, and counts the expiries, of the timers that are due.
    void expire();

    void after_fork();
    void after_exec();

private:
    [[nodiscard]] Nanoseconds now(const Timer& timer) const;
    void notify(int id, Timer& timer, std::uint64_t expiries);
    void note_due(const Timer& timer);

    Process& process_;
    std::map<int, Timer> timers_; ///< Interval timers have negative ids.
    int next_id_ = 0;
    // These may be too early after a timer is reset, until then.
    std::optional<Nanoseconds> next_due_;
    std::optional<Nanoseconds> next_cpu_due_;
};

} // namespace emucov::kernel
