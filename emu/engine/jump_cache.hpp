#pragma once

#include "emu/engine/register_view.hpp"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <vector>

namespace emucov {

/// Remembers which host code an indirect jump or a return went on to. It is asked far more often than anything else.
///
/// QEMU's own cache is small, and works out all of the CPU's modes to choose among the translations of an address.
/// But the modes are the same whenever one place in host code jumps, so that place and the guest's target are enough.
class JumpCache {
public:
    /// `instruction_set` is a byte that is 1 in Thumb state, the one mode that a jump can choose.
    void watch(RegisterView pc, const std::uint8_t* instruction_set) {
        pc_ = pc;
        instruction_set_ = instruction_set;
    }

    /// Tells where a block's code and its option bits are. The first block's code is the lowest.
    void note_block(const std::uint8_t* code, const std::uint8_t* options) {
        lowest_code_ = lowest_code_ != nullptr ? lowest_code_ : code;
        options_from_code_ = options - code;
    }

    /// Null if the jump is new, or the block that it led to has the `invalid` option by now.
    [[nodiscard]] const std::uint8_t* find(const void* site, std::uint32_t invalid) const {
        const Entry wanted = entry_for(site);
        const Entry& entry = entries_[index_of(wanted)];
        if (entry.target != wanted.target || entry.site != wanted.site) [[unlikely]] {
            return nullptr;
        }
        const std::uint8_t* code = lowest_code_ + entry.code;
        std::uint32_t options = 0;
        std::memcpy(&options, code + options_from_code_, sizeof options);
        return (options & invalid) == 0 ? code : nullptr;
    }

    void remember(const void* site, const std::uint8_t* code) {
        // Below all blocks is the way out of translated code, for a target that has no block yet.
        if (code >= lowest_code_) {
            Entry entry = entry_for(site);
            entry.code = static_cast<std::uint32_t>(code - lowest_code_);
            entries_[index_of(entry)] = entry;
        }
    }

    void clear() { std::ranges::fill(entries_, Entry{}); }

private:
    struct Entry {
        std::uint64_t target = 0;
        std::uint32_t site = 0; ///< From the lowest code, so never 0.
        std::uint32_t code = 0; ///< From the lowest.
    };
    static constexpr unsigned index_bits = 15;

    [[nodiscard]] Entry entry_for(const void* site) const {
        return {pc_.value() | std::uint64_t{*instruction_set_} << 32,
                static_cast<std::uint32_t>(static_cast<const std::uint8_t*>(site) - lowest_code_)};
    }

    /// The target is the last thing to be known, so it is only added in.
    static std::size_t index_of(const Entry& entry) {
        constexpr std::uint32_t golden_ratio = 0x9e3779b9;
        const std::uint32_t start = entry.site * golden_ratio >> (32 - index_bits);
        return (start + entry.target) % (std::size_t{1} << index_bits);
    }

    RegisterView pc_;
    const std::uint8_t* instruction_set_ = nullptr;
    const std::uint8_t* lowest_code_ = nullptr;
    std::ptrdiff_t options_from_code_ = 0;
    std::vector<Entry> entries_{std::size_t{1} << index_bits};
};

} // namespace emucov
