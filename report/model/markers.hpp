#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace emucov {

/// What the LCOV_EXCL_* and GCOVR_EXCL_* markers of one source file ask for. All lists hold line numbers, sorted.
struct Markers {
    std::vector<std::uint32_t> lines;      ///< Count for nothing.
    std::vector<std::uint32_t> branches;   ///< Count, but their branches do not.
    std::vector<std::uint32_t> functions;  ///< The function that is defined here counts for nothing.
    std::vector<std::uint32_t> unbalanced; ///< A START without a STOP, or the reverse. It has no effect.
};

Markers find_markers(const std::vector<std::string>& source_lines);

} // namespace emucov
