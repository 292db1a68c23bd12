#pragma once

#include "emu/record/block.hpp"
#include "emu/record/call_graph.hpp"
#include "emu/record/code_map.hpp"
#include "profile/profile.hpp"

#include <deque>
#include <string_view>

namespace emucov {

/// The counts in the blocks and the call graph, as a normal profile.
Profile collect_profile(const std::deque<Block>& blocks, CallGraph& graph, const CodeMap& code,
                        std::string_view architecture, std::string_view cpu);

} // namespace emucov
