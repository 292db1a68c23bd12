#include "emu/codegen/accesses.hpp"

#include <algorithm>

namespace emucov::codegen {

void Accesses::drop_from(const std::uint8_t* code) {
    while (!sites_.empty() && sites_.back().instruction >= code) {
        forget_ranges();
        sites_.pop_back();
    }
}

AccessSite* Accesses::find(const std::uint8_t* instruction) {
    const auto found = std::ranges::lower_bound(sites_, instruction, {}, &AccessSite::instruction);
    return found != sites_.end() && found->instruction == instruction ? &*found : nullptr;
}

void Accesses::forget_ranges() {
    for (AccessSite* site : sites_with_ranges_) {
        site->latest = site->earlier = {};
    }
    sites_with_ranges_.clear();
}

void Accesses::learn_range(AccessSite& site, std::uint64_t address) {
    const auto [begin, end] = memory_.plain_range(address, site.stores);
    const std::int64_t lowest = std::max<std::int64_t>(static_cast<std::int64_t>(begin) - site.displacement, 0);
    const std::int64_t highest = static_cast<std::int64_t>(end - site.access.size()) - site.displacement;
    if (begin == end || lowest > highest) {
        return;
    }
    if (site.latest.lowest > site.latest.highest) {
        sites_with_ranges_.push_back(&site);
    }
    site.earlier =
        std::exchange(site.latest, {static_cast<std::uint64_t>(lowest), static_cast<std::uint64_t>(highest)});
}

const std::uint8_t* Accesses::perform(Accesses& self, AccessSite& site, std::uint64_t* registers) {
    const Guest& guest = self.guest_;
    const std::uint64_t sum = registers[site.base] + site.displacement;
    const std::uint64_t address = guest.word_size == 4 ? static_cast<std::uint32_t>(sum) : sum;
    self.learn_range(site, address);

    const std::uint8_t* after = site.instruction + site.length;
    const unsigned unused_bits = 64 - 8 * site.access.size();
    std::uint64_t& data = registers[site.data];
    if (site.stores) {
        guest.helpers.store[site.access.log_size()](guest.cpu, address, data << unused_bits >> unused_bits,
                                                    site.access.bits, after);
    } else {
        const std::uint64_t high =
            guest.helpers.load[site.access.log_size()](guest.cpu, address, site.access.bits, after) << unused_bits;
        data = site.access.is_signed() ? static_cast<std::int64_t>(high) >> unused_bits : high >> unused_bits;
    }
    return after;
}

} // namespace emucov::codegen
