#pragma once

// GNU ld's OVERLAY command links several sections for one address in RAM, and stores each elsewhere in flash. The image
// copies in the one that it needs. An address then does not identify an instruction, so each overlay is treated as a
// file of its own. See ElfFile::overlays.

#include "loader/elf_headers.hpp"

#include <cstddef>
#include <optional>
#include <vector>

namespace emucov {

/// The indices of the code sections that share addresses with another.
std::vector<std::size_t> find_overlays(const ElfHeaders& headers);

/// Makes one of the overlays the only code of the file, or hides the code of them all if none is `shown`.
void show_overlay(ElfHeaders& headers, const std::vector<std::size_t>& overlays, std::optional<std::size_t> shown);

} // namespace emucov
