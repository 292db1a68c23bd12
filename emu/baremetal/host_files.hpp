#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace emucov {

/// Which of the host's files a guest may name: those under some folders, with symbolic links followed.
class FileConfinement {
public:
    /// Relative names start from the first folder. Throws an Error if a folder does not exist.
    explicit FileConfinement(const std::vector<std::filesystem::path>& folders);

    /// The real path of a file to open. Empty, with errno set, if it is out of bounds, which the user is told once.
    [[nodiscard]] std::optional<std::filesystem::path> file(const std::string& name);
    /// The same for an entry to remove or rename, which may itself be a link.
    [[nodiscard]] std::optional<std::filesystem::path> entry(const std::string& name);

private:
    [[nodiscard]] std::optional<std::filesystem::path> resolve(const std::string& name, bool follow_last_link);

    std::vector<std::filesystem::path> folders_;
    bool warned_ = false;
};

} // namespace emucov
