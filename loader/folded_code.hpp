#pragma once

#include "loader/debug_info.hpp"

namespace emucov {

/// Fills in CompiledFunction::folded, for the functions that a linker's --icf or GCC's -fipa-icf gave one body.
/// Fills in `info.wrappers` too. Needs `info.bodies`.
void find_folded_functions(DebugInfo& info, const ElfFile& symbols);

} // namespace emucov
