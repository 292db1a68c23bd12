#include "targets/linux_abi.hpp"

#include "support/text.hpp"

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

std::string arm_cpuinfo(const CpuFeatures& features, std::string_view hwcap_names, std::string_view hwcap2_names,
                        std::string_view hosts_text) {
    std::string names;
    for (auto [bits, all_names] : {std::pair{features.hwcap, hwcap_names}, {features.hwcap2, hwcap2_names}}) {
        for (const std::string_view name : split(all_names, ' ')) {
            names += (bits & 1) != 0 ? fmt::format(" {}", name) : "";
            bits >>= 1;
        }
    }
    // The platform is "aarch64", or a version such as "v7l".
    const char architecture = features.platform.starts_with('v') ? features.platform[1] : '8';
    std::string text;
    for (const std::string_view line : split(hosts_text, '\n')) {
        if (line.starts_with("processor")) {
            // Implementer 0 is reserved for software, so no library takes this for a core that it has tuned for.
            text += fmt::format("{}\nBogoMIPS\t: 100.00\nFeatures\t:{}\nCPU implementer\t: 0x00\nCPU architecture: {}\n"
                                "CPU variant\t: 0x0\nCPU part\t: 0x000\nCPU revision\t: 0\n\n",
                                line, names, architecture);
        }
    }
    return text;
}

} // namespace emucov
