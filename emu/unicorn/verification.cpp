// Another build of the same release of Unicorn can lay a structure out differently, or inline a function that we
// replace. Either would give wrong counts without any sign, so emucov checks the library's content.
//
// Hashing the library takes a few milliseconds, which is much for a short run. A library that has passed is therefore
// noted in the user's cache folder, as an empty file named after the library's inode and its change time. No program
// can change a file without moving that time on.

#include "emu/unicorn/verification.hpp"

#include "support/error.hpp"
#include "support/files.hpp"

#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

namespace emucov {
namespace {

constexpr std::string_view verified_build = "conda-forge's unicorn 2.1.2, build hb03c661_0";
constexpr std::string_view verified_hash = "fe695662db3d337d75e2eda3ad8ddb79";

Bytes bytes_of(std::string_view text) {
    return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}

/// Hashes what gets loaded, apart from the ELF headers. `strip` therefore does not change the result.
std::string hash_of_segments(Bytes file) {
    const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(file.data());
    const std::span segments(reinterpret_cast<const Elf64_Phdr*>(&file[header.e_phoff]), header.e_phnum);
    const std::uint64_t headers_end = header.e_phoff + segments.size_bytes();
    std::string hashes;
    for (const Elf64_Phdr& segment : segments) {
        const std::uint64_t begin = std::max(segment.p_offset, headers_end);
        const std::uint64_t end = std::min<std::uint64_t>(segment.p_offset + segment.p_filesz, file.size());
        if (segment.p_type == PT_LOAD && begin < end) {
            hashes += content_hash(file.subspan(begin, end - begin));
        }
    }
    return content_hash(bytes_of(hashes));
}

std::string hash_of_library(const char* path, std::size_t size) {
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    void* pages = mmap(nullptr, size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, descriptor, 0);
    close(descriptor);
    if (pages == MAP_FAILED) {
        fail("cannot read {} in order to verify it", path);
    }
    std::string hash = hash_of_segments({static_cast<const std::uint8_t*>(pages), size});
    munmap(pages, size);
    return hash;
}

/// Empty if the user has no cache folder.
std::filesystem::path stamp_for(const struct stat& library) {
    const char* cache = std::getenv("XDG_CACHE_HOME");
    const char* home = std::getenv("HOME");
    const std::filesystem::path folder = cache != nullptr && *cache == '/'
                                             ? cache
                                             : (home != nullptr && *home == '/' ? home + std::string("/.cache") : "");
    if (folder.empty()) {
        return {};
    }
    return folder / "emucov" / "verified" /
           fmt::format("{}-{:x}-{:x}-{}.{}", verified_hash, library.st_dev, library.st_ino, library.st_ctim.tv_sec,
                       library.st_ctim.tv_nsec);
}

void verify() {
    Dl_info library{};
    struct stat status = {};
    if (dladdr(dlsym(RTLD_NEXT, "uc_open"), &library) == 0 || stat(library.dli_fname, &status) != 0) {
        fail("cannot find the file of libunicorn.so in order to verify it");
    }
    const std::filesystem::path stamp = stamp_for(status);
    if (access(stamp.c_str(), F_OK) == 0) {
        return;
    }
    if (const std::string hash = hash_of_library(library.dli_fname, status.st_size); hash != verified_hash) {
        fail("{} is not the build that emucov was verified against, which is {}. emucov replaces some of the "
             "library's internal functions, so another build could give wrong counts. (Its hash is {}.)",
             library.dli_fname, verified_build, hash);
    }
    // If the stamp cannot be written, the next run only hashes again.
    std::error_code ignored;
    std::filesystem::create_directories(stamp.parent_path(), ignored);
    mknod(stamp.c_str(), S_IFREG | 0644, 0);
}

} // namespace

void verify_unicorn_library() {
    static bool verified = false;
    if (!verified) {
        verify();
        verified = true;
    }
}

} // namespace emucov
