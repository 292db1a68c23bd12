#pragma once

#include "support/files.hpp"

#include <filesystem>

namespace emucov {

/// A regular file's bytes, mapped read-only. It keeps no descriptor, because a Linux guest owns the descriptor table.
class MappedFile {
public:
    /// Throws an Error (NotFound or NotLoadable) that names the file.
    explicit MappedFile(const std::filesystem::path& path);
    MappedFile(const MappedFile&) = delete;
    MappedFile& operator=(const MappedFile&) = delete;
    ~MappedFile();

    [[nodiscard]] Bytes bytes() const { return bytes_; }
    /// The content_hash of the bytes. They are in this process's memory only meanwhile.
    [[nodiscard]] std::string hash() const;

private:
    Bytes bytes_;
};

} // namespace emucov
