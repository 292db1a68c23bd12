#pragma once

// How a guest's syscall is performed.
//
// All guest threads share one host thread, so a handler must never block in the host's kernel while another thread
// could run. A handler that cannot finish returns `blocked` and describes what it waits for in a Wait. The scheduler
// suspends the thread, and calls the same handler again, with the same Syscall object, when the event may have
// happened. A handler is therefore a polling function: it checks its condition afresh on each call, and keeps what it
// must remember (a deadline, the bytes moved so far) in the Syscall.
//
// The behaviour to match is that of the Linux man pages, section 2, and of signal(7) for interrupted syscalls.

#include "emu/core/memory.hpp"
#include "emu/linux/clock.hpp"

#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace emucov::kernel {

class Syscall;
class Process;
class VforkLink;
struct Thread;

/// What a system call gives the guest: a value, or minus an errno.
using Result = std::int64_t;
/// The call cannot finish yet. It is made again when what its Wait names may have happened.
inline constexpr Result blocked = std::numeric_limits<Result>::min();
/// The call does not return, or has set the registers itself.
inline constexpr Result no_result = blocked + 1;

/// Bit N - 1 stands for signal N.
using SignalSet = std::uint64_t;

/// One entry of the syscall table.
struct SyscallDefinition {
    /// The names that architectures give to this syscall, separated by spaces.
    std::string_view names;
    /// A letter for each argument, for `--strace`: i int, l long, x hexadecimal, o octal, s string, b bytes whose
    /// length is the next argument.
    std::string_view arguments;
    Result (*perform)(Syscall& call) = nullptr;
};

/// What a blocked call waits for, besides its deadline.
struct Wait {
    /// Whether the syscall is restarted after a signal handler has interrupted it. If it is not, it fails with EINTR.
    /// An uninterruptible syscall delays the signal until it has finished.
    enum class Restart : std::uint8_t { IfSaRestart, Always, Never, Uninterruptible };
    /// When to try again, for events that no descriptor reports, such as a released file lock or a child's exit.
    enum class Retry : std::uint8_t { Never, OnHostSignal, Periodically };

    Restart restart = Restart::IfSaRestart;
    Retry retry = Retry::Never;
    std::vector<pollfd> descriptors;
    std::optional<std::uint64_t> futex;
    std::uint32_t futex_bits = ~0U;
    SignalSet signals = 0; ///< These end the wait even if they are blocked.
    void (*on_interrupt)(Syscall& call) = nullptr;
};

/// The unit of the second field of a `timespec` or a `timeval`, in nanoseconds.
enum class TimeUnit : std::uint16_t { Nano = 1, Micro = 1000 };

/// A system call in progress. A call that blocks keeps this object until it ends.
class Syscall {
public:
    using Arguments = std::array<std::uint64_t, 6>;

    Syscall(Process& owner, Thread& caller, std::uint64_t call_number, const Arguments& arguments);

    Process& process;
    Thread& thread;
    GuestMemory& memory;
    const unsigned word_size;
    const std::uint64_t number;
    std::uint64_t instruction = 0;
    /// The size of each field of a time structure: the word size, or 8 in the time64 calls of a 32-bit guest.
    unsigned time_field_size;

    Wait wait;
    std::optional<Nanoseconds> deadline;
    std::optional<Nanoseconds> cpu_deadline; ///< For a sleep on a CPU-time clock.
    bool repeated = false;                   ///< Whether the handler has returned `blocked` before.
    bool woken = false;                      ///< Whether FUTEX_WAKE has woken the thread.
    /// Bytes that have been moved so far, which are the result if a signal interrupts the rest.
    std::uint64_t progress = 0;
    /// For `open` of a FIFO: the end that waits for a writer.
    int fifo = -1;
    /// For `vfork`: the child that it waits for.
    int child = 0;
    std::shared_ptr<VforkLink> child_link;

    [[nodiscard]] std::uint64_t operator[](unsigned index) const { return arguments_[index]; }
    [[nodiscard]] int integer(unsigned index) const { return static_cast<std::int32_t>(arguments_[index]); }
    [[nodiscard]] std::int64_t signed_word(unsigned index) const { return sign_extended(arguments_[index]); }
    /// A 64-bit argument, which a 32-bit guest passes in a pair of registers.
    [[nodiscard]] std::int64_t wide(unsigned index) const;
    /// A file descriptor argument. One of emucov's own descriptors becomes -1, so that it looks closed.
    [[nodiscard]] int descriptor(unsigned index) const;
    [[nodiscard]] std::int64_t sign_extended(std::uint64_t word) const;

    /// Performs another call with these arguments, for an old call that is a special case of a newer one.
    Result as(Result (*perform)(Syscall&), const Arguments& arguments);

    // These are for passing to the host's kernel, and never for reading. Null stays null, and memory that the guest
    // may not use becomes an address that gives EFAULT, so errors come in the kernel's own order.
    [[nodiscard]] const void* input(unsigned index, std::uint64_t size) const;
    [[nodiscard]] void* output(unsigned index, std::uint64_t size) const;
    [[nodiscard]] const char* text(unsigned index) const;
    /// A path that is looked for in the sysroot first. Unless it is the first argument, a directory descriptor precedes
    /// it.
    [[nodiscard]] const char* existing_path(unsigned index, bool follow_links = true);

    /// A string argument, or nothing if the guest may not read it.
    [[nodiscard]] std::optional<std::string> string(unsigned index) const;

    /// A structure whose fields all have one size: the word size unless it is given. They are not sign-extended.
    template <std::size_t Count>
    [[nodiscard]] std::optional<std::array<std::uint64_t, Count>> read_fields(std::uint64_t address,
                                                                              unsigned size = 0) const {
        std::array<std::uint64_t, Count> fields{};
        return read_fields_into(address, fields, size) ? std::optional(fields) : std::nullopt;
    }
    /// These give 0 or -EFAULT.
    [[nodiscard]] Result write_fields(std::uint64_t address, std::initializer_list<std::uint64_t> fields,
                                      unsigned size = 0) const;
    template <typename Value>
    [[nodiscard]] Result store(std::uint64_t address, const Value& value) const {
        return memory.store(address, value) ? 0 : -EFAULT;
    }

    /// A timespec or timeval as nanoseconds, or minus an errno.
    [[nodiscard]] Result read_time(std::uint64_t address, TimeUnit unit = TimeUnit::Nano) const;
    [[nodiscard]] Result write_time(std::uint64_t address, Nanoseconds time, TimeUnit unit = TimeUnit::Nano) const;

    /// Sets the deadline this long from now, unless the call already has one.
    void expire_after(Nanoseconds span);
    /// The same from a time structure, where null means never. Gives 0 or minus an errno.
    [[nodiscard]] Result expire_after_time_at(std::uint64_t address, TimeUnit unit = TimeUnit::Nano);
    /// Sets the deadline to the moment in a timespec, on CLOCK_REALTIME or CLOCK_MONOTONIC. Null means never.
    [[nodiscard]] Result expire_at_time_at(std::uint64_t address, bool is_realtime);
    [[nodiscard]] bool expired() const;
    [[nodiscard]] Nanoseconds time_left() const;

    [[nodiscard]] Result block(Wait awaited);
    [[nodiscard]] Result block_on(int descriptor, short events);

private:
    [[nodiscard]] bool read_fields_into(std::uint64_t address, std::span<std::uint64_t> fields, unsigned size) const;

    Arguments arguments_;
    std::string redirected_path_;
};

/// Makes a syscall on the host. If it blocks, the next tick (see HostSignals) interrupts it with EINTR. The dispatcher
/// retries a handler that returns that error, so the guest never sees it.
template <typename... Arguments>
Result host_syscall(long number, Arguments... arguments) {
    const long result = syscall(number, arguments...);
    return result == -1 ? -errno : result;
}

/// The result of a C library function that sets errno.
inline Result checked(std::int64_t result) {
    return result == -1 ? -errno : result;
}

/// Adds a field of a guest's structure: the low `size` bytes of the value.
inline void append_field(std::string& bytes, std::uint64_t value, unsigned size) {
    bytes.append(reinterpret_cast<const char*>(&value), size);
}

} // namespace emucov::kernel
