#pragma once

#include "emu/linux/syscall.hpp"

#include <span>

namespace emucov::kernel {

// The syscall table, split by subject. To add a syscall, add its definition to the file for its subject. Every
// architecture that has a syscall of that name then gets it.

using SyscallTable = std::span<const SyscallDefinition>;

SyscallTable file_syscalls();
SyscallTable futex_syscalls();
SyscallTable ioctl_syscalls();
SyscallTable ipc_syscalls();
SyscallTable memory_syscalls();
SyscallTable path_syscalls();
SyscallTable polling_syscalls();
SyscallTable process_syscalls();
SyscallTable sched_syscalls();
SyscallTable signal_syscalls();
SyscallTable socket_syscalls();
SyscallTable system_syscalls();
SyscallTable thread_syscalls();
SyscallTable time_syscalls();
SyscallTable timer_syscalls();
SyscallTable read_write_syscalls();

/// The handler for a syscall whose effect the guest cannot observe.
inline Result succeed(Syscall& /*call*/) {
    return 0;
}

/// The handler for an optional syscall that libraries probe for. It fails with ENOSYS and prints no warning.
inline Result sys_ni_syscall(Syscall& /*call*/) {
    return -ENOSYS;
}

/// Passes a syscall whose arguments are all integers to the host.
template <long Number>
Result pass_numbers(Syscall& call) {
    return host_syscall(Number, call.signed_word(0), call.signed_word(1), call.signed_word(2));
}

/// Passes on a syscall whose arguments are a descriptor and then integers.
template <long Number>
Result pass_descriptor(Syscall& call) {
    return host_syscall(Number, call.descriptor(0), call.signed_word(1), call.signed_word(2));
}

} // namespace emucov::kernel
