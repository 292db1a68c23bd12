#pragma once

#include "report/verdicts/dispatch_trials.hpp"

#include <map>

namespace emucov {

/// For each arc that leaves a dispatch and was taken, the trials that may have taken it.
using TrialsByExit = std::map<const MachineGraph::Arc*, std::vector<const DispatchTrial*>>;

/// Divides the count of each arc among the outcomes of its trials, as far as their witnesses tell them apart.
std::vector<CopyEvidence::Dispatch::Exit> divide_exits(const MachineGraph& machine, const TrialsByExit& exits);

} // namespace emucov
