#pragma once

#include "report/model/function_code.hpp"

#include <vector>

namespace emucov {

struct FoundBranch {
    Branch::Kind kind = Branch::Kind::Conditional;
    std::uint32_t site = 0;    ///< In the FunctionCode.
    std::uint32_t decider = 0; ///< The instruction to whose line it belongs.
    std::vector<std::uint64_t> outcomes;
};

/// The decisions of an analysed function, without those that the compiler added.
std::vector<FoundBranch> find_branches(const FunctionCode& code);

} // namespace emucov
