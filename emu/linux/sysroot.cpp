#include "emu/linux/sysroot.hpp"

#include "support/error.hpp"
#include "support/messages.hpp"
#include "targets/linux_abi.hpp"

#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

namespace emucov::kernel {
namespace {

constexpr int max_links = 40;

/// A whole root file system has these too, but a program that names them means the live ones, where it also writes.
bool is_live(std::string_view path) {
    constexpr std::string_view folders[] = {"/dev", "/home", "/proc", "/root", "/run", "/sys", "/tmp", "/var/tmp"};
    return path.find_first_not_of("/.") == std::string_view::npos || std::ranges::any_of(folders, [&](auto folder) {
               return path.starts_with(folder) && (path.size() == folder.size() || path[folder.size()] == '/');
           });
}

} // namespace

bool is_native(const Target& target) {
    utsname names{};
    return uname(&names) == 0 && target.name == names.machine;
}

Sysroot::Sysroot(const std::filesystem::path& folder) : folder_(std::filesystem::absolute(folder)) {
    while (folder_.ends_with('/')) {
        folder_.pop_back();
    }
}

Sysroot Sysroot::choose(const ElfFile& program, const LinuxOptions& options) {
    std::vector<Sysroot> candidates;
    if (options.sysroot) {
        candidates.push_back(Sysroot(*options.sysroot));
    }
    if (const char* prefix = std::getenv("QEMU_LD_PREFIX"); prefix != nullptr && *prefix != '\0') {
        candidates.push_back(Sysroot(prefix));
    }
    if (!program.interpreter()) {
        return candidates.empty() ? Sysroot() : candidates.front();
    }

    const Target& target = program.target();
    if (is_native(target)) {
        candidates.emplace_back();
    }
    for (const std::string_view folder : target.linux_abi.sysroots) {
        candidates.push_back(Sysroot(folder));
    }
    const std::string& interpreter = *program.interpreter();
    const auto found = std::ranges::find_if(candidates, [&](const Sysroot& candidate) {
        const std::string path = candidate.resolve(interpreter);
        return (candidate.folder_.empty() || path != interpreter) && access(path.c_str(), F_OK) == 0;
    });
    if (found != candidates.end()) {
        if (options.sysroot && found != candidates.begin()) {
            warn("{} has no {}; using {}", options.sysroot->string(), interpreter, found->resolve(interpreter));
        }
        return *found;
    }
    if (access(interpreter.c_str(), F_OK) == 0) {
        return options.sysroot ? candidates.front() : Sysroot();
    }
    std::string places;
    for (const Sysroot& candidate : candidates) {
        places += candidate.folder_.empty() ? "" : candidate.folder_ + ", ";
    }
    fail(Status::NotFound, "{}: its interpreter {} is not in {}or /; name the folder that has it with -L SYSROOT",
         program.path().string(), interpreter, places);
}

std::string Sysroot::resolve(const std::string& path, bool follow_links) const {
    if (folder_.empty() || !path.starts_with('/') || is_live(path)) {
        return path;
    }
    std::filesystem::path inside = folder_ + path;
    for (int links = 0; links < max_links; ++links) {
        struct stat status = {};
        if (lstat(inside.c_str(), &status) != 0) {
            break;
        }
        if (!follow_links || !S_ISLNK(status.st_mode)) {
            return inside;
        }
        // An absolute link was made for a system that has this folder as its root.
        std::error_code ignored;
        const std::filesystem::path target = std::filesystem::read_symlink(inside, ignored);
        inside =
            target.is_absolute() ? std::filesystem::path(folder_ + target.string()) : inside.parent_path() / target;
    }
    return path;
}

} // namespace emucov::kernel
