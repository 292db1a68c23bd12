// Calls that name files, and the status of files. Only calls that look at a file search the sysroot.

#include "emu/linux/calls/shared.hpp"
#include "emu/linux/calls/table.hpp"
#include "emu/linux/proc_files.hpp"
#include "emu/linux/process.hpp"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <climits>

namespace emucov::kernel {
namespace {

constexpr std::uint64_t largest_attribute = 65536;

bool follows_links(std::uint64_t at_flags) {
    return (at_flags & AT_SYMLINK_NOFOLLOW) == 0;
}

/// Whether a FIFO that is open for reading has a writer, or has had one. Nothing is taken out of it.
bool has_met_writer(int fifo) {
    std::array<int, 2> scratch{};
    if (is_ready(fifo, POLLIN) || pipe2(scratch.data(), O_CLOEXEC) != 0) {
        return true;
    }
    // With no writer it is at its end, and with one it would block.
    const Result copied = host(SYS_tee, fifo, scratch[1], 1, SPLICE_F_NONBLOCK);
    close(scratch[0]);
    close(scratch[1]);
    return copied != 0;
}

Result wait_for_writer(Call& call, int flags) {
    if (!has_met_writer(call.fifo)) {
        return call.block({.retry = Wait::Retry::Often, .on_interrupt = [](Call& waiting) { close(waiting.fifo); }});
    }
    fcntl(call.fifo, F_SETFL, flags);
    return call.fifo;
}

/// Opening a FIFO waits for its other end. If the host did that, its end would come and go with each tick.
std::optional<Result> open_fifo(Call& call, const char* path, int flags) {
    struct stat status = {};
    if ((flags & (O_NONBLOCK | O_PATH | O_EXCL)) != 0 ||
        host(SYS_newfstatat, call.descriptor(0), path, &status, 0) != 0 || !S_ISFIFO(status.st_mode)) {
        return std::nullopt;
    }
    const Result descriptor = host(SYS_openat, call.descriptor(0), path, flags | O_NONBLOCK, 0);
    if (descriptor < 0) {
        return descriptor == -ENXIO ? call.block({.retry = Wait::Retry::Often}) : descriptor;
    }
    // A pipe that is opened again by way of /dev/fd does not wait.
    if (struct statfs system = {}; (flags & O_ACCMODE) == O_RDONLY && host(SYS_fstatfs, descriptor, &system) == 0 &&
                                   system.f_type != PIPEFS_MAGIC) {
        call.fifo = static_cast<int>(descriptor);
        return wait_for_writer(call, flags);
    }
    fcntl(static_cast<int>(descriptor), F_SETFL, flags);
    return descriptor;
}

Result open_at(Call& call) {
    const int flags = host_open_flags(call.process.abi(), call[2]);
    if (call.fifo >= 0) {
        return wait_for_writer(call, flags);
    }
    const bool writes = (flags & O_ACCMODE) != O_RDONLY || (flags & (O_CREAT | O_TRUNC)) != 0;
    const std::string given = call.string(1).value_or("");
    if (const std::optional<int> thread = thread_named_by(call.process, given)) {
        return call.process.descriptors.create({.named_thread = thread}, flags & O_CLOEXEC);
    }
    const bool is_hosts = writes && !resolve_proc_path(call.process, given, true);
    const char* path = is_hosts ? call.text(1) : call.existing_path(1, (flags & O_NOFOLLOW) == 0);
    if (call.process.scheduler().count() > 1 || call.repeated) {
        if (const auto result = open_fifo(call, path, flags)) {
            return *result;
        }
    }
    const Result descriptor = host(SYS_openat, call.descriptor(0), path, flags, call[3]);
    return descriptor < 0 || (flags & O_PATH) != 0 ? descriptor
                                                   : replace_proc_file(call.process, static_cast<int>(descriptor));
}

Result write_status(const Call& call, Result result, const struct stat& status, std::uint64_t address) {
    if (result < 0) {
        return result;
    }
    const std::vector<std::uint8_t> bytes = call.process.abi().encode_stat(status);
    return call.memory.write(address, bytes.data(), bytes.size()) ? 0 : -EFAULT;
}

Result status_at(Call& call) {
    struct stat status = {};
    const Result result =
        host(SYS_newfstatat, call.descriptor(0), call.existing_path(1, follows_links(call[3])), &status, call[3]);
    return write_status(call, result, status, call[2]);
}

Result status_of_descriptor(Call& call) {
    struct stat status = {};
    return write_status(call, host(SYS_fstat, call.descriptor(0), &status), status, call[1]);
}

Result extended_status(Call& call) {
    return host(SYS_statx, call.descriptor(0), call.existing_path(1, follows_links(call[2])), call[2], call[3],
                call.output(4, sizeof(struct statx)));
}

/// `struct statfs` is all words, but `struct statfs64` has 64-bit counts.
template <bool ByDescriptor, bool Is64>
Result file_system_status(Call& call) {
    struct statfs status = {};
    const Result result = ByDescriptor ? host(SYS_fstatfs, call.descriptor(0), &status)
                                       : host(SYS_statfs, call.existing_path(0), &status);
    if (result < 0) {
        return result;
    }
    std::string bytes;
    append_field(bytes, status.f_type, call.word_size);
    append_field(bytes, status.f_bsize, call.word_size);
    const unsigned count_size = Is64 ? sizeof(std::uint64_t) : call.word_size;
    for (const std::uint64_t count :
         {status.f_blocks, status.f_bfree, status.f_bavail, status.f_files, status.f_ffree}) {
        append_field(bytes, count_size < sizeof count ? std::min<std::uint64_t>(count, UINT32_MAX) : count, count_size);
    }
    bytes.append(reinterpret_cast<const char*>(&status.f_fsid), sizeof status.f_fsid);
    for (const std::int64_t value : {status.f_namelen, status.f_frsize, status.f_flags, 0L, 0L, 0L, 0L}) {
        append_field(bytes, value, call.word_size);
    }
    return call.memory.write(call[Is64 ? 2 : 1], bytes.data(), bytes.size()) ? 0 : -EFAULT;
}

Result check_access(Call& call) {
    const char* path = call.existing_path(1, follows_links(call[3]));
    return call.integer(3) == 0 ? host(SYS_faccessat, call.descriptor(0), path, call[2])
                                : host(SYS_faccessat2, call.descriptor(0), path, call[2], call[3]);
}

Result read_link(Call& call) {
    if (call.integer(3) <= 0) {
        return -EINVAL;
    }
    const std::size_t room = std::min(call.integer(3), PATH_MAX);
    if (is_own_executable_link(call.string(1).value_or(""))) {
        const std::string target = call.process.program().real_path.substr(0, room);
        return call.memory.write(call[2], target.data(), target.size()) ? std::ssize(target) : -EFAULT;
    }
    return host(SYS_readlinkat, call.descriptor(0), call.existing_path(1, false), call.output(2, room), room);
}

Result get_directory(Call& call) {
    const std::uint64_t room = std::min<std::uint64_t>(call[1], PATH_MAX);
    std::array<char, PATH_MAX> path{};
    const Result length = host(SYS_getcwd, path.data(), room);
    return length < 0 || call.memory.write(call[0], path.data(), length) ? length : -EFAULT;
}

Result make_directory(Call& call) {
    return host(SYS_mkdirat, call.descriptor(0), call.text(1), call[2]);
}

Result make_node(Call& call) {
    return host(SYS_mknodat, call.descriptor(0), call.text(1), call[2], call[3]);
}

Result remove(Call& call) {
    return host(SYS_unlinkat, call.descriptor(0), call.text(1), call[2]);
}

Result rename(Call& call) {
    return host(SYS_renameat2, call.descriptor(0), call.text(1), call.descriptor(2), call.text(3), call[4]);
}

Result link(Call& call) {
    return host(SYS_linkat, call.descriptor(0), call.text(1), call.descriptor(2), call.text(3), call[4]);
}

Result symbolic_link(Call& call) {
    return host(SYS_symlinkat, call.text(0), call.descriptor(1), call.text(2));
}

Result change_mode(Call& call) {
    return host(SYS_fchmodat, call.descriptor(0), call.text(1), call[2]);
}

Result change_owner(Call& call) {
    return host(SYS_fchownat, call.descriptor(0), call.text(1), call[2], call[3], call[4]);
}

template <TimeUnit Unit>
Result set_times(Call& call) {
    std::array<timespec, 2> times{};
    if (call[2] != 0) {
        const auto fields = call.read_fields<4>(call[2], call.time_field_size);
        if (!fields) {
            return -EFAULT;
        }
        for (std::size_t index = 0; index < times.size(); ++index) {
            const std::uint64_t seconds = (*fields)[2 * index];
            const std::int64_t fraction = std::clamp(call.sign_extended((*fields)[2 * index + 1]), -1L, 2 * second);
            times[index].tv_sec = call.time_field_size == call.word_size ? call.sign_extended(seconds) : seconds;
            times[index].tv_nsec = fraction * static_cast<Nanoseconds>(Unit);
        }
    }
    return host(SYS_utimensat, call.descriptor(0), call.text(1), call[2] != 0 ? times.data() : nullptr, call[3]);
}

/// The calls on extended attributes come in threes, which differ in how they name the file.
template <long Number>
std::uintptr_t attribute_file(Call& call) {
    constexpr bool by_descriptor =
        Number == SYS_fgetxattr || Number == SYS_fsetxattr || Number == SYS_flistxattr || Number == SYS_fremovexattr;
    if (by_descriptor) {
        return call.descriptor(0);
    }
    constexpr bool looks = Number == SYS_getxattr || Number == SYS_listxattr;
    constexpr bool looks_at_link = Number == SYS_lgetxattr || Number == SYS_llistxattr;
    return reinterpret_cast<std::uintptr_t>(looks || looks_at_link ? call.existing_path(0, looks) : call.text(0));
}

template <long Number>
Result get_attribute(Call& call) {
    const std::uint64_t size = std::min(call[3], largest_attribute);
    return host(Number, attribute_file<Number>(call), call.text(1), call.output(2, size), size);
}

template <long Number>
Result set_attribute(Call& call) {
    return host(Number, attribute_file<Number>(call), call.text(1), call.input(2, call[3]), call[3], call[4]);
}

template <long Number>
Result list_attributes(Call& call) {
    const std::uint64_t size = std::min(call[2], largest_attribute);
    return host(Number, attribute_file<Number>(call), call.output(1, size), size);
}

template <long Number>
Result remove_attribute(Call& call) {
    return host(Number, attribute_file<Number>(call), call.text(1));
}

/// The older form of an `...at` call, with this many arguments after the path, and then these flags.
template <Result (*Perform)(Call&), unsigned Rest, std::uint64_t Flags = 0>
Result from_here(Call& call) {
    Call::Arguments arguments{working_directory};
    for (unsigned index = 0; index <= Rest; ++index) {
        arguments[index + 1] = call[index];
    }
    arguments[Rest + 2] = Flags;
    return call.as(Perform, arguments);
}

template <Result (*Perform)(Call&)>
Result both_from_here(Call& call) {
    return call.as(Perform, {working_directory, call[0], working_directory, call[1], 0});
}

constexpr SystemCall rows[] = {
    {"openat", "isxo", open_at},
    {"open", "sxo", from_here<open_at, 2>},
    {"creat", "so",
     [](Call& call) { return call.as(open_at, {working_directory, call[0], O_CREAT | O_WRONLY | O_TRUNC, call[1]}); }},
    {"newfstatat fstatat64", "isxx", status_at},
    {"stat stat64", "sx", from_here<status_at, 1>},
    {"lstat lstat64", "sx", from_here<status_at, 1, AT_SYMLINK_NOFOLLOW>},
    {"fstat fstat64", "ix", status_of_descriptor},
    {"statx", "isxxx", extended_status},
    {"statfs", "sx", file_system_status<false, false>},
    {"fstatfs", "ix", file_system_status<true, false>},
    {"statfs64", "slx", file_system_status<false, true>},
    {"fstatfs64", "ilx", file_system_status<true, true>},
    {"faccessat2", "isox", check_access},
    {"faccessat", "iso", [](Call& call) { return call.as(check_access, {call[0], call[1], call[2], 0}); }},
    {"access", "so", from_here<check_access, 1>},
    {"readlinkat", "isxi", read_link},
    {"readlink", "sxi", from_here<read_link, 2>},
    {"getcwd", "xl", get_directory},
    {"chdir", "s", [](Call& call) { return host(SYS_chdir, call.text(0)); }},
    {"umask", "o", pass_numbers<SYS_umask>},
    {"mkdirat", "iso", make_directory},
    {"mkdir", "so", from_here<make_directory, 1>},
    {"mknodat", "isox", make_node},
    {"mknod", "sox", from_here<make_node, 2>},
    {"unlinkat", "isx", remove},
    {"unlink", "s", from_here<remove, 0>},
    {"rmdir", "s", from_here<remove, 0, AT_REMOVEDIR>},
    {"renameat2", "isisx", rename},
    {"renameat", "isis", [](Call& call) { return call.as(rename, {call[0], call[1], call[2], call[3], 0}); }},
    {"rename", "ss", both_from_here<rename>},
    {"linkat", "isisx", link},
    {"link", "ss", both_from_here<link>},
    {"symlinkat", "sis", symbolic_link},
    {"symlink", "ss", [](Call& call) { return call.as(symbolic_link, {call[0], working_directory, call[1]}); }},
    {"fchmodat", "iso", change_mode},
    {"chmod", "so", from_here<change_mode, 1>},
    {"fchownat", "isiix", change_owner},
    {"chown chown32", "sii", from_here<change_owner, 2>},
    {"lchown lchown32", "sii", from_here<change_owner, 2, AT_SYMLINK_NOFOLLOW>},
    {"truncate", "sl", [](Call& call) { return host(SYS_truncate, call.text(0), call.signed_word(1)); }},
    {"truncate64", "sxxx", [](Call& call) { return host(SYS_truncate, call.text(0), call.wide(1)); }},
    {"utimensat utimensat_time64", "isxx", set_times<TimeUnit::Nano>},
    {"futimesat", "isx", [](Call& call) { return call.as(set_times<TimeUnit::Micro>, {call[0], call[1], call[2]}); }},
    {"utimes", "sx", from_here<set_times<TimeUnit::Micro>, 1>},
    {"getxattr", "ssxl", get_attribute<SYS_getxattr>},
    {"lgetxattr", "ssxl", get_attribute<SYS_lgetxattr>},
    {"fgetxattr", "isxl", get_attribute<SYS_fgetxattr>},
    {"setxattr", "ssblx", set_attribute<SYS_setxattr>},
    {"lsetxattr", "ssblx", set_attribute<SYS_lsetxattr>},
    {"fsetxattr", "isblx", set_attribute<SYS_fsetxattr>},
    {"listxattr", "sxl", list_attributes<SYS_listxattr>},
    {"llistxattr", "sxl", list_attributes<SYS_llistxattr>},
    {"flistxattr", "ixl", list_attributes<SYS_flistxattr>},
    {"removexattr", "ss", remove_attribute<SYS_removexattr>},
    {"lremovexattr", "ss", remove_attribute<SYS_lremovexattr>},
    {"fremovexattr", "is", remove_attribute<SYS_fremovexattr>},
    {"inotify_init", "", [](Call& /*call*/) { return host(SYS_inotify_init1, 0); }},
    {"inotify_init1", "x", pass_numbers<SYS_inotify_init1>},
    {"inotify_add_watch", "isx",
     [](Call& call) { return host(SYS_inotify_add_watch, call.descriptor(0), call.text(1), call[2]); }},
    {"inotify_rm_watch", "ii", pass_descriptor<SYS_inotify_rm_watch>},
    {"openat2 fchmodat2 name_to_handle_at statmount listmount", "xxxx", absent},
};

} // namespace

SystemCalls path_calls() {
    return rows;
}

} // namespace emucov::kernel
