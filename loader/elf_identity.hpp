#pragma once

#include "loader/elf_file.hpp"
#include "loader/elf_headers.hpp"

namespace emucov {

/// Throws an Error that says what the file is instead, unless it starts like an executable or shared library for a
/// supported architecture.
void require_supported_elf(Bytes file);

/// Tells a Linux program from a bare-metal image. ELF has no field for this, so it weighs what toolchains leave behind.
bool was_linked_for_linux(const ElfFile& file, const ElfHeaders& headers);

} // namespace emucov
