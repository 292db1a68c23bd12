#pragma once

#include "report/model.hpp"

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace emucov {

/// The gate `--max-stack`.
struct StackLimit {
    std::string pattern; ///< Names a stack, its function or its variable. Empty for all stacks.
    std::uint64_t bytes = 0;

    /// Reads "2048", "2K", "0x800" or "worker=512". Throws an Error that names the option.
    static StackLimit parse(std::string_view text);
};

/// One line for each stack that is past a limit, and for each limit that has no stack to judge.
std::vector<std::string> exceeded_limits(const Model& model, std::span<const StackLimit> limits);

/// The innermost calls of the deepest chain, as in "... > parse > expression (x12) > number".
std::string short_chain(const DeepestStack& stack);

} // namespace emucov
