#include "targets/arm/comparisons.hpp"

#include "targets/arm/encodings.hpp"
#include "targets/arm/state.hpp"
#include "targets/bits.hpp"

#include <bit>

namespace emucov::arm {

std::optional<ConstantComparison> comparison_of(const Instruction& instruction, Bytes bytes) {
    const auto with = [](unsigned number, std::uint32_t constant) {
        return number != program_counter ? std::optional(ConstantComparison{core_register(number), 4, constant})
                                         : std::nullopt;
    };
    const Bits bits(little_endian(bytes, instruction.size));
    if (!instruction.thumb) {
        return bits.matches(0xfff0f000, 0xe3500000) ? with(bits(19, 16), std::rotr(bits(7, 0), 2 * bits(11, 8)))
                                                    : std::nullopt;
    }
    if (instruction.size == 2) {
        return bits.matches(0xf800, 0x2800) ? with(bits(10, 8), bits(7, 0)) : std::nullopt;
    }
    // The first halfword is the lower one here. Rotations of 2 to 7 stand for repeated bytes, which are left out.
    const Bits wide(std::rotl(bits.value(), 16));
    const unsigned rotation = wide(26, 26) << 4 | wide(14, 12) << 1 | wide(7, 7);
    if (!wide.matches(0xfbf08f00, 0xf1b00f00) || (rotation >= 2 && rotation < 8)) {
        return std::nullopt;
    }
    return with(wide(19, 16), rotation < 2 ? wide(7, 0) : std::rotr(0x80 | wide(6, 0), static_cast<int>(rotation)));
}

} // namespace emucov::arm
