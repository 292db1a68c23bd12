#pragma once

// Unicorn translates most SIMD instructions one lane at a time, often with a helper call for each lane. A driver can
// instead describe an instruction in operations on whole 16-byte vectors, which the code generator maps to the host's
// vector instructions. This only saves time: the reference recorder never uses it, and the tests compare the two.

#include <array>
#include <cstdint>

namespace emucov {

/// An operation of IEEE 754, with the guest's rounding mode, NaNs and exception flags.
enum class FloatOp : std::uint8_t {
    Add,
    Sub,
    Mul,
    Div,
    MulAdd, ///< Fused: the first input times the second, plus the third.
    // The rest are for scalars only.
    Sqrt,
    Min,
    Max,
    Widen,
    Narrow,
    FromInteger,
    ToInteger,
    Compare, ///< Gives ARM's flags N, Z, C and V in bits 31 to 28.
};

/// This base class builds nothing, and so serves to ask whether an instruction can be described at all. `lane` is the
/// size of a lane in bytes throughout.
class VectorBuilder {
public:
    using Vector = std::uint32_t;
    /// For each byte of a result: its index in two concatenated vectors, or `zero_byte`.
    using Indices = std::array<std::uint8_t, 16>;
    static constexpr std::uint8_t zero_byte = 0x80;

    /// Unless a comment says otherwise, lanes may have any size.
    enum class IntegerOp : std::uint8_t {
        And,
        AndNot, ///< The complement of the first input, and the second.
        Or,
        Xor,
        Add,
        Sub,
        Mul,   ///< Lanes of 2 or 4 bytes.
        Equal, ///< Like the next, it gives all ones where it holds.
        GreaterSigned,
        MinSigned, ///< These four take lanes of up to 4 bytes.
        MaxSigned,
        MinUnsigned,
        MaxUnsigned,
        MulLongSigned, ///< These two multiply the low halves of 8-byte lanes.
        MulLongUnsigned,
    };
    /// For lanes of 2 bytes or more. `RightSigned` is not for lanes of 8. A count may equal the lane's width.
    enum class ShiftOp : std::uint8_t { Left, Right, RightSigned };

    virtual ~VectorBuilder() = default;

    /// Reads 4, 8 or 16 bytes at an offset in the CPU's state. The rest of the vector is undefined.
    virtual Vector get(unsigned /*offset*/, unsigned /*size*/) { return 0; }
    virtual void set(unsigned /*offset*/, unsigned /*size*/, Vector /*value*/) {}
    virtual Vector constant(std::uint64_t /*low*/, std::uint64_t /*high*/) { return 0; }
    virtual Vector integer(IntegerOp /*op*/, unsigned /*lane*/, Vector /*left*/, Vector /*right*/) { return 0; }
    virtual Vector shift(ShiftOp /*op*/, unsigned /*lane*/, Vector /*input*/, unsigned /*count*/) { return 0; }
    /// Extends each lane in the low half of the input to twice its size.
    virtual Vector extend(bool /*is_signed*/, unsigned /*lane*/, Vector /*input*/) { return 0; }
    virtual Vector permute(Vector /*first*/, Vector /*second*/, const Indices& /*indices*/) { return 0; }
    /// Works on the first `size` bytes. `status` is the offset of QEMU's float_status in the CPU's state.
    virtual Vector floating(FloatOp /*op*/, unsigned /*lane*/, unsigned /*size*/, unsigned /*status*/,
                            std::array<Vector, 3> /*inputs*/) {
        return 0;
    }
};

} // namespace emucov
