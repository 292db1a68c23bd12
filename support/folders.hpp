#pragma once

#include <filesystem>
#include <optional>
#include <system_error>

namespace emucov {

/// Makes the folder, and tries whether it takes a file. Returns why not, or no error.
[[nodiscard]] std::error_code make_writable_folder(const std::filesystem::path& folder);

/// The file that `write_file` makes or replaces for this name, after any symbolic links. Empty for what it writes in
/// place: a device, a pipe or an open descriptor.
[[nodiscard]] std::optional<std::filesystem::path> replaceable_file(std::filesystem::path path);

} // namespace emucov
