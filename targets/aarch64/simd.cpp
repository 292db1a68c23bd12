// The common Advanced SIMD instructions of AArch64 as whole-vector operations. The groups and their fields are those of
// "Data Processing -- Scalar Floating-Point and Advanced SIMD" in chapter C4 of the Arm Architecture Reference Manual.
// Any encoding that is not matched exactly, whether it is rare or unallocated, is left to Unicorn.

#include "targets/aarch64/simd.hpp"

#include "targets/aarch64/state.hpp"
#include "targets/arm/neon.hpp"
#include "targets/bits.hpp"

#include <bit>

namespace emucov::aarch64 {
namespace {

using arm::Neon;
using Vector = Neon::Vector;
using Result = Neon::Result;
using enum Neon::Same;

class Describer {
public:
    Describer(VectorBuilder& builder, Bits bits)
        : build_(builder), bits_(bits), q_(bits[30]), u_(bits[29]), size_(q_ ? 16 : 8), lane_(1U << bits(23, 22)) {}

    bool describe() {
        const Result result = compute();
        if (result) {
            const unsigned destination = offset_of(bits_(4, 0));
            build_.set(destination, size_, *result);
            if (size_ == 8) {
                build_.set(destination + 8, 8, build_.constant(0, 0));
            }
        }
        return result.has_value();
    }

private:
    static unsigned offset_of(unsigned number) { return offsetof(State, vectors.z) + number * longest_vector; }
    Vector d(unsigned size = 0) { return build_.get(offset_of(bits_(4, 0)), size != 0 ? size : size_); }
    Vector n(unsigned size = 0) { return build_.get(offset_of(bits_(9, 5)), size != 0 ? size : size_); }
    Vector m() { return build_.get(offset_of(bits_(20, 16)), size_); }
    [[nodiscard]] Neon neon() const { return {build_, lane_, size_, !u_}; }
    /// No instruction here has a single lane of 8 bytes.
    [[nodiscard]] bool has_several_lanes() const { return lane_ < size_; }

    Result compute() {
        if (bits_.matches(0x9f200400, 0x0e200400)) {
            return bits_(15, 14) == 3 ? three_same_float() : three_same();
        }
        if (bits_.matches(0x9f200c00, 0x0e200000)) {
            return lane_ < 8 ? three_different() : std::nullopt;
        }
        if (bits_.matches(0x9f3e0c00, 0x0e200800)) {
            return has_several_lanes() ? two_register() : std::nullopt;
        }
        if (bits_.matches(0x9f800400, 0x0f000400) && bits_(22, 19) != 0) {
            return shift_by_immediate();
        }
        if (bits_.matches(0x9f000400, 0x0f000000)) {
            return by_element();
        }
        if (bits_.matches(0xbf208c00, 0x0e000800) && has_several_lanes()) {
            return permute();
        }
        if (bits_.matches(0xbfe08400, 0x2e000000) && bits_(14, 11) < size_) {
            return neon().extract(n(), m(), bits_(14, 11));
        }
        if ((bits_.matches(0xbfe0fc00, 0x0e000400) || bits_.matches(0xffe08400, 0x6e000400)) && bits_(19, 16) != 0) {
            return copy_element();
        }
        return std::nullopt;
    }

    Result three_same() {
        const unsigned opcode = bits_(15, 11);
        if (opcode == 0b00011) {
            return neon().logical(4 * u_ + bits_(23, 22), d(), n(), m());
        }
        const auto same = [&](Neon::Same op) {
            return has_several_lanes() ? neon().same(op, d(), n(), m()) : std::nullopt;
        };
        const auto pairwise = [&](Neon::Same op) {
            return has_several_lanes() ? neon().pairwise(op, n(), m()) : std::nullopt;
        };
        switch (opcode) {
        case 0b00110:
            return same(Greater);
        case 0b00111:
            return same(GreaterOrEqual);
        case 0b01100:
            return same(Max);
        case 0b01101:
            return same(Min);
        case 0b01110:
            return same(Abd);
        case 0b10000:
            return same(u_ ? Sub : Add);
        case 0b10001:
            return same(u_ ? Equal : Test);
        case 0b10010:
            return same(u_ ? Mls : Mla);
        case 0b10011:
            return u_ ? std::nullopt : same(Mul);
        case 0b10100:
            return pairwise(Max);
        case 0b10101:
            return pairwise(Min);
        case 0b10111:
            return u_ ? std::nullopt : pairwise(Add);
        default:
            return std::nullopt;
        }
    }

    Vector floating(FloatOp op, std::array<Vector, 3> inputs) {
        return build_.floating(op, lane_, size_, offsetof(State, fp_status), inputs);
    }

    Result three_same_float() {
        lane_ = bits_[22] ? 8 : 4;
        if (!has_several_lanes()) {
            return std::nullopt;
        }
        switch (u_ << 4 | bits_[23] << 3 | bits_(13, 11)) {
        case 0b0'0'001:
            return floating(FloatOp::MulAdd, {n(), m(), d()});
        case 0b0'1'001:
            return floating(FloatOp::MulAdd, {neon().flip_sign(n()), m(), d()});
        case 0b0'0'010:
            return floating(FloatOp::Add, {n(), m()});
        case 0b0'1'010:
            return floating(FloatOp::Sub, {n(), m()});
        case 0b1'0'010:
            return floating(FloatOp::Add, {neon().unzip(0, n(), m()), neon().unzip(1, n(), m())});
        case 0b1'0'011:
            return floating(FloatOp::Mul, {n(), m()});
        case 0b1'0'111:
            return floating(FloatOp::Div, {n(), m()});
        default:
            return std::nullopt;
        }
    }

    /// The long and wide instructions. Their "2" forms, which have Q set, read the high halves of narrow inputs.
    Result three_different() {
        Neon narrow = neon();
        const Vector left = bits_(15, 14) == 0 && bits_[12] ? n(16) : narrow.widen(n(), q_);
        const Vector right = narrow.widen(m(), q_);
        size_ = 16;
        return narrow.long_operation(bits_(15, 12), d(), left, right);
    }

    /// The "2" form of a narrowing instruction writes the high half of its destination and keeps the low half.
    Vector place_narrowed(Vector wide) {
        const Vector narrowed = neon().narrow(wide);
        return q_ ? Neon(build_, 8, 16, false).zip(0, d(8), narrowed) : narrowed;
    }

    Result two_register() {
        Neon signed_lanes(build_, lane_, size_, true);
        const Vector zero = build_.constant(0, 0);
        switch (bits_(16, 12)) {
        case 0b00000:
            return lane_ < (u_ ? 4 : 8) ? Result(neon().reverse(n(), u_ ? 4 : 8)) : std::nullopt;
        case 0b00101:
            return u_ && lane_ == 1 ? Result(neon().invert(n())) : std::nullopt;
        case 0b01000:
            return signed_lanes.same(u_ ? GreaterOrEqual : Greater, 0, n(), zero);
        case 0b01001:
            return signed_lanes.same(u_ ? GreaterOrEqual : Equal, 0, zero, n());
        case 0b01010:
            return u_ ? std::nullopt : signed_lanes.same(Greater, 0, zero, n());
        case 0b01011:
            return u_ ? neon().same(Sub, 0, zero, n()) : neon().absolute(n());
        case 0b01111:
            return lane_ >= 4 ? Result(u_ ? neon().flip_sign(n()) : neon().clear_sign(n())) : std::nullopt;
        case 0b10010:
            return !u_ && lane_ < 8 ? Result(place_narrowed(n(16))) : std::nullopt;
        default:
            return std::nullopt;
        }
    }

    Result shift_by_immediate() {
        lane_ = std::bit_floor(bits_(22, 19));
        const unsigned left = bits_(22, 16) - 8 * lane_;
        const unsigned right = 8 * lane_ - left;
        if (!has_several_lanes()) {
            return std::nullopt;
        }
        switch (bits_(15, 11)) {
        case 0b00000:
            return neon().shift_right(n(), right);
        case 0b00010: {
            const Result shifted = neon().shift_right(n(), right);
            return shifted ? neon().same(Add, 0, d(), *shifted) : std::nullopt;
        }
        case 0b01010:
            return u_ ? std::nullopt : Result(neon().shift_left(n(), left));
        case 0b10000:
            if (u_ || lane_ == 8) {
                return std::nullopt;
            }
            return place_narrowed(*Neon(build_, 2 * lane_, 16, false).shift_right(n(16), right));
        case 0b10100: {
            if (lane_ == 8) {
                return std::nullopt;
            }
            const Vector result = neon().wide().shift_left(neon().widen(n(), q_), left);
            size_ = 16;
            return result;
        }
        default:
            return std::nullopt;
        }
    }

    Result by_element() {
        if (lane_ == 1 || !has_several_lanes() || (lane_ == 8 && bits_[21])) {
            return std::nullopt;
        }
        const unsigned index = (bits_[11] << 2 | bits_(21, 20)) / (lane_ / 2);
        const Vector source = build_.get(offset_of(lane_ == 2 ? bits_(19, 16) : bits_(20, 16)), 16);
        const Vector element = neon().duplicate(source, index);
        const auto multiply_long = [&](Neon::Same op) -> Result {
            if (lane_ == 8) {
                return std::nullopt;
            }
            const Vector left = neon().widen(n(), q_);
            size_ = 16;
            return neon().multiply_long(op, d(), left, neon().widen(element));
        };
        const auto fused = [&](Vector left) {
            return lane_ >= 4 ? Result(floating(FloatOp::MulAdd, {left, element, d()})) : std::nullopt;
        };
        switch (u_ << 4 | bits_(15, 12)) {
        case 0b0'0001:
            return fused(n());
        case 0b0'0101:
            return fused(neon().flip_sign(n()));
        case 0b0'1001:
            return lane_ >= 4 ? Result(floating(FloatOp::Mul, {n(), element})) : std::nullopt;
        case 0b0'1000:
            return neon().same(Mul, 0, n(), element);
        case 0b1'0000:
            return neon().same(Mla, d(), n(), element);
        case 0b1'0100:
            return neon().same(Mls, d(), n(), element);
        case 0b0'0010:
        case 0b1'0010:
            return multiply_long(Mla);
        case 0b0'0110:
        case 0b1'0110:
            return multiply_long(Mls);
        case 0b0'1010:
        case 0b1'1010:
            return multiply_long(Mul);
        default:
            return std::nullopt;
        }
    }

    Result permute() {
        switch (bits_(13, 12)) {
        case 1:
            return neon().unzip(bits_[14], n(), m());
        case 2:
            return neon().transpose(bits_[14], n(), m());
        case 3:
            return neon().zip(bits_[14], n(), m());
        default:
            return std::nullopt;
        }
    }

    /// `dup` and `ins` from an element. The lowest set bit of `imm5` gives the size, and the bits above it the index.
    Result copy_element() {
        lane_ = 1U << std::countr_zero(bits_(20, 16));
        const unsigned index = bits_(20, 16) / (2 * lane_);
        if (!u_) {
            return has_several_lanes() ? Result(neon().duplicate(n(index == 0 && lane_ == 8 ? 8 : 16), index))
                                       : std::nullopt;
        }
        const unsigned source = (16 + bits_(14, 11)) / lane_;
        return neon().gather(d(), n(), [=](unsigned lane) { return lane == index ? source : lane; });
    }

    VectorBuilder& build_;
    Bits bits_;
    bool q_;
    bool u_;
    unsigned size_; ///< Of the result, in bytes.
    unsigned lane_;
};

} // namespace

bool describe_simd(VectorBuilder& builder, std::uint32_t instruction, std::uint32_t tb_flags) {
    // The instruction must not trap (FPEXC_EL), have a longer SVE register to clear (ZCR_LEN), or be checked as the
    // target of a branch (BTYPE).
    constexpr std::uint32_t complications = 3U << 22 | 0xfU << 4 | 3U << 10;
    const Bits bits(instruction);
    return bits.matches(0x9e000000, 0x0e000000) && (tb_flags & complications) == 0 &&
           Describer(builder, bits).describe();
}

} // namespace emucov::aarch64
