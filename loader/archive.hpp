#pragma once

#include "support/files.hpp"

#include <filesystem>
#include <functional>

namespace emucov {

/// Whether a file starts like a static library, thin or not.
bool is_archive(Bytes file);

/// Calls `visit` with each member's bytes and its path, such as "lib/libm.a(sin.o)". The member of a thin archive has
/// the path of the file that holds it. Throws an Error that names the archive if it is damaged.
void for_each_member(const std::filesystem::path& path, Bytes archive,
                     const std::function<void(const std::filesystem::path&, Bytes)>& visit);

/// The archive in a member's path; any other path as it is.
std::filesystem::path containing_file(const std::filesystem::path& path);

} // namespace emucov
