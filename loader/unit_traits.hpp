#pragma once

#include "loader/language.hpp"

#include <elfutils/libdw.h>

namespace emucov {

Language language_of(Dwarf_Die unit);

/// Whether a compilation unit was optimised. DWARF has no attribute for that, so the answer is true when in doubt.
bool is_optimised(Dwarf_Die unit);

} // namespace emucov
