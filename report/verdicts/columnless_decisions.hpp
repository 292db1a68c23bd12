#pragma once

#include "report/verdicts/evidence.hpp"

namespace emucov {

/// Gives the jumps of each decision that has several conditions on one line to those conditions, if the code has no
/// columns. Where that cannot be done, it sets NodeEvidence::shares_place.
void place_jumps_without_columns(const MachineGraph& machine, CopyEvidence& copy);

} // namespace emucov
