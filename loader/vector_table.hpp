#pragma once

#include "loader/elf_file.hpp"

#include <cstdint>
#include <optional>

namespace emucov {

/// The offset of the reset handler in a vector table. The initial stack pointer comes before it.
inline constexpr std::uint32_t reset_vector = 4;

/// The load address of a Cortex-M image's vector table, which no field of an ELF file names.
std::optional<std::uint32_t> find_vector_table(const ElfFile& image);

} // namespace emucov
