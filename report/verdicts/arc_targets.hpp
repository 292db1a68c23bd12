#pragma once

#include "report/verdicts/evidence.hpp"

#include <vector>

namespace emucov {

/// Anchors of a copy that an arc leads to; null stands for the exit.
using Targets = std::vector<const CopyEvidence::Anchor*>;

/// Looks past the anchors that tell nothing, such as those of a destructor that runs at a closing brace.
Targets targets_of(const MachineGraph& machine, const CopyEvidence& evidence, const MachineGraph::Arc& first,
                   bool only_taken);

} // namespace emucov
