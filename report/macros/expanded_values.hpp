#pragma once

#include "report/macros/macro_table.hpp"
#include "report/source/results.hpp"

#include <functional>

namespace emucov {

/// As find_comparisons() and find_results(), but it sees through macros that have one definition, as in `case TAG(3)`
/// and `if (IS_AT(input, '#'))`. `macros` is called only if a name has to be looked up.
SourceValues find_expanded_values(const FlowGraph& graph, const ValueOfName& enumerators,
                                  const std::function<MacroTable&()>& macros);

} // namespace emucov
