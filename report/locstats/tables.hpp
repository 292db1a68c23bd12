// The tables that the text and the page share.

#pragma once

#include "report/locstats/writers.hpp"
#include "report/text/document.hpp"

namespace emucov::locstats {

std::string title_of(Builds builds);
/// Empty unless an option narrows what is counted.
std::string selection_of(const Options& options);

Ratio share_of(const Statistics& build, std::size_t bucket);
/// A share in thousandths, as `percent` shows it.
std::int64_t permille(Ratio ratio);
/// The share of the fullest bucket, in thousandths.
std::int64_t largest_share(Builds builds);

/// The histogram. `bar_width` is the width of its longest bar, and 0 leaves the bars out.
Table bucket_table(Builds builds, std::int64_t bar_width);
Table llvm_table(Builds builds);
Table linked_table(Builds builds);

/// The list of the worst functions or of the worst variables. A `most_ranges` of 0 shows all address ranges.
Table loss_table(const Statistics& build, bool functions, std::size_t most_ranges);
std::string loss_heading(Builds builds, bool functions);

} // namespace emucov::locstats
