#pragma once

#include "targets/target.hpp"

#include <memory>

namespace emucov {

extern const Target x86_64_target;
extern const LinuxAbi x86_64_linux_abi;

std::unique_ptr<Decoder> make_x86_64_decoder(const CpuModel& cpu);
std::span<const RelocationType> x86_64_relocation_types();

} // namespace emucov
