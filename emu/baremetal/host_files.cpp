#include "emu/baremetal/host_files.hpp"

#include "support/error.hpp"
#include "support/messages.hpp"
#include "support/text.hpp"

#include <algorithm>

namespace emucov {

namespace fs = std::filesystem;

FileConfinement::FileConfinement(const std::vector<fs::path>& folders) {
    for (const fs::path& folder : folders) {
        std::error_code error;
        folders_.push_back(fs::canonical(folder, error));
        if (error) {
            fail("cannot let the image reach {}: {}", folder.string(), error.message());
        }
    }
}

std::optional<fs::path> FileConfinement::file(const std::string& name) {
    return resolve(name, true);
}

std::optional<fs::path> FileConfinement::entry(const std::string& name) {
    return resolve(name, false);
}

std::optional<fs::path> FileConfinement::resolve(const std::string& name, bool follow_last_link) {
    const fs::path path = folders_.front() / name;
    // The folder must exist: in "missing/../link", no link after the missing part would be resolved.
    std::error_code error;
    fs::path real = fs::canonical(path.parent_path(), error);
    if (error) {
        errno = error.value();
        return std::nullopt;
    }
    real = (real / path.filename()).lexically_normal();
    if (follow_last_link && fs::is_symlink(real, error)) {
        real = fs::canonical(real, error);
    }
    const bool inside = std::ranges::any_of(folders_, [&real](const fs::path& folder) {
        const auto [in_folder, in_real] = std::ranges::mismatch(folder, real);
        return in_folder == folder.end() && in_real != real.end() && !in_real->empty();
    });
    if (inside) {
        return real;
    }
    if (!std::exchange(warned_, true)) {
        warn("the image was refused '{}', which is not a file under the working directory; see --allow-files",
             printable(name));
    }
    errno = EACCES;
    return std::nullopt;
}

} // namespace emucov
