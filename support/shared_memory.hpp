#pragma once

#include "support/error.hpp"

#include <sys/mman.h>

#include <cerrno>
#include <cstring>
#include <memory>

namespace emucov {

/// Constructs a value in memory that stays shared with the children of later calls to `fork`. Its destructor never
/// runs, because no process knows whether it is the last user.
template <typename Value>
std::shared_ptr<Value> make_shared_across_forks() {
    void* memory = mmap(nullptr, sizeof(Value), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        fail("cannot map shared memory: {}", std::strerror(errno));
    }
    return {new (memory) Value, [](Value* value) { munmap(value, sizeof(Value)); }};
}

} // namespace emucov
