#pragma once

#include <array>
#include <cstddef>
#include <mutex>

/// A queue of a few numbers that threads may share.
class Ring {
public:
    /// False if it is full.
    bool push(int value);
    /// It must not be empty.
    int pop();
    void clear();

private:
    std::mutex mutex_;
    std::array<int, 4> values_{};
    std::size_t first_ = 0;
    std::size_t count_ = 0;
};
