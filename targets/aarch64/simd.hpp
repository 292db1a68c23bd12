#pragma once

#include "targets/vector_builder.hpp"

#include <cstdint>

namespace emucov::aarch64 {

/// See `codegen::FloatUnit::describe_simd`.
bool describe_simd(VectorBuilder& builder, std::uint32_t instruction, std::uint32_t tb_flags);

} // namespace emucov::aarch64
