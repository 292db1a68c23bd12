#include "targets/linux_abi.hpp"

#include <algorithm>
#include <charconv>

namespace emucov {
namespace {

/// Since Linux 5.1, a new call has the same number everywhere.
constexpr std::string_view common_system_calls =
    "424:pidfd_send_signal io_uring_setup io_uring_enter io_uring_register open_tree move_mount fsopen fsconfig "
    "fsmount fspick pidfd_open clone3 close_range openat2 pidfd_getfd faccessat2 440:process_madvise epoll_pwait2 "
    "mount_setattr quotactl_fd landlock_create_ruleset landlock_add_rule landlock_restrict_self memfd_secret "
    "process_mrelease futex_waitv set_mempolicy_home_node cachestat fchmodat2 map_shadow_stack futex_wake futex_wait "
    "futex_requeue statmount listmount 462:mseal";

std::string_view find_name(std::string_view names, std::uint64_t number) {
    std::uint64_t current = 0;
    for (std::size_t start = 0; start < names.size(); ++current) {
        const std::size_t end = std::min(names.find(' ', start), names.size());
        std::string_view name = names.substr(start, end - start);
        if (const std::size_t colon = name.find(':'); colon != std::string_view::npos) {
            std::from_chars(name.data(), name.data() + name.size(), current);
            name.remove_prefix(colon + 1);
        }
        if (current == number) {
            return name;
        }
        start = end + 1;
    }
    return {};
}

} // namespace

std::string_view LinuxAbi::system_call_name(std::uint64_t number) const {
    const std::string_view name = find_name(system_calls, number);
    return name.empty() ? find_name(common_system_calls, number) : name;
}

} // namespace emucov
