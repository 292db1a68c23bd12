#pragma once

#include "emu/codegen/access_sites.hpp"
#include "emu/core/memory.hpp"
#include "emu/unicorn/internals.hpp"

#include <cstdint>
#include <map>
#include <set>

namespace emucov {

/// Keeps the engine's TLB and translated code in step with the guest's memory.
///
/// Every store to a page whose entry is executable takes a slow path that looks for translated code to forget. So
/// only pages that code has been fetched from get that right, and they always get it. Code from emucov's own generator
/// goes round the TLB wherever memory is plain: allowed, no device and, for a store, not translated.
class Tlb final : public GuestMemory::Listener, public codegen::FastPathMemory {
public:
    /// Device pages get physical addresses from `memory.limit()` up.
    Tlb(const GuestMemory& memory, const Internals& internals, std::uint64_t ignored_address_bits);

    /// The address that an access means, without the bits that it ignores.
    [[nodiscard]] std::uint64_t meant(std::uint64_t address, Permissions access) const {
        return access == may_execute ? address : address & ~ignored_address_bits_;
    }
    std::optional<PageEntry> look_up(std::uint64_t address, Permissions access);
    void permissions_changed(std::uint64_t begin, std::uint64_t end) override;
    void contents_changed(std::uint64_t begin, std::uint64_t end) override;

    codegen::AddressRange fast_path_range(std::uint64_t address, const codegen::AccessSite& site) override;
    void note_translated(std::uint64_t begin, std::uint64_t end);
    /// What generated code cannot leave to the host's protection.
    [[nodiscard]] codegen::AddressChecks checks_needed() const;

private:
    void grow_if_busy();
    void flush_inline_caches() const;

    const GuestMemory& memory_;
    const Internals& internals_;
    std::uint64_t ignored_address_bits_;
    bool has_aliases_ = false; ///< Whether an address with ignored bits has an entry.
    bool uses_aliases_ = false;
    bool uses_writable_code_ = false;
    std::set<std::uint64_t> code_pages_;
    std::map<std::uint64_t, std::uint64_t> writable_code_; ///< The end and the beginning of each stretch.
    std::uint64_t fills_ = 0;
    std::uint64_t fills_before_growing_;
};

} // namespace emucov
