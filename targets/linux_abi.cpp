#include "targets/linux_abi.hpp"

#include "support/error.hpp"

#include <elf.h>

#include <algorithm>
#include <charconv>

namespace emucov {

std::string_view LinuxAbi::system_call_name(std::uint64_t number) const {
    std::uint64_t current = 0;
    for (std::size_t start = 0; start < system_calls.size(); ++current) {
        const std::size_t end = std::min(system_calls.find(' ', start), system_calls.size());
        std::string_view name = system_calls.substr(start, end - start);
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

const LinuxAbi& linux_abi(const Target& target) {
    switch (target.elf_machine) {
    case EM_AARCH64:
        return aarch64_linux_abi;
    case EM_ARM:
        return arm_linux_abi;
    case EM_X86_64:
        return x86_64_linux_abi;
    default:
        fail(Status::NotLoadable, "Linux programs for {} cannot be run", target.name);
    }
}

} // namespace emucov
