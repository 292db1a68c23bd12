// Sending, blocking, handling and waiting for signals.

#include "emu/linux/calls/table.hpp"
#include "emu/linux/process.hpp"

#include <sys/wait.h>

#include <climits>

namespace emucov::kernel {
namespace {

constexpr std::uint64_t smallest_alternate_stack = 2048;

Result set_action(Call& call) {
    const int number = call.integer(0);
    if (call[3] != sizeof(SignalSet) || !is_signal(number) ||
        (call[1] != 0 && (signal_bit(number) & unblockable_signals) != 0)) {
        return -EINVAL;
    }
    const std::uint64_t mask_offset = 3 * call.word_size;
    const SignalAction old = call.process.signals.action(number);
    if (call[1] != 0) {
        const auto words = call.read_fields<3>(call[1]);
        const auto mask = call.memory.load<SignalSet>(call[1] + mask_offset);
        if (!words || !mask) {
            return -EFAULT;
        }
        call.process.signals.set_action(number, {(*words)[0], (*words)[1], (*words)[2], *mask & ~unblockable_signals});
    }
    if (call[2] == 0) {
        return 0;
    }
    const Result error = call.write_fields(call[2], {old.handler, old.flags, old.restorer});
    return error < 0 ? error : call.store(call[2] + mask_offset, old.mask);
}

Result change_mask(Call& call) {
    if (call[3] != sizeof(SignalSet)) {
        return -EINVAL;
    }
    const SignalSet old = call.thread.mask;
    if (call[1] != 0) {
        const auto given = call.memory.load<SignalSet>(call[1]);
        const int how = call.integer(0);
        if (!given || (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK)) {
            return given ? -EINVAL : -EFAULT;
        }
        const SignalSet kept = how == SIG_SETMASK ? 0 : old & ~*given;
        call.process.signals.set_mask(call.thread, how == SIG_UNBLOCK ? kept : kept | *given);
    }
    return call[2] != 0 ? call.store(call[2], old) : 0;
}

Result get_pending(Call& call) {
    return call[1] != sizeof(SignalSet)
               ? -EINVAL
               : call.store(call[0], call.process.signals.pending(call.thread) & call.thread.mask);
}

Result pause(Call& call) {
    return call.block({.handler = Wait::Handler::Interrupts});
}

Result suspend(Call& call) {
    const Result error = call[0] == 0 ? -EFAULT : call.process.signals.set_mask_during(call, call[0], call[1]);
    return error < 0 ? error : pause(call);
}

Result wait_for_signal(Call& call) {
    const auto given = call.memory.load<SignalSet>(call[0]);
    if (call[3] != sizeof(SignalSet) || !given) {
        return given ? -EINVAL : -EFAULT;
    }
    if (const Result error = call.expire_after_time_at(call[2]); error < 0) {
        return error;
    }
    const SignalSet wanted = *given & ~unblockable_signals;
    if (const auto info = call.process.signals.take(call.thread, wanted)) {
        return call[1] == 0 || call.memory.store(call[1], info->encode(call.word_size)) ? info->number : -EFAULT;
    }
    return call.expired() ? -EAGAIN : call.block({.handler = Wait::Handler::Interrupts, .signals = wanted});
}

Result set_alternate_stack(Call& call) {
    const AlternateStack old = call.process.signals.alternate_stack(call.thread);
    if (call[0] != 0) {
        const auto fields = call.read_fields<3>(call[0]);
        if (!fields) {
            return -EFAULT;
        }
        const auto [base, flags, size] = *fields;
        const auto mode = static_cast<std::uint32_t>(flags) & ~disarms_itself;
        if (old.flags == SS_ONSTACK) {
            return -EPERM;
        }
        if (mode != 0 && mode != SS_ONSTACK && mode != SS_DISABLE) {
            return -EINVAL;
        }
        if (mode != SS_DISABLE && size < smallest_alternate_stack) {
            return -ENOMEM;
        }
        call.thread.alternate_stack =
            mode == SS_DISABLE ? AlternateStack{}
                               : AlternateStack{base, size, static_cast<std::uint32_t>(flags) & disarms_itself};
    }
    return call[1] != 0 ? call.write_fields(call[1], {old.base, old.flags, old.size}) : 0;
}

template <bool WithInfo>
Result return_from_handler(Call& call) {
    call.process.signals.return_from_handler(WithInfo);
    return no_result;
}

/// Signal 0 only asks whether the target exists.
Result send_here(Call& call, const SignalInfo& info, Thread* target) {
    if (info.number == 0) {
        return 0;
    }
    if (!is_signal(info.number)) {
        return -EINVAL;
    }
    return call.process.signals.send(info, target) ? 0 : -EAGAIN;
}

SignalInfo from_this_process(int number, int code) {
    return {.number = number, .code = code, .sender = getpid(), .user = getuid()};
}

/// A real SIGKILL would lose an emulated child's counts, so it is first given time to end by itself.
void let_child_save_profile(int child) {
    constexpr Nanoseconds patience = 10 * second;
    const auto is_alive = [&] {
        siginfo_t ended{};
        return waitid(P_PID, child, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid == 0;
    };
    const auto is_emulated = [&] {
        std::error_code unknown;
        return std::filesystem::equivalent("/proc/self/exe", fmt::format("/proc/{}/exe", child), unknown);
    };
    if (!is_alive() || !is_emulated()) {
        return;
    }
    HostSignals::ask_to_die(child);
    const Nanoseconds end = host_time(CLOCK_MONOTONIC) + patience;
    while (is_alive() && is_emulated() && host_time(CLOCK_MONOTONIC) < end) {
        poll(nullptr, 0, 1);
    }
}

Result send_to_process(Call& call) {
    const int target = call.integer(0);
    const int number = call.integer(1);
    if (target == getpid() || call.process.scheduler().find(target) != nullptr) {
        return send_here(call, from_this_process(number, SI_USER), nullptr);
    }
    if (number == SIGKILL && (target == 0 || target == -getpgrp())) {
        call.process.save_profile();
    }
    if (number == SIGKILL && target > 0) {
        let_child_save_profile(target);
    }
    // Test frameworks give each test a process group, and kill that when the test overruns.
    if (number == SIGKILL && target < -1 && target != INT_MIN && getpgid(-target) == -target) {
        let_child_save_profile(-target);
    }
    return host(SYS_kill, target, number);
}

Result send_to_thread(Call& call, int process, int thread, int number) {
    if (process != getpid()) {
        return host(SYS_tgkill, process, thread, number);
    }
    Thread* target = call.process.scheduler().find(thread);
    if (target == nullptr) {
        return thread <= 0 ? -EINVAL : -ESRCH;
    }
    return send_here(call, from_this_process(number, SI_TKILL), target);
}

Result send_to_any_thread(Call& call) {
    const int thread = call.integer(0);
    return call.process.scheduler().find(thread) != nullptr ? send_to_thread(call, getpid(), thread, call.integer(1))
                                                            : host(SYS_tkill, thread, call.integer(1));
}

template <bool ToThread>
Result send_with_info(Call& call) {
    constexpr unsigned signal_argument = ToThread ? 2 : 1;
    const auto bytes = call.memory.load<SignalInfoBytes>(call[signal_argument + 1]);
    if (!bytes) {
        return -EFAULT;
    }
    SignalInfo info = SignalInfo::decode(*bytes, call.word_size);
    info.number = call.integer(signal_argument);
    if (call.integer(0) != getpid()) {
        const SignalInfoBytes host_info = info.encode(sizeof(void*));
        return ToThread ? host(SYS_rt_tgsigqueueinfo, call.integer(0), call.integer(1), info.number, host_info.data())
                        : host(SYS_rt_sigqueueinfo, call.integer(0), info.number, host_info.data());
    }
    Thread* target = ToThread ? call.process.scheduler().find(call.integer(1)) : nullptr;
    return ToThread && target == nullptr ? -ESRCH : send_here(call, info, target);
}

Result send_by_descriptor(Call& call) {
    return call[2] != 0 ? -EINVAL : host(SYS_pidfd_send_signal, call.descriptor(0), call.integer(1), nullptr, call[3]);
}

Result make_signal_descriptor(Call& call) {
    const auto wanted = call.memory.load<SignalSet>(call[1]);
    if (call[2] != sizeof(SignalSet) || !wanted) {
        return wanted ? -EINVAL : -EFAULT;
    }
    const SignalSet signals = *wanted & ~unblockable_signals;
    if (call.integer(0) == -1) {
        return call.process.descriptors.create({.signals = signals}, call.integer(3));
    }
    EmulatedFile* file = call.process.descriptors.emulated(call.integer(0));
    if (file == nullptr || !file->signals) {
        return -EINVAL;
    }
    file->signals = signals;
    return call.integer(0);
}

constexpr SystemCall rows[] = {
    {"rt_sigaction", "ixxl", set_action},
    {"rt_sigprocmask", "ixxl", change_mask},
    {"rt_sigpending", "xl", get_pending},
    {"rt_sigsuspend", "xl", suspend},
    {"pause", "", pause},
    {"rt_sigtimedwait rt_sigtimedwait_time64", "xxxl", wait_for_signal},
    {"sigaltstack", "xx", set_alternate_stack},
    {"rt_sigreturn", "", return_from_handler<true>},
    {"sigreturn", "", return_from_handler<false>},
    {"kill", "ii", send_to_process},
    {"tkill", "ii", send_to_any_thread},
    {"tgkill", "iii",
     [](Call& call) { return send_to_thread(call, call.integer(0), call.integer(1), call.integer(2)); }},
    {"rt_sigqueueinfo", "iix", send_with_info<false>},
    {"rt_tgsigqueueinfo", "iiix", send_with_info<true>},
    {"pidfd_send_signal", "iixx", send_by_descriptor},
    {"signalfd", "ixl", [](Call& call) { return call.as(make_signal_descriptor, {call[0], call[1], call[2], 0}); }},
    {"signalfd4", "ixlx", make_signal_descriptor},
};

} // namespace

SystemCalls signal_calls() {
    return rows;
}

} // namespace emucov::kernel
