#pragma once

#include "emu/engine/internals.hpp"
#include "emu/memory.hpp"

#include <cstdint>
#include <set>

namespace emucov {

/// Keeps the engine's TLB and translated code in step with the guest's memory.
///
/// Every store to a page whose entry is executable takes a slow path that looks for translated code to forget. So
/// only pages that code has been fetched from get that right, and they always get it.
class Tlb final : public GuestMemory::Listener {
public:
    /// Device pages get physical addresses from `memory.limit()` up.
    Tlb(const GuestMemory& memory, const Internals& internals, std::uint64_t ignored_address_bits);

    std::optional<PageEntry> look_up(std::uint64_t address, Rights access);
    void rights_changed(std::uint64_t begin, std::uint64_t end) override;
    void contents_changed(std::uint64_t begin, std::uint64_t end) override;

private:
    void grow_if_busy();

    const GuestMemory& memory_;
    const Internals& internals_;
    std::uint64_t ignored_address_bits_;
    bool has_aliases_ = false; ///< Whether an address with ignored bits has an entry.
    std::set<std::uint64_t> code_pages_;
    std::uint64_t fills_ = 0;
    std::uint64_t fills_before_growing_;
};

} // namespace emucov
