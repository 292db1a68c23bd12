// Scheduling policies, priorities and CPU affinity. See sched(7). Syscalls on another process go to the host.

#include "emu/linux/process.hpp"
#include "emu/linux/syscalls/table.hpp"

#include <linux/capability.h>

#include <algorithm>

namespace emucov::kernel {
namespace {

constexpr int min_nice = -20;
constexpr int max_nice = 19;
/// `getpriority` returns this less the nice value, so that its result is never negative. RLIMIT_NICE counts likewise.
constexpr int nice_bias = 20;

/// The thread of this process that an argument names, if there is one.
Thread* named_thread(const Syscall& call, unsigned index = 0) {
    return call.integer(index) == 0 ? &call.thread : call.process.scheduler.find(call.integer(index));
}

bool within_limit(const Syscall& call, unsigned resource, int value) {
    return std::cmp_less_equal(value, call.process.host_state.limit(resource).rlim_cur) ||
           HostState::has_capability(CAP_SYS_NICE);
}

Result sys_sched_yield(Syscall& call) {
    call.process.scheduler.yield();
    return 0;
}

Result sys_sched_getaffinity(Syscall& call) {
    const Thread* thread = named_thread(call);
    cpu_set_t cpus{};
    const Result host_size =
        host_syscall(SYS_sched_getaffinity, thread != nullptr ? 0 : call.integer(0), sizeof cpus, &cpus);
    const auto room = static_cast<std::uint32_t>(call[1]);
    if (host_size < 0 || room == 0 || room % call.word_size != 0) {
        return host_size < 0 ? host_size : -EINVAL;
    }
    const Result size = std::min<Result>(host_size, room);
    return call.memory.write(call[2], thread != nullptr ? &thread->scheduling.affinity : &cpus, size) ? size : -EFAULT;
}

Result sys_sched_setaffinity(Syscall& call) {
    Thread* thread = named_thread(call);
    const std::uint64_t size = std::min<std::uint64_t>(static_cast<std::uint32_t>(call[1]), sizeof(cpu_set_t));
    cpu_set_t before{};
    sched_getaffinity(0, sizeof before, &before);
    // The host checks the set and drops the CPUs that it lacks.
    const Result error =
        host_syscall(SYS_sched_setaffinity, thread != nullptr ? 0 : call.integer(0), size, call.input(2, size));
    if (error == 0 && thread != nullptr) {
        sched_getaffinity(0, sizeof(cpu_set_t), &thread->scheduling.affinity);
        sched_setaffinity(0, sizeof before, &before);
        call.process.scheduler.attributes_changed(*thread);
    }
    return error;
}

/// A thread always runs on the first CPU that it is allowed.
Result sys_getcpu(Syscall& call) {
    int cpu = 0;
    while (cpu < CPU_SETSIZE - 1 && !CPU_ISSET(cpu, &call.thread.scheduling.affinity)) {
        ++cpu;
    }
    const bool stored =
        (call[0] == 0 || call.memory.store(call[0], cpu)) && (call[1] == 0 || call.memory.store(call[1], 0));
    return stored ? 0 : -EFAULT;
}

Result set_policy(Syscall& call, Thread& thread, int policy, std::uint64_t parameters) {
    const auto priority = call.memory.load<int>(parameters);
    if (!priority) {
        return parameters == 0 ? -EINVAL : -EFAULT;
    }
    const int lowest = sched_get_priority_min(policy);
    if (lowest < 0 || policy > SCHED_IDLE || *priority < lowest || *priority > sched_get_priority_max(policy)) {
        return -EINVAL;
    }
    if (*priority > thread.scheduling.priority && !within_limit(call, RLIMIT_RTPRIO, *priority)) {
        return -EPERM;
    }
    thread.scheduling.policy = policy;
    thread.scheduling.priority = *priority;
    thread.scheduling.holds_cpu = policy == SCHED_FIFO && &thread == &call.thread;
    call.process.scheduler.attributes_changed(thread);
    return 0;
}

Result sys_sched_setscheduler(Syscall& call) {
    Thread* thread = named_thread(call);
    return thread != nullptr
               ? set_policy(call, *thread, call.integer(1) & ~SCHED_RESET_ON_FORK, call[2])
               : host_syscall(SYS_sched_setscheduler, call.integer(0), call[1], call.input(2, sizeof(int)));
}

Result sys_sched_setparam(Syscall& call) {
    Thread* thread = named_thread(call);
    return thread != nullptr ? set_policy(call, *thread, thread->scheduling.policy, call[1])
                             : host_syscall(SYS_sched_setparam, call.integer(0), call.input(1, sizeof(int)));
}

Result sys_sched_getscheduler(Syscall& call) {
    const Thread* thread = named_thread(call);
    return thread != nullptr ? thread->scheduling.policy : host_syscall(SYS_sched_getscheduler, call.integer(0));
}

Result sys_sched_getparam(Syscall& call) {
    const Thread* thread = named_thread(call);
    return thread != nullptr && call[1] != 0
               ? call.store(call[1], thread->scheduling.priority)
               : host_syscall(SYS_sched_getparam, call.integer(0), call.output(1, sizeof(int)));
}

Result set_nice(const Syscall& call, Thread& thread, std::int64_t wanted, Result denied) {
    const auto nice = static_cast<int>(std::clamp<std::int64_t>(wanted, min_nice, max_nice));
    if (nice < thread.scheduling.nice && !within_limit(call, RLIMIT_NICE, nice_bias - nice)) {
        return denied;
    }
    thread.scheduling.nice = nice;
    if (call.process.scheduler.count() == 1) {
        setpriority(PRIO_PROCESS, 0, nice);
    }
    return 0;
}

Result sys_getpriority(Syscall& call) {
    const Thread* thread = call.integer(0) == PRIO_PROCESS ? named_thread(call, 1) : nullptr;
    return thread != nullptr ? nice_bias - thread->scheduling.nice : pass_numbers<SYS_getpriority>(call);
}

Result sys_setpriority(Syscall& call) {
    Thread* thread = call.integer(0) == PRIO_PROCESS ? named_thread(call, 1) : nullptr;
    return thread != nullptr ? set_nice(call, *thread, call.integer(2), -EACCES) : pass_numbers<SYS_setpriority>(call);
}

Result sys_nice(Syscall& call) {
    return set_nice(call, call.thread, std::int64_t{call.thread.scheduling.nice} + call.integer(0), -EPERM);
}

constexpr SyscallDefinition definitions[] = {
    {"sched_yield", "", sys_sched_yield},
    {"sched_getaffinity", "ilx", sys_sched_getaffinity},
    {"sched_setaffinity", "ilx", sys_sched_setaffinity},
    {"getcpu", "xx", sys_getcpu},
    {"sched_getscheduler", "i", sys_sched_getscheduler},
    {"sched_setscheduler", "iix", sys_sched_setscheduler},
    {"sched_getparam", "ix", sys_sched_getparam},
    {"sched_setparam", "ix", sys_sched_setparam},
    {"sched_get_priority_max", "i", pass_numbers<SYS_sched_get_priority_max>},
    {"sched_get_priority_min", "i", pass_numbers<SYS_sched_get_priority_min>},
    {"sched_rr_get_interval sched_rr_get_interval_time64", "ix",
     [](Syscall& call) { return call.write_time(call[1], Scheduler::time_slice); }},
    {"getpriority", "ii", sys_getpriority},
    {"setpriority", "iii", sys_setpriority},
    {"nice", "i", sys_nice},
    {"sched_getattr", "xxxx", sys_ni_syscall},
};

} // namespace

SyscallTable sched_syscalls() {
    return definitions;
}

} // namespace emucov::kernel
