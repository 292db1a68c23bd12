#pragma once

#include "emu/linux/syscall.hpp"
#include "targets/linux_abi.hpp"

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

namespace emucov::kernel {

/// Finds the definition of a syscall by its number, performs the syscall, and traces it under `--strace`.
class Dispatcher {
public:
    Dispatcher(const LinuxAbi& abi, bool traces) : abi_(abi), traces_(traces) {}

    Result perform(Syscall& call);
    /// Prints the call and its result under `--strace`.
    void trace_result(const Syscall& call, Result result);

private:
    struct Entry {
        std::string_view name;
        const SyscallDefinition* definition = nullptr;
        bool time64 = false;
        bool warned = false;
    };

    Entry& look_up(std::uint64_t number);
    [[nodiscard]] std::string describe(const Syscall& call);

    const LinuxAbi& abi_;
    bool traces_;
    std::unordered_map<std::uint64_t, Entry> entries_;
    Entry unknown_;
};

} // namespace emucov::kernel
