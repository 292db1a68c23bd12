#pragma once

#include "emu/core/access_filter.hpp"

#include <cstdint>
#include <set>
#include <tuple>

namespace emucov {

/// Applies an AccessFilter to instruction fetches. Translated blocks are chained, and never ask whether they may still
/// run. So permission is checked once, at translation, and the blocks are invalidated if it is withdrawn.
class FetchFilter {
public:
    /// Returns the first address from here on that the current mode may not fetch from, looking no further than
    /// `horizon`. It remembers the permissions that it relied on.
    std::uint64_t grant(const AccessFilter& filter, std::uint64_t address, std::uint64_t horizon);
    /// Reports to the listener each range that was granted and that the filter now forbids.
    void revoke(const AccessFilter& filter, GuestMemory::Listener& listener);

private:
    /// An MMU index, and the beginning and the end of a range.
    using Grant = std::tuple<unsigned, std::uint64_t, std::uint64_t>;

    std::set<Grant> granted_;
};

} // namespace emucov
