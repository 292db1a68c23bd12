// ioctl, for terminals, pipes, sockets and network interfaces.
//
// The argument of a request may be a structure with pointers in it, or one whose layout depends on the architecture.
// Only requests that are known to be safe can therefore be passed to the host.

#include "emu/linux/process.hpp"
#include "emu/linux/syscalls/common.hpp"
#include "emu/linux/syscalls/table.hpp"

#include <linux/major.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

#include <algorithm>

namespace emucov::kernel {
namespace {

/// An ioctl whose number and argument are the same on all supported architectures, and holds no pointer.
struct Request {
    enum class Argument : std::uint8_t { Number, Input, Output };

    std::uint32_t number;
    Argument argument;
    unsigned size = 0;
};

constexpr unsigned termios_size = 36;
constexpr unsigned termios2_size = 44;
constexpr unsigned interface_request_size = 32;
constexpr std::uint32_t get_termios2 = 0x802c542a;
constexpr std::uint32_t set_termios2 = 0x402c542b;

using enum Request::Argument;
constexpr Request requests[] = {
    {TCGETS, Output, termios_size},
    {TCSETS, Input, termios_size},
    {TCSETSW, Input, termios_size},
    {TCSETSF, Input, termios_size},
    {get_termios2, Output, termios2_size},
    {set_termios2, Input, termios2_size},
    {set_termios2 + 1, Input, termios2_size},
    {set_termios2 + 2, Input, termios2_size},
    {TCSBRK, Number},
    {TCSBRKP, Number},
    {TCXONC, Number},
    {TCFLSH, Number},
    {TIOCEXCL, Number},
    {TIOCNXCL, Number},
    {TIOCSCTTY, Number},
    {TIOCNOTTY, Number},
    {TIOCGPTPEER, Number},
    {TIOCGPGRP, Output, sizeof(int)},
    {TIOCSPGRP, Input, sizeof(int)},
    {TIOCGSID, Output, sizeof(int)},
    {TIOCOUTQ, Output, sizeof(int)},
    {TIOCGWINSZ, Output, sizeof(winsize)},
    {TIOCSWINSZ, Input, sizeof(winsize)},
    {TIOCMGET, Output, sizeof(int)},
    {TIOCMSET, Input, sizeof(int)},
    {TIOCMBIS, Input, sizeof(int)},
    {TIOCMBIC, Input, sizeof(int)},
    {TIOCPKT, Input, sizeof(int)},
    {TIOCGPTN, Output, sizeof(int)},
    {TIOCSPTLCK, Input, sizeof(int)},
    {FIONREAD, Output, sizeof(int)},
    {FIONBIO, Input, sizeof(int)},
    {FIOASYNC, Input, sizeof(int)},
    {FIOCLEX, Number},
    {FIONCLEX, Number},
    {SIOCATMARK, Output, sizeof(int)},
};

/// These take a `struct ifreq`, which is longer on the host than on a 32-bit guest.
constexpr std::uint32_t interface_requests[] = {SIOCGIFNAME,    SIOCGIFINDEX,  SIOCGIFFLAGS,  SIOCGIFADDR,
                                                SIOCGIFNETMASK, SIOCGIFMTU,    SIOCGIFHWADDR, SIOCGIFBRDADDR,
                                                SIOCGIFDSTADDR, SIOCGIFMETRIC, SIOCGIFTXQLEN};

/// SIOCGIFCONF fills an array of `struct ifreq`, or with a null array says how large it must be.
Result list_interfaces(Syscall& call) {
    const auto fields = call.read_fields<2>(call[2]);
    if (!fields) {
        return -EFAULT;
    }
    ifconf list{};
    if (const Result error = host_syscall(SYS_ioctl, call.descriptor(0), SIOCGIFCONF, &list); error < 0) {
        return error;
    }
    std::vector<ifreq> interfaces(list.ifc_len / sizeof(ifreq));
    list.ifc_req = interfaces.data();
    host_syscall(SYS_ioctl, call.descriptor(0), SIOCGIFCONF, &list);

    const std::uint64_t array = (*fields)[1];
    const std::size_t entry_size = interface_request_size + 2 * (call.word_size - sizeof(std::uint32_t));
    const std::size_t room = std::max(static_cast<int>((*fields)[0]), 0) / entry_size;
    const std::size_t count = array == 0 ? interfaces.size() : std::min(room, interfaces.size());
    for (std::size_t index = 0; array != 0 && index < count; ++index) {
        if (!call.memory.write(array + index * entry_size, &interfaces[index], entry_size)) {
            return -EFAULT;
        }
    }
    return call.store(call[2], static_cast<int>(count * entry_size));
}

/// Files, pipes, terminals and /dev/null may answer any other request with ENOTTY, as some of their kind do on Linux.
/// A device's driver or the network stack would have performed it.
Result unknown_request(Syscall& call, std::uint32_t number) {
    constexpr std::uint32_t socket_requests = 0x89;
    struct stat status = {};
    if (fstat(call.descriptor(0), &status) != 0) {
        return -EBADF;
    }
    const bool is_device = S_ISBLK(status.st_mode) || (S_ISCHR(status.st_mode) && major(status.st_rdev) != MEM_MAJOR &&
                                                       isatty(call.descriptor(0)) == 0);
    if (is_device || (S_ISSOCK(status.st_mode) && _IOC_TYPE(number) == socket_requests)) {
        return call.process.refuse(
            call, fmt::format("the ioctl request {:#x} on a {}", number, is_device ? "device" : "socket"));
    }
    return -ENOTTY;
}

Result sys_ioctl(Syscall& call) {
    const int descriptor = call.descriptor(0);
    const auto number = static_cast<std::uint32_t>(call[1]);
    if (number == SIOCGIFCONF) {
        return list_interfaces(call);
    }
    if (std::ranges::count(interface_requests, number) != 0) {
        std::array<std::uint8_t, 2 * interface_request_size> interface{};
        if (!call.memory.read(call[2], interface.data(), interface_request_size)) {
            return -EFAULT;
        }
        const Result result = host_syscall(SYS_ioctl, descriptor, number, interface.data());
        return result < 0 || call.memory.write(call[2], interface.data(), interface_request_size) ? result : -EFAULT;
    }
    const Request* request = std::ranges::find(requests, number, &Request::number);
    if (request == std::end(requests)) {
        return unknown_request(call, number);
    }
    if (request->argument == Number) {
        return host_syscall(SYS_ioctl, descriptor, number, call.signed_word(2));
    }
    if (request->argument == Output) {
        return host_syscall(SYS_ioctl, descriptor, number, call.output(2, request->size));
    }
    // A process in the background may change its terminal if it blocks this signal.
    HostSignals::set_mask(call.thread.mask & signal_bit(SIGTTOU));
    const Result result = host_syscall(SYS_ioctl, descriptor, number, call.input(2, request->size));
    HostSignals::set_mask(0);
    return result;
}

constexpr SyscallDefinition definitions[] = {{"ioctl", "ixx", sys_ioctl}};

} // namespace

SyscallTable ioctl_syscalls() {
    return definitions;
}

} // namespace emucov::kernel
