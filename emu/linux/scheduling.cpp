#include "emu/linux/scheduling.hpp"

#include <sys/resource.h>

namespace emucov::kernel {

Scheduling Scheduling::of_host() {
    Scheduling host;
    sched_param parameters{};
    sched_getparam(0, &parameters);
    host.policy = sched_getscheduler(0) & ~SCHED_RESET_ON_FORK;
    host.priority = parameters.sched_priority;
    host.nice = getpriority(PRIO_PROCESS, 0);
    sched_getaffinity(0, sizeof host.affinity, &host.affinity);
    return host;
}

void Scheduling::impose() const {
    const sched_param parameters{priority};
    sched_setscheduler(0, policy, &parameters);
    setpriority(PRIO_PROCESS, 0, nice);
    sched_setaffinity(0, sizeof affinity, &affinity);
}

bool Scheduling::excludes(const Scheduling& other) const {
    const bool comes_first = priority > other.priority || (priority == other.priority && holds_cpu && !other.holds_cpu);
    return comes_first && CPU_COUNT(&affinity) == 1 && CPU_EQUAL(&affinity, &other.affinity);
}

} // namespace emucov::kernel
