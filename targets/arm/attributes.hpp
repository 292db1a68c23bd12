#pragma once

#include "support/files.hpp"

#include <cstdint>
#include <string>

namespace emucov {

/// What a file's `.ARM.attributes` section says of the CPU that it needs. The numbers are those of "Addenda to, and
/// Errata in, the ABI for the Arm Architecture": https://github.com/ARM-software/abi-aa
struct ArmAttributes {
    enum Architecture : std::uint8_t {
        V7 = 10,
        V6M = 11,
        V6SM = 12,
        V7EM = 13,
        V8MBaseline = 16,
        V8MMainline = 17,
        V81MMainline = 21,
    };
    enum FloatArchitecture : std::uint8_t { NoFloat = 0, FpV5 = 7 };
    enum FloatUse : std::uint8_t { SinglePrecisionOnly = 1 };

    std::string cpu_name;
    std::uint64_t architecture = 0;
    std::uint64_t profile = 0; ///< 'A', 'R', 'M' or 0.
    std::uint64_t float_architecture = 0;
    std::uint64_t float_use = 0;
};

/// Of a damaged section, gives what comes before the damage.
ArmAttributes read_arm_attributes(Bytes section);

} // namespace emucov
