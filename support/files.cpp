#include "support/files.hpp"

#include "support/error.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace emucov {
namespace {

constexpr mode_t new_file_mode = 0666;

/// Returns 0 or an errno value.
int write_in_place(const std::filesystem::path& path, std::string_view content) {
    const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, new_file_mode);
    if (descriptor < 0) {
        return errno;
    }
    const int write_error = write_all(descriptor, content) ? 0 : errno;
    const int close_error = close(descriptor) == 0 ? 0 : errno;
    return write_error != 0 ? write_error : close_error;
}

int write_and_rename(const std::filesystem::path& path, std::string_view content) {
    const std::filesystem::path temporary = fmt::format("{}.{}.partial", path.string(), getpid());
    int error = 0;
    if (struct stat old{}; stat(path.c_str(), &old) == 0) {
        // A file that was private stays so, from its first byte.
        const int descriptor = open(temporary.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, (old.st_mode & 0777) | S_IWUSR);
        error = descriptor < 0 || close(descriptor) != 0 ? errno : 0;
    }
    if (error == 0) {
        error = write_in_place(temporary, content);
    }
    if (error == 0 && rename(temporary.c_str(), path.c_str()) != 0) {
        error = errno;
    }
    if (error != 0) {
        unlink(temporary.c_str());
    }
    return error;
}

} // namespace

std::string read_file(const std::filesystem::path& path) {
    const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        fail("cannot read {}: {}", path.string(), std::strerror(errno));
    }
    std::string content;
    std::array<char, 65536> buffer;
    ssize_t count = 0;
    while ((count = read(descriptor, buffer.data(), buffer.size())) > 0 || (count < 0 && errno == EINTR)) {
        content.append(buffer.data(), std::max<ssize_t>(count, 0));
    }
    const int error = errno;
    close(descriptor);
    if (count < 0) {
        fail("cannot read {}: {}", path.string(), std::strerror(error));
    }
    return content;
}

void write_file(const std::filesystem::path& path, std::string_view content) {
    if (path == "-") {
        print(content);
        return;
    }
    std::error_code ignored;
    const auto status = std::filesystem::symlink_status(path, ignored);
    const bool replaceable = !exists(status) || is_regular_file(status);
    if (const int error = replaceable ? write_and_rename(path, content) : write_in_place(path, content); error != 0) {
        fail("cannot write {}: {}", path.string(), std::strerror(error));
    }
}

void print(std::string_view text) {
    if (!write_all(STDOUT_FILENO, text)) {
        fail("cannot write to standard output: {}", std::strerror(errno));
    }
}

bool write_all(int descriptor, std::string_view text) {
    while (!text.empty()) {
        const ssize_t count = write(descriptor, text.data(), text.size());
        if (count >= 0) {
            text.remove_prefix(count);
        } else if (errno == EAGAIN) {
            pollfd writable{descriptor, POLLOUT, 0};
            poll(&writable, 1, -1);
        } else if (errno != EINTR) {
            return false;
        }
    }
    return true;
}

std::string content_hash(Bytes bytes) {
    const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
    return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

} // namespace emucov
