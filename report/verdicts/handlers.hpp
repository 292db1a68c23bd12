#pragma once

#include "report/verdicts/evidence.hpp"

namespace emucov {

/// Gives each call of `__cxa_begin_catch` to the `catch` that it starts, and sets NodeEvidence::may_catch.
void place_handlers(const MachineGraph& machine, CopyEvidence& copy);

} // namespace emucov
