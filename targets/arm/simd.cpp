// The common NEON instructions of AArch32 as whole-vector operations. The groups and their fields are those of
// "Advanced SIMD data-processing instructions" in chapter A7 of the Armv7-A Architecture Reference Manual. Any encoding
// that is not matched exactly, whether it is rare or undefined, is left to Unicorn.

#include "targets/arm/simd.hpp"

#include "targets/arm/neon.hpp"
#include "targets/arm/state.hpp"
#include "targets/bits.hpp"

#include <bit>

namespace emucov::arm {
namespace {

using Vector = Neon::Vector;
using Result = Neon::Result;
using enum Neon::Same;

class Describer {
public:
    Describer(VectorBuilder& builder, Bits bits)
        : build_(builder), bits_(bits), u_(bits[24]), size_(bits[6] ? 16 : 8), lane_(1U << bits(21, 20)),
          d_(bits[22] << 4 | bits(15, 12)), n_(bits[7] << 4 | bits(19, 16)), m_(bits[5] << 4 | bits(3, 0)) {}

    bool describe() {
        const Result result = compute();
        if (!result || undefined_ || (size_ == 16 && d_ % 2 != 0)) {
            return false;
        }
        if (second_result_) {
            build_.set(offset_of(m_), size_, *second_result_);
        }
        build_.set(offset_of(d_), size_, *result);
        return true;
    }

private:
    static unsigned offset_of(unsigned number) { return offsetof(State, vectors) + 8 * number; }
    /// A Q register is named by the number of its first D register, which must be even.
    Vector get(unsigned number, unsigned size) {
        undefined_ = undefined_ || (size == 16 && number % 2 != 0);
        return build_.get(offset_of(number), size);
    }
    Vector d() { return get(d_, size_); }
    Vector n() { return get(n_, size_); }
    Vector m() { return get(m_, size_); }
    [[nodiscard]] Neon neon() const { return {build_, lane_, size_, !u_}; }
    /// Only addition and subtraction take lanes of 8 bytes.
    Result same(Neon::Same op, Vector right) {
        return lane_ < 8 || op == Add || op == Sub ? neon().same(op, d(), n(), right) : std::nullopt;
    }

    Result compute() {
        if (!bits_[23]) {
            return three_same();
        }
        if (bits_[4]) {
            return bits_[7] || bits_(21, 19) != 0 ? shift_by_immediate() : std::nullopt;
        }
        if (lane_ < 8) {
            return bits_[6] ? by_scalar() : three_different();
        }
        if (!u_) {
            return bits_(11, 8) < size_ ? Result(neon().extract(n(), m(), bits_(11, 8))) : std::nullopt;
        }
        if (bits_(11, 7) == 0b11000 && bits_(18, 16) != 0) {
            lane_ = 1U << std::countr_zero(bits_(19, 16));
            return neon().duplicate(get(m_, 8), bits_(19, 16) / (2 * lane_));
        }
        lane_ = 1U << bits_(19, 18);
        return !bits_[11] && lane_ < 8 ? two_register() : std::nullopt;
    }

    /// NEON always rounds to nearest and flushes denormals, so it has a float_status of its own.
    Vector floating(FloatOp op, Vector left, Vector right) {
        return build_.floating(op, 4, size_, offsetof(State, standard_fp_status), {left, right});
    }
    /// `vmla` and `vmls` round their product.
    Vector accumulate(bool subtracts, Vector product) {
        return subtracts ? floating(FloatOp::Sub, d(), product) : floating(FloatOp::Add, product, d());
    }

    Result three_same() {
        const bool second = bits_[4];
        const bool can_pair = size_ == 8 && lane_ < 8;
        switch (bits_(11, 8)) {
        case 0b0001:
            return second ? Result(neon().logical(4 * u_ + bits_(21, 20), d(), n(), m())) : std::nullopt;
        case 0b0011:
            return same(second ? GreaterOrEqual : Greater, m());
        case 0b0110:
            return same(second ? Min : Max, m());
        case 0b0111:
            return second ? std::nullopt : same(Abd, m());
        case 0b1000:
            return same(second ? (u_ ? Equal : Test) : (u_ ? Sub : Add), m());
        case 0b1001:
            return second && u_ ? std::nullopt : same(second ? Mul : (u_ ? Mls : Mla), m());
        case 0b1010:
            return can_pair ? neon().pairwise(second ? Min : Max, n(), m()) : std::nullopt;
        case 0b1011:
            return can_pair && second && !u_ ? neon().pairwise(Add, n(), m()) : std::nullopt;
        case 0b1101:
            if (bits_[20] || (u_ && (!second || bits_[21]))) {
                return std::nullopt;
            }
            if (!second) {
                return floating(bits_[21] ? FloatOp::Sub : FloatOp::Add, n(), m());
            }
            return u_ ? floating(FloatOp::Mul, n(), m()) : accumulate(bits_[21], floating(FloatOp::Mul, n(), m()));
        default:
            return std::nullopt;
        }
    }

    /// The long and wide instructions, whose second input has been widened. `op` is numbered as for two vectors.
    Result long_operation(unsigned op, Vector right) {
        Neon narrow = neon();
        const Vector left = op == 0b0001 || op == 0b0011 ? get(n_, 16) : narrow.widen(get(n_, 8));
        size_ = 16;
        return narrow.long_operation(op, d(), left, right);
    }

    Result three_different() { return long_operation(bits_(11, 8), neon().widen(m())); }

    Result by_scalar() {
        const unsigned op = bits_(11, 10);
        if (lane_ == 1 || op == 3) {
            return std::nullopt;
        }
        const unsigned registers = 4 * lane_;
        const Vector scalar = neon().duplicate(get(m_ % registers, 8), m_ / registers);
        size_ = u_ ? 16 : 8;
        switch (bits_(9, 8)) {
        case 0:
            return same(op == 2 ? Mul : (op == 0 ? Mla : Mls), scalar);
        case 1: {
            if (lane_ != 4) {
                return std::nullopt;
            }
            const Vector product = floating(FloatOp::Mul, scalar, n());
            return op == 2 ? product : accumulate(op == 1, product);
        }
        case 2:
            return long_operation(0b1000 + 2 * op, neon().widen(scalar));
        default:
            return std::nullopt;
        }
    }

    Result shift_by_immediate() {
        const unsigned immediate = bits_[7] << 6 | bits_(21, 16);
        lane_ = std::bit_floor(immediate) / 8;
        const unsigned left = immediate - 8 * lane_;
        const unsigned right = 8 * lane_ - left;
        const bool can_change_size = size_ == 8 && lane_ < 8;
        switch (bits_(11, 8)) {
        case 0b0000:
            return neon().shift_right(m(), right);
        case 0b0001: {
            const Result shifted = neon().shift_right(m(), right);
            return shifted ? neon().same(Add, 0, d(), *shifted) : std::nullopt;
        }
        case 0b0101:
            return u_ ? std::nullopt : Result(neon().shift_left(m(), left));
        case 0b1000:
            if (u_ || !can_change_size) {
                return std::nullopt;
            }
            return neon().narrow(*Neon(build_, 2 * lane_, 16, false).shift_right(get(m_, 16), right));
        case 0b1010:
            if (!can_change_size) {
                return std::nullopt;
            }
            size_ = 16;
            return neon().wide().shift_left(neon().widen(get(m_, 8)), left);
        default:
            return std::nullopt;
        }
    }

    /// For the instructions that exchange lanes between their two registers.
    Result exchange(Vector (Neon::*rearrange)(unsigned, Vector, Vector)) {
        if (d_ == m_ || (size_ == 8 && lane_ == 4 && rearrange != &Neon::transpose)) {
            return std::nullopt;
        }
        second_result_ = (neon().*rearrange)(1, d(), m());
        return (neon().*rearrange)(0, d(), m());
    }

    Result two_register() {
        switch (bits_(17, 16) << 4 | bits_(10, 7)) {
        case 0b00'0000:
            return neon().reverse(m(), 8);
        case 0b00'0001:
            return lane_ < 4 ? Result(neon().reverse(m(), 4)) : std::nullopt;
        case 0b00'1011:
            return lane_ == 1 ? Result(neon().invert(m())) : std::nullopt;
        case 0b01'0110:
            return neon().absolute(m());
        case 0b01'0111:
            return neon().same(Sub, 0, neon().splat(0), m());
        case 0b10'0001:
            return exchange(&Neon::transpose);
        case 0b10'0010:
            return exchange(&Neon::unzip);
        case 0b10'0011:
            return exchange(&Neon::zip);
        case 0b10'0100:
            return size_ == 8 ? Result(neon().narrow(get(m_, 16))) : std::nullopt;
        default:
            return std::nullopt;
        }
    }

    VectorBuilder& build_;
    Bits bits_;
    bool u_;
    unsigned size_; ///< Of the result, in bytes.
    unsigned lane_;
    unsigned d_; ///< The numbers of D registers.
    unsigned n_;
    unsigned m_;
    Result second_result_; ///< For register `m`.
    bool undefined_ = false;
};

} // namespace

bool describe_simd(VectorBuilder& builder, std::uint32_t instruction, std::uint32_t tb_flags) {
    constexpr std::uint32_t thumb = 1U << 8;
    constexpr std::uint32_t vfpen = 1U << 14;
    constexpr std::uint32_t fpexc_el = 3U << 22;
    if ((tb_flags & (vfpen | fpexc_el)) != vfpen) {
        return false;
    }
    if ((tb_flags & thumb) == 0) {
        return Bits(instruction).matches(0xfe000000, 0xf2000000) && Describer(builder, Bits(instruction)).describe();
    }
    // The T32 encoding differs only in its top byte, where U is bit 28.
    const Bits bits(std::rotl(instruction, 16));
    return bits.matches(0xef000000, 0xef000000) && Describer(builder, Bits(bits[28] << 24 | bits(23, 0))).describe();
}

} // namespace emucov::arm
