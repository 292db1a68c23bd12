#pragma once

#include "targets/decoder.hpp"

namespace emucov::arm {

/// Decoder::literal_of for A32 and Thumb.
std::optional<Literal> literal_of(const Instruction& instruction, Bytes bytes);

} // namespace emucov::arm
