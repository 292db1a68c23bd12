#pragma once

#include "report/analysis/mix.hpp"
#include "report/changes/change.hpp"
#include "report/model.hpp"
#include "report/text/document.hpp"

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

namespace emucov {

// The parts of the terminal and Markdown summaries. `top` limits the rows of a list, and 0 lifts the limit.

/// One line that scripts can rely on, as in "Coverage: lines 95.7%, branches 83.3%, ...".
std::string coverage_line(const Totals& totals);

/// Says how much is undecided, and gives the MC/DC if there are decisions.
void add_verdict_notes(Document& document, const Model& model, const Totals& totals);

/// A row for each file in scope; past the limit, for those with the most missed lines. `all_ranges` lists every
/// missed range, however many there are.
void add_files(Document& document, const Model& model, std::size_t top, bool all_ranges);

/// The same for the changed lines of each file.
void add_changed_files(Document& document, const Change& change, std::size_t top, bool all_ranges);

/// The lists of the functions that the linker discarded, of those that could not be parsed, and of the exclusions.
void add_discarded(Document& document, const Model& model, std::size_t top);
void add_unparsed(Document& document, const Model& model, std::size_t top);
void add_exclusions(Document& document, const Model& model, std::size_t top);

/// The cost of some routines, or in a static model their facts.
void add_routines(Document& document, const Model& model, std::span<const std::uint32_t> routines, std::size_t top);

/// The estimates for some routines, if a cache was simulated or the clock rate is known.
void add_estimates(Document& document, const Model& model, std::span<const std::uint32_t> routines, std::size_t top,
                   double clock_rate);

/// As in "Executed 1,000 instructions, 200 reads (800 bytes) and 100 writes (400 bytes)."
std::string cost_sentence(const Cost& cost);

/// Instructions by class and by mnemonic, and memory accesses by size.
void add_mix(Document& document, const Model& model, const Mix& mix, std::size_t top);

} // namespace emucov
