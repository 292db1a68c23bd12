#pragma once

#include "targets/target.hpp"

#include <memory>

namespace emucov {

extern const Target arm_target;

std::unique_ptr<Decoder> make_arm_decoder(const CpuModel& cpu);

} // namespace emucov
