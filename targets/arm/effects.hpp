#pragma once

#include "targets/capstone.hpp"
#include "targets/switch_tables.hpp"

#include <string_view>

namespace emucov::arm {

/// `capstone` must give operands, and be for the instruction's set.
Effect effect_of(const Instruction& instruction, Bytes bytes, Capstone& capstone);

/// libgcc's `__gnu_thumb1_case_*`, which stand in for tbb and tbh on cores that lack them.
bool is_switch_helper(std::string_view name);
Effect effect_of_switch_helper(const Instruction& call, std::string_view name);

} // namespace emucov::arm
