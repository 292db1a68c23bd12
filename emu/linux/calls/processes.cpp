// Making processes and waiting for them.

#include "emu/linux/calls/shared.hpp"
#include "emu/linux/calls/table.hpp"
#include "emu/linux/process.hpp"
#include "support/messages.hpp"

#include <sched.h>
#include <sys/wait.h>

namespace emucov::kernel {
namespace {

void become_child(Call& call, std::uint64_t flags) {
    Process& process = call.process;
    const LinuxAbi& abi = process.abi();
    while (HostSignals::take()) {
    }
    process.signals.host.start_ticking();
    process.signals.process_pending() = {};
    call.thread.pending = {};
    call.thread.robust_list = 0;
    process.scheduler().keep_only_current();
    process.timers.after_fork();
    process.descriptors.release_standard_output();
    process.restart_profile();
    process.vfork_parent.reset();

    if (call[1] != 0) {
        process.machine().set_sp(call[1]);
    }
    if ((flags & CLONE_SETTLS) != 0) {
        process.machine().registers().write(abi.thread_pointer_register, call[abi.clone_thread_pointer_argument]);
    }
    const std::uint64_t id_address = call[abi.clone_child_id_argument];
    if ((flags & CLONE_CHILD_SETTID) != 0) {
        static_cast<void>(call.memory.store(id_address, call.thread.id));
    }
    call.thread.clear_id_address = (flags & CLONE_CHILD_CLEARTID) != 0 ? id_address : 0;
}

Result wait_for_vfork_child(Call& call) {
    constexpr unsigned ticks_between_turns = 100;
    while (!call.child_link->try_finish(call.child)) {
        // Other threads may go on only now and then, so that most runs give them the same turns.
        if (++call.progress % ticks_between_turns == 0 || call.process.session.deadline()) {
            return call.block({.handler = Wait::Handler::MustWait, .retry = Wait::Retry::Often});
        }
    }
    return call.child;
}

Result clone_process(Call& call) {
    constexpr std::uint64_t supported = CSIGNAL | CLONE_VM | CLONE_VFORK | CLONE_SETTLS | CLONE_PARENT_SETTID |
                                        CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID | CLONE_PIDFD | CLONE_UNTRACED |
                                        CLONE_SYSVSEM | CLONE_DETACHED;
    Process& process = call.process;
    const auto flags = static_cast<std::uint32_t>(call[0]);
    if (call.child_link) {
        return wait_for_vfork_child(call);
    }
    if ((flags & ~supported) != 0 || (flags & (CLONE_VM | CLONE_VFORK)) == CLONE_VM) {
        warn("clone with the flags {:#x} is not implemented, so it fails with EINVAL", flags);
        return -EINVAL;
    }
    std::unique_ptr<VforkLink> link = (flags & CLONE_VFORK) != 0 ? std::make_unique<VforkLink>(process) : nullptr;
    process.shared_memory_lock.before_fork();
    process.has_peers = true;

    // A signal must not reach the child before it has thrown away its parent's.
    HostSignals::set_mask(~SignalSet{0});
    const Result child = checked(fork());
    if (child >= 0) {
        process.clock.after_fork(child == 0);
    }
    if (child == 0) {
        become_child(call, flags);
        process.vfork_parent = std::move(link);
        if (process.vfork_parent) {
            process.vfork_parent->become_child();
        }
    }
    HostSignals::set_mask(0);
    if (child <= 0) {
        return child;
    }

    if ((flags & (CLONE_PARENT_SETTID | CLONE_PIDFD)) != 0) {
        const Result value = (flags & CLONE_PIDFD) != 0 ? host(SYS_pidfd_open, child, 0) : child;
        static_cast<void>(call.memory.store(call[2], static_cast<int>(value)));
    }
    if (!link) {
        return child;
    }
    call.child = static_cast<int>(child);
    call.child_link = std::move(link);
    return wait_for_vfork_child(call);
}

Result clone(Call& call) {
    return (call[0] & CLONE_THREAD) != 0 ? clone_thread(call) : clone_process(call);
}

/// Every child is one that ends with SIGCHLD, whatever `clone` was told.
int host_wait_options(const Call& call, int options) {
    return (options & ~(__WCLONE | __WNOTHREAD)) | (call.process.may_block_host() ? 0 : WNOHANG);
}

Result wait_for_child(Call& call) {
    int status = 0;
    rusage usage{};
    const Result child = host(SYS_wait4, call.integer(0), &status, host_wait_options(call, call.integer(2)), &usage);
    if (child == 0 && (call[2] & WNOHANG) == 0) {
        return call.block({.retry = Wait::Retry::OnHostSignal});
    }
    if (child <= 0) {
        return child;
    }
    const bool written = (call[1] == 0 || call.memory.store(call[1], status)) &&
                         write_usage(call, call[3], call.process.clock.deterministic() ? rusage{} : usage) == 0;
    return written ? child : -EFAULT;
}

Result wait_for_child_by_id(Call& call) {
    siginfo_t info{};
    rusage usage{};
    const Result error = host(SYS_waitid, call[0], call[1], &info, host_wait_options(call, call.integer(3)), &usage);
    if (error < 0) {
        return error;
    }
    if (info.si_pid == 0 && (call[3] & WNOHANG) == 0) {
        return call.block({.retry = Wait::Retry::OnHostSignal});
    }
    const bool written =
        (call[2] == 0 || call.memory.store(call[2], SignalInfo::from_host(info).encode(call.word_size))) &&
        write_usage(call, call[4], call.process.clock.deterministic() ? rusage{} : usage) == 0;
    return written ? 0 : -EFAULT;
}

constexpr SystemCall rows[] = {
    {"clone", "xxxxx", clone},
    {"fork", "", [](Call& call) { return call.as(clone, {SIGCHLD}); }},
    {"vfork", "", [](Call& call) { return call.as(clone, {CLONE_VM | CLONE_VFORK | SIGCHLD}); }},
    {"clone3", "xl", absent},
    {"execve", "sxx",
     [](Call& call) { return call.as(perform_execveat, {working_directory, call[0], call[1], call[2]}); }},
    {"execveat", "isxxx", perform_execveat},
    {"wait4", "ixxx", wait_for_child},
    {"waitid", "iixxx", wait_for_child_by_id},
    {"pidfd_open", "ix", pass_numbers<SYS_pidfd_open>},
    {"getpid", "", pass_numbers<SYS_getpid>},
    {"getppid", "", pass_numbers<SYS_getppid>},
    {"getpgrp", "", [](Call& /*call*/) { return host(SYS_getpgid, 0); }},
    {"getpgid", "i", pass_numbers<SYS_getpgid>},
    {"setpgid", "ii", pass_numbers<SYS_setpgid>},
    {"getsid", "i", pass_numbers<SYS_getsid>},
    {"setsid", "", pass_numbers<SYS_setsid>},
};

} // namespace

SystemCalls process_calls() {
    return rows;
}

} // namespace emucov::kernel
