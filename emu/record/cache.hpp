#pragma once

#include "emu/core/recording_options.hpp"

#include <cstdint>
#include <vector>

namespace emucov {

/// A set-associative cache that evicts the least recently used line and allocates on a write, as Cachegrind's do.
class Cache {
public:
    /// Throws an Error unless the line size and the number of sets are powers of two.
    explicit Cache(const CacheGeometry& geometry);

    /// Whether the bytes are in the most recently used line of their set. An access to them then hits and changes
    /// nothing.
    [[nodiscard]] bool is_latest(std::uint64_t address, unsigned size) const {
        const std::uint64_t first = address >> line_bits_;
        return latest_[first & set_mask_] == first && (address + size - 1) >> line_bits_ == first;
    }

    /// Simulates an access to the bytes, and returns whether any of them missed.
    bool misses(std::uint64_t address, unsigned size);

    [[nodiscard]] unsigned line_bits() const { return line_bits_; }
    [[nodiscard]] std::uint64_t set_mask() const { return set_mask_; }
    /// The tag of each set's most recently used line. A tag is an address shifted right by `line_bits`.
    [[nodiscard]] const std::uint64_t* latest_tags() const { return latest_.data(); }

private:
    unsigned line_bits_ = 0;
    std::uint64_t set_mask_ = 0;
    std::uint64_t ways_ = 0;
    std::vector<std::uint64_t> latest_;
    std::vector<std::uint64_t> older_; ///< The other tags of each set in turn, the most recently used first.
};

} // namespace emucov
