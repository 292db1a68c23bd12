#pragma once

#include "emu/record/block.hpp"
#include "emu/record/call_tracker.hpp"
#include "emu/record/code_map.hpp"
#include "profile/profile.hpp"

#include <deque>
#include <string_view>

namespace emucov {

/// Gathers the counts of the blocks and the call graph into a profile, sorted as `normalize` leaves it.
Profile collect_profile(const std::deque<Block>& blocks, CallTracker& graph, const CodeMap& code,
                        std::string_view architecture, std::string_view cpu);

} // namespace emucov
