// Helium's integer instructions whose result is a vector.

#include "targets/arm/lanes.hpp"
#include "targets/arm/v81m/encoding.hpp"

#include <fmt/format.h>

namespace emucov::arm::v81m {
namespace {

using namespace lanes;

/// `ByBit` is unsigned if bit 28 is set.
enum Sign : std::uint8_t { Signed, Unsigned, ByBit };

template <Sign S, unsigned Smallest = 0, unsigned Largest = 2, typename Function>
void with_lanes(const MveExecution& x, unsigned size, const Function& function) {
    if constexpr (S != ByBit) {
        with_type<S == Signed, Smallest, Largest>(size, function);
    } else if (x.is_unsigned()) {
        with_type<false, Smallest, Largest>(size, function);
    } else {
        with_type<true, Smallest, Largest>(size, function);
    }
}

/// Sets the active lanes of Qd to `compute(lane, index)`, and FPSCR.QC if one of them saturates. `watched` has the
/// bytes of a lane of which one must be active for that.
template <typename T, typename Compute>
void compute_lanes(MveExecution& x, const Compute& compute, unsigned watched = 1) {
    const Lanes<T> n = lanes_of<T>(x.n);
    const Lanes<T> m = lanes_of<T>(x.m);
    const Lanes<T> d = x.read<T>(x.qd());
    std::uint32_t saturated = 0;
    x.write_each<T>([&](unsigned index) {
        Lane<T> lane{n[index], m[index], d[index]};
        const T result = compute(lane, index);
        saturated |= lane.saturated ? watched << index * sizeof(T) : 0;
        return result;
    });
    x.state.qc[0] |= saturated & x.mask;
}

template <Sign S, const auto& Operation>
void each(MveExecution& x) {
    with_lanes<S>(x, x.size,
                  [&]<typename T>() { compute_lanes<T>(x, [](Lane<T>& lane, unsigned) { return Operation(lane); }); });
}

template <const auto& Operation>
void bitwise(MveExecution& x) {
    compute_lanes<std::uint64_t>(x, [](Lane<std::uint64_t>& lane, unsigned) { return Operation(lane); });
}

/// The same with the roles of `m` and `d` exchanged: the destination is multiplied, and the scalar is added.
template <Sign S, const auto& Operation>
void each_adding_scalar(MveExecution& x) {
    with_lanes<S>(x, x.size, [&]<typename T>() {
        compute_lanes<T>(x, [](Lane<T>& lane, unsigned) {
            std::swap(lane.m, lane.d);
            return Operation(lane);
        });
    });
}

/// Takes the bottom or the top half of each lane of the result's size from both sources.
template <Sign S, const auto& Operation>
void widening(MveExecution& x) {
    with_lanes<S, 1, 3>(x, x.size + 1, [&]<typename T>() {
        const unsigned watched = sizeof(T) == 8 ? 0x11 : (x.top() ? 0b100 : 1);
        const auto compute = [&](Lane<T>& lane, unsigned) {
            lane.n = half_of(lane.n, x.top());
            lane.m = half_of(lane.m, x.top());
            return Operation(lane);
        };
        compute_lanes<T>(x, compute, watched);
    });
}

void vmull_polynomial(MveExecution& x) {
    --x.size;
    widening<Unsigned, polynomial_multiply>(x);
}

void shift_left_long(MveExecution& x, unsigned count) {
    const Vector source = x.read<std::uint8_t>(x.bits(3, 1));
    with_lanes<ByBit, 1, 2>(x, x.size + 1, [&]<typename T>() {
        x.write_each<T>(
            [&](unsigned index) { return shift_left(half_of(lanes_of<T>(source)[index], x.top()), count, false); });
    });
}

void vshll(MveExecution& x) {
    shift_left_long(x, left_shift_count(x.bits, x.size));
}

void vshll_by_width(MveExecution& x) {
    shift_left_long(x, 8U << x.size);
}

/// Narrows each lane of Qm into the bottom or the top half of a lane of Qd, and keeps the other half.
template <Sign S, Narrowing How>
void narrow_by(MveExecution& x, unsigned count, bool rounds) {
    with_lanes<S, 1, 2>(x, x.size + 1, [&]<typename T>() {
        using Half = std::make_unsigned_t<Narrower<T>>;
        const Lanes<T> source = x.read<T>(x.bits(3, 1));
        Lanes<Half> result = x.read<Half>(x.qd());
        for (unsigned index = 0; index < source.size(); ++index) {
            const unsigned place = 2 * index + (x.top() ? 1 : 0);
            Lane<T> lane{.n = source[index]};
            result[place] = narrow<How>(lane, count, rounds);
            x.state.qc[0] |= lane.saturated && x.is_active<Half>(place) ? 1 : 0;
        }
        x.write(x.qd(), result, x.mask);
    });
}

template <Sign S, Narrowing How>
void move_narrow(MveExecution& x) {
    narrow_by<S, How>(x, 0, false);
}

template <Sign S, Narrowing How, unsigned RoundingBit>
void shift_narrow(MveExecution& x) {
    narrow_by<S, How>(x, right_shift_count(x.bits, x.size), x.bits[RoundingBit]);
}

/// vqdmladh and its relatives. From each pair of lanes they write one: the even one, or with `x` the odd one.
void dual_multiply_high(MveExecution& x) {
    const bool subtracts = x.bits[28];
    const unsigned exchange = x.bits(12, 12);
    with_lanes<Signed>(x, x.size, [&]<typename T>() {
        const Lanes<T> n = lanes_of<T>(x.n);
        const Lanes<T> m = lanes_of<T>(x.m);
        compute_lanes<T>(x, [&](Lane<T>& lane, unsigned index) {
            if (index % 2 != exchange) {
                return lane.d;
            }
            const __int128 first = std::int64_t{n[index]} * m[index ^ exchange];
            const __int128 second = std::int64_t{n[index ^ 1]} * m[index ^ exchange ^ 1];
            return lane.saturate(shift_right(subtracts ? first - second : first + second, width<T> - 1, x.bits[0]));
        });
    });
}

/// Adds Qm, turned by 90 or 270 degrees.
template <const auto& Add, const auto& Subtract>
void complex_add(MveExecution& x) {
    with_lanes<Signed>(x, x.size, [&]<typename T>() {
        const Lanes<T> m = lanes_of<T>(x.m);
        compute_lanes<T>(x, [&](Lane<T>& lane, unsigned index) {
            const ComplexTerm term(index, x.bits[12] ? 3 : 1);
            lane.m = m[term.m];
            return term.negates ? Subtract(lane) : Add(lane);
        });
    });
}

/// vadc and vsbc, which treat the vector as one number and keep the carry in FPSCR.C.
void add_with_carry(MveExecution& x) {
    constexpr unsigned carry_bit = 29;
    const bool subtracts = x.bits[28];
    const bool initialises = x.bits[12];
    std::uint64_t carry = initialises ? subtracts : Bits(x.state.fpscr)[carry_bit];
    compute_lanes<std::uint32_t>(x, [&](Lane<std::uint32_t>& lane, unsigned index) {
        const std::uint64_t sum = carry + lane.n + (subtracts ? ~lane.m : lane.m);
        carry = x.is_active<std::uint32_t>(index) ? sum >> 32 : carry;
        return sum;
    });
    if (initialises || (x.mask & 0x1111) != 0) {
        x.state.fpscr = Bits(x.state.fpscr)(27, 0) | carry << carry_bit;
    }
}

/// Shifts the whole vector left, taking bits from a register and leaving in it those that fall out.
void vshlc(MveExecution& x) {
    const unsigned count = x.bits(20, 16) == 0 ? 32 : x.bits(20, 16);
    std::uint32_t& carried = x.state.regs[x.bits(3, 0)];
    compute_lanes<std::uint32_t>(x, [&](Lane<std::uint32_t>& lane, unsigned index) {
        const std::uint64_t shifted = std::uint64_t{lane.d} << count | Bits(carried)(count - 1, 0);
        carried = x.is_active<std::uint32_t>(index) ? shifted >> 32 : carried;
        return shifted;
    });
}

/// vrev16, vrev32 and vrev64 reverse the lanes within each container of that many bits.
void vrev(MveExecution& x) {
    const unsigned container = 8U >> x.bits(8, 7);
    x.write_each<std::uint8_t>([&](unsigned byte) { return x.m[byte ^ (container - (1U << x.size))]; });
}

unsigned vdup_size(Bits bits) {
    return bits[22] ? 0 : (bits[5] ? 1 : 2);
}

void vdup(MveExecution& x) {
    x.write(x.bits(19, 17), broadcast(x.state.regs[x.bits(15, 12)], vdup_size(x.bits)), x.mask);
}

/// vidup and vddup fill the lanes with a sequence. viwdup and vdwdup make it wrap, as for a circular buffer.
void sequence(MveExecution& x) {
    const std::uint32_t step = 1U << (x.bits(7, 7) * 2 + x.bits(0, 0));
    const bool wraps = x.bits(3, 1) != 0b111;
    const std::uint32_t limit = wraps ? x.state.regs[x.bits(3, 1) * 2 + 1] : 0;
    std::uint32_t& next = x.state.regs[x.bits(19, 17) * 2];
    with_lanes<Unsigned>(x, x.size, [&]<typename T>() {
        x.write_each<T>([&](unsigned) {
            const std::uint32_t value = next;
            if (x.bits[12]) {
                next = (value == 0 ? limit : value) - step;
            } else {
                next = value + step == limit ? 0 : value + step;
            }
            return value;
        });
    });
}

bool combines_immediate(Bits bits) {
    return bits[8] && bits(11, 8) < 12;
}

void modified_immediate(MveExecution& x) {
    const bool inverts = x.bits[5] && x.bits(11, 8) != 14;
    const std::uint64_t value = inverts ? ~expand_immediate(x.bits) : expand_immediate(x.bits);
    compute_lanes<std::uint64_t>(x, [&](Lane<std::uint64_t>& lane, unsigned) {
        if (!combines_immediate(x.bits)) {
            return value;
        }
        return inverts ? lane.d & value : lane.d | value;
    });
}

std::string immediate_text(Bits bits) {
    const unsigned mode = bits(11, 8);
    const std::uint64_t value = expand_immediate(bits);
    const unsigned qd = bits(15, 13);
    if (mode == 15) {
        return fmt::format("vmov.f32 q{}, #{:e}", qd, std::bit_cast<float>(static_cast<std::uint32_t>(value)));
    }
    const unsigned bit_count = mode == 14 ? (bits[5] ? 64 : 8) : (mode / 4 == 2 ? 16 : 32);
    const char* const names[2][2] = {{"vmov", "vmvn"}, {"vorr", "vbic"}};
    return fmt::format("{}.i{} q{}, #{:#x}", names[combines_immediate(bits)][bits[5] && mode != 14], bit_count, qd,
                       value >> (64 - bit_count));
}

// clang-format off
EMUCOV_LANE_OPERATION(bit_and, x.n & x.m);
EMUCOV_LANE_OPERATION(bit_clear, x.n & ~x.m);
EMUCOV_LANE_OPERATION(bit_or, x.n | x.m);
EMUCOV_LANE_OPERATION(bit_or_not, x.n | ~x.m);
EMUCOV_LANE_OPERATION(bit_xor, x.n ^ x.m);
EMUCOV_LANE_OPERATION(bit_not, ~x.m);
EMUCOV_LANE_OPERATION(absolute, distance(x.m, T{0}));
EMUCOV_LANE_OPERATION(negate, -Wide<T>{x.m});
EMUCOV_LANE_OPERATION(leading_zeros, std::countl_zero(x.m));
EMUCOV_LANE_OPERATION(leading_signs, std::max(std::countl_zero(x.m), std::countl_one(x.m)) - 1);
EMUCOV_LANE_OPERATION(maximum_absolute, std::max<std::make_unsigned_t<T>>(x.d, absolute(x)));
EMUCOV_LANE_OPERATION(minimum_absolute, std::min<std::make_unsigned_t<T>>(x.d, absolute(x)));
// clang-format on

/// Reverses the low `m` bits of `n`, as an FFT's indices need.
constexpr auto reverse_low_bits = []<typename T>(Lane<T>& x) -> T {
    T result = 0;
    for (int bit = 0; bit < std::min<int>(x.m & 0xff, width<T>); ++bit) {
        result = result << 1 | (x.n >> bit & 1);
    }
    return result;
};

constexpr Special same_sources{.allows = [](Bits bits) { return bits(19, 17) == bits(3, 1); }};
constexpr Special no_count{.allows = [](Bits bits) { return bits(20, 16) == 8 || bits(20, 16) == 16; }};
constexpr Special reversal{.allows = [](Bits bits) { return bits(19, 18) + bits(8, 7) < 3; },
                           .text = [](Bits bits) { return std::to_string(64 >> bits(8, 7)); }};
constexpr Special duplicate{.allows = [](Bits bits) { return !(bits[22] && bits[5]); },
                            .text = [](Bits bits) { return std::to_string(8 << vdup_size(bits)); }};
constexpr Special step{.text = [](Bits bits) { return std::to_string(1 << (bits(7, 7) * 2 + bits(0, 0))); }};
constexpr Special whole_shift{.text = [](Bits bits) { return std::to_string((bits(20, 16) + 31) % 32 + 1); }};
constexpr Special immediate{.allows = [](Bits bits) { return !(bits(11, 8) == 15 && bits[5]); },
                            .describe =
                                [](Bits bits, Instruction& out) {
                                    out.kind =
                                        combines_immediate(bits) ? InstructionClass::Integer : InstructionClass::Move;
                                },
                            .text = immediate_text};

using enum InstructionClass;
using enum Form;
using enum Narrowing;
using Byte = std::int8_t;

// clang-format off
constexpr Encoding rows[] = {
    {"1110 1111 0000 ...0 ...0 0001 0101 ...0", "vand {qd}, {qn}, {qm}", Integer, Vectors, Size::None, bitwise<bit_and>},
    {"1110 1111 0001 ...0 ...0 0001 0101 ...0", "vbic {qd}, {qn}, {qm}", Integer, Vectors, Size::None, bitwise<bit_clear>},
    {"1110 1111 0010 ...0 ...0 0001 0101 ...0", "vmov {qd}, {qm}", Move, Vectors, Size::None, bitwise<bit_or>, &same_sources},
    {"1110 1111 0010 ...0 ...0 0001 0101 ...0", "vorr {qd}, {qn}, {qm}", Integer, Vectors, Size::None, bitwise<bit_or>},
    {"1110 1111 0011 ...0 ...0 0001 0101 ...0", "vorn {qd}, {qn}, {qm}", Integer, Vectors, Size::None, bitwise<bit_or_not>},
    {"1111 1111 0000 ...0 ...0 0001 0101 ...0", "veor {qd}, {qn}, {qm}", Integer, Vectors, Size::None, bitwise<bit_xor>},
    {"1111 1111 1011 0000 ...0 0101 1100 ...0", "vmvn {qd}, {qm}", Integer, Vectors, Size::None, bitwise<bit_not>},
    {"111. 1111 1000 0... ...0 .... 01.1 ....", "{special}", Move, Vectors, Size::None, modified_immediate, &immediate},

    // Two vectors
    {"1110 1111 00.. ...0 ...0 1000 0100 ...0", "vadd.i{size} {qd}, {qn}, {qm}", Integer, Vectors, Size::At20, each<Unsigned, add>},
    {"1111 1111 00.. ...0 ...0 1000 0100 ...0", "vsub.i{size} {qd}, {qn}, {qm}", Integer, Vectors, Size::At20, each<Unsigned, subtract>},
    {"1110 1111 00.. ...0 ...0 1001 0101 ...0", "vmul.i{size} {qd}, {qn}, {qm}", Integer, Vectors, Size::At20, each<Unsigned, multiply>},
    {"111. 1111 00.. ...0 ...0 0000 0100 ...0", "vhadd.{type} {qd}, {qn}, {qm}", Integer, Vectors, Size::At20, each<ByBit, halving_add>},
    {"111. 1111 00.. ...0 ...0 0001 0100 ...0", "vrhadd.{type} {qd}, {qn}, {qm}", Integer, Vectors, Size::At20, each<ByBit, rounding_halving_add>},
    {"111. 1111 00.. ...0 ...0 0010 0100 ...0", "vhsub.{type} {qd}, {qn}, {qm}", Integer, Vectors, Size::At20, each<ByBit, halving_subtract>},
    {"111. 1111 00.. ...0 ...0 0000 0101 ...0", "vqadd.{type} {qd}, {qn}, {qm}", Integer, Vectors, Size::At20, each<ByBit, saturating_add>},
    {"111. 1111 00.. ...0 ...0 0010 0101 ...0", "vqsub.{type} {qd}, {qn}, {qm}", Integer, Vectors, Size::At20, each<ByBit, saturating_subtract>},
    {"111. 1111 00.. ...0 ...0 0110 0100 ...0", "vmax.{type} {qd}, {qn}, {qm}", Integer, Vectors, Size::At20, each<ByBit, maximum>},
    {"111. 1111 00.. ...0 ...0 0110 0101 ...0", "vmin.{type} {qd}, {qn}, {qm}", Integer, Vectors, Size::At20, each<ByBit, minimum>},
    {"111. 1111 00.. ...0 ...0 0111 0100 ...0", "vabd.{type} {qd}, {qn}, {qm}", Integer, Vectors, Size::At20, each<ByBit, absolute_difference>},
    {"1110 1111 00.. ...0 ...0 1011 0100 ...0", "vqdmulh.s{size} {qd}, {qn}, {qm}", Integer, Vectors, Size::At20, each<Signed, doubling_multiply_high<false, 0>>},
    {"1111 1111 00.. ...0 ...0 1011 0100 ...0", "vqrdmulh.s{size} {qd}, {qn}, {qm}", Integer, Vectors, Size::At20, each<Signed, doubling_multiply_high<true, 0>>},
    {"111. 1110 00.. ...1 ...0 1110 0000 ...1", "vmulh.{type} {qd}, {qn}, {qm}", Integer, Vectors, Size::At20, each<ByBit, multiply_high<false>>},
    {"111. 1110 00.. ...1 ...1 1110 0000 ...1", "vrmulh.{type} {qd}, {qn}, {qm}", Integer, Vectors, Size::At20, each<ByBit, multiply_high<true>>},
    {"111. 1110 00.. ...1 .... 1110 0000 ...0", "vmull{top}.{type} {qd}, {qn}, {qm}", Integer, Vectors, Size::At20, widening<ByBit, multiply>},
    {"111. 1110 0011 ...1 .... 1110 0000 ...0", "vmull{top}.p{half} {qd}, {qn}, {qm}", Integer, Vectors, Size::WordIf28, vmull_polynomial},
    {"111. 1110 0011 ...0 .... 1111 0000 ...1", "vqdmull{top}.s{size} {qd}, {qn}, {qm}", Integer, Vectors, Size::WordIf28, widening<Signed, doubling_multiply>},
    {"1110 1110 00.. ...0 .... 1110 0000 ...0", "vqdmladh{x}.s{size} {qd}, {qn}, {qm}", Integer, Vectors, Size::At20, dual_multiply_high},
    {"1111 1110 00.. ...0 .... 1110 0000 ...0", "vqdmlsdh{x}.s{size} {qd}, {qn}, {qm}", Integer, Vectors, Size::At20, dual_multiply_high},
    {"1110 1110 00.. ...0 .... 1110 0000 ...1", "vqrdmladh{x}.s{size} {qd}, {qn}, {qm}", Integer, Vectors, Size::At20, dual_multiply_high},
    {"1111 1110 00.. ...0 .... 1110 0000 ...1", "vqrdmlsdh{x}.s{size} {qd}, {qn}, {qm}", Integer, Vectors, Size::At20, dual_multiply_high},
    {"1110 1110 00.. ...0 ...0 1111 0000 ...0", "vhcadd.s{size} {qd}, {qn}, {qm}, #90", Integer, Vectors, Size::At20, complex_add<halving_add, halving_subtract>},
    {"1110 1110 00.. ...0 ...1 1111 0000 ...0", "vhcadd.s{size} {qd}, {qn}, {qm}, #270", Integer, Vectors, Size::At20, complex_add<halving_add, halving_subtract>},
    {"1111 1110 00.. ...0 ...0 1111 0000 ...0", "vcadd.i{size} {qd}, {qn}, {qm}, #90", Integer, Vectors, Size::At20, complex_add<add, subtract>},
    {"1111 1110 00.. ...0 ...1 1111 0000 ...0", "vcadd.i{size} {qd}, {qn}, {qm}, #270", Integer, Vectors, Size::At20, complex_add<add, subtract>},
    {"1110 1110 0011 ...0 ...0 1111 0000 ...0", "vadc.i32 {qd}, {qn}, {qm}", Integer, Vectors, Size::Word, add_with_carry},
    {"1110 1110 0011 ...0 ...1 1111 0000 ...0", "vadci.i32 {qd}, {qn}, {qm}", Integer, Vectors, Size::Word, add_with_carry},
    {"1111 1110 0011 ...0 ...0 1111 0000 ...0", "vsbc.i32 {qd}, {qn}, {qm}", Integer, Vectors, Size::Word, add_with_carry},
    {"1111 1110 0011 ...0 ...1 1111 0000 ...0", "vsbci.i32 {qd}, {qn}, {qm}", Integer, Vectors, Size::Word, add_with_carry},

    // A vector and a scalar
    {"1110 1110 00.. ...1 ...0 1111 0100 ....", "vadd.i{size} {qd}, {qn}, {r0}", Integer, Scalar, Size::At20, each<Unsigned, add>},
    {"1110 1110 00.. ...1 ...1 1111 0100 ....", "vsub.i{size} {qd}, {qn}, {r0}", Integer, Scalar, Size::At20, each<Unsigned, subtract>},
    {"1110 1110 00.. ...1 ...1 1110 0110 ....", "vmul.i{size} {qd}, {qn}, {r0}", Integer, Scalar, Size::At20, each<Unsigned, multiply>},
    {"1111 1110 00.. ...1 ...1 1110 0110 ....", "vbrsr.{size} {qd}, {qn}, {r0}", Integer, Scalar, Size::At20, each<Unsigned, reverse_low_bits>},
    {"111. 1110 00.. ...0 ...0 1111 0100 ....", "vhadd.{type} {qd}, {qn}, {r0}", Integer, Scalar, Size::At20, each<ByBit, halving_add>},
    {"111. 1110 00.. ...0 ...1 1111 0100 ....", "vhsub.{type} {qd}, {qn}, {r0}", Integer, Scalar, Size::At20, each<ByBit, halving_subtract>},
    {"111. 1110 00.. ...0 ...0 1111 0110 ....", "vqadd.{type} {qd}, {qn}, {r0}", Integer, Scalar, Size::At20, each<ByBit, saturating_add>},
    {"111. 1110 00.. ...0 ...1 1111 0110 ....", "vqsub.{type} {qd}, {qn}, {r0}", Integer, Scalar, Size::At20, each<ByBit, saturating_subtract>},
    {"111. 1110 0011 ...0 .... 1111 0110 ....", "vqdmull{top}.s{size} {qd}, {qn}, {r0}", Integer, Scalar, Size::WordIf28, widening<Signed, doubling_multiply>},
    {"1110 1110 00.. ...1 ...0 1110 0110 ....", "vqdmulh.s{size} {qd}, {qn}, {r0}", Integer, Scalar, Size::At20, each<Signed, doubling_multiply_high<false, 0>>},
    {"1111 1110 00.. ...1 ...0 1110 0110 ....", "vqrdmulh.s{size} {qd}, {qn}, {r0}", Integer, Scalar, Size::At20, each<Signed, doubling_multiply_high<true, 0>>},
    {"111. 1110 00.. ...1 ...0 1110 0100 ....", "vmla.i{size} {qd}, {qn}, {r0}", Integer, Scalar, Size::At20, each<Unsigned, multiply_add>},
    {"111. 1110 00.. ...1 ...1 1110 0100 ....", "vmlas.i{size} {qd}, {qn}, {r0}", Integer, Scalar, Size::At20, each_adding_scalar<Unsigned, multiply_add>},
    {"1110 1110 00.. ...0 ...0 1110 0110 ....", "vqdmlah.s{size} {qd}, {qn}, {r0}", Integer, Scalar, Size::At20, each<Signed, doubling_multiply_high<false, 1>>},
    {"1110 1110 00.. ...0 ...0 1110 0100 ....", "vqrdmlah.s{size} {qd}, {qn}, {r0}", Integer, Scalar, Size::At20, each<Signed, doubling_multiply_high<true, 1>>},
    {"1110 1110 00.. ...0 ...1 1110 0110 ....", "vqdmlash.s{size} {qd}, {qn}, {r0}", Integer, Scalar, Size::At20, each_adding_scalar<Signed, doubling_multiply_high<false, 1>>},
    {"1110 1110 00.. ...0 ...1 1110 0100 ....", "vqrdmlash.s{size} {qd}, {qn}, {r0}", Integer, Scalar, Size::At20, each_adding_scalar<Signed, doubling_multiply_high<true, 1>>},

    // One vector
    {"1111 1111 1011 ..00 ...0 0100 0100 ...0", "vcls.s{size} {qd}, {qm}", Integer, Vectors, Size::At18, each<Unsigned, leading_signs>},
    {"1111 1111 1011 ..00 ...0 0100 1100 ...0", "vclz.i{size} {qd}, {qm}", Integer, Vectors, Size::At18, each<Unsigned, leading_zeros>},
    {"1111 1111 1011 ..00 ...0 000. .100 ...0", "vrev{special}.{size} {qd}, {qm}", Move, Vectors, Size::At18, vrev, &reversal},
    {"1111 1111 1011 ..01 ...0 0011 0100 ...0", "vabs.s{size} {qd}, {qm}", Integer, Vectors, Size::At18, each<Signed, absolute>},
    {"1111 1111 1011 ..01 ...0 0011 1100 ...0", "vneg.s{size} {qd}, {qm}", Integer, Vectors, Size::At18, each<Signed, negate>},
    {"1111 1111 1011 ..00 ...0 0111 0100 ...0", "vqabs.s{size} {qd}, {qm}", Integer, Vectors, Size::At18, each<Signed, saturating_absolute>},
    {"1111 1111 1011 ..00 ...0 0111 1100 ...0", "vqneg.s{size} {qd}, {qm}", Integer, Vectors, Size::At18, each<Signed, saturating_negate>},
    {"1110 1110 0011 ..11 ...0 1110 1000 ...1", "vmaxa.s{size} {qd}, {qm}", Integer, Vectors, Size::At18, each<Signed, maximum_absolute>},
    {"1110 1110 0011 ..11 ...1 1110 1000 ...1", "vmina.s{size} {qd}, {qm}", Integer, Vectors, Size::At18, each<Signed, minimum_absolute>},
    {"1111 1110 0011 ..01 .... 1110 1000 ...1", "vmovn{top}.i{double} {qd}, {qm}", Move, Vectors, Size::Narrow18, move_narrow<Unsigned, Truncate>},
    {"111. 1110 0011 ..11 .... 1110 0000 ...1", "vqmovn{top}.{sign}{double} {qd}, {qm}", Integer, Vectors, Size::Narrow18, move_narrow<ByBit, Saturate>},
    {"1110 1110 0011 ..01 .... 1110 1000 ...1", "vqmovun{top}.s{double} {qd}, {qm}", Integer, Vectors, Size::Narrow18, move_narrow<Signed, SaturateToUnsigned>},

    // From general registers
    {"1110 1110 1.10 ...0 .... 1011 00.1 0000", "vdup.{special} {qn}, {r12}", Move, Vectors, Size::None, vdup, &duplicate},
    {"1110 1110 00.. ...1 ...0 1111 .110 111.", "vidup.u{size} {qd}, {even17}, #{special}", Integer, Vectors, Size::At20, sequence, &step},
    {"1110 1110 00.. ...1 ...1 1111 .110 111.", "vddup.u{size} {qd}, {even17}, #{special}", Integer, Vectors, Size::At20, sequence, &step},
    {"1110 1110 00.. ...1 ...0 1111 .110 ....", "viwdup.u{size} {qd}, {even17}, {odd1}, #{special}", Integer, Vectors, Size::At20, sequence, &step},
    {"1110 1110 00.. ...1 ...1 1111 .110 ....", "vdwdup.u{size} {qd}, {even17}, {odd1}, #{special}", Integer, Vectors, Size::At20, sequence, &step},

    // Shifts
    {"111. 1111 00.. ...0 ...0 0100 0100 ...0", "vshl.{type} {qd}, {qm}, {qn}", Integer, ShiftByVector, Size::At20, each<ByBit, shift<Byte, false>>},
    {"111. 1111 00.. ...0 ...0 0101 0100 ...0", "vrshl.{type} {qd}, {qm}, {qn}", Integer, ShiftByVector, Size::At20, each<ByBit, shift<Byte, true>>},
    {"111. 1111 00.. ...0 ...0 0100 0101 ...0", "vqshl.{type} {qd}, {qm}, {qn}", Integer, ShiftByVector, Size::At20, each<ByBit, saturating_shift<Byte, false>>},
    {"111. 1111 00.. ...0 ...0 0101 0101 ...0", "vqrshl.{type} {qd}, {qm}, {qn}", Integer, ShiftByVector, Size::At20, each<ByBit, saturating_shift<Byte, true>>},
    {"111. 1110 0011 ..01 ...1 1110 0110 ....", "vshl.{type} {qd}, {r0}", Integer, ShiftByScalar, Size::At18, each<ByBit, shift<Byte, false>>},
    {"111. 1110 0011 ..11 ...1 1110 0110 ....", "vrshl.{type} {qd}, {r0}", Integer, ShiftByScalar, Size::At18, each<ByBit, shift<Byte, true>>},
    {"111. 1110 0011 ..01 ...1 1110 1110 ....", "vqshl.{type} {qd}, {r0}", Integer, ShiftByScalar, Size::At18, each<ByBit, saturating_shift<Byte, false>>},
    {"111. 1110 0011 ..11 ...1 1110 1110 ....", "vqrshl.{type} {qd}, {r0}", Integer, ShiftByScalar, Size::At18, each<ByBit, saturating_shift<Byte, true>>},
    {"1110 1111 10.. .... ...0 0101 0101 ...0", "vshl.i{size} {qd}, {qm}, #{left}", Integer, ShiftLeft, Size::Shift, each<ByBit, shift<Byte, false>>},
    {"111. 1111 10.. .... ...0 0111 0101 ...0", "vqshl.{type} {qd}, {qm}, #{left}", Integer, ShiftLeft, Size::Shift, each<ByBit, saturating_shift<Byte, false>>},
    {"1111 1111 10.. .... ...0 0110 0101 ...0", "vqshlu.s{size} {qd}, {qm}, #{left}", Integer, ShiftLeft, Size::Shift, each<Signed, saturating_shift_to_unsigned>},
    {"111. 1111 10.. .... ...0 0000 0101 ...0", "vshr.{type} {qd}, {qm}, #{right}", Integer, ShiftRight, Size::Shift, each<ByBit, shift<Byte, false>>},
    {"111. 1111 10.. .... ...0 0010 0101 ...0", "vrshr.{type} {qd}, {qm}, #{right}", Integer, ShiftRight, Size::Shift, each<ByBit, shift<Byte, true>>},
    {"1111 1111 10.. .... ...0 0101 0101 ...0", "vsli.{size} {qd}, {qm}, #{left}", Integer, ShiftLeft, Size::Shift, each<Unsigned, shift_and_insert>},
    {"1111 1111 10.. .... ...0 0100 0101 ...0", "vsri.{size} {qd}, {qm}, #{right}", Integer, ShiftRight, Size::Shift, each<Unsigned, shift_and_insert>},
    {"111. 1110 101. .... .... 1111 0100 ...0", "vmovl{top}.{type} {qd}, {qm}", Move, Vectors, Size::NarrowShift, vshll, &no_count},
    {"111. 1110 101. .... .... 1111 0100 ...0", "vshll{top}.{type} {qd}, {qm}, #{left}", Integer, Vectors, Size::NarrowShift, vshll},
    {"111. 1110 0011 ..01 .... 1110 0000 ...1", "vshll{top}.{type} {qd}, {qm}, #{size}", Integer, Vectors, Size::Narrow18, vshll_by_width},
    {"1110 1110 100. .... .... 1111 1100 ...1", "vshrn{top}.i{double} {qd}, {qm}, #{right}", Integer, Vectors, Size::NarrowShift, shift_narrow<Unsigned, Truncate, 28>},
    {"1111 1110 100. .... .... 1111 1100 ...1", "vrshrn{top}.i{double} {qd}, {qm}, #{right}", Integer, Vectors, Size::NarrowShift, shift_narrow<Unsigned, Truncate, 28>},
    {"111. 1110 100. .... .... 1111 0100 ...0", "vqshrn{top}.{sign}{double} {qd}, {qm}, #{right}", Integer, Vectors, Size::NarrowShift, shift_narrow<ByBit, Saturate, 0>},
    {"111. 1110 100. .... .... 1111 0100 ...1", "vqrshrn{top}.{sign}{double} {qd}, {qm}, #{right}", Integer, Vectors, Size::NarrowShift, shift_narrow<ByBit, Saturate, 0>},
    {"1110 1110 100. .... .... 1111 1100 ...0", "vqshrun{top}.s{double} {qd}, {qm}, #{right}", Integer, Vectors, Size::NarrowShift, shift_narrow<Signed, SaturateToUnsigned, 28>},
    {"1111 1110 100. .... .... 1111 1100 ...0", "vqrshrun{top}.s{double} {qd}, {qm}, #{right}", Integer, Vectors, Size::NarrowShift, shift_narrow<Signed, SaturateToUnsigned, 28>},
    {"1110 1110 101. .... ...0 1111 1100 ....", "vshlc {qd}, {r0}, #{special}", Integer, Scalar, Size::Word, vshlc, &whole_shift},
};
// clang-format on

} // namespace

constinit const std::span<const Encoding> integer_encodings = rows;

std::uint64_t expand_immediate(Bits bits) {
    const Bits byte(bits(28, 28) << 7 | bits(18, 16) << 4 | bits(3, 0));
    const std::uint64_t value = byte.value();
    const unsigned mode = bits(11, 8);
    constexpr std::uint64_t each_word = 0x0000000100000001;
    constexpr std::uint64_t each_halfword = 0x0001000100010001;
    constexpr std::uint64_t each_byte = 0x0101010101010101;
    if (mode < 12) {
        return (value << 8 * (mode / 2 % 4)) * (mode < 8 ? each_word : each_halfword);
    }
    if (mode < 14) { // Ones are shifted in.
        return (((value + 1) << 8 * (mode - 11)) - 1) * each_word;
    }
    if (mode == 15) { // A single-precision number.
        return (byte(7, 7) << 31 | (byte[6] ? 0x1fU : 0x20U) << 25 | byte(5, 0) << 19) * each_word;
    }
    if (!bits[5]) {
        return value * each_byte;
    }
    std::uint64_t bytes = 0;
    for (unsigned index = 0; index < 8; ++index) {
        bytes |= byte[index] ? std::uint64_t{0xff} << 8 * index : 0;
    }
    return bytes;
}

} // namespace emucov::arm::v81m
