#pragma once

#include "emu/machine/machine.hpp"

#include <algorithm>
#include <cstdint>
#include <limits>

namespace emucov {

/// A guest's time in cycles: one for each instruction, plus those that passed while it only waited.
class VirtualClock {
public:
    static constexpr std::uint64_t never = std::numeric_limits<std::uint64_t>::max();

    explicit VirtualClock(const Machine& machine) : machine_(machine) {}

    [[nodiscard]] std::uint64_t now() const { return machine_.clock() + skipped_; }
    void skip_to(std::uint64_t time) { skipped_ += std::max(time, now()) - now(); }

private:
    const Machine& machine_;
    std::uint64_t skipped_ = 0;
};

} // namespace emucov
