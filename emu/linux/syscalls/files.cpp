// Calls on open descriptors.

#include "emu/linux/proc_files.hpp"
#include "emu/linux/process.hpp"
#include "emu/linux/syscalls/common.hpp"
#include "emu/linux/syscalls/table.hpp"

#include <dirent.h>
#include <sys/file.h>

#include <algorithm>
#include <charconv>
#include <climits>

namespace emucov::kernel {
namespace {

constexpr unsigned hash_shift = 32;

std::array<std::pair<std::uint32_t, std::uint32_t>, 3> differing_open_flags(const LinuxAbi& abi) {
    const OpenFlags& guest = abi.open_flags;
    return {{{guest.directory, O_DIRECTORY}, {guest.no_follow, O_NOFOLLOW}, {guest.direct, O_DIRECT}}};
}

std::uint32_t all_differing_open_flags(const LinuxAbi& abi) {
    const OpenFlags& guest = abi.open_flags;
    return guest.directory | guest.no_follow | guest.direct | guest.large_file;
}

Result sys_dup3(Syscall& call) {
    return call.process.descriptors.duplicate_onto(call.descriptor(0), call.integer(1), call.integer(2));
}

Result sys_dup2(Syscall& call) {
    if (call.integer(0) == call.integer(1)) {
        return if_open(call.descriptor(0), call.integer(1));
    }
    return call.as(sys_dup3, {call[0], call[1], 0});
}

Result sys_close_range(Syscall& call) {
    const auto first = static_cast<unsigned>(call[0]);
    const auto last = static_cast<unsigned>(call[1]);
    if (first > last || (call.integer(2) & ~(CLOSE_RANGE_CLOEXEC | CLOSE_RANGE_UNSHARE)) != 0) {
        return -EINVAL;
    }
    return call.process.descriptors.close_range(first, last, (call[2] & CLOSE_RANGE_CLOEXEC) != 0);
}

Result sys_pipe2(Syscall& call) {
    return host_syscall(SYS_pipe2, call.output(0, 2 * sizeof(int)), host_open_flags(call.process.abi(), call[1]));
}

Result seek(Syscall& call, std::int64_t offset, int whence) {
    if (whence == SEEK_SET && call.process.descriptors.hashed_directories.contains(call.integer(0))) {
        offset = static_cast<std::int64_t>(static_cast<std::uint64_t>(offset) << hash_shift);
        const Result position = host_syscall(SYS_lseek, call.descriptor(0), offset, whence);
        return position < 0 ? position : position >> hash_shift;
    }
    return host_syscall(SYS_lseek, call.descriptor(0), offset, whence);
}

Result sys_lseek(Syscall& call) {
    const Result position = seek(call, call.signed_word(1), call.integer(2));
    return position == call.sign_extended(position) ? position : -EOVERFLOW;
}

Result sys_llseek(Syscall& call) {
    const Result position = seek(call, static_cast<std::int64_t>((call[1] << 32) | call[2]), call.integer(4));
    return position < 0 ? position : call.store(call[3], position);
}

bool names_own_descriptor(const Syscall& call, std::string_view name) {
    int descriptor = -1;
    std::from_chars(name.data(), name.data() + name.size(), descriptor);
    return call.process.descriptors.is_own(descriptor) && lists_own_descriptors(call.integer(0));
}

/// Lists the emulated threads as /proc/self/task. The directory's position is the index of the next entry.
Result list_threads(Syscall& call, std::span<std::uint8_t> output) {
    std::vector<std::string> names = {".", ".."};
    for (const auto& [serial, thread] : call.process.scheduler.threads()) {
        if (!thread.exited) {
            names.push_back(std::to_string(thread.id));
        }
    }
    constexpr std::size_t record_size = 32;
    std::size_t size = 0;
    off_t position = lseek(call.descriptor(0), 0, SEEK_CUR);
    for (; position < std::ssize(names) && size + record_size <= output.size(); size += record_size) {
        dirent64 entry{.d_ino = static_cast<ino64_t>(position + 1),
                       .d_off = position + 1,
                       .d_reclen = record_size,
                       .d_type = DT_DIR};
        names[position++].copy(entry.d_name, sizeof entry.d_name);
        std::memcpy(&output[size], &entry, record_size);
    }
    lseek(call.descriptor(0), position, SEEK_SET);
    return size == 0 && position < std::ssize(names) ? -EINVAL : static_cast<Result>(size);
}

Result sys_getdents64(Syscall& call) {
    constexpr std::uint32_t largest_batch = 1 << 16;
    std::vector<char> entries(std::min(static_cast<std::uint32_t>(call[2]), largest_batch));
    std::uint8_t* output = call.memory.writable(call[1], entries.size());
    if (output == nullptr) {
        return -EFAULT;
    }
    const int descriptor = call.descriptor(0);
    if (call.process.scheduler.count() > 1 && lists_own_threads(descriptor)) {
        return list_threads(call, {output, entries.size()});
    }
    Result kept = 0;
    while (kept == 0) {
        // The host ends a batch early at a signal, and a tick must not change what the guest counts.
        HostSignals::hold_ticks();
        const Result size = host_syscall(SYS_getdents64, descriptor, entries.data(), entries.size());
        HostSignals::set_mask(0);
        if (size <= 0) {
            return size;
        }
        for (Result start = 0; start < size;) {
            auto& entry = *reinterpret_cast<dirent64*>(&entries[start]);
            // ext4 gives a 64-bit process a hash as position, and a 32-bit one its upper half. Without that, readdir
            // fails with EOVERFLOW.
            if (entry.d_off != call.sign_extended(entry.d_off)) {
                entry.d_off >>= hash_shift;
                call.process.descriptors.hashed_directories.insert(call.integer(0));
            }
            if (!names_own_descriptor(call, entry.d_name)) {
                std::memcpy(output + kept, &entry, entry.d_reclen);
                kept += entry.d_reclen;
            }
            start += entry.d_reclen;
        }
    }
    return kept;
}

/// Makes a locking call in the form that waits, if it may, and otherwise in the form that does not, again and again.
template <typename Lock>
Result lock_waiting(Syscall& call, Lock lock) {
    const Result result = lock(call.process.scheduler.count() == 1 && !call.process.timers.next_due());
    return result == -EAGAIN || result == -EACCES ? call.block({.retry = Wait::Retry::Periodically}) : result;
}

Result sys_flock(Syscall& call) {
    const int operation = call.integer(1);
    const auto lock = [&](bool waits) {
        return host_syscall(SYS_flock, call.descriptor(0), operation | (waits ? 0 : LOCK_NB));
    };
    return (operation & LOCK_NB) != 0 ? lock(false) : lock_waiting(call, lock);
}

/// A 32-bit guest's `struct flock`. Its `struct flock64` is the host's.
struct ShortLock {
    std::int16_t type;
    std::int16_t whence;
    std::int32_t start;
    std::int32_t length;
    std::int32_t process;
};

Result lock_range(Syscall& call, int command, bool is_short) {
    struct flock range = {};
    if (!is_short && !call.memory.read(call[2], &range, sizeof range)) {
        return -EFAULT;
    }
    if (is_short) {
        const auto given = call.memory.load<ShortLock>(call[2]);
        if (!given) {
            return -EFAULT;
        }
        range = {given->type, given->whence, given->start, given->length, given->process};
    }
    if (command == F_SETLKW || command == F_OFD_SETLKW) {
        const int at_once = command == F_SETLKW ? F_SETLK : F_OFD_SETLK;
        return lock_waiting(call, [&](bool waits) {
            return host_syscall(SYS_fcntl, call.descriptor(0), waits ? command : at_once, &range);
        });
    }
    const Result result = host_syscall(SYS_fcntl, call.descriptor(0), command, &range);
    if (result < 0 || (command != F_GETLK && command != F_OFD_GETLK)) {
        return result;
    }
    if (!is_short) {
        return call.store(call[2], range);
    }
    return call.store(call[2], ShortLock{range.l_type, range.l_whence, static_cast<std::int32_t>(range.l_start),
                                         static_cast<std::int32_t>(range.l_len), range.l_pid});
}

Result get_owner(Syscall& call) {
    f_owner_ex owner{};
    if (const Result error = host_syscall(SYS_fcntl, call.descriptor(0), F_GETOWN_EX, &owner); error < 0) {
        return error;
    }
    const std::map<int, int>& threads = call.process.signals.io_owners;
    if (const auto found = threads.find(call.integer(0)); owner.type == F_OWNER_TID && found != threads.end()) {
        owner.pid = found->second;
    }
    return call.store(call[2], owner);
}

Result set_owner(Syscall& call) {
    auto owner = call.memory.load<f_owner_ex>(call[2]);
    if (!owner) {
        return if_open(call.descriptor(0), -EFAULT);
    }
    call.process.signals.io_owners.erase(call.integer(0));
    if (owner->type == F_OWNER_TID && call.process.scheduler.find(owner->pid) != nullptr) {
        call.process.signals.io_owners[call.integer(0)] = std::exchange(owner->pid, getpid());
    }
    return host_syscall(SYS_fcntl, call.descriptor(0), F_SETOWN_EX, &*owner);
}

Result sys_fcntl(Syscall& call) {
    constexpr int get_lock_64 = 12;
    constexpr int set_lock_64 = 13;
    constexpr int set_lock_waiting_64 = 14;
    const int descriptor = call.descriptor(0);
    const int command = call.integer(1);
    const bool is_32_bit = call.word_size < sizeof(std::uint64_t);
    switch (command) {
    case F_DUPFD:
    case F_DUPFD_CLOEXEC:
        return call.process.descriptors.note_copy(descriptor,
                                                  host_syscall(SYS_fcntl, descriptor, command, call.integer(2)));
    case F_GETFL: {
        const Result flags = host_syscall(SYS_fcntl, descriptor, command);
        return flags < 0 ? flags : guest_open_flags(call.process.abi(), static_cast<int>(flags));
    }
    case F_SETFL:
        return host_syscall(SYS_fcntl, descriptor, command, host_open_flags(call.process.abi(), call[2]));
    case F_GETLK:
    case F_SETLK:
    case F_SETLKW:
        return lock_range(call, command, is_32_bit);
    case get_lock_64:
    case set_lock_64:
    case set_lock_waiting_64:
        return is_32_bit ? lock_range(call, command - get_lock_64 + F_GETLK, false) : -EINVAL;
    case F_OFD_GETLK:
    case F_OFD_SETLK:
    case F_OFD_SETLKW:
        return lock_range(call, command, false);
    case F_GETOWN_EX:
        return get_owner(call);
    case F_SETOWN_EX:
        return set_owner(call);
    case F_SETOWN:
        call.process.signals.io_owners.erase(descriptor);
        return host_syscall(SYS_fcntl, descriptor, command,
                            call.process.scheduler.find(call.integer(2)) != nullptr ? getpid() : call.integer(2));
    case F_GETFD:
    case F_SETFD:
    case F_GETOWN:
    case F_GETSIG:
    case F_SETSIG:
    case F_GETLEASE:
    case F_SETLEASE:
    case F_NOTIFY:
    case F_GETPIPE_SZ:
    case F_SETPIPE_SZ:
    case F_ADD_SEALS:
    case F_GET_SEALS:
        return host_syscall(SYS_fcntl, descriptor, command, call.signed_word(2));
    default:
        return if_open(descriptor, -EINVAL);
    }
}

Result sys_fadvise64(Syscall& call) {
    return host_syscall(SYS_fadvise64, call.descriptor(0), call[1], call[2], call.integer(3));
}

/// ARM passes the advice second, so that the two 64-bit arguments fit into aligned register pairs.
Result sys_arm_fadvise64_64(Syscall& call) {
    return host_syscall(SYS_fadvise64, call.descriptor(0), call.wide(2), call.wide(4), call.integer(1));
}

constexpr SyscallDefinition definitions[] = {
    {"close", "i", [](Syscall& call) { return call.process.descriptors.close(call.integer(0)); }},
    {"close_range", "iix", sys_close_range},
    {"dup", "i",
     [](Syscall& call) {
         return call.process.descriptors.note_copy(call.integer(0), host_syscall(SYS_dup, call.descriptor(0)));
     }},
    {"dup2", "ii", sys_dup2},
    {"dup3", "iix", sys_dup3},
    {"pipe", "x", [](Syscall& call) { return call.as(sys_pipe2, {call[0], 0}); }},
    {"pipe2", "xx", sys_pipe2},
    {"memfd_create", "sx", [](Syscall& call) { return host_syscall(SYS_memfd_create, call.text(0), call[1]); }},
    {"lseek", "ili", sys_lseek},
    {"_llseek", "illxi", sys_llseek},
    {"getdents64", "ixi", sys_getdents64},
    {"fcntl fcntl64", "iix", sys_fcntl},
    {"flock", "ii", sys_flock},
    {"fsync", "i", pass_descriptor<SYS_fsync>},
    {"fdatasync sync_file_range sync_file_range2", "i", pass_descriptor<SYS_fdatasync>},
    {"syncfs", "i", pass_descriptor<SYS_syncfs>},
    {"sync", "", pass_numbers<SYS_sync>},
    {"fchdir", "i", pass_descriptor<SYS_fchdir>},
    {"fchmod", "io", pass_descriptor<SYS_fchmod>},
    {"fchown fchown32", "iii", pass_descriptor<SYS_fchown>},
    {"ftruncate", "il", pass_descriptor<SYS_ftruncate>},
    {"ftruncate64", "ixxx",
     [](Syscall& call) { return host_syscall(SYS_ftruncate, call.descriptor(0), call.wide(1)); }},
    {"fallocate", "ixll",
     [](Syscall& call) {
         return host_syscall(SYS_fallocate, call.descriptor(0), call.integer(1), call.wide(2), call.wide(3));
     }},
    {"fadvise64", "illi", sys_fadvise64},
    {"arm_fadvise64_64", "iixxxx", sys_arm_fadvise64_64},
    {"readahead", "ixxx",
     [](Syscall& call) { return host_syscall(SYS_readahead, call.descriptor(0), call.wide(1), 0); }},
};

} // namespace

SyscallTable file_syscalls() {
    return definitions;
}

int host_open_flags(const LinuxAbi& abi, std::uint32_t guest_flags) {
    std::uint32_t flags = guest_flags & ~all_differing_open_flags(abi);
    for (const auto& [guest_bit, host_bit] : differing_open_flags(abi)) {
        flags |= (guest_flags & guest_bit) != 0 ? host_bit : 0;
    }
    return static_cast<int>(flags);
}

std::uint32_t guest_open_flags(const LinuxAbi& abi, int host_flags) {
    // Architectures give the same four bits to these flags, in different orders.
    std::uint32_t flags = host_flags & ~all_differing_open_flags(abi);
    std::uint32_t rest = host_flags & all_differing_open_flags(abi);
    for (const auto& [guest_bit, host_bit] : differing_open_flags(abi)) {
        flags |= (host_flags & host_bit) != 0 ? guest_bit : 0;
        rest &= ~host_bit;
    }
    return flags | (rest != 0 ? abi.open_flags.large_file : 0);
}

} // namespace emucov::kernel
