#pragma once

#include "report/verdicts/evidence.hpp"

namespace emucov {

/// Takes from the test of each `?:` the jumps that test the value of an arm.
void move_tests_of_arms(const MachineGraph& machine, CopyEvidence& copy);

} // namespace emucov
