#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>

namespace emucov {

/// The start of QEMU's float_status.
struct FloatStatus {
    static constexpr std::int8_t nearest_even = 0;
    static constexpr std::uint8_t inexact = 32;

    std::int8_t tininess_detection;
    std::int8_t rounding;
    std::uint8_t raised;
    std::int8_t extended_precision;
    bool flushes_results;
    bool flushes_inputs;
};

/// The result of an operation, where the host's own is sure to be the guest's and no new flag is due: rounding is to
/// nearest, "inexact" is raised already, and the result is an ordinary number or 0. QEMU takes the same short cut, but
/// in Unicorn's build its tests are half a dozen library calls.
template <typename Float, typename Operation, typename Bits>
std::optional<Bits> host_result(Bits left, Bits right, const FloatStatus& status) {
    if ((status.raised & FloatStatus::inexact) == 0 || status.rounding != FloatStatus::nearest_even ||
        status.flushes_inputs) {
        return std::nullopt;
    }
    const Float result = Operation()(std::bit_cast<Float>(left), std::bit_cast<Float>(right));
    const Float magnitude = std::abs(result);
    // A sum is never too small to tell from 0, but a product or a quotient may be.
    constexpr bool sums = std::is_same_v<Operation, std::plus<>> || std::is_same_v<Operation, std::minus<>>;
    const bool is_exactly_zero = magnitude == 0 && (sums || left << 1 == 0 || right << 1 == 0);
    if (is_exactly_zero ||
        (magnitude > std::numeric_limits<Float>::min() && magnitude <= std::numeric_limits<Float>::max())) {
        return std::bit_cast<Bits>(result);
    }
    return std::nullopt;
}

} // namespace emucov
