#pragma once

#include "report/model.hpp"

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace emucov {

struct AnnotateOptions {
    std::vector<std::string> functions; ///< Show only these; see names_function.
    bool sources_only = false;          ///< Leave out code without sources, if there is anything else.
    bool instructions = false;          ///< Expand each line into its instructions.
    bool decisions = false;             ///< Show the MC/DC of each decision.
    bool colour = false;
};

/// Shows the sources in scope with their counts and mnemonics, and code without sources by address. The text comes in
/// pieces. Throws an Error if there is nothing to show.
void annotate(const Model& model, const AnnotateOptions& options, const std::function<void(std::string_view)>& write);

} // namespace emucov
