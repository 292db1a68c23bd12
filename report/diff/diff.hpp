#pragma once

#include "report/diff/saved_report.hpp"
#include "report/gates.hpp"
#include "report/text/document.hpp"

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace emucov {

/// The change in the totals, and in the `top` functions that changed most; 0 shows all.
std::string render_diff(const SavedReport& before, const SavedReport& after, Document::Style style, std::size_t top);

/// The largest changes for the worse that pass.
struct DiffGates {
    std::optional<Percentage> instructions;
    std::optional<Percentage> bytes;
    std::optional<Percentage> coverage; ///< In percentage points, of lines and of branches.
};

/// One line for each gate that fails.
std::vector<std::string> failed_gates(const SavedReport& before, const SavedReport& after, const DiffGates& gates);

} // namespace emucov
