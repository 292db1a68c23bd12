#pragma once

#include "support/files.hpp"

#include <array>
#include <filesystem>
#include <vector>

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
    /// Replaces the mapping by a copy, except for the pages that lie wholly within the given parts. Nothing is copied
    /// if that would take more than 64 MiB. `hash` must not be called afterwards.
    void detach(std::vector<Bytes> parts_left_mapped);
    /// Whether the file at this path has another identity, size or modification time than the one that was mapped.
    [[nodiscard]] bool differs_from(const std::filesystem::path& path) const;

private:
    Bytes bytes_;
    std::array<std::int64_t, 4> version_{};
};

} // namespace emucov
