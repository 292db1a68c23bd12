#pragma once

#include "profile/profile.hpp"

namespace emucov {

/// Sorts a profile's lists, adds up repeated entries and joins modules that have one hash.
void normalize(Profile& profile);

/// Adds `other` to `total`; both must be normal, and the result is. Order and grouping do not matter: where one
/// module has two paths or CPUs, the first in the alphabet is kept.
void merge(Profile& total, Profile other);

} // namespace emucov
