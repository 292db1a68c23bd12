#pragma once

#include "report/model/build.hpp"

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace emucov {

/// A path as a compiler recorded it, with '/' for Windows's '\'. ".." is kept, as a link may come before it.
std::string portable_path(std::string_view recorded);

/// Whether a portable path starts with '/' or a drive letter.
bool is_absolute_path(std::string_view path);

/// A portable path without "." and "..".
std::string normal_path(std::string_view path);

/// A portable path after the longest mapping that fits it, or else unchanged.
std::string apply_path_map(const std::string& path, std::span<const PathMapping> mappings);

/// The file that a path means to Windows, which ignores case; empty if there is none.
std::filesystem::path find_ignoring_case(const std::filesystem::path& path);

/// Whether `path` is below `folder`.
bool is_under(std::string_view path, std::string_view folder);

/// The deepest folder, other than `path` itself, that holds `path` and is or holds `folder`. Empty if there is none.
std::string shared_folder(std::string_view folder, std::string_view path);

/// See ModelOptions::include. The folders above the working directory do not count as "a folder that it is in", or
/// `--exclude test*` would drop everything under /home/tester.
bool matches_glob(const std::string& glob, const std::string& path, const std::string& working_directory);

/// Whether it is a header or source that came with the system, a compiler or a package manager.
bool is_system_path(std::string_view path);

/// Whether it lies in the source tree of a C library or a compiler's run-time library.
bool is_runtime_source(std::string_view path);

/// Whether an --include glob may select the sources of the C library and the compiler. Whoever writes "src" or "*.c"
/// does not mean newlib's.
bool reaches_toolchain(std::string_view glob);

/// Whether it is a shared library of the system or a sysroot.
bool is_system_library(const std::filesystem::path& path);

/// Whether it is such a library, or a program of the system, such as the shell that a test starts.
bool is_system_binary(const std::filesystem::path& path);

} // namespace emucov
