#include "emu/engine/fetch_filter.hpp"

#include <algorithm>
#include <vector>

namespace emucov {

std::uint64_t FetchFilter::grant(const AccessFilter& filter, std::uint64_t address, std::uint64_t horizon) {
    const unsigned mmu_index = filter.fetch_mmu_index();
    while (address < horizon) {
        const AccessFilter::Range range = filter.look_up(address, mmu_index);
        if ((range.permissions & may_execute) == 0) {
            break;
        }
        granted_.emplace(mmu_index, range.begin, range.end);
        address = range.end;
    }
    return address;
}

void FetchFilter::revoke(const AccessFilter& filter, GuestMemory::Listener& listener) {
    std::vector<Grant> remainders;
    std::erase_if(granted_, [&](const Grant& grant) {
        const auto [mmu_index, begin, end] = grant;
        const std::size_t earlier = remainders.size();
        bool intact = true;
        for (std::uint64_t address = begin; address < end;) {
            const AccessFilter::Range range = filter.look_up(address, mmu_index);
            const std::uint64_t next = std::min(range.end, end);
            if ((range.permissions & may_execute) != 0) {
                remainders.emplace_back(mmu_index, address, next);
            } else {
                listener.contents_changed(address, next);
                intact = false;
            }
            address = next;
        }
        remainders.resize(intact ? earlier : remainders.size());
        return !intact;
    });
    granted_.insert(remainders.begin(), remainders.end());
}

} // namespace emucov
