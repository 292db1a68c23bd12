// Helium's integer instructions that reduce a vector to one or two general registers.

#include "targets/arm/encodings.hpp"
#include "targets/arm/lanes.hpp"
#include "targets/arm/v81m/encoding.hpp"

namespace emucov::arm::v81m {
namespace {

using namespace lanes;

/// Calls `visit(n, m, index)` for each active lane, with the sources as arrays of lanes.
template <typename Visit>
void each_active(const MveExecution& x, bool is_unsigned, const Visit& visit) {
    const auto walk = [&]<typename T>() {
        const Lanes<T> n = lanes_of<T>(x.n);
        const Lanes<T> m = lanes_of<T>(x.m);
        for (unsigned index = 0; index < n.size(); ++index) {
            if (x.is_active<T>(index)) {
                visit(n, m, index);
            }
        }
    };
    if (is_unsigned) {
        with_type<false, 0, 2>(x.size, walk);
    } else {
        with_type<true, 0, 2>(x.size, walk);
    }
}

/// Puts a sum in an even register, and its upper half in an odd one unless that is 15. With bit 5 it accumulates.
void write_sum(const MveExecution& x, std::uint64_t sum) {
    std::uint32_t& low = x.state.regs[x.bits(15, 13) * 2];
    const unsigned high = x.bits(22, 20) * 2 + 1;
    const bool is_long = high != program_counter;
    if (x.bits[5]) {
        sum += low + (is_long ? std::uint64_t{x.state.regs[high]} << 32 : 0);
    }
    low = sum;
    if (is_long) {
        x.state.regs[high] = sum >> 32;
    }
}

void add_across(MveExecution& x) {
    std::uint64_t sum = 0;
    each_active(x, x.is_unsigned(), [&](const auto& /*n*/, const auto& m, unsigned index) { sum += m[index]; });
    write_sum(x, sum);
}

/// The sum of the products of lanes. With `x` in the mnemonic, the lanes of each pair of `n` are exchanged.
/// `Subtracts` negates every second product. `High` rounds off the low 8 bits of each.
template <bool Subtracts, bool High>
void multiply_across(MveExecution& x) {
    const unsigned exchange = x.bits(12, 12);
    const bool is_unsigned = !Subtracts && x.is_unsigned();
    std::uint64_t sum = 0;
    each_active(x, is_unsigned, [&](const auto& n, const auto& m, unsigned index) {
        std::uint64_t term = product(n[index ^ exchange], m[index]);
        term = Subtracts && index % 2 == 1 ? -term : term;
        if constexpr (High) {
            term = is_unsigned ? shift_right(term, 8, true) : shift_right<std::int64_t>(term, 8, true);
        }
        sum += term;
    });
    write_sum(x, sum);
}

void vabav(MveExecution& x) {
    std::uint32_t sum = x.state.regs[x.bits(15, 12)];
    each_active(x, x.is_unsigned(),
                [&](const auto& n, const auto& m, unsigned index) { sum += distance(n[index], m[index]); });
    x.state.regs[x.bits(15, 12)] = sum;
}

/// vmaxv and vminv, or vmaxav and vminav, which compare absolute values with an unsigned start.
void extreme_across(MveExecution& x) {
    const bool absolute = !x.bits[17];
    const unsigned bit_count = 8U << x.size;
    std::uint32_t& result = x.state.regs[x.bits(15, 12)];
    std::int64_t best =
        absolute || x.is_unsigned() ? std::int64_t{Bits(result)(bit_count - 1, 0)} : sign_extend(result, bit_count);
    each_active(x, x.is_unsigned(), [&](const auto& /*n*/, const auto& m, unsigned index) {
        const std::int64_t value = absolute ? std::abs(std::int64_t{m[index]}) : m[index];
        best = x.bits[7] ? std::min(best, value) : std::max(best, value);
    });
    result = best;
}

constexpr auto add_products = multiply_across<false, false>;
constexpr auto subtract_products = multiply_across<true, false>;

using enum InstructionClass;
using enum Form;

// clang-format off
constexpr Encoding rows[] = {
    {"111. 1110 1110 ..10 .... 1111 0000 ...0", "vmaxv.{type} {r12}, {qm}", Integer, Vectors, Size::At18, extreme_across},
    {"111. 1110 1110 ..10 .... 1111 1000 ...0", "vminv.{type} {r12}, {qm}", Integer, Vectors, Size::At18, extreme_across},
    {"1110 1110 1110 ..00 .... 1111 0000 ...0", "vmaxav.{type} {r12}, {qm}", Integer, Vectors, Size::At18, extreme_across},
    {"1110 1110 1110 ..00 .... 1111 1000 ...0", "vminav.{type} {r12}, {qm}", Integer, Vectors, Size::At18, extreme_across},
    {"111. 1110 10.. ...0 .... 1111 0000 ...1", "vabav.{type} {r12}, {qn}, {qm}", Integer, Vectors, Size::At20, vabav},
    {"111. 1110 1111 ..01 ...0 1111 00.0 ...0", "vaddv{a}.{type} {even13}, {qm}", Integer, Vectors, Size::At18, add_across},
    {"111. 1110 1... 1001 ...0 1111 00.0 ...0", "vaddlv{a}.{type} {even13}, {odd20}, {qm}", Integer, Vectors, Size::Word, add_across},

    {"111. 1110 1111 ...0 ...0 1111 00.0 ...0", "vmlav{a}.{type} {even13}, {qn}, {qm}", Integer, Vectors, Size::None, add_products},
    {"1110 1110 1111 ...0 ...1 1111 00.0 ...0", "vmladav{a}x.{type} {even13}, {qn}, {qm}", Integer, Vectors, Size::None, add_products},
    {"111. 1110 1111 .... ...0 1110 00.0 ...0", "vmlav{a}.{type} {even13}, {qn}, {qm}", Integer, Vectors, Size::WordIf16, add_products},
    {"1110 1110 1111 .... ...1 1110 00.0 ...0", "vmladav{a}x.{type} {even13}, {qn}, {qm}", Integer, Vectors, Size::WordIf16, add_products},
    {"1111 1110 1111 ...0 .... 1110 00.0 ...1", "vmlsdav{a}{x}.s8 {even13}, {qn}, {qm}", Integer, Vectors, Size::None, subtract_products},
    {"1110 1110 1111 .... .... 1110 00.0 ...1", "vmlsdav{a}{x}.{type} {even13}, {qn}, {qm}", Integer, Vectors, Size::WordIf16, subtract_products},

    {"111. 1110 1... .... ...0 1110 00.0 ...0", "vmlalv{a}.{type} {even13}, {odd20}, {qn}, {qm}", Integer, Vectors, Size::WordIf16, add_products},
    {"1110 1110 1... .... ...1 1110 00.0 ...0", "vmlaldav{a}x.{type} {even13}, {odd20}, {qn}, {qm}", Integer, Vectors, Size::WordIf16, add_products},
    {"1110 1110 1... .... .... 1110 00.0 ...1", "vmlsldav{a}{x}.{type} {even13}, {odd20}, {qn}, {qm}", Integer, Vectors, Size::WordIf16, subtract_products},
    {"111. 1110 1... ...0 ...0 1111 00.0 ...0", "vrmlalvh{a}.{type} {even13}, {odd20}, {qn}, {qm}", Integer, Vectors, Size::Word, multiply_across<false, true>},
    {"1110 1110 1... ...0 ...1 1111 00.0 ...0", "vrmlaldavh{a}x.s32 {even13}, {odd20}, {qn}, {qm}", Integer, Vectors, Size::Word, multiply_across<false, true>},
    {"1111 1110 1... ...0 .... 1110 00.0 ...1", "vrmlsldavh{a}{x}.s32 {even13}, {odd20}, {qn}, {qm}", Integer, Vectors, Size::Word, multiply_across<true, true>},
};
// clang-format on

} // namespace

constinit const std::span<const Encoding> reduction_encodings = rows;

} // namespace emucov::arm::v81m
