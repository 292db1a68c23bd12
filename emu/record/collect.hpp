#pragma once

#include "emu/record/block.hpp"
#include "emu/record/call_tracker.hpp"
#include "emu/record/code_map.hpp"
#include "emu/record/range_checks.hpp"
#include "profile/profile.hpp"

#include <string_view>

namespace emucov {

/// Gathers the counts of the blocks and the call graph into a profile, sorted as `normalize` leaves it.
Profile collect_profile(const StableVector<Block>& blocks, CallTracker& graph, const RangeChecks& checks,
                        const CodeMap& code, std::vector<TestCounts> tests, std::string_view architecture,
                        std::string_view cpu);

/// The row for the direct jump or `rep` that ends a block, if it was taken. `count` and `passes` are that
/// instruction's, and `taken` is the block's.
std::optional<JumpCount> direct_jump_of(const Block& block, std::uint64_t count, std::uint64_t passes,
                                        std::uint64_t taken);
/// The row for an edge that was taken `jumps` times, if it is an indirect jump within one module.
std::optional<JumpCount> indirect_jump_of(const Edge& edge, std::uint64_t jumps);

} // namespace emucov
