// Without build attributes, only the instructions say which Cortex-M an image is for. The choice is the oldest core
// that has them all. Too little code proves nothing, so then it is the Cortex-M4, which runs anything for an M0 or M3.

#include "targets/arm/encodings.hpp"
#include "targets/arm/pattern.hpp"
#include "targets/arm/rules.hpp"
#include "targets/arm/target.hpp"

#include <algorithm>

namespace emucov {
namespace {

using arm::Pattern;

constexpr std::size_t fewest_telling_instructions = 200;

constexpr Pattern wide_in_v6m[] = {
    "1111 0... .... .... 11.1 .... .... ....", // bl
    "1111 0011 1... .... 10.0 .... .... ....", // msr, mrs, dsb, dmb, isb
};

constexpr Pattern new_in_v8m[] = {
    "1110 1000 110. .... .... 1111 1... ....", // lda, stl, ldaex, stlex
    "1110 1000 0100 .... 1111 .... ..00 0000", // tt
    "1111 0011 1000 .... 1000 .... .000 101.", // msr to MSPLIM or PSPLIM
    "0000 0000 0000 0000 0100 0111 .... .100", // bxns, blxns
};

constexpr Pattern new_in_fpv5[] = {
    "1110 1110 .... .... .... 1011 ...0 ....", // Arithmetic in double precision
    "1111 1110 .... .... .... 101. ...0 ....", // vsel, vmaxnm, vrinta, vcvta and the like
    "1110 1110 1.11 011. .... 1010 .1.0 ....", // vrintr, vrintz, vrintx, and vcvt to double precision
};

bool is_among(std::span<const Pattern> patterns, Bits bits) {
    return std::ranges::any_of(patterns, [bits](const Pattern& pattern) { return pattern.matches(bits); });
}

} // namespace

std::string_view arm_microcontroller_for(std::span<const Bytes> thumb_code) {
    std::size_t count = 0;
    bool v6m = true;
    bool baseline = true;
    bool v8m = false;
    bool fpv5 = false;
    for (Bytes code : thumb_code) {
        while (code.size() >= 2) {
            const std::uint32_t first = little_endian(code, 2);
            const bool wide = first >= arm::first_wide_halfword && code.size() >= 4;
            const Bits bits(wide ? first << 16 | little_endian(code.subspan(2), 2) : first);
            Instruction instruction;
            instruction.size = wide ? 4 : 2;
            instruction.opens_it_block = !wide && bits.matches(0xff00, 0xbf00) && bits(3, 0) != 0;
            v6m = v6m && (wide ? is_among(wide_in_v6m, bits) : arm::is_in_v6m(bits, instruction));
            baseline = baseline && arm::is_in_v8m_baseline(bits, instruction);
            v8m = v8m || is_among(new_in_v8m, bits);
            fpv5 = fpv5 || is_among(new_in_fpv5, bits);
            code = code.subspan(instruction.size);
            ++count;
        }
    }
    const bool telling = count >= fewest_telling_instructions;
    if (v8m) {
        return baseline && telling ? "cortex-m23" : "cortex-m33";
    }
    return fpv5 ? "cortex-m7" : v6m && telling ? "cortex-m0plus" : "cortex-m4";
}

} // namespace emucov
