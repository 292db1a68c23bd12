#pragma once

#include "profile/profile.hpp"
#include "report/model.hpp"

#include <cstdint>
#include <vector>

namespace emucov {

/// Fills in Model::stacks. `binaries` holds the index in the model of each of the profile's modules.
void add_stacks(Model& model, const std::vector<StackUse>& stacks, const std::vector<std::uint32_t>& binaries);

} // namespace emucov
