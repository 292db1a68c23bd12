#include "loader/mapped_file.hpp"

#include "support/error.hpp"
#include "support/text.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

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
    bytes_ = {static_cast<const std::uint8_t*>(mapping), static_cast<std::size_t>(status.st_size)};
}

MappedFile::~MappedFile() {
    if (!bytes_.empty()) {
        munmap(const_cast<std::uint8_t*>(bytes_.data()), bytes_.size());
    }
}

std::string MappedFile::hash() const {
    std::string result = content_hash(bytes_);
    madvise(const_cast<std::uint8_t*>(bytes_.data()), bytes_.size(), MADV_DONTNEED);
    return result;
}

} // namespace emucov
