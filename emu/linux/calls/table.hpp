#pragma once

#include "emu/linux/call.hpp"

#include <span>

namespace emucov::kernel {

// The table of system calls, by subject. To add a call, add a row to the file of its subject: every architecture
// that has a call of that name then has it.

using SystemCalls = std::span<const SystemCall>;

SystemCalls file_calls();
SystemCalls futex_calls();
SystemCalls ipc_calls();
SystemCalls memory_calls();
SystemCalls path_calls();
SystemCalls polling_calls();
SystemCalls process_calls();
SystemCalls signal_calls();
SystemCalls socket_calls();
SystemCalls system_calls();
SystemCalls thread_calls();
SystemCalls time_calls();
SystemCalls transfer_calls();

/// For a call that the guest cannot tell from one that did something.
inline Result succeed(Call& /*call*/) {
    return 0;
}

/// For a call that libraries only try, and do without: it fails with no warning.
inline Result absent(Call& /*call*/) {
    return -ENOSYS;
}

/// For a call of the host's whose arguments are all numbers.
template <long Number>
Result pass_numbers(Call& call) {
    return host(Number, call.signed_word(0), call.signed_word(1), call.signed_word(2));
}

/// The same where the first is a descriptor.
template <long Number>
Result pass_descriptor(Call& call) {
    return host(Number, call.descriptor(0), call.signed_word(1), call.signed_word(2));
}

} // namespace emucov::kernel
