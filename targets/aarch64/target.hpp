#pragma once

#include "targets/target.hpp"

#include <memory>

namespace emucov {

extern const Target aarch64_target;

std::unique_ptr<Decoder> make_aarch64_decoder(const CpuModel& cpu);

} // namespace emucov
