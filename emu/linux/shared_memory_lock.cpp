#include "emu/linux/shared_memory_lock.hpp"

#include "emu/linux/clock.hpp"
#include "support/shared_memory.hpp"

namespace emucov::kernel {

void SharedMemoryLock::before_fork() {
    if (mutex_) {
        return;
    }
    mutex_ = make_shared_across_forks<pthread_mutex_t>();
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    // The kernel hands a priority-inheriting mutex straight to a waiter, so a process that spins cannot keep it.
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(mutex_.get(), &attributes);
}

SharedMemoryLock::Guard::Guard(SharedMemoryLock* lock) {
    pthread_mutex_t* mutex = lock != nullptr ? lock->mutex_.get() : nullptr;
    if (mutex == nullptr) {
        return;
    }
    int error = pthread_mutex_trylock(mutex);
    if (error == EBUSY) {
        // A holder that keeps the lock for this long has been stopped by a signal.
        const timespec give_up = to_timespec(host_time(CLOCK_REALTIME) + second);
        error = pthread_mutex_timedlock(mutex, &give_up);
    }
    if (error == 0 || (error == EOWNERDEAD && pthread_mutex_consistent(mutex) == 0)) {
        held_ = mutex;
    }
}

SharedMemoryLock::Guard::~Guard() {
    if (held_ != nullptr) {
        pthread_mutex_unlock(held_);
    }
}

} // namespace emucov::kernel
