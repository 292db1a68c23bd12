// Threads and their scheduling.

#include "emu/linux/calls/shared.hpp"
#include "emu/linux/calls/table.hpp"
#include "emu/linux/process.hpp"
#include "support/messages.hpp"

#include <sched.h>

#include <algorithm>

namespace emucov::kernel {
namespace {

Result exit_process(Call& call) {
    release_futexes_of_process(call);
    call.process.end({.status = call.integer(0) & 0xff});
    return no_result;
}

Result exit_thread(Call& call) {
    Scheduler& scheduler = call.process.scheduler();
    if (scheduler.count() == 1) {
        return exit_process(call);
    }
    release_futexes_of_thread(call);
    scheduler.exit_current();
    call.process.signals.offer_pending();
    return no_result;
}

Result set_id_address(Call& call) {
    call.thread.clear_id_address = call[0];
    return call.thread.id;
}

Result set_thread_pointer(Call& call) {
    call.process.machine().registers().write(call.process.abi().thread_pointer_register, call[0]);
    return 0;
}

Result get_thread_pointer(Call& call) {
    return static_cast<Result>(call.process.machine().registers().read(call.process.abi().thread_pointer_register));
}

Result control_segments(Call& call) {
    enum : std::uint16_t { set_gs = 0x1001, set_fs, get_fs, get_gs };
    const int code = call.integer(0);
    if (code < set_gs || code > get_gs) {
        return -EINVAL;
    }
    const LinuxAbi& abi = call.process.abi();
    Registers& registers = call.process.machine().registers();
    const int id = code == set_fs || code == get_fs ? abi.thread_pointer_register : abi.second_thread_pointer_register;
    if (code == get_fs || code == get_gs) {
        return call.write_fields(call[1], {registers.read(id)});
    }
    registers.write(id, call[1]);
    return 0;
}

Result yield(Call& call) {
    call.process.scheduler().end_turn();
    return 0;
}

/// The host knows all threads as one.
int host_thread(const Call& call) {
    return call.process.scheduler().find(call.integer(0)) != nullptr ? 0 : call.integer(0);
}

Result get_affinity(Call& call) {
    cpu_set_t cpus;
    const Result host_size = host(SYS_sched_getaffinity, host_thread(call), sizeof cpus, &cpus);
    const auto room = static_cast<std::uint32_t>(call[1]);
    if (host_size < 0 || room == 0 || room % call.word_size != 0) {
        return host_size < 0 ? host_size : -EINVAL;
    }
    const Result size = std::min<Result>(host_size, room);
    return call.memory.write(call[2], &cpus, size) ? size : -EFAULT;
}

Result set_affinity(Call& call) {
    // One thread's choice would bind the others, and gain nothing.
    if (host_thread(call) == 0 && call.process.scheduler().count() > 1) {
        return 0;
    }
    const std::uint64_t size = std::min<std::uint64_t>(static_cast<std::uint32_t>(call[1]), sizeof(cpu_set_t));
    return host(SYS_sched_setaffinity, host_thread(call), size, call.input(2, size));
}

Result get_cpu(Call& call) {
    const int cpu = call.process.clock.deterministic() ? 0 : sched_getcpu();
    const bool stored =
        (call[0] == 0 || call.memory.store(call[0], cpu)) && (call[1] == 0 || call.memory.store(call[1], 0));
    return stored ? 0 : -EFAULT;
}

constexpr SystemCall rows[] = {
    {"exit", "i", exit_thread},
    {"exit_group", "i", exit_process},
    {"gettid", "", [](Call& call) -> Result { return call.thread.id; }},
    {"set_tid_address", "x", set_id_address},
    {"set_tls", "x", set_thread_pointer},
    {"get_tls", "", get_thread_pointer},
    {"arch_prctl", "xx", control_segments},
    {"sched_yield", "", yield},
    {"sched_getaffinity", "ilx", get_affinity},
    {"sched_setaffinity", "ilx", set_affinity},
    {"getcpu", "xx", get_cpu},
    {"sched_getscheduler", "i", [](Call& call) { return host(SYS_sched_getscheduler, host_thread(call)); }},
    {"sched_setscheduler", "iix",
     [](Call& call) { return host(SYS_sched_setscheduler, host_thread(call), call[1], call.input(2, sizeof(int))); }},
    {"sched_getparam", "ix",
     [](Call& call) { return host(SYS_sched_getparam, host_thread(call), call.output(1, sizeof(int))); }},
    {"sched_setparam", "ix",
     [](Call& call) { return host(SYS_sched_setparam, host_thread(call), call.input(1, sizeof(int))); }},
    {"sched_get_priority_max", "i", pass_numbers<SYS_sched_get_priority_max>},
    {"sched_get_priority_min", "i", pass_numbers<SYS_sched_get_priority_min>},
    {"sched_rr_get_interval sched_rr_get_interval_time64", "ix",
     [](Call& call) { return call.write_time(call[1], Scheduler::quantum); }},
    {"rseq sched_getattr", "xxxx", absent},
};

} // namespace

SystemCalls thread_calls() {
    return rows;
}

Result clone_thread(Call& call) {
    Scheduler& scheduler = call.process.scheduler();
    Machine& machine = call.process.machine();
    const LinuxAbi& abi = call.process.abi();
    const std::uint64_t flags = call[0];
    if ((flags & CLONE_VM) == 0 || (flags & CLONE_SIGHAND) == 0) {
        return -EINVAL;
    }
    if (scheduler.count() >= Scheduler::most_threads) {
        if (static bool warned = false; !std::exchange(warned, true)) {
            warn("a process may have at most {} threads, so starting another fails with EAGAIN",
                 Scheduler::most_threads);
        }
        return -EAGAIN;
    }
    Thread& child = scheduler.spawn();
    child.name = call.thread.name;
    child.mask = call.thread.mask;
    scheduler.switch_to(child);
    machine.registers().write(abi.result_register, 0);
    if (call[1] != 0) {
        machine.set_sp(call[1]);
    }
    if ((flags & CLONE_SETTLS) != 0) {
        machine.registers().write(abi.thread_pointer_register, call[abi.clone_thread_pointer_argument]);
    }
    scheduler.switch_to(call.thread);

    const std::uint64_t child_id_address = call[abi.clone_child_id_argument];
    if ((flags & CLONE_PARENT_SETTID) != 0) {
        static_cast<void>(call.memory.store(call[2], child.id));
    }
    if ((flags & CLONE_CHILD_SETTID) != 0) {
        static_cast<void>(call.memory.store(child_id_address, child.id));
    }
    if ((flags & CLONE_CHILD_CLEARTID) != 0) {
        child.clear_id_address = child_id_address;
    }
    return child.id;
}

} // namespace emucov::kernel
