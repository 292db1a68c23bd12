#include "emu/linux/dispatch.hpp"

#include "emu/linux/process.hpp"
#include "emu/linux/syscalls/table.hpp"
#include "support/messages.hpp"
#include "support/text.hpp"

#include <algorithm>
#include <cstring>

namespace emucov::kernel {
namespace {

constexpr Result largest_errno = 4095;
constexpr std::size_t max_traced_bytes = 32;

bool has_name(const SyscallDefinition& definition, std::string_view name) {
    for (std::size_t start = 0; (start = definition.names.find(name, start)) != std::string_view::npos; ++start) {
        const std::size_t end = start + name.size();
        if ((start == 0 || definition.names[start - 1] == ' ') &&
            (end == definition.names.size() || definition.names[end] == ' ')) {
            return true;
        }
    }
    return false;
}

const SyscallDefinition* find_definition(std::string_view name) {
    for (const SyscallTable definitions :
         {read_write_syscalls(), file_syscalls(), path_syscalls(), memory_syscalls(), thread_syscalls(),
          futex_syscalls(), signal_syscalls(), time_syscalls(), polling_syscalls(), process_syscalls(),
          socket_syscalls(), system_syscalls(), sched_syscalls(), timer_syscalls(), ioctl_syscalls(), ipc_syscalls()}) {
        const auto found = std::ranges::find_if(
            definitions, [&](const SyscallDefinition& definition) { return has_name(definition, name); });
        if (found != definitions.end()) {
            return &*found;
        }
    }
    return nullptr;
}

/// Whether it is the twin of an older call, with 64-bit times on a 32-bit guest.
bool is_time64(std::string_view name) {
    return name.ends_with("time64");
}

std::string quote(std::string_view bytes) {
    return fmt::format("{:?}", bytes);
}

std::string describe_argument(const Syscall& call, unsigned index, char kind) {
    switch (kind) {
    case 'i':
        return std::to_string(call.integer(index));
    case 'l':
        return std::to_string(call.signed_word(index));
    case 'o':
        return fmt::format("{:#o}", static_cast<std::uint32_t>(call[index]));
    case 's':
        if (const auto text = call.string(index)) {
            return quote(*text);
        }
        break;
    case 'b':
        if (std::string bytes(std::min(call[index + 1], max_traced_bytes), '\0');
            call.memory.read(call[index], bytes.data(), bytes.size())) {
            return quote(bytes) + (call[index + 1] > bytes.size() ? "..." : "");
        }
        break;
    default:
        break;
    }
    return call[index] == 0 ? "0" : fmt::format("{:#x}", call[index]);
}

std::string describe_result(Result result) {
    constexpr Result likely_address = 1 << 22;
    if (result == no_result) {
        return "?";
    }
    if (result < 0 && result >= -largest_errno) {
        return fmt::format("-1 ({})", std::strerror(static_cast<int>(-result)));
    }
    return result >= likely_address && result % 4096 == 0 ? fmt::format("{:#x}", result) : std::to_string(result);
}

} // namespace

Dispatcher::Entry& Dispatcher::look_up(std::uint64_t number) {
    if (const auto found = entries_.find(number); found != entries_.end()) {
        return found->second;
    }
    const std::string_view name = abi_.system_call_name(number);
    return name.empty() ? unknown_ : entries_[number] = {name, find_definition(name), is_time64(name)};
}

Result Dispatcher::perform(Syscall& call) {
    Entry& entry = look_up(call.number);
    if (entry.definition == nullptr) {
        if (!std::exchange(entry.warned, true)) {
            warn("the system call {} is not implemented, so it fails with ENOSYS",
                 entry.name.empty() ? std::to_string(call.number) : std::string(entry.name));
        }
        return -ENOSYS;
    }
    if (entry.time64) {
        call.time_field_size = sizeof(std::uint64_t);
    }
    const Result result = entry.definition->perform(call);
    if (result == -EINTR) {
        return call.block({.retry = Wait::Retry::Periodically});
    }
    return result;
}

std::string Dispatcher::describe(const Syscall& call) {
    const Entry& entry = look_up(call.number);
    std::string text = entry.name.empty() ? fmt::format("syscall_{}(", call.number) : fmt::format("{}(", entry.name);
    const std::string_view kinds = entry.definition != nullptr ? entry.definition->arguments : "xxxxxx";
    for (unsigned index = 0; index < kinds.size(); ++index) {
        text += (index == 0 ? "" : ", ") + describe_argument(call, index, kinds[index]);
    }
    return text + ')';
}

void Dispatcher::trace_result(const Syscall& call, Result result) {
    if (traces_) {
        write_diagnostics(fmt::format("{} {} = {}\n", call.thread.id, describe(call), describe_result(result)));
    }
}

} // namespace emucov::kernel
