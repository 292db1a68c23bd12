#pragma once

#include "emu/linux/host_signals.hpp"
#include "emu/linux/scheduler.hpp"
#include "emu/linux/signal_info.hpp"

#include <array>
#include <cstdint>
#include <optional>

namespace emucov::kernel {

/// SS_AUTODISARM, a flag of an alternate stack.
inline constexpr std::uint32_t disarms_itself = 1U << 31;

struct SignalAction {
    static constexpr std::uint64_t default_handler = 0;
    static constexpr std::uint64_t ignoring_handler = 1;

    std::uint64_t handler = default_handler;
    std::uint64_t flags = 0;
    std::uint64_t restorer = 0;
    SignalSet mask = 0;

    [[nodiscard]] bool is_handled() const { return handler > ignoring_handler; }
};

/// Whether a signal's default action leaves a core file, which is what counts as a crash.
bool is_crash(int number);

/// A process's signal actions, and the way from sending a signal to its handler and back.
class Signals {
public:
    explicit Signals(Process& process);

    HostSignals host;

    [[nodiscard]] const SignalAction& action(int number) const { return actions_.at(number); }
    void set_action(int number, const SignalAction& action);
    void set_mask(Thread& thread, SignalSet mask);
    /// Replaces the mask for the length of a call, as `ppoll` does. Null leaves it. Gives 0 or minus an errno.
    [[nodiscard]] Result set_mask_during(Call& call, std::uint64_t address, std::uint64_t size);

    /// To one thread, or with null to the process. False if too many are queued.
    bool send(const SignalInfo& info, Thread* target);
    /// Raises a signal in the current thread that it can neither block nor ignore.
    void force(const SignalInfo& info);
    /// Passes on what the host has sent.
    void collect();
    /// Wakes a thread that can take what is pending for the whole process.
    void offer_pending();

    [[nodiscard]] PendingSignals& process_pending() { return pending_; }
    [[nodiscard]] SignalSet pending(const Thread& thread) const { return pending_.set() | thread.pending.set(); }
    std::optional<SignalInfo> take(Thread& thread, SignalSet wanted);

    /// Acts on all that the current thread has pending and not blocked. A handler ends the call that it is blocked in.
    void deliver();
    void return_from_handler(bool with_info);
    /// The thread's alternate stack, with SS_ONSTACK or SS_DISABLE as they now apply.
    [[nodiscard]] AlternateStack alternate_stack(const Thread& thread) const;

    /// Whether a signal from another process could run a handler, and so end any wait.
    [[nodiscard]] bool awaits_other_processes() const;

    /// Before the exec of a native program: what is pending, and what comes from now on, is that program's.
    void hand_to_host(Thread& thread);
    /// After that exec has failed.
    void take_back_from_host();
    void after_exec();

private:
    [[nodiscard]] bool is_ignored(int number) const;
    void interrupt_call(Thread& thread, const SignalAction& action);
    void enter_handler(Thread& thread, const SignalInfo& info);

    Process& process_;
    std::array<SignalAction, last_signal + 1> actions_{};
    PendingSignals pending_;
};

} // namespace emucov::kernel
