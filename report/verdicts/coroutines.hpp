#pragma once

#include "report/verdicts/evidence.hpp"
#include "report/verdicts/verdict.hpp"

#include <vector>

namespace emucov {

/// Whether a node has a `co_await`, a `co_yield` or an `.await`.
bool suspends(const FlowGraph& graph, const FlowNode& node);

/// Takes back what the paths through a coroutine's source seem to prove. It does nothing to other functions.
void correct_coroutine_part(const CopyEvidence& evidence, bool is_resumed, std::vector<Verdict>& verdicts);

} // namespace emucov
