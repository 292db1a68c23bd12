#pragma once

#include "targets/driver.hpp"
#include "targets/target.hpp"

#include <memory>

namespace emucov {

std::unique_ptr<CpuDriver> make_aarch64_driver(const CpuModel& cpu);

} // namespace emucov
