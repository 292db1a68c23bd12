#include "emu/engine/tlb.hpp"

#include <algorithm>

namespace emucov {
namespace {

constexpr std::uint64_t first_growth = 1024;
constexpr std::uint64_t last_growth = 256 * first_growth;
constexpr std::uint64_t most_pages_flushed_singly = 64;

} // namespace

Tlb::Tlb(const GuestMemory& memory, const Internals& internals, std::uint64_t ignored_address_bits)
    : memory_(memory), internals_(internals), ignored_address_bits_(ignored_address_bits),
      fills_before_growing_(first_growth) {}

std::optional<PageEntry> Tlb::look_up(std::uint64_t address, Rights access) {
    if (access != may_execute && (address & ignored_address_bits_) != 0) {
        address &= ~ignored_address_bits_;
        has_aliases_ = true;
    }
    const Region* region = memory_.region_at(address);
    if (region == nullptr || region->rights == no_rights || ((region->rights | may_read) & access) == 0) {
        return std::nullopt;
    }
    grow_if_busy();
    const std::uint64_t page = memory_.page_down(address);
    if (region->device) {
        return PageEntry{memory_.limit() + page, may_read | may_write};
    }
    const auto& views = memory_.views();
    if (const auto above = views.upper_bound(page); above != views.begin() && page < std::prev(above)->second.end) {
        const auto& [first, view] = *std::prev(above);
        // With its home's physical address, and executable if that is, the engine notices stores to code.
        const std::uint64_t home = view.home + (page - first);
        has_aliases_ = true;
        return PageEntry{home, may_read | may_write | (code_pages_.contains(home) ? may_execute : no_rights)};
    }
    if (access == may_execute && code_pages_.insert(page).second &&
        ((region->rights & may_write) != 0 || !views.empty())) {
        // Another privilege level may have an entry that lets stores pass unnoticed.
        if (has_aliases_) {
            internals_.flush_tlb();
        } else {
            internals_.flush_tlb_page(page);
        }
    }
    const bool holds_code = (region->rights & may_execute) != 0 && code_pages_.contains(page);
    return PageEntry{page, may_read | (region->rights & may_write) | (holds_code ? may_execute : no_rights)};
}

void Tlb::rights_changed(std::uint64_t begin, std::uint64_t end) {
    contents_changed(begin, end);
    code_pages_.erase(code_pages_.lower_bound(begin), code_pages_.lower_bound(end));
    if (has_aliases_ || !memory_.views().empty() || end - begin > most_pages_flushed_singly * memory_.page_size()) {
        internals_.flush_tlb();
        has_aliases_ = false;
        fills_before_growing_ = first_growth;
        fills_ = 0;
        return;
    }
    for (std::uint64_t page = begin; page < end; page += memory_.page_size()) {
        internals_.flush_tlb_page(page);
    }
}

void Tlb::contents_changed(std::uint64_t begin, std::uint64_t end) {
    for (const auto& [first, view] : memory_.views()) {
        if (first < end && begin < view.end) {
            // A home is executable and a view is not, so this goes no deeper.
            contents_changed(view.home + (std::max(begin, first) - first),
                             view.home + (std::min(end, view.end) - first));
        }
    }
    for (auto page = code_pages_.lower_bound(memory_.page_down(begin)); page != code_pages_.end() && *page < end;
         ++page) {
        internals_.forget_code(std::max(*page, begin), std::min(*page + memory_.page_size(), end));
    }
}

/// QEMU's TLB starts with 256 entries and doubles when it is flushed nearly full. A real system flushes all the time;
/// here that has to be asked for.
void Tlb::grow_if_busy() {
    if (++fills_ >= fills_before_growing_ && fills_before_growing_ <= last_growth) {
        internals_.flush_tlb();
        fills_before_growing_ *= 2;
        fills_ = 0;
    }
}

} // namespace emucov
