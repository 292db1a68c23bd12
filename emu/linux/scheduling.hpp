#pragma once

#include <sched.h>

namespace emucov::kernel {

/// A thread's scheduling attributes, as in sched(7). They are emulated, because the host knows all threads as one.
struct Scheduling {
    int policy = SCHED_OTHER;
    int priority = 0; ///< The real-time priority, which is 0 under the other policies.
    int nice = 0;
    cpu_set_t affinity{};
    /// Whether this is a SCHED_FIFO thread that has neither blocked nor yielded since it last ran.
    bool holds_cpu = false;

    static Scheduling of_host();
    /// Gives these attributes to the host's thread, for a native program that is about to take over.
    void impose() const;

    /// Whether Linux would never run `other` while this thread is ready. With several CPUs to choose from, any order is
    /// possible, so this holds only for threads that are pinned to the same one.
    [[nodiscard]] bool excludes(const Scheduling& other) const;
};

} // namespace emucov::kernel
