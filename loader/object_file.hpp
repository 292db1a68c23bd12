#pragma once

#include "loader/elf_file.hpp"

#include <filesystem>
#include <memory>

namespace emucov {

/// Whether the bytes are a relocatable ELF file, as a compiler writes it.
bool is_object_file(Bytes file);

/// Links an object file by itself, in memory, so that it can be read like a program. The result cannot be run.
/// Throws an Error (NotLoadable) that names `path`.
std::shared_ptr<const ElfFile> link_object(const std::filesystem::path& path, Bytes object);

} // namespace emucov
