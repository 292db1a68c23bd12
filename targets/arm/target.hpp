#pragma once

#include "targets/target.hpp"

#include <memory>

namespace emucov {

extern const Target arm_target;
extern const LinuxAbi arm_linux_abi;
/// See BareMetalAbi::microcontroller_for.
std::string_view arm_microcontroller_for(std::span<const Bytes> thumb_code);

extern const BareMetalAbi arm_bare_metal_abi;

std::unique_ptr<Decoder> make_arm_decoder(const CpuModel& cpu);
std::span<const RelocationType> arm_relocation_types();

DebugAbi arm_debug_abi(const CpuModel& cpu);

} // namespace emucov
