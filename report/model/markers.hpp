#pragma once

#include "report/model.hpp"

#include <cstdint>
#include <string>
#include <vector>

namespace emucov {

/// What the LCOV_EXCL_* and GCOVR_EXCL_* markers of one source file ask for. The lists of line numbers are sorted.
struct Markers {
    std::vector<std::uint32_t> lines;      ///< These lines are left out of all totals.
    std::vector<std::uint32_t> branches;   ///< These lines count, but their branches do not.
    std::vector<std::uint32_t> functions;  ///< The function that is defined on such a line is left out.
    std::vector<std::uint32_t> unbalanced; ///< A START without a STOP, or the reverse. It has no effect.
    std::vector<Exclusion> exclusions;     ///< The markers that take effect, as reports list them.
};

Markers find_markers(const std::vector<std::string>& source_lines);

} // namespace emucov
