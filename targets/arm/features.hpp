#pragma once

#include <cstdint>

namespace emucov::arm {

/// The bits of `CpuModel::features` on 32-bit ARM. They cover what Unicorn's own models do not tell apart.
enum Feature : std::uint64_t {
    V6M = 1 << 0,         ///< Only the instructions of Armv6-M.
    V8MBaseline = 1 << 1, ///< Only those of Armv8-M Baseline.
    Mve = 1 << 2,         ///< Armv8.1-M with Helium and with half, single and double precision.
    PreV6 = 1 << 3,       ///< Armv5, which has no unaligned accesses.
    NoDsp = 1 << 4,       ///< A Cortex-M without the DSP extension.
    V80 = 1 << 5,         ///< Armv8.0-A and nothing later.
    NoA32Divide = 1 << 6,
    NoThumbDivide = 1 << 7,
};

} // namespace emucov::arm
