#pragma once

#include "report/model/binary_reader.hpp"

namespace emucov {

/// Turns the tally into Model::files, in the catalog's order, with their totals and the discarded functions. It reads
/// the sources for their markers, and needs the machine side to be finished.
void add_coverage(Draft& draft);

} // namespace emucov
