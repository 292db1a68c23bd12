// Clocks, sleeps and timers.

#include "emu/linux/syscalls/common.hpp"
#include "emu/linux/syscalls/table.hpp"
#include "emu/linux/process.hpp"

#include <sys/time.h>
#include <sys/timerfd.h>

namespace emucov::kernel {
namespace {

std::optional<TimeBase> base_of(int clock) {
    switch (clock) {
    case CLOCK_REALTIME:
    case CLOCK_REALTIME_COARSE:
    case CLOCK_REALTIME_ALARM:
    case CLOCK_TAI:
        return TimeBase::Realtime;
    case CLOCK_MONOTONIC:
    case CLOCK_MONOTONIC_RAW:
    case CLOCK_MONOTONIC_COARSE:
    case CLOCK_BOOTTIME:
    case CLOCK_BOOTTIME_ALARM:
        return TimeBase::Monotonic;
    case CLOCK_PROCESS_CPUTIME_ID:
    case CLOCK_THREAD_CPUTIME_ID:
        return TimeBase::Cpu;
    default:
        return clock < 0 ? std::optional(TimeBase::Cpu) : std::nullopt;
    }
}

/// A negative clock id holds the complement of a process's or thread's id, above three bits for its kind.
Result cpu_time(const Syscall& call, int clock) {
    constexpr int of_thread = 4;
    const int id = clock < 0 ? ~(clock >> 3) : 0;
    Scheduler& scheduler = call.process.scheduler;
    if (clock == CLOCK_THREAD_CPUTIME_ID || (clock < 0 && (clock & of_thread) != 0)) {
        const Thread* thread = id == 0 ? &call.thread : scheduler.find(id);
        return thread != nullptr ? scheduler.cpu_time(*thread) : -EINVAL;
    }
    if (id == 0 || id == getpid()) {
        return call.process.clock.cpu_time();
    }
    timespec time{};
    return clock_gettime(clock, &time) == 0 ? time.tv_sec * second + time.tv_nsec : -errno;
}

Result time_on(const Syscall& call, int clock) {
    const Clock& time = call.process.clock;
    const std::optional<TimeBase> base = base_of(clock);
    if (!base) {
        return -EINVAL;
    }
    if (base == TimeBase::Cpu) {
        return cpu_time(call, clock);
    }
    if (base == TimeBase::Monotonic) {
        return time.now();
    }
    return time.deterministic() ? time.now() + time.realtime_offset() : host_time(CLOCK_REALTIME);
}

Result sys_clock_gettime(Syscall& call) {
    const Result time = time_on(call, call.integer(0));
    return time < 0 ? time : call.write_time(call[1], time);
}

Result sys_clock_getres(Syscall& call) {
    const Result time = time_on(call, call.integer(0));
    return time < 0 || call[1] == 0 ? std::min<Result>(time, 0) : call.write_time(call[1], 1);
}

Result sys_gettimeofday(Syscall& call) {
    if (call[1] != 0 && !call.memory.store(call[1], std::array<std::int32_t, 2>{})) {
        return -EFAULT;
    }
    return call[0] != 0 ? call.write_time(call[0], time_on(call, CLOCK_REALTIME), TimeUnit::Micro) : 0;
}

Result sys_time(Syscall& call) {
    const Result seconds = time_on(call, CLOCK_REALTIME) / second;
    return call[0] == 0 || call.memory.store(call[0], seconds) ? seconds : -EFAULT;
}

template <unsigned Argument>
void write_time_left(Syscall& call) {
    if (call[Argument] != 0) {
        static_cast<void>(call.write_time(call[Argument], call.time_left()));
    }
}

Result sleep_until_deadline(Syscall& call, void (*on_interrupt)(Syscall&)) {
    if (!call.expired()) {
        return call.block({.restart = Wait::Restart::Never, .on_interrupt = on_interrupt});
    }
    if (!call.repeated) {
        // Programs sleep for no time to let others run.
        call.process.scheduler.end_slice();
    }
    return 0;
}

Result sys_nanosleep(Syscall& call) {
    const Result error = call[0] == 0 ? -EFAULT : call.expire_after_time_at(call[0]);
    return error < 0 ? error : sleep_until_deadline(call, write_time_left<1>);
}

Result sys_clock_nanosleep(Syscall& call) {
    const std::optional<TimeBase> base = base_of(call.integer(0));
    if (!base || base == TimeBase::Cpu) {
        return base ? -ENOTSUP : -EINVAL;
    }
    const bool absolute = (call[1] & TIMER_ABSTIME) != 0;
    if (!call.deadline) {
        const Result time = call.read_time(call[2]);
        if (time < 0) {
            return time;
        }
        call.expire_after(absolute ? time - time_on(call, call.integer(0)) : time);
    }
    return sleep_until_deadline(call, absolute ? nullptr : write_time_left<3>);
}

/// An itimerspec or itimerval.
Result write_setting(const Syscall& call, std::uint64_t address, const Timer& timer, TimeUnit unit) {
    const Result error = call.write_time(address, timer.interval, unit);
    return error < 0 ? error
                     : call.write_time(address + 2 * call.time_field_size, call.process.timers.time_left(timer), unit);
}

Result change_setting(Syscall& call, Timer* timer, std::uint64_t address, std::uint64_t old_address, bool absolute,
                      TimeUnit unit) {
    if (timer == nullptr) {
        return -EINVAL;
    }
    const Result interval = call.read_time(address, unit);
    const Result value = call.read_time(address + 2 * call.time_field_size, unit);
    if (interval < 0 || value < 0) {
        return interval < 0 ? interval : value;
    }
    const Result result = old_address != 0 ? write_setting(call, old_address, *timer, unit) : 0;
    call.process.timers.set(*timer, value, interval, absolute);
    return result;
}

Result get_setting(Syscall& call, const Timer* timer, TimeUnit unit) {
    return timer != nullptr ? write_setting(call, call[1], *timer, unit) : -EINVAL;
}

Result sys_setitimer(Syscall& call) {
    Timer* timer = call.process.timers.interval_timer(call.integer(0));
    return change_setting(call, timer, call[1], call[2], false, TimeUnit::Micro);
}

Result sys_alarm(Syscall& call) {
    Timers& timers = call.process.timers;
    Timer& timer = *timers.interval_timer(ITIMER_REAL);
    const Nanoseconds left = timers.time_left(timer);
    timers.set(timer, static_cast<std::uint32_t>(call[0]) * second, 0, false);
    return left == 0 ? 0 : std::max<Result>((left + second / 2) / second, 1);
}

Timer* posix_timer(const Syscall& call) {
    Timer* timer = call.process.timers.find(call.integer(0));
    return timer != nullptr && !timer->descriptor ? timer : nullptr;
}

Result sys_timer_create(Syscall& call) {
    const std::optional<TimeBase> base = base_of(call.integer(0));
    if (!base) {
        return -EINVAL;
    }
    Timer timer{.base = *base, .signal = SignalInfo{SIGALRM, SI_TIMER}};
    if (call[1] != 0) {
        const auto value = call.read_fields<1>(call[1]);
        const auto fields = call.memory.load<std::array<std::int32_t, 3>>(call[1] + call.word_size);
        if (!value || !fields) {
            return -EFAULT;
        }
        const auto [number, how, thread] = *fields;
        timer.signal = SignalInfo{.number = number, .code = SI_TIMER, .value = value->front()};
        timer.thread = how == SIGEV_THREAD_ID ? thread : 0;
        if (how == SIGEV_NONE) {
            timer.signal.reset();
        } else if (!is_signal(number) || (how != SIGEV_SIGNAL && (how != SIGEV_THREAD_ID ||
                                                                  call.process.scheduler.find(thread) == nullptr))) {
            return -EINVAL;
        }
    }
    if (!call.memory.allows(call[2], sizeof(int), may_write)) {
        return -EFAULT;
    }
    const std::optional<int> id = call.process.timers.create(timer);
    if (id && call[1] == 0) {
        call.process.timers.find(*id)->signal->value = *id;
    }
    return id ? call.store(call[2], *id) : -EAGAIN;
}

Result sys_timer_settime(Syscall& call) {
    return change_setting(call, posix_timer(call), call[2], call[3], (call[1] & TIMER_ABSTIME) != 0, TimeUnit::Nano);
}

Result sys_timer_delete(Syscall& call) {
    if (posix_timer(call) == nullptr) {
        return -EINVAL;
    }
    call.process.timers.remove(call.integer(0));
    return 0;
}

Result sys_timer_getoverrun(Syscall& call) {
    const Timer* timer = posix_timer(call);
    return timer != nullptr ? timer->overruns : -EINVAL;
}

Timer* descriptor_timer(const Syscall& call) {
    const EmulatedFile* file = call.process.descriptors.emulated(call.integer(0));
    return file != nullptr && file->timer ? call.process.timers.find(*file->timer) : nullptr;
}

Result sys_timerfd_create(Syscall& call) {
    const std::optional<TimeBase> base = base_of(call.integer(0));
    if (!base || base == TimeBase::Cpu) {
        return -EINVAL;
    }
    const std::optional<int> id = call.process.timers.create({.base = *base, .descriptor = true});
    if (!id) {
        return -ENOMEM;
    }
    const Result descriptor = call.process.descriptors.create({.timer = id}, call.integer(1));
    if (descriptor < 0) {
        call.process.timers.remove(*id);
    }
    return descriptor;
}

Result sys_timerfd_settime(Syscall& call) {
    const bool absolute = (call[1] & TFD_TIMER_ABSTIME) != 0;
    const Result result = change_setting(call, descriptor_timer(call), call[2], call[3], absolute, TimeUnit::Nano);
    if (result == 0) {
        Descriptors::drain(call.integer(0));
    }
    return result;
}

Nanoseconds to_nanoseconds(const timeval& time) {
    return time.tv_sec * second + time.tv_usec * microsecond;
}

rusage usage_of(const Syscall& call, int who) {
    rusage usage{};
    const Clock& clock = call.process.clock;
    if (!clock.deterministic()) {
        getrusage(who == RUSAGE_CHILDREN ? RUSAGE_CHILDREN : RUSAGE_SELF, &usage);
    }
    if (who == RUSAGE_THREAD || (who == RUSAGE_SELF && clock.deterministic())) {
        const Nanoseconds time = who == RUSAGE_SELF ? clock.cpu_time() : call.process.scheduler.cpu_time(call.thread);
        usage.ru_utime = to_timeval(time);
        usage.ru_stime = {};
    }
    return usage;
}

Result sys_getrusage(Syscall& call) {
    const int who = call.integer(0);
    if (who != RUSAGE_SELF && who != RUSAGE_CHILDREN && who != RUSAGE_THREAD) {
        return -EINVAL;
    }
    return call[1] == 0 ? -EFAULT : write_usage(call, call[1], usage_of(call, who));
}

Result sys_times(Syscall& call) {
    const rusage own = usage_of(call, RUSAGE_SELF);
    const rusage children = usage_of(call, RUSAGE_CHILDREN);
    const auto ticks = [](const timeval& time) -> std::uint64_t { return to_nanoseconds(time) / clock_tick; };
    if (call[0] != 0 && call.write_fields(call[0], {ticks(own.ru_utime), ticks(own.ru_stime), ticks(children.ru_utime),
                                                    ticks(children.ru_stime)}) < 0) {
        return -EFAULT;
    }
    return call.process.clock.now() / clock_tick;
}

constexpr SyscallDefinition definitions[] = {
    {"clock_gettime clock_gettime64", "ix", sys_clock_gettime},
    {"clock_getres clock_getres_time64", "ix", sys_clock_getres},
    {"gettimeofday", "xx", sys_gettimeofday},
    {"time", "x", sys_time},
    {"clock_settime clock_settime64 settimeofday adjtimex clock_adjtime clock_adjtime64", "xx",
     [](Syscall& /*call*/) -> Result { return -EPERM; }},
    {"nanosleep", "xx", sys_nanosleep},
    {"clock_nanosleep clock_nanosleep_time64", "ixxx", sys_clock_nanosleep},
    {"alarm", "i", sys_alarm},
    {"setitimer", "ixx", sys_setitimer},
    {"getitimer", "ix",
     [](Syscall& call) {
         return get_setting(call, call.process.timers.interval_timer(call.integer(0)), TimeUnit::Micro);
     }},
    {"timer_create", "ixx", sys_timer_create},
    {"timer_settime timer_settime64", "ixxx", sys_timer_settime},
    {"timer_gettime timer_gettime64", "ix",
     [](Syscall& call) { return get_setting(call, posix_timer(call), TimeUnit::Nano); }},
    {"timer_getoverrun", "i", sys_timer_getoverrun},
    {"timer_delete", "i", sys_timer_delete},
    {"timerfd_create", "ix", sys_timerfd_create},
    {"timerfd_settime timerfd_settime64", "ixxx", sys_timerfd_settime},
    {"timerfd_gettime timerfd_gettime64", "ix",
     [](Syscall& call) { return get_setting(call, descriptor_timer(call), TimeUnit::Nano); }},
    {"getrusage", "ix", sys_getrusage},
    {"times", "x", sys_times},
};

} // namespace

SyscallTable time_syscalls() {
    return definitions;
}

Result write_usage(const Syscall& call, std::uint64_t address, const rusage& usage) {
    if (address == 0) {
        return 0;
    }
    // All of its fields are words.
    std::array<std::uint64_t, sizeof usage / sizeof(long)> fields{};
    std::memcpy(fields.data(), &usage, sizeof usage);
    for (const std::uint64_t field : fields) {
        if (call.write_fields(address, {field}) < 0) {
            return -EFAULT;
        }
        address += call.word_size;
    }
    return 0;
}

} // namespace emucov::kernel
