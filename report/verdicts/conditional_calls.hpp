#pragma once

#include "report/verdicts/evidence.hpp"

namespace emucov {

/// Gives each conditional tail call to the statement that writes it, and takes the polarity of its test from that.
void place_conditional_calls(const MachineGraph& machine, CopyEvidence& copy);

} // namespace emucov
