#pragma once

#include "emu/core/access_filter.hpp"

#include <array>
#include <cstdint>
#include <optional>

namespace emucov {

/// Armv8-M's security attribution unit, which says which addresses are Non-secure (Armv8-M ARM, DDI 0553, chapter
/// B10). A chip may add an attribution unit of its own, the IDAU, which is not modelled.
class Sau {
public:
    static constexpr std::uint32_t first_register = 0xe000edd0;
    static constexpr std::uint32_t registers_end = 0xe000ede4;

    struct Attributes {
        bool secure = true;             ///< Non-secure callable memory is Secure too.
        std::optional<unsigned> region; ///< The region that matches, if exactly one does.
    };

    [[nodiscard]] std::uint32_t read(std::uint32_t address) const;
    void write(std::uint32_t address, std::uint32_t value);

    /// Whether the image has set the unit up, and so means to use both security states.
    [[nodiscard]] bool in_use() const { return control_ != 0; }
    /// Also narrows the range to addresses with the same attributes.
    [[nodiscard]] Attributes look_up(std::uint32_t address, AccessFilter::Range& range) const;

private:
    struct Region {
        std::uint32_t rbar = 0;
        std::uint32_t rlar = 0;
    };

    std::uint32_t control_ = 0;
    unsigned selected_ = 0;
    std::array<Region, 8> regions_{};
};

} // namespace emucov
