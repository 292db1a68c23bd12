#pragma once

#include <sys/time.h>

#include <cstdint>
#include <ctime>
#include <limits>
#include <random>
#include <span>

namespace emucov::kernel {

using Nanoseconds = std::int64_t;
inline constexpr Nanoseconds microsecond = 1000;
inline constexpr Nanoseconds millisecond = 1000 * microsecond;
inline constexpr Nanoseconds second = 1000 * millisecond;
/// The unit of `times`.
inline constexpr Nanoseconds clock_tick = second / 100;
/// Over a century. No span is longer, so adding one to a time cannot overflow.
inline constexpr Nanoseconds longest_span = std::numeric_limits<Nanoseconds>::max() / 2;

Nanoseconds host_time(clockid_t clock);
Nanoseconds to_nanoseconds(const timespec& time);
Nanoseconds to_nanoseconds(const timeval& time);
timespec to_timespec(Nanoseconds time);
timeval to_timeval(Nanoseconds time);

/// The guest's time and randomness: the host's, or under `--deterministic` functions of what the guest has run.
class Clock {
public:
    explicit Clock(bool deterministic);

    [[nodiscard]] bool deterministic() const { return deterministic_; }

    /// Monotonic. Every deadline is on this clock.
    [[nodiscard]] Nanoseconds now() const;
    /// What is added to `now` to get the time since 1970.
    [[nodiscard]] Nanoseconds realtime_offset() const;
    /// The CPU time of the whole process.
    [[nodiscard]] Nanoseconds cpu_time() const;

    /// Deterministic time passes only here: a nanosecond for each instruction.
    void work(Nanoseconds span) { worked_ += span; }
    void skip_to(Nanoseconds time);

    void fill_random(std::span<std::uint8_t> bytes);
    /// Call on both sides of a fork, so that they draw different numbers.
    void after_fork(bool in_child);

private:
    bool deterministic_;
    Nanoseconds worked_ = 0;
    Nanoseconds skipped_;
    std::mt19937_64 random_;
};

} // namespace emucov::kernel
