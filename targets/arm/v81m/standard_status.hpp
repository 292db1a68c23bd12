#pragma once

#include "targets/arm/lanes.hpp"
#include "targets/arm/v81m/encoding.hpp"

namespace emucov::arm::v81m {

/// Calls `function.operator()<F>(status)` for the instruction's precision.
///
/// Helium ignores FPSCR's modes. It always rounds to nearest, gives default NaNs and flushes single-precision denormals
/// to zero: the manual's StandardFPSCRValue. Only FPSCR.FZ16, which flushes half-precision denormals, is obeyed.
template <typename Function>
void with_standard_status(const MveExecution& x, const Function& function) {
    if (x.size == 2) {
        function.template operator()<fp::Single>(x.state.standard_fp_status);
        return;
    }
    fp::FloatStatus status = x.state.fp_status_f16;
    status.rounding = fp::Rounding::NearestEven;
    status.default_nan_mode = true;
    function.template operator()<fp::Half>(status);
    x.state.fp_status_f16.flags = status.flags;
}

/// Gives `compute(status)`, which raises flags only if the lane is active.
template <typename F, typename Compute>
auto for_lane(const MveExecution& x, unsigned lane, fp::FloatStatus& status, const Compute& compute) {
    const std::uint8_t flags = status.flags;
    const auto result = compute(status);
    if (!x.is_active<F>(lane)) {
        status.flags = flags;
    }
    return result;
}

} // namespace emucov::arm::v81m
