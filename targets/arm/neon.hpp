#pragma once

// The operations that Advanced SIMD (NEON) has on both AArch32 and AArch64, in terms of a VectorBuilder. See "Advanced
// SIMD" in the Arm Architecture Reference Manual. A method that returns nothing cannot build that case, which is then
// left to Unicorn.

#include "targets/vector_builder.hpp"

#include <optional>

namespace emucov::arm {

class Neon {
public:
    using Vector = VectorBuilder::Vector;
    using Result = std::optional<Vector>;

    /// The integer operations whose inputs and result have lanes of the same size.
    enum class Same : std::uint8_t { Add, Sub, Mul, Mla, Mls, Max, Min, Abd, Greater, GreaterOrEqual, Equal, Test };

    /// `size` is that of the instruction's vectors: 8 or 16 bytes.
    Neon(VectorBuilder& builder, unsigned lane, unsigned size, bool is_signed)
        : build_(builder), lane_(lane), size_(size), is_signed_(is_signed) {}

    /// The same, for lanes of twice the size in a whole vector.
    [[nodiscard]] Neon wide() const { return {build_, 2 * lane_, 16, is_signed_}; }

    /// `d` is the old value of the destination.
    Result same(Same op, Vector d, Vector n, Vector m);
    /// Applies the operation to adjacent pairs of lanes, first those of `n` and then those of `m`.
    Result pairwise(Same op, Vector n, Vector m) { return same(op, n, unzip(0, n, m), unzip(1, n, m)); }
    /// From 0 to 7: and, bic, orr, orn, eor, bsl, bit and bif.
    Vector logical(unsigned op, Vector d, Vector n, Vector m);
    /// Mul, Mla or Mls of inputs that `widen` has extended already.
    Result multiply_long(Same op, Vector d, Vector n, Vector m);
    /// A long or wide instruction, on inputs that have been widened already. Both instruction sets number `op` alike.
    Result long_operation(unsigned op, Vector d, Vector n, Vector m);
    Result shift_right(Vector input, unsigned count);
    Vector shift_left(Vector input, unsigned count);

    /// Extends the lanes of the low or the high 8 bytes.
    Vector widen(Vector input, bool high_half = false);
    /// Truncates lanes of twice the size, and leaves them in the low 8 bytes.
    Vector narrow(Vector input);
    Vector duplicate(Vector input, unsigned index);
    /// Reverses the lanes within each group of `container` bytes.
    Vector reverse(Vector input, unsigned container);
    /// Takes the bytes of `n` from `first_byte` on, followed by the first ones of `m`.
    Vector extract(Vector n, Vector m, unsigned first_byte);
    // Each of these has two results, and `part` chooses one.
    Vector zip(unsigned part, Vector n, Vector m);
    Vector unzip(unsigned part, Vector n, Vector m);
    Vector transpose(unsigned part, Vector n, Vector m);

    /// A constant with this value in every lane.
    Vector splat(std::uint64_t value);
    Vector invert(Vector input) { return apply(Op::Xor, input, splat(~std::uint64_t{0})); }
    Vector absolute(Vector input);
    Vector flip_sign(Vector input) { return apply(Op::Xor, input, splat(sign_bit())); }
    Vector clear_sign(Vector input) { return apply(Op::And, input, splat(~sign_bit())); }

    /// Builds a vector whose lane `i` is lane `source(i)` of the concatenation of `n` and `m`.
    Vector gather(Vector n, Vector m, const auto& source) {
        VectorBuilder::Indices indices;
        indices.fill(VectorBuilder::zero_byte);
        for (unsigned index = 0; index < size_; ++index) {
            const unsigned from = source(index / lane_) * lane_ + index % lane_;
            indices[index] = from < size_ ? from : from - size_ + 16;
        }
        return build_.permute(n, m, indices);
    }

private:
    using Op = VectorBuilder::IntegerOp;

    Vector apply(Op op, Vector left, Vector right) { return build_.integer(op, lane_, left, right); }
    Vector greater(Vector left, Vector right);
    Result accumulate(Same op, Vector d, Vector product);
    [[nodiscard]] unsigned lanes() const { return size_ / lane_; }
    [[nodiscard]] std::uint64_t sign_bit() const { return std::uint64_t{1} << (8 * lane_ - 1); }

    VectorBuilder& build_;
    unsigned lane_;
    unsigned size_;
    bool is_signed_;
};

} // namespace emucov::arm
