// Calls that name files, and the status of files. Only calls that look at a file search the sysroot.

#include "emu/linux/proc_files.hpp"
#include "emu/linux/process.hpp"
#include "emu/linux/syscalls/common.hpp"
#include "emu/linux/syscalls/table.hpp"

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
    // With no writer it is at its end, and with one it would block. A tick that interrupts the call shows neither.
    const Result copied = host_syscall(SYS_tee, fifo, scratch[1], 1, SPLICE_F_NONBLOCK);
    close(scratch[0]);
    close(scratch[1]);
    return copied != 0 && copied != -EINTR;
}

Result wait_for_writer(Syscall& call, int flags) {
    if (!has_met_writer(call.fifo)) {
        return call.block(
            {.retry = Wait::Retry::Periodically, .on_interrupt = [](Syscall& waiting) { close(waiting.fifo); }});
    }
    fcntl(call.fifo, F_SETFL, flags);
    return call.fifo;
}

/// Opening a FIFO blocks until its other end is opened. A blocking `open` on the host would be interrupted by each tick
/// (see HostSignals), and the peer would see our end open and close. So this opens it with O_NONBLOCK and polls.
std::optional<Result> open_fifo(Syscall& call, const char* path, int flags) {
    struct stat status = {};
    if ((flags & (O_NONBLOCK | O_PATH | O_EXCL)) != 0 ||
        host_syscall(SYS_newfstatat, call.descriptor(0), path, &status, 0) != 0 || !S_ISFIFO(status.st_mode)) {
        return std::nullopt;
    }
    const Result descriptor = host_syscall(SYS_openat, call.descriptor(0), path, flags | O_NONBLOCK, 0);
    if (descriptor < 0) {
        return descriptor == -ENXIO ? call.block({.retry = Wait::Retry::Periodically}) : descriptor;
    }
    // A pipe that is opened again by way of /dev/fd does not wait.
    if (struct statfs system = {}; (flags & O_ACCMODE) == O_RDONLY &&
                                   host_syscall(SYS_fstatfs, descriptor, &system) == 0 &&
                                   system.f_type != PIPEFS_MAGIC) {
        call.fifo = static_cast<int>(descriptor);
        return wait_for_writer(call, flags);
    }
    fcntl(static_cast<int>(descriptor), F_SETFL, flags);
    return descriptor;
}

Result sys_openat(Syscall& call) {
    const int flags = host_open_flags(call.process.abi(), call[2]);
    if (call.fifo >= 0) {
        return wait_for_writer(call, flags);
    }
    const bool writes = (flags & O_ACCMODE) != O_RDONLY || (flags & (O_CREAT | O_TRUNC)) != 0;
    const std::string given = anchor_task_path(call.descriptor(0), call.string(1).value_or(""));
    const Thread* thread = thread_in_path(call.process, given);
    if (thread != nullptr && given.ends_with("/comm")) {
        return call.process.descriptors.create({.named_thread = thread->id}, flags & O_CLOEXEC);
    }
    const bool is_hosts = writes && !resolve_proc_path(call.process, given, true);
    const char* path = is_hosts ? call.text(1) : call.existing_path(1, (flags & O_NOFOLLOW) == 0);
    const bool may_change_file = ((flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC) != 0) &&
                                 (flags & (O_PATH | O_DIRECTORY)) == 0 && (~flags & (O_CREAT | O_EXCL)) != 0;
    if (may_change_file &&
        call.process.running_programs.contains(call.descriptor(0), path, (flags & O_NOFOLLOW) == 0)) {
        return -ETXTBSY;
    }
    if (call.process.scheduler.count() > 1 || call.repeated) {
        if (const auto result = open_fifo(call, path, flags)) {
            return *result;
        }
    }
    const Result descriptor = host_syscall(SYS_openat, call.descriptor(0), path, flags, call[3]);
    return descriptor < 0 || (flags & O_PATH) != 0
               ? descriptor
               : replace_proc_file(call.process, static_cast<int>(descriptor), thread);
}

Result write_status(const Syscall& call, Result result, const struct stat& status, std::uint64_t address) {
    if (result < 0) {
        return result;
    }
    const std::vector<std::uint8_t> bytes = call.process.abi().encode_stat(status);
    return call.memory.write(address, bytes.data(), bytes.size()) ? 0 : -EFAULT;
}

Result sys_newfstatat(Syscall& call) {
    struct stat status = {};
    const Result result = host_syscall(SYS_newfstatat, call.descriptor(0),
                                       call.existing_path(1, follows_links(call[3])), &status, call[3]);
    return write_status(call, result, status, call[2]);
}

Result sys_fstat(Syscall& call) {
    struct stat status = {};
    return write_status(call, host_syscall(SYS_fstat, call.descriptor(0), &status), status, call[1]);
}

Result sys_statx(Syscall& call) {
    return host_syscall(SYS_statx, call.descriptor(0), call.existing_path(1, follows_links(call[2])), call[2], call[3],
                        call.output(4, sizeof(struct statx)));
}

/// `struct statfs` is all words, but `struct statfs64` has 64-bit counts.
template <bool ByDescriptor, bool Is64>
Result file_system_status(Syscall& call) {
    struct statfs status = {};
    const Result result = ByDescriptor ? host_syscall(SYS_fstatfs, call.descriptor(0), &status)
                                       : host_syscall(SYS_statfs, call.existing_path(0), &status);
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

Result sys_faccessat2(Syscall& call) {
    const char* path = call.existing_path(1, follows_links(call[3]));
    return call.integer(3) == 0 ? host_syscall(SYS_faccessat, call.descriptor(0), path, call[2])
                                : host_syscall(SYS_faccessat2, call.descriptor(0), path, call[2], call[3]);
}

Result sys_readlinkat(Syscall& call) {
    if (call.integer(3) <= 0) {
        return -EINVAL;
    }
    const std::size_t room = std::min(call.integer(3), PATH_MAX);
    if (is_own_executable_link(call.string(1).value_or(""))) {
        const std::string target = call.process.program().real_path.substr(0, room);
        return call.memory.write(call[2], target.data(), target.size()) ? std::ssize(target) : -EFAULT;
    }
    return host_syscall(SYS_readlinkat, call.descriptor(0), call.existing_path(1, false), call.output(2, room), room);
}

Result sys_getcwd(Syscall& call) {
    const std::uint64_t room = std::min<std::uint64_t>(call[1], PATH_MAX);
    std::array<char, PATH_MAX> path{};
    const Result length = host_syscall(SYS_getcwd, path.data(), room);
    return length < 0 || call.memory.write(call[0], path.data(), length) ? length : -EFAULT;
}

Result truncate_file(Syscall& call, std::int64_t size) {
    return size >= 0 && call.process.running_programs.contains(AT_FDCWD, call.text(0), true)
               ? -ETXTBSY
               : host_syscall(SYS_truncate, call.text(0), size);
}

Result sys_mkdirat(Syscall& call) {
    return host_syscall(SYS_mkdirat, call.descriptor(0), call.text(1), call[2]);
}

Result sys_mknodat(Syscall& call) {
    return host_syscall(SYS_mknodat, call.descriptor(0), call.text(1), call[2], call[3]);
}

Result sys_unlinkat(Syscall& call) {
    return host_syscall(SYS_unlinkat, call.descriptor(0), call.text(1), call[2]);
}

Result sys_renameat2(Syscall& call) {
    return host_syscall(SYS_renameat2, call.descriptor(0), call.text(1), call.descriptor(2), call.text(3), call[4]);
}

Result sys_linkat(Syscall& call) {
    return host_syscall(SYS_linkat, call.descriptor(0), call.text(1), call.descriptor(2), call.text(3), call[4]);
}

Result sys_symlinkat(Syscall& call) {
    return host_syscall(SYS_symlinkat, call.text(0), call.descriptor(1), call.text(2));
}

Result sys_fchmodat(Syscall& call) {
    return host_syscall(SYS_fchmodat, call.descriptor(0), call.text(1), call[2]);
}

Result sys_fchownat(Syscall& call) {
    return host_syscall(SYS_fchownat, call.descriptor(0), call.text(1), call[2], call[3], call[4]);
}

template <TimeUnit Unit>
Result set_times(Syscall& call) {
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
    return host_syscall(SYS_utimensat, call.descriptor(0), call.text(1), call[2] != 0 ? times.data() : nullptr,
                        call[3]);
}

/// `struct utimbuf` holds two times in whole seconds.
Result sys_utime(Syscall& call) {
    std::array<timespec, 2> times{};
    if (call[1] != 0) {
        const auto seconds = call.read_fields<2>(call[1]);
        if (!seconds) {
            return -EFAULT;
        }
        times = {{{call.sign_extended((*seconds)[0]), 0}, {call.sign_extended((*seconds)[1]), 0}}};
    }
    return host_syscall(SYS_utimensat, AT_FDCWD, call.text(0), call[1] != 0 ? times.data() : nullptr, 0);
}

/// The calls on extended attributes come in threes, which differ in how they name the file.
template <long Number>
std::uintptr_t attribute_file(Syscall& call) {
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
Result get_attribute(Syscall& call) {
    const std::uint64_t size = std::min(call[3], largest_attribute);
    return host_syscall(Number, attribute_file<Number>(call), call.text(1), call.output(2, size), size);
}

template <long Number>
Result set_attribute(Syscall& call) {
    return host_syscall(Number, attribute_file<Number>(call), call.text(1), call.input(2, call[3]), call[3], call[4]);
}

template <long Number>
Result list_attributes(Syscall& call) {
    const std::uint64_t size = std::min(call[2], largest_attribute);
    return host_syscall(Number, attribute_file<Number>(call), call.output(1, size), size);
}

template <long Number>
Result remove_attribute(Syscall& call) {
    return host_syscall(Number, attribute_file<Number>(call), call.text(1));
}

/// The older form of an `...at` call, with this many arguments after the path, and then these flags.
template <Result (*Perform)(Syscall&), unsigned Rest, std::uint64_t Flags = 0>
Result with_at_fdcwd(Syscall& call) {
    Syscall::Arguments arguments{at_fdcwd};
    for (unsigned index = 0; index <= Rest; ++index) {
        arguments[index + 1] = call[index];
    }
    arguments[Rest + 2] = Flags;
    return call.as(Perform, arguments);
}

template <Result (*Perform)(Syscall&)>
Result both_at_fdcwd(Syscall& call) {
    return call.as(Perform, {at_fdcwd, call[0], at_fdcwd, call[1], 0});
}

constexpr SyscallDefinition definitions[] = {
    {"openat", "isxo", sys_openat},
    {"open", "sxo", with_at_fdcwd<sys_openat, 2>},
    {"creat", "so",
     [](Syscall& call) { return call.as(sys_openat, {at_fdcwd, call[0], O_CREAT | O_WRONLY | O_TRUNC, call[1]}); }},
    {"newfstatat fstatat64", "isxx", sys_newfstatat},
    {"stat stat64", "sx", with_at_fdcwd<sys_newfstatat, 1>},
    {"lstat lstat64", "sx", with_at_fdcwd<sys_newfstatat, 1, AT_SYMLINK_NOFOLLOW>},
    {"fstat fstat64", "ix", sys_fstat},
    {"statx", "isxxx", sys_statx},
    {"statfs", "sx", file_system_status<false, false>},
    {"fstatfs", "ix", file_system_status<true, false>},
    {"statfs64", "slx", file_system_status<false, true>},
    {"fstatfs64", "ilx", file_system_status<true, true>},
    {"faccessat2", "isox", sys_faccessat2},
    {"faccessat", "iso", [](Syscall& call) { return call.as(sys_faccessat2, {call[0], call[1], call[2], 0}); }},
    {"access", "so", with_at_fdcwd<sys_faccessat2, 1>},
    {"readlinkat", "isxi", sys_readlinkat},
    {"readlink", "sxi", with_at_fdcwd<sys_readlinkat, 2>},
    {"getcwd", "xl", sys_getcwd},
    {"chdir", "s", [](Syscall& call) { return host_syscall(SYS_chdir, call.text(0)); }},
    {"umask", "o", pass_numbers<SYS_umask>},
    {"mkdirat", "iso", sys_mkdirat},
    {"mkdir", "so", with_at_fdcwd<sys_mkdirat, 1>},
    {"mknodat", "isox", sys_mknodat},
    {"mknod", "sox", with_at_fdcwd<sys_mknodat, 2>},
    {"unlinkat", "isx", sys_unlinkat},
    {"unlink", "s", with_at_fdcwd<sys_unlinkat, 0>},
    {"rmdir", "s", with_at_fdcwd<sys_unlinkat, 0, AT_REMOVEDIR>},
    {"renameat2", "isisx", sys_renameat2},
    {"renameat", "isis", [](Syscall& call) { return call.as(sys_renameat2, {call[0], call[1], call[2], call[3], 0}); }},
    {"rename", "ss", both_at_fdcwd<sys_renameat2>},
    {"linkat", "isisx", sys_linkat},
    {"link", "ss", both_at_fdcwd<sys_linkat>},
    {"symlinkat", "sis", sys_symlinkat},
    {"symlink", "ss", [](Syscall& call) { return call.as(sys_symlinkat, {call[0], at_fdcwd, call[1]}); }},
    {"fchmodat", "iso", sys_fchmodat},
    {"chmod", "so", with_at_fdcwd<sys_fchmodat, 1>},
    {"fchownat", "isiix", sys_fchownat},
    {"chown chown32", "sii", with_at_fdcwd<sys_fchownat, 2>},
    {"lchown lchown32", "sii", with_at_fdcwd<sys_fchownat, 2, AT_SYMLINK_NOFOLLOW>},
    {"truncate", "sl", [](Syscall& call) { return truncate_file(call, call.signed_word(1)); }},
    {"truncate64", "sxxx", [](Syscall& call) { return truncate_file(call, call.wide(1)); }},
    {"utimensat utimensat_time64", "isxx", set_times<TimeUnit::Nano>},
    {"futimesat", "isx",
     [](Syscall& call) { return call.as(set_times<TimeUnit::Micro>, {call[0], call[1], call[2]}); }},
    {"utime", "sx", sys_utime},
    {"utimes", "sx", with_at_fdcwd<set_times<TimeUnit::Micro>, 1>},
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
    {"inotify_init", "", [](Syscall& /*call*/) { return host_syscall(SYS_inotify_init1, 0); }},
    {"inotify_init1", "x", pass_numbers<SYS_inotify_init1>},
    {"inotify_add_watch", "isx",
     [](Syscall& call) { return host_syscall(SYS_inotify_add_watch, call.descriptor(0), call.text(1), call[2]); }},
    {"inotify_rm_watch", "ii", pass_descriptor<SYS_inotify_rm_watch>},
    {"openat2 fchmodat2 name_to_handle_at statmount listmount", "xxxx", sys_ni_syscall},
};

} // namespace

SyscallTable path_syscalls() {
    return definitions;
}

} // namespace emucov::kernel
