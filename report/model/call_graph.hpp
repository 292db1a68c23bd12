#pragma once

#include "report/model/binary_reader.hpp"

#include <cstdint>
#include <vector>

namespace emucov {

/// Finishes the machine side once every binary is read: charges stubs to their callers if the options say so, and adds
/// calls, jumps and the sums of costs. `binaries[N]` is the index in the model of the profile's module N.
/// Instructions and routines keep their indices from here on.
void link_call_graph(Draft& draft, const Profile& profile, const std::vector<std::uint32_t>& binaries);

} // namespace emucov
