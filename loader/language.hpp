#pragma once

#include <cstdint>

namespace emucov {

/// The language that a compilation unit is written in.
enum class Language : std::uint8_t { Other, C, Cxx, Rust, Go };

} // namespace emucov
