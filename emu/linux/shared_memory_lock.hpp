#pragma once

#include <pthread.h>

#include <memory>

namespace emucov::kernel {

/// Until a guest maps a shared file, its atomic instructions become plain loads and stores on the host.
/// Processes that descend from one run and share writable memory therefore hold this lock while they run guest
/// code. The lock itself is shared across `fork`.
class SharedMemoryLock {
public:
    /// Holds the lock for its lifetime, unless `lock` is null or the process has never forked.
    class Guard {
    public:
        explicit Guard(SharedMemoryLock* lock);
        Guard(const Guard&) = delete;
        Guard& operator=(const Guard&) = delete;
        ~Guard();

    private:
        pthread_mutex_t* held_ = nullptr;
    };

    void before_fork();

private:
    std::shared_ptr<pthread_mutex_t> mutex_;
};

} // namespace emucov::kernel
