#include "ring.hpp"

#include <cstdio>
#include <cstdlib>

bool Ring::push(int value) {
    const std::lock_guard lock(mutex_);
    if (count_ == values_.size()) {
        return false;
    }
    values_[(first_ + count_++) % values_.size()] = value;
    return true;
}

int Ring::pop() {
    const std::lock_guard lock(mutex_);
    if (count_ == 0) {
        std::fputs("pop from an empty ring\n", stderr);
        std::abort();
    }
    const int value = values_[first_];
    first_ = (first_ + 1) % values_.size();
    --count_;
    return value;
}

// No test calls this, and the report says so.
void Ring::clear() {
    const std::lock_guard lock(mutex_);
    count_ = 0;
}
