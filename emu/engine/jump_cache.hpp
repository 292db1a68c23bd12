#pragma once

#include "emu/codegen/tcg.hpp"
#include "emu/engine/register_view.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <vector>

namespace emucov {

struct Block;
struct Edge;

/// Where a jump from one place in host code to one guest address leads.
struct Route {
    std::uint64_t target = 0;
    std::uint32_t site = 0;
    std::int32_t code = 0; ///< From the first block's.
    Block* block = nullptr;
    Edge* edge = nullptr;
};

/// Remembers where calls, returns and indirect jumps went on. It is asked far more often than anything else.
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

    /// The route to where PC says. Null if it is new, or the engine has dropped the code that it led to.
    /// `site` is well mixed and not 0.
    [[nodiscard, gnu::always_inline]] const Route* find(std::uint32_t site) const {
        const std::uint64_t wanted = target();
        const Route* route = sets_[index_of(site, wanted)].routes.data();
        if (route->target != wanted || route->site != site) [[unlikely]] {
            if (++route; route->target != wanted || route->site != site) {
                return nullptr;
            }
        }
        std::uint32_t options = 0;
        std::memcpy(&options, first_options_ + route->code, sizeof options);
        return (options & tcg::Translation::invalid) == 0 ? route : nullptr;
    }

    [[nodiscard]] const std::uint8_t* code_of(const Route& route) const { return first_code_ + route.code; }

    void remember(std::uint32_t site, const tcg::Translation& to, Block* block, Edge* edge) {
        if (first_code_ == nullptr) {
            first_code_ = to.code;
            first_options_ = reinterpret_cast<const std::uint8_t*>(&to.options);
        }
        auto& [newer, older] = sets_[index_of(site, target())].routes;
        older = std::exchange(newer, {target(), site, static_cast<std::int32_t>(to.code - first_code_), block, edge});
    }

    void clear() { std::ranges::fill(sets_, Set{}); }

private:
    struct alignas(64) Set {
        std::array<Route, 2> routes;
    };
    static constexpr std::size_t set_count = 1U << 14;

    [[nodiscard]] std::uint64_t target() const { return pc_.value() | std::uint64_t{*instruction_set_} << 32; }
    /// The target is the last thing to be known, so it is only added in.
    static std::size_t index_of(std::uint32_t site, std::uint64_t target) { return (site + target) % set_count; }

    RegisterView pc_;
    const std::uint8_t* instruction_set_ = nullptr;
    const std::uint8_t* first_code_ = nullptr;
    const std::uint8_t* first_options_ = nullptr;
    std::vector<Set> sets_{set_count};
};

} // namespace emucov
