#include "loader/mapped_file.hpp"

#include "support/error.hpp"
#include "support/text.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace emucov {
namespace {

/// All of a file is hashed, so a far larger one would take minutes.
constexpr off_t largest_file = off_t{32} << 30;

[[noreturn]] void cannot_read(const std::filesystem::path& path, int error) {
    const Status status = error == ENOENT || error == ENOTDIR ? Status::NotFound : Status::NotLoadable;
    fail(status, "{}: {}", printable(path.string()), std::strerror(error));
}

std::array<std::int64_t, 4> version_of(const struct stat& status) {
    return {static_cast<std::int64_t>(status.st_ino), status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

} // namespace

MappedFile::MappedFile(const std::filesystem::path& path) {
    // Without O_NONBLOCK, opening a named pipe would wait for a writer.
    const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) {
        cannot_read(path, errno);
    }
    struct stat status{};
    void* mapping = nullptr;
    if (fstat(descriptor, &status) != 0) {
        mapping = MAP_FAILED;
    } else if (S_ISREG(status.st_mode) && status.st_size > 0 && status.st_size <= largest_file) {
        mapping = mmap(nullptr, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    }
    const int error = errno;
    close(descriptor);
    if (mapping == MAP_FAILED) {
        cannot_read(path, error);
    }
    if (!S_ISREG(status.st_mode)) {
        fail(Status::NotLoadable, "{}: is {}, not a program", printable(path.string()),
             S_ISDIR(status.st_mode) ? "a folder" : "a pipe or device");
    }
    if (status.st_size > largest_file) {
        fail(Status::NotLoadable, "{}: is past the limit of {} GiB", printable(path.string()), largest_file >> 30);
    }
    version_ = version_of(status);
    bytes_ = {static_cast<const std::uint8_t*>(mapping), static_cast<std::size_t>(status.st_size)};
}

MappedFile::~MappedFile() {
    if (!bytes_.empty()) {
        munmap(const_cast<std::uint8_t*>(bytes_.data()), bytes_.size());
    }
}

/// Even the pages of a private mapping that have been written are lost when the file is truncated, so the copies are
/// made elsewhere and then moved into place.
void MappedFile::detach(std::vector<Bytes> parts_left_mapped) {
    constexpr std::size_t page = 4096;
    constexpr std::size_t largest_copy = 64 << 20;
    std::ranges::sort(parts_left_mapped, {}, [](Bytes part) { return part.data(); });
    std::vector<std::pair<std::size_t, std::size_t>> ranges;
    std::size_t total = 0;
    std::size_t begin = 0;
    const auto copy_up_to = [&](std::size_t end) {
        end = (end + page - 1) / page * page;
        if (begin < end) {
            ranges.emplace_back(begin, end - begin);
            total += end - begin;
        }
        begin = std::max(begin, end);
    };
    for (const Bytes part : parts_left_mapped) {
        if (!part.empty()) {
            const std::size_t offset = part.data() - bytes_.data();
            copy_up_to(offset);
            begin = std::max(begin, (offset + part.size()) / page * page);
        }
    }
    copy_up_to(bytes_.size());
    if (total > largest_copy) {
        return;
    }
    for (const auto& [offset, size] : ranges) {
        auto* place = const_cast<std::uint8_t*>(bytes_.data()) + offset;
        void* copy = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
        if (copy == MAP_FAILED) {
            throw std::bad_alloc();
        }
        std::memcpy(copy, place, size);
        if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, place) == MAP_FAILED) {
            munmap(copy, size);
            throw std::bad_alloc();
        }
    }
}

bool MappedFile::differs_from(const std::filesystem::path& path) const {
    struct stat status{};
    return stat(path.c_str(), &status) != 0 || version_of(status) != version_;
}

std::string MappedFile::hash() const {
    std::string result = content_hash(bytes_);
    madvise(const_cast<std::uint8_t*>(bytes_.data()), bytes_.size(), MADV_DONTNEED);
    return result;
}

} // namespace emucov
