#pragma once

#include "emu/codegen/guest.hpp"
#include "emu/codegen/inline_helpers.hpp"

#include <string_view>

namespace emucov {

/// Returns what the code generator can inline for an architecture. That is null for x86-64, whose driver supplies its
/// own floating point, and on a host without AVX2 and FMA.
const codegen::FloatUnit* float_unit_for(std::string_view symbol_suffix);

codegen::FlagLayout flag_layout_for(std::string_view symbol_suffix);

} // namespace emucov
