#pragma once

#include "report/verdicts/evidence.hpp"

namespace emucov {

/// Adds the anchors outside an inlined copy that may be its own all the same.
void borrow_anchors(const MachineGraph& machine, CopyEvidence& copy);

} // namespace emucov
