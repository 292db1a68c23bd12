#include "support/folders.hpp"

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

} // namespace emucov
