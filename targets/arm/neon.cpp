#include "targets/arm/neon.hpp"

#include "support/bits.hpp"

namespace emucov::arm {

using ShiftOp = VectorBuilder::ShiftOp;

Neon::Result Neon::same(Same op, Vector d, Vector n, Vector m) {
    const Op max = is_signed_ ? Op::MaxSigned : Op::MaxUnsigned;
    const Op min = is_signed_ ? Op::MinSigned : Op::MinUnsigned;
    switch (op) {
    case Same::Add:
        return apply(Op::Add, n, m);
    case Same::Sub:
        return apply(Op::Sub, n, m);
    case Same::Mul:
    case Same::Mla:
    case Same::Mls:
        return lane_ == 2 || lane_ == 4 ? accumulate(op, d, apply(Op::Mul, n, m)) : std::nullopt;
    case Same::Max:
    case Same::Min:
        return lane_ < 8 ? Result(apply(op == Same::Max ? max : min, n, m)) : std::nullopt;
    case Same::Abd:
        return lane_ < 8 ? Result(apply(Op::Sub, apply(max, n, m), apply(min, n, m))) : std::nullopt;
    case Same::Greater:
        return greater(n, m);
    case Same::GreaterOrEqual:
        return invert(greater(m, n));
    case Same::Equal:
        return apply(Op::Equal, n, m);
    case Same::Test:
        return invert(apply(Op::Equal, apply(Op::And, n, m), splat(0)));
    }
    return std::nullopt;
}

/// The host compares only signed lanes. Flipping both sign bits turns an unsigned order into a signed one.
Neon::Vector Neon::greater(Vector left, Vector right) {
    return is_signed_ ? apply(Op::GreaterSigned, left, right)
                      : apply(Op::GreaterSigned, flip_sign(left), flip_sign(right));
}

Neon::Result Neon::accumulate(Same op, Vector d, Vector product) {
    return op == Same::Mul ? product : apply(op == Same::Mla ? Op::Add : Op::Sub, d, product);
}

Neon::Vector Neon::logical(unsigned op, Vector d, Vector n, Vector m) {
    const auto select = [this](Vector mask, Vector if_set, Vector if_clear) {
        return apply(Op::Xor, if_clear, apply(Op::And, mask, apply(Op::Xor, if_set, if_clear)));
    };
    switch (op) {
    case 0:
        return apply(Op::And, n, m);
    case 1:
        return apply(Op::AndNot, m, n);
    case 2:
        return n == m ? n : apply(Op::Or, n, m);
    case 3:
        return apply(Op::Or, n, invert(m));
    case 4:
        return apply(Op::Xor, n, m);
    case 5:
        return select(d, n, m);
    case 6:
        return select(m, n, d);
    default:
        return select(m, d, n);
    }
}

Neon::Result Neon::long_operation(unsigned op, Vector d, Vector n, Vector m) {
    switch (op) {
    case 0b0000:
    case 0b0001:
        return wide().same(Same::Add, d, n, m);
    case 0b0010:
    case 0b0011:
        return wide().same(Same::Sub, d, n, m);
    case 0b0111:
        return wide().same(Same::Abd, d, n, m);
    case 0b1000:
        return multiply_long(Same::Mla, d, n, m);
    case 0b1010:
        return multiply_long(Same::Mls, d, n, m);
    case 0b1100:
        return multiply_long(Same::Mul, d, n, m);
    default:
        return std::nullopt;
    }
}

Neon::Result Neon::multiply_long(Same op, Vector d, Vector n, Vector m) {
    Neon result = wide();
    const Op multiply = lane_ < 4 ? Op::Mul : (is_signed_ ? Op::MulLongSigned : Op::MulLongUnsigned);
    return result.accumulate(op, d, result.apply(multiply, n, m));
}

/// The host cannot shift bytes, so they are shifted in pairs and masked.
Neon::Result Neon::shift_right(Vector input, unsigned count) {
    if (is_signed_) {
        return lane_ == 2 || lane_ == 4 ? Result(build_.shift(ShiftOp::RightSigned, lane_, input, count))
                                        : std::nullopt;
    }
    return lane_ > 1 ? build_.shift(ShiftOp::Right, lane_, input, count)
                     : apply(Op::And, build_.shift(ShiftOp::Right, 2, input, count), splat(0xff >> count));
}

Neon::Vector Neon::shift_left(Vector input, unsigned count) {
    if (count == 0) {
        return input;
    }
    return lane_ > 1 ? build_.shift(ShiftOp::Left, lane_, input, count)
                     : apply(Op::And, build_.shift(ShiftOp::Left, 2, input, count), splat(0xff << count));
}

Neon::Vector Neon::widen(Vector input, bool high_half) {
    return build_.extend(is_signed_, lane_, high_half ? Neon(build_, 8, 16, false).duplicate(input, 1) : input);
}

Neon::Vector Neon::narrow(Vector input) {
    const unsigned count = 8 / lane_;
    return Neon(build_, lane_, 16, false).gather(input, input, [=](unsigned lane) { return 2 * (lane % count); });
}

Neon::Vector Neon::duplicate(Vector input, unsigned index) {
    return Neon(build_, lane_, 16, false).gather(input, input, [=](unsigned) { return index; });
}

Neon::Vector Neon::reverse(Vector input, unsigned container) {
    return gather(input, input, [&](unsigned lane) { return lane ^ (container / lane_ - 1); });
}

Neon::Vector Neon::extract(Vector n, Vector m, unsigned first_byte) {
    return Neon(build_, 1, size_, false).gather(n, m, [=](unsigned lane) { return first_byte + lane; });
}

Neon::Vector Neon::zip(unsigned part, Vector n, Vector m) {
    return gather(n, m, [&](unsigned lane) { return part * lanes() / 2 + lane / 2 + lane % 2 * lanes(); });
}

Neon::Vector Neon::unzip(unsigned part, Vector n, Vector m) {
    return gather(n, m, [=](unsigned lane) { return 2 * lane + part; });
}

Neon::Vector Neon::transpose(unsigned part, Vector n, Vector m) {
    return gather(n, m, [&](unsigned lane) { return (lane & ~1U) + part + lane % 2 * lanes(); });
}

Neon::Vector Neon::splat(std::uint64_t value) {
    const std::uint64_t mask = low_bits(8 * lane_);
    const std::uint64_t repeated = (value & mask) * (~std::uint64_t{0} / mask);
    return build_.constant(repeated, repeated);
}

Neon::Vector Neon::absolute(Vector input) {
    const Vector negative = apply(Op::GreaterSigned, splat(0), input);
    return apply(Op::Sub, apply(Op::Xor, input, negative), negative);
}

} // namespace emucov::arm
