#pragma once

#include "profile/profile.hpp"

namespace emucov {

/// Sorts a profile's lists, adds up repeated entries and joins modules that have one hash.
void normalize(Profile& profile);
void normalize(TestCounts& test);
void normalize(std::vector<StackUse>& stacks);

/// Adds `other` to `total`. Both must be normalized, and so is the result. Merging is commutative and associative: if
/// one module has two paths or two CPUs, the first in alphabetical order is kept.
void merge(Profile& total, Profile other);

} // namespace emucov
