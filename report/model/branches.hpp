#pragma once

#include "report/model/function_code.hpp"

#include <functional>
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

/// Makes one decision of the copies of a test that the optimiser duplicated: conditional jumps from one place in the
/// source that choose between the same two instructions. `copy_of` gives the inlined call that an instruction is in.
void merge_duplicated_tests(const FunctionCode& code, const std::function<std::uint32_t(std::uint32_t)>& copy_of,
                            std::vector<FoundBranch>& branches);

} // namespace emucov
