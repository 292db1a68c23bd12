#include "emu/linux/timers.hpp"

#include "emu/linux/process.hpp"

#include <sys/time.h>

#include <algorithm>
#include <climits>

namespace emucov::kernel {
namespace {

int interval_timer_id(int which) {
    return -1 - which;
}

} // namespace

Timers::Timers(Process& process) : process_(process) {
    timers_[interval_timer_id(ITIMER_REAL)] = {.signal = SignalInfo{SIGALRM, SI_KERNEL}};
    timers_[interval_timer_id(ITIMER_VIRTUAL)] = {.base = TimeBase::Cpu, .signal = SignalInfo{SIGVTALRM, SI_KERNEL}};
    timers_[interval_timer_id(ITIMER_PROF)] = {.base = TimeBase::Cpu, .signal = SignalInfo{SIGPROF, SI_KERNEL}};
}

Timer* Timers::interval_timer(int which) {
    return which >= ITIMER_REAL && which <= ITIMER_PROF ? &timers_.at(interval_timer_id(which)) : nullptr;
}

Timer* Timers::find(int id) {
    const auto found = timers_.find(id);
    return id < 0 || found == timers_.end() ? nullptr : &found->second;
}

std::optional<int> Timers::create(const Timer& timer) {
    if (timers_.size() >= most_timers || next_id_ == INT_MAX) {
        return std::nullopt;
    }
    timers_[next_id_] = timer;
    return next_id_++;
}

void Timers::remove(int id) {
    timers_.erase(id);
}

Nanoseconds Timers::now(const Timer& timer) const {
    return timer.base == TimeBase::Cpu ? process_.clock.cpu_time() : process_.clock.now();
}

void Timers::set(Timer& timer, Nanoseconds value, Nanoseconds interval, bool absolute) {
    timer.interval = interval;
    timer.overruns = 0;
    if (value == 0) {
        timer.due.reset();
    } else if (!absolute) {
        timer.due = std::min(now(timer), longest_span) + value;
    } else {
        timer.due = value - (timer.base == TimeBase::Calendar ? process_.clock.calendar_offset() : 0);
    }
    note_due(timer);
}

void Timers::note_due(const Timer& timer) {
    std::optional<Nanoseconds>& next = timer.base == TimeBase::Cpu ? next_cpu_due_ : next_due_;
    if (timer.due && (!next || *timer.due < *next)) {
        next = timer.due;
    }
}

Nanoseconds Timers::time_left(const Timer& timer) const {
    // Zero would say that it is disarmed.
    return timer.due ? std::max(*timer.due - now(timer), microsecond) : 0;
}

void Timers::expire() {
    const Clock& clock = process_.clock;
    if ((!next_due_ || *next_due_ > clock.now()) && (!next_cpu_due_ || *next_cpu_due_ > clock.cpu_time())) {
        return;
    }
    next_due_.reset();
    next_cpu_due_.reset();
    for (auto& [id, timer] : timers_) {
        if (const Nanoseconds late = timer.due ? now(timer) - *timer.due : -1; late >= 0) {
            const Nanoseconds expiries = timer.interval == 0 ? 1 : 1 + late / timer.interval;
            timer.due = timer.interval == 0 ? std::nullopt : std::optional(*timer.due + expiries * timer.interval);
            notify(id, timer, expiries);
        }
        note_due(timer);
    }
}

void Timers::notify(int id, Timer& timer, std::uint64_t expiries) {
    if (timer.descriptor) {
        process_.descriptors.count_expiries(id, expiries);
    }
    Thread* target = process_.scheduler().find(timer.thread);
    if (!timer.signal || (timer.thread != 0 && target == nullptr)) {
        return;
    }
    SignalInfo info = *timer.signal;
    if (info.code == SI_TIMER) {
        // One expiry at a time is queued, and it counts those that came after it.
        SignalInfo* queued = (target != nullptr ? target->pending : process_.signals.process_pending()).find_timer(id);
        const std::uint64_t overruns = queued != nullptr ? queued->user + expiries : expiries - 1;
        timer.overruns = static_cast<int>(std::min<std::uint64_t>(overruns, INT_MAX));
        if (queued != nullptr) {
            queued->user = timer.overruns;
            return;
        }
        info.sender = id;
        info.user = timer.overruns;
    }
    process_.signals.send(info, target);
}

void Timers::after_fork() {
    after_exec();
    for (auto& [id, timer] : timers_) {
        // The parent goes on counting the expiries of a timerfd that both share.
        timer.due.reset();
    }
    next_due_.reset();
    next_cpu_due_.reset();
}

void Timers::after_exec() {
    std::erase_if(timers_, [](const auto& entry) { return entry.first >= 0 && !entry.second.descriptor; });
}

} // namespace emucov::kernel
