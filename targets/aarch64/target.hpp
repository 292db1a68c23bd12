#pragma once

#include "targets/target.hpp"

#include <memory>

namespace emucov {

extern const Target aarch64_target;
extern const LinuxAbi aarch64_linux_abi;
extern const BareMetalAbi aarch64_bare_metal_abi;

std::unique_ptr<Decoder> make_aarch64_decoder(const CpuModel& cpu);
std::span<const RelocationType> aarch64_relocation_types();

DebugAbi aarch64_debug_abi(const CpuModel& cpu);

} // namespace emucov
