#pragma once

#include "report/model.hpp"

#include <cstdint>
#include <vector>

namespace emucov {

/// The call graph unfolded into call stacks, for the formats that want those.
///
/// A profile holds the calls between pairs of functions, not whole stacks. So, as in gprof, a function with several
/// callers divides its cost among them in proportion, and recursion is folded into the outermost call. The self cost
/// of each function stays exact.
class CallStacks {
public:
    /// A stack, known by its innermost frame.
    struct Frame {
        std::uint32_t routine = 0;
        std::uint32_t caller = no_index; ///< The frame above it; no_index for a root.
        double weight = 0;               ///< The part of the routine's inclusive Ir that is estimated to lie here.
    };

    explicit CallStacks(const Model& model);

    [[nodiscard]] const std::vector<Frame>& frames() const { return frames_; }
    /// The stacks that end in a routine. There is at least one if it has any cost.
    [[nodiscard]] const std::vector<std::uint32_t>& frames_of(std::uint32_t routine) const {
        return by_routine_[routine];
    }
    /// Divides an amount among those stacks by their weights. The shares add up to it exactly.
    [[nodiscard]] std::vector<std::uint64_t> divide(std::uint32_t routine, std::uint64_t amount) const;

private:
    friend class Unfolder;

    std::vector<Frame> frames_;
    std::vector<std::vector<std::uint32_t>> by_routine_;
};

} // namespace emucov
