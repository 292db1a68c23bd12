#pragma once

#include "targets/vector_builder.hpp"

#include <cstdint>

namespace emucov::arm {

/// See `codegen::FloatUnit::describe_simd`. The CPU must have NEON.
bool describe_simd(VectorBuilder& builder, std::uint32_t instruction, std::uint32_t tb_flags);

} // namespace emucov::arm
