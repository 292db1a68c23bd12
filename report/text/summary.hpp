#pragma once

#include "report/formats.hpp"
#include "report/model.hpp"
#include "report/text/document.hpp"

#include <cstddef>
#include <string>
#include <vector>

namespace emucov {

/// What `report` and `static` print.
struct SummaryOptions {
    std::size_t top = 10; ///< The rows of each ranked list; 0 for all.
    bool mix = false;
    /// If there are any of these, they are shown in place of the whole program.
    std::vector<std::string> functions;
    std::vector<std::string> lines; ///< Each "FILE:LINE".
    std::vector<std::string> tests; ///< Globs.
    bool stacks = false;
};

/// Throws an Error if a function or line that was asked for is not in the model.
std::string render_summary(const Model& model, const ReportOptions& report, const SummaryOptions& options);

} // namespace emucov
