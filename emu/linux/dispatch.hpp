#pragma once

#include "emu/linux/call.hpp"
#include "targets/linux_abi.hpp"

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

namespace emucov::kernel {

/// Finds the row for a system call's number, performs the call and traces it.
class Dispatcher {
public:
    Dispatcher(const LinuxAbi& abi, bool traces) : abi_(abi), traces_(traces) {}

    Result perform(Call& call);
    /// Prints the call and its result under `--strace`.
    void trace_result(const Call& call, Result result);

private:
    struct Entry {
        std::string_view name;
        const SystemCall* row = nullptr;
        bool time64 = false;
        bool warned = false;
    };

    Entry& look_up(std::uint64_t number);
    [[nodiscard]] std::string describe(const Call& call);

    const LinuxAbi& abi_;
    bool traces_;
    std::unordered_map<std::uint64_t, Entry> entries_;
    Entry unknown_;
};

} // namespace emucov::kernel
