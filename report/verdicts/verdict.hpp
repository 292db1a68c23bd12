#pragma once

#include <algorithm>
#include <cstdint>

namespace emucov {

/// Whether control passed a node of the source. It is missed if it neither ran nor may have run.
struct Verdict {
    std::uint64_t count = 0; ///< A lower bound, which may be 0 although it ran.
    bool ran = false;
    bool may_have_run = false; ///< True if it ran.

    void add(std::uint64_t times) {
        count += times;
        ran = may_have_run = true;
    }
    Verdict& operator+=(const Verdict& other) {
        count += other.count;
        ran |= other.ran;
        may_have_run |= other.may_have_run;
        return *this;
    }
    [[nodiscard]] bool undecided() const { return may_have_run && !ran; }
    /// The count to report: 0 only if it is not known to have run.
    [[nodiscard]] std::uint64_t times() const { return ran ? std::max<std::uint64_t>(count, 1) : 0; }
};

} // namespace emucov
