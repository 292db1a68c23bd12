#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace emucov {

using Bytes = std::span<const std::uint8_t>;

/// The whole of a file or pipe, up to 4 GiB. Throws an Error that names it.
std::string read_file(const std::filesystem::path& path);

/// Writes under a temporary name and renames, so that a reader finds the whole file or none. Links are followed. "-" is
/// standard output, and a device, pipe or /dev/fd/N is appended to. Throws an Error that names the file.
void write_file(const std::filesystem::path& path, std::string_view content);

/// Writes to standard output. Throws an Error if any of it is lost.
void print(std::string_view text);

/// Writes all of the text, however many calls that takes. False, with errno set, if it could not.
[[nodiscard]] bool write_all(int descriptor, std::string_view text);

/// What identifies a file's content in a profile: 32 hex digits of XXH3-128.
std::string content_hash(Bytes bytes);

} // namespace emucov
