#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

namespace emucov::kernel {

/// A set of addresses, stored as disjoint half-open ranges.
class AddressRanges {
public:
    void add(std::uint64_t begin, std::uint64_t end) {
        remove(begin, end);
        ends_[begin] = end;
    }

    void remove(std::uint64_t begin, std::uint64_t end) {
        split_at(begin);
        split_at(end);
        ends_.erase(ends_.lower_bound(begin), ends_.lower_bound(end));
    }

    [[nodiscard]] bool contains(std::uint64_t address) const {
        const auto after = ends_.upper_bound(address);
        return after != ends_.begin() && std::prev(after)->second > address;
    }

    /// The end of each range, by its first address.
    [[nodiscard]] const std::map<std::uint64_t, std::uint64_t>& ranges() const { return ends_; }

private:
    void split_at(std::uint64_t address) {
        if (contains(address) && !ends_.contains(address)) {
            std::uint64_t& end = std::prev(ends_.upper_bound(address))->second;
            ends_[address] = end;
            end = address;
        }
    }

    std::map<std::uint64_t, std::uint64_t> ends_;
};

} // namespace emucov::kernel
