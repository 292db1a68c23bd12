#include "emu/linux/signals.hpp"

#include "emu/linux/process.hpp"

#include <algorithm>

namespace emucov::kernel {
namespace {

constexpr SignalSet ignored_by_default =
    signal_bit(SIGCHLD) | signal_bit(SIGCONT) | signal_bit(SIGURG) | signal_bit(SIGWINCH);
constexpr SignalSet stop_signals =
    signal_bit(SIGSTOP) | signal_bit(SIGTSTP) | signal_bit(SIGTTIN) | signal_bit(SIGTTOU);
/// The host raises these in the thread whose write failed.
constexpr SignalSet write_signals = signal_bit(SIGPIPE) | signal_bit(SIGXFSZ);
constexpr SignalSet crash_signals = fault_signals | signal_bit(SIGABRT) | signal_bit(SIGQUIT) | signal_bit(SIGSYS) |
                                    signal_bit(SIGXCPU) | signal_bit(SIGXFSZ);
/// C libraries cancel threads and broadcast `setuid` with these.
constexpr SignalSet library_signals = signal_bit(32) | signal_bit(33);

constexpr std::uint64_t has_restorer = 0x04000000; // SA_RESTORER
constexpr std::uint64_t stack_alignment = 16;

bool accepts(const Thread& thread, SignalSet signals) {
    const SignalSet awaited = thread.call ? thread.call->wait.signals : 0;
    return !thread.exited && (signals & (~thread.mask | awaited)) != 0;
}

} // namespace

bool is_crash(int number) {
    return (signal_bit(number) & crash_signals) != 0;
}

Signals::Signals(Process& process) : process_(process) {
    for (int number = 1; number <= last_signal; ++number) {
        if ((host.inherited_ignored() & signal_bit(number)) != 0) {
            actions_[number].handler = SignalAction::ignoring_handler;
        } else if ((signal_bit(number) & stop_signals) == 0) {
            HostSignals::treat(number, HostSignals::Treatment::Catch);
        }
    }
    HostSignals::set_mask(0);
}

bool Signals::is_ignored(int number) const {
    const std::uint64_t handler = actions_[number].handler;
    return handler == SignalAction::ignoring_handler ||
           (handler == SignalAction::default_handler && (signal_bit(number) & ignored_by_default) != 0);
}

void Signals::set_action(int number, const SignalAction& action) {
    actions_.at(number) = action;
    auto treatment = HostSignals::Treatment::Catch;
    if (action.handler == SignalAction::ignoring_handler) {
        treatment = HostSignals::Treatment::Ignore;
    } else if (!action.is_handled() && (signal_bit(number) & stop_signals) != 0) {
        treatment = HostSignals::Treatment::Default;
    }
    HostSignals::treat(number, treatment, static_cast<int>(action.flags & (SA_NOCLDSTOP | SA_NOCLDWAIT)));
    if (is_ignored(number)) {
        pending_.discard(signal_bit(number));
        for (auto& [serial, thread] : process_.scheduler().threads()) {
            thread.pending.discard(signal_bit(number));
        }
    }
}

void Signals::set_mask(Thread& thread, SignalSet mask) {
    thread.mask = mask & ~unblockable_signals;
    offer_pending();
}

Result Signals::set_mask_during(Call& call, std::uint64_t address, std::uint64_t size) {
    if (address == 0 || call.repeated) {
        return 0;
    }
    if (size != sizeof(SignalSet)) {
        return -EINVAL;
    }
    const auto mask = call.memory.load<SignalSet>(address);
    if (!mask) {
        return -EFAULT;
    }
    call.thread.mask_after_call = call.thread.mask;
    set_mask(call.thread, *mask);
    return 0;
}

bool Signals::send(const SignalInfo& info, Thread* target) {
    if (!(target != nullptr ? target->pending : pending_).add(info)) {
        return false;
    }
    if (target == nullptr) {
        offer_pending();
    } else if (accepts(*target, signal_bit(info.number))) {
        process_.scheduler().wake(*target);
    }
    return true;
}

void Signals::offer_pending() {
    SignalSet unclaimed = pending_.set();
    if (unclaimed == 0) {
        return;
    }
    for (auto& [serial, thread] : process_.scheduler().threads()) {
        if (accepts(thread, unclaimed)) {
            process_.scheduler().wake(thread);
            unclaimed &= thread.mask;
        }
        if (unclaimed == 0) {
            break;
        }
    }
}

void Signals::force(const SignalInfo& info) {
    Thread& thread = process_.scheduler().current();
    if (actions_[info.number].is_handled() && (thread.mask & signal_bit(info.number)) == 0) {
        enter_handler(thread, info);
    } else {
        process_.die(info);
    }
}

void Signals::collect() {
    while (const auto info = HostSignals::take()) {
        Thread& current = process_.scheduler().current();
        const bool from_own_write = (signal_bit(info->number) & write_signals) != 0 && info->sender == getpid();
        send(*info, from_own_write && !current.exited ? &current : nullptr);
    }
}

std::optional<SignalInfo> Signals::take(Thread& thread, SignalSet wanted) {
    const std::optional<SignalInfo> own = thread.pending.take(wanted);
    return own ? own : pending_.take(wanted);
}

void Signals::deliver() {
    Thread& thread = process_.scheduler().current();
    while (!process_.has_ended() && (pending(thread) & ~thread.mask) != 0) {
        if (thread.call && thread.call->wait.handler == Wait::Handler::MustWait) {
            return;
        }
        const SignalInfo info = *take(thread, ~thread.mask);
        if (actions_[info.number].is_handled()) {
            enter_handler(thread, info);
        } else if (is_ignored(info.number)) {
            continue;
        } else if ((signal_bit(info.number) & stop_signals) != 0) {
            kill(getpid(), info.number);
            // What came while it was stopped is acted on before it runs again.
            collect();
        } else {
            process_.die(info);
        }
    }
}

void Signals::interrupt_call(Thread& thread, const SignalAction& action) {
    Call& call = *thread.call;
    if (call.wait.on_interrupt != nullptr) {
        call.wait.on_interrupt(call);
    }
    const bool asks_to_restart = (action.flags & SA_RESTART) != 0 && !call.deadline;
    const bool restarts = call.wait.handler == Wait::Handler::Restarts ||
                          (call.wait.handler == Wait::Handler::MayRestart && asks_to_restart);
    if (call.progress != 0) {
        process_.finish_call(static_cast<Result>(call.progress));
    } else if (restarts) {
        process_.machine().set_pc(call.instruction);
        process_.finish_call(no_result);
    } else {
        process_.finish_call(-EINTR);
    }
}

AlternateStack Signals::alternate_stack(const Thread& thread) const {
    AlternateStack stack = thread.alternate_stack;
    if (stack.size == 0) {
        stack.flags = SS_DISABLE;
    } else if ((stack.flags & disarms_itself) == 0 && process_.machine().sp() - stack.base - 1 < stack.size) {
        stack.flags = SS_ONSTACK;
    }
    return stack;
}

void Signals::enter_handler(Thread& thread, const SignalInfo& info) {
    const SignalAction action = actions_[info.number];
    const SignalSet mask_to_restore = std::exchange(thread.mask_after_call, std::nullopt).value_or(thread.mask);
    if (thread.call) {
        interrupt_call(thread, action);
    }
    Machine& machine = process_.machine();
    const LinuxAbi& abi = process_.abi();
    const bool with_info = (action.flags & SA_SIGINFO) != 0;
    const AlternateStack stack = alternate_stack(thread);
    const bool changes_stack = (action.flags & SA_ONSTACK) != 0 && (stack.flags & (SS_DISABLE | SS_ONSTACK)) == 0;
    const std::uint64_t top = changes_stack ? stack.base + stack.size : machine.sp() - abi.red_zone;
    const std::size_t size = abi.signal_frame_size[with_info];
    const std::uint64_t address = top / stack_alignment * stack_alignment - size;
    std::uint8_t* frame = machine.memory().writable(address, size);
    if (frame == nullptr || ((changes_stack || stack.flags == SS_ONSTACK) && address < stack.base)) {
        process_.die(info.number == SIGSEGV ? info : SignalInfo{.number = SIGSEGV, .fault_address = address});
        return;
    }
    std::memset(frame, 0, size);
    const SignalDelivery delivery{
        .number = info.number,
        .with_info = with_info,
        .info = info.encode(machine.target().word_size),
        .interrupted = {machine.pc(), mask_to_restore, stack},
        .return_address = (action.flags & has_restorer) != 0 ? action.restorer : abi.signal_return[with_info],
        .fault_address = info.fault_access != no_permissions ? *info.fault_address : 0,
        .fault_was_write = info.fault_access == may_write,
    };
    machine.enter_handler();
    abi.push_signal_frame(machine.registers(), delivery, address, {frame, size});
    machine.branch_to(action.handler);

    if ((stack.flags & disarms_itself) != 0) {
        thread.alternate_stack = {};
    }
    set_mask(thread, thread.mask | action.mask | ((action.flags & SA_NODEFER) != 0 ? 0 : signal_bit(info.number)));
    if ((action.flags & SA_RESETHAND) != 0) {
        set_action(info.number, {});
    }
}

void Signals::return_from_handler(bool with_info) {
    Machine& machine = process_.machine();
    const LinuxAbi& abi = process_.abi();
    const std::size_t size = abi.signal_frame_size[with_info];
    const std::uint64_t address = machine.sp() - abi.signal_frame_popped;
    const std::uint8_t* frame = machine.memory().readable(address, size);
    if (frame == nullptr) {
        process_.die({.number = SIGSEGV, .fault_address = address});
        return;
    }
    const SignalContext context = abi.pop_signal_frame(machine.registers(), {frame, size}, with_info);
    machine.branch_to(context.pc);
    machine.leave_handler();
    Thread& thread = process_.scheduler().current();
    set_mask(thread, context.mask);
    if ((context.stack.flags & disarms_itself) != 0) {
        thread.alternate_stack = {context.stack.base, context.stack.size, disarms_itself};
    }
}

bool Signals::awaits_other_processes() const {
    SignalSet handled = 0;
    for (int number = 1; number <= last_signal; ++number) {
        handled |= actions_[number].is_handled() ? signal_bit(number) : 0;
    }
    // Handlers for these are there to report crashes, or belong to the C library.
    handled &= ~((crash_signals & ~signal_bit(SIGQUIT)) | write_signals | library_signals);
    return std::ranges::any_of(process_.scheduler().threads(),
                               [&](const auto& entry) { return accepts(entry.second, handled); });
}

void Signals::hand_to_host(Thread& thread) {
    HostSignals::set_mask(~SignalSet{0});
    for (int number = 1; number <= last_signal; ++number) {
        std::signal(number, actions_[number].handler == SignalAction::ignoring_handler ? SIG_IGN : SIG_DFL);
    }
    collect();
    while (const auto info = take(thread, ~SignalSet{0})) {
        kill(getpid(), info->number);
    }
    HostSignals::set_mask(thread.mask);
}

void Signals::take_back_from_host() {
    for (int number = 1; number <= last_signal; ++number) {
        set_action(number, actions_[number]);
    }
    HostSignals::set_mask(0);
}

void Signals::after_exec() {
    for (int number = 1; number <= last_signal; ++number) {
        if (actions_[number].is_handled()) {
            // Not through set_action, which would discard a pending signal that is ignored by default.
            actions_[number] = {};
            const bool stops = (signal_bit(number) & stop_signals) != 0;
            HostSignals::treat(number, stops ? HostSignals::Treatment::Default : HostSignals::Treatment::Catch);
        }
    }
}

} // namespace emucov::kernel
