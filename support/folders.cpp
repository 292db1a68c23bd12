#include "support/folders.hpp"

#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string>

namespace emucov {

std::error_code make_writable_folder(const std::filesystem::path& folder) {
    std::error_code error;
    if (create_directories(folder, error); error) {
        return error;
    }
    // Only trying tells: root passes every check of rights, even on a file system that takes no files.
    std::string probe = folder / ".emucov-XXXXXX";
    const int descriptor = mkstemp(probe.data());
    if (descriptor < 0) {
        return {errno, std::generic_category()};
    }
    close(descriptor);
    unlink(probe.c_str());
    return {};
}

std::optional<std::filesystem::path> replaceable_file(std::filesystem::path path) {
    constexpr int most_links = 40; // As in Linux, which refuses the name if there are more.
    for (int links = 0; links <= most_links; ++links) {
        std::error_code error;
        const std::filesystem::file_status status = symlink_status(path, error);
        if (!is_symlink(status)) {
            return !exists(status) || is_regular_file(status) ? std::optional(path) : std::nullopt;
        }
        // /dev/stdout and /dev/fd/N lead to a link under /proc. Whoever holds that file open would miss a new one.
        const std::filesystem::path folder = absolute(path).parent_path();
        if (struct statfs system{}; statfs(folder.c_str(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC) {
            break;
        }
        path = folder / read_symlink(path, error);
    }
    return std::nullopt;
}

} // namespace emucov
