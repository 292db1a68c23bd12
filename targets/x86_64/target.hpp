#pragma once

#include "targets/target.hpp"
#include "targets/x86_64/extensions.hpp"

#include <memory>

namespace emucov {

extern const Target x86_64_target;
extern const LinuxAbi x86_64_linux_abi;

std::unique_ptr<Decoder> make_x86_64_decoder(const CpuModel& cpu);
std::span<const RelocationType> x86_64_relocation_types();

/// What a guest on this CPU is offered. Only for `max` does that depend on the host.
x86_64::Extensions offered_extensions(const CpuModel& cpu);

/// The family, model and stepping that CPUID gives, or 0 where Unicorn's model has the right ones.
std::uint32_t cpuid_signature(const CpuModel& cpu);

DebugAbi x86_64_debug_abi(const CpuModel& cpu);

} // namespace emucov
