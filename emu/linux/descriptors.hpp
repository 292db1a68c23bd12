#pragma once

#include "emu/linux/run.hpp"
#include "emu/linux/syscall.hpp"
#include "emu/linux/timers.hpp"

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <vector>

namespace emucov::kernel {

/// A deterministic timerfd, a signalfd or a thread's `comm`. On the host it is an eventfd, so that it can be polled
/// like any other descriptor.
struct EmulatedFile {
    std::optional<int> timer;
    std::optional<SignalSet> signals;
    std::optional<int> named_thread;
    bool inherited = false; ///< Whether it was created before the last fork.
    bool shows_signals = false;
    bool name_was_read = false;
};

/// The guest's descriptors are the host's, with the same numbers. This class hides emucov's own descriptors
/// from the guest, and moves them when the guest wants their numbers.
class Descriptors {
public:
    Descriptors(Timers& timers, const LinuxOptions& options);
    Descriptors(const Descriptors&) = delete;
    Descriptors& operator=(const Descriptors&) = delete;
    ~Descriptors();

    [[nodiscard]] bool is_own(int descriptor) const { return own_.contains(descriptor); }
    [[nodiscard]] int visible(int descriptor) const { return is_own(descriptor) ? -1 : descriptor; }

    Result close(int descriptor);
    Result close_range(unsigned first, unsigned last, bool only_on_exec);
    void close_for_exec();
    /// `dup3`, with the host's flags.
    Result duplicate_onto(int from, int to, int flags);
    /// Takes the result of a call that copied a descriptor, and gives it back.
    Result note_copy(int from, Result copy);

    /// A new descriptor, given O_CLOEXEC and O_NONBLOCK as flags.
    Result create(const EmulatedFile& file, int flags);
    [[nodiscard]] EmulatedFile* emulated(int descriptor) const;
    [[nodiscard]] bool any_emulated() const { return !emulated_.empty(); }
    void count_expiries(int timer, std::uint64_t expiries);
    /// Makes each signalfd readable if it has one of these to give.
    void show_signals(SignalSet pending);
    /// Makes an emulated file unreadable.
    static void drain(int descriptor);

    /// Directories whose positions were shortened for a 32-bit guest.
    std::set<int> hashed_directories;

    /// Call in the child of a fork, which writes no reports and so needs no copy of standard output.
    void after_fork();
    /// Puts standard output back, for reports that are written after the guest's end.
    void restore_standard_output();

private:
    [[nodiscard]] std::vector<int> guest_descriptors() const;
    int set_aside(int descriptor);
    void release(int& copy);
    void forget(int descriptor);
    void follow_standard_error();

    Timers& timers_;
    const bool traces_;
    bool in_child_ = false;
    std::set<int> own_;
    int standard_output_ = -1;
    int standard_error_ = -1;
    std::map<int, std::shared_ptr<EmulatedFile>> emulated_;
};

} // namespace emucov::kernel
