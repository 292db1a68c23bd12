#pragma once

#include <filesystem>
#include <system_error>

namespace emucov {

/// Makes the folder, and tries whether it takes a file. Returns why not, or no error.
[[nodiscard]] std::error_code make_writable_folder(const std::filesystem::path& folder);

} // namespace emucov
