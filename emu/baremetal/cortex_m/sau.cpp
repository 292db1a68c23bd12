#include "emu/baremetal/cortex_m/sau.hpp"

#include "emu/baremetal/cortex_m/mpu.hpp"

namespace emucov {
namespace {

constexpr std::uint32_t sau_ctrl = 0xe000edd0;
constexpr std::uint32_t sau_type = 0xe000edd4;
constexpr std::uint32_t sau_rnr = 0xe000edd8;
constexpr std::uint32_t sau_rbar = 0xe000eddc;
constexpr std::uint32_t sau_rlar = 0xe000ede0;

constexpr std::uint32_t enable = 1U << 0;
constexpr std::uint32_t ctrl_allns = 1U << 1;
constexpr std::uint32_t rlar_nsc = 1U << 1;
constexpr std::uint32_t address_bits = ~31U;

/// The system and debug registers have the security of whoever accesses them.
constexpr std::pair<std::uint32_t, std::uint32_t> exempt_ranges[] = {{0xe0000000, 0xe0003000},
                                                                     {0xe000e000, 0xe000f000},
                                                                     {0xe002e000, 0xe002f000},
                                                                     {0xe0040000, 0xe0042000},
                                                                     {0xe00ff000, 0xe0100000}};

} // namespace

std::uint32_t Sau::read(std::uint32_t address) const {
    switch (address) {
    case sau_ctrl:
        return control_;
    case sau_type:
        return regions_.size();
    case sau_rnr:
        return selected_;
    case sau_rbar:
        return regions_[selected_].rbar;
    default:
        return regions_[selected_].rlar;
    }
}

void Sau::write(std::uint32_t address, std::uint32_t value) {
    switch (address) {
    case sau_ctrl:
        control_ = value & (enable | ctrl_allns);
        break;
    case sau_rnr:
        selected_ = value < regions_.size() ? value : selected_;
        break;
    case sau_rbar:
        regions_[selected_].rbar = value & address_bits;
        break;
    case sau_rlar:
        regions_[selected_].rlar = value & (address_bits | rlar_nsc | enable);
        break;
    default:
        break;
    }
}

Sau::Attributes Sau::look_up(std::uint32_t address, AccessFilter::Range& range) const {
    for (const auto& [begin, end] : exempt_ranges) {
        if (narrow_to_side(range, address, begin, end)) {
            return {};
        }
    }
    if ((control_ & enable) == 0) {
        return {.secure = (control_ & ctrl_allns) == 0};
    }
    Attributes result;
    for (unsigned number = 0; number < regions_.size(); ++number) {
        const auto [rbar, rlar] = regions_[number];
        if ((rlar & enable) != 0 && narrow_to_side(range, address, rbar, std::uint64_t{rlar | ~address_bits} + 1)) {
            if (result.region) {
                return {};
            }
            result = {.secure = (rlar & rlar_nsc) != 0, .region = number};
        }
    }
    return result;
}

} // namespace emucov
