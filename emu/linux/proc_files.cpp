#include "emu/linux/proc_files.hpp"

#include "emu/linux/process.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#include <charconv>

namespace emucov::kernel {
namespace {

constexpr std::string_view task_folder = "task/";

/// The rest of a path that leads into this process's folder.
std::optional<std::string_view> own_entry(std::string_view path) {
    if (!path.starts_with("/proc/")) {
        return std::nullopt;
    }
    const int id = getpid();
    for (const std::string& folder : {fmt::format("/proc/{0}/task/{0}/", id), fmt::format("/proc/{}/", id),
                                      std::string("/proc/self/"), std::string("/proc/thread-self/")}) {
        if (path.starts_with(folder)) {
            return path.substr(folder.size());
        }
    }
    return std::nullopt;
}

std::string path_of(int descriptor) {
    std::error_code ignored;
    return std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", descriptor), ignored);
}

std::string joined_by_nul(const std::vector<std::string>& texts) {
    std::string joined;
    for (const std::string& text : texts) {
        joined.append(text.c_str(), text.size() + 1);
    }
    return joined;
}

std::string read_rest(int descriptor) {
    std::string text;
    std::array<char, 4096> buffer;
    for (ssize_t count = 0; (count = read(descriptor, buffer.data(), buffer.size())) > 0;) {
        text.append(buffer.data(), count);
    }
    return text;
}

std::string guest_stat(const Process& process, const Thread& thread, std::string_view host_text) {
    // These count from the end of the name.
    constexpr std::size_t state_field = 1;
    constexpr std::size_t thread_count_field = 18;
    std::string text = fmt::format("{} ({})", thread.id, thread.name);
    const std::vector<std::string_view> fields = split(host_text.substr(host_text.rfind(')') + 1), ' ');
    for (std::size_t index = 1; index < fields.size(); ++index) {
        if (index == state_field) {
            text += thread.waiting ? " S" : " R";
            continue;
        }
        text += ' ';
        text += index == thread_count_field ? std::to_string(process.scheduler.count()) : std::string(fields[index]);
    }
    return text;
}

std::string guest_status(const Process& process, const Thread& thread, std::string_view host_text) {
    std::string text;
    for (const std::string_view line : split(host_text, '\n')) {
        if (line.starts_with("Name:")) {
            text += fmt::format("Name:\t{}\n", thread.name);
        } else if (line.starts_with("Pid:")) {
            text += fmt::format("Pid:\t{}\n", thread.id);
        } else if (line.starts_with("State:")) {
            text += thread.waiting ? "State:\tS (sleeping)\n" : "State:\tR (running)\n";
        } else if (line.starts_with("SigBlk:")) {
            text += fmt::format("SigBlk:\t{:016x}\n", thread.mask);
        } else if (line.starts_with("Threads:")) {
            text += fmt::format("Threads:\t{}\n", process.scheduler.count());
        } else if (!line.empty()) {
            text += fmt::format("{}\n", line);
        }
    }
    return text;
}

std::optional<std::string> emulated_text(Process& process, const Thread& thread, const std::string& path,
                                         int descriptor) {
    if (path == "/proc/cpuinfo" && process.abi().cpuinfo != nullptr) {
        return process.abi().cpuinfo(process.machine().cpu(), read_rest(descriptor));
    }
    const std::string_view entry = own_entry(path).value_or("");
    if (entry == "maps" || entry == "smaps") {
        return process.space().describe();
    }
    if (entry == "cmdline") {
        return joined_by_nul(process.program().arguments);
    }
    if (entry == "environ") {
        return joined_by_nul(process.program().environment);
    }
    if (entry == "auxv") {
        return process.auxiliary_vector();
    }
    if (entry == "stat") {
        return guest_stat(process, thread, read_rest(descriptor));
    }
    if (entry == "status") {
        return guest_status(process, thread, read_rest(descriptor));
    }
    return std::nullopt;
}

} // namespace

bool is_own_executable_link(const std::string& path) {
    return own_entry(path) == "exe";
}

std::string anchor_task_path(int directory, const std::string& path) {
    const bool may_name_thread =
        directory >= 0 && !path.empty() && std::isdigit(static_cast<unsigned char>(path[0])) != 0;
    return may_name_thread && lists_own_threads(directory) ? "/proc/self/task/" + path : path;
}

const Thread* thread_in_path(const Process& process, const std::string& path) {
    const std::optional<std::string_view> entry = own_entry(path);
    if (!entry) {
        return nullptr;
    }
    if (path.starts_with("/proc/thread-self/")) {
        return &process.scheduler.current();
    }
    int id = getpid();
    if (entry->starts_with(task_folder)) {
        std::from_chars(entry->data() + task_folder.size(), entry->data() + entry->size(), id);
    }
    return process.scheduler.find(id);
}

std::optional<std::string> resolve_proc_path(const Process& process, const std::string& path, bool follow_links) {
    const std::string_view entry = path.starts_with("/dev/fd/") ? std::string_view(path).substr(std::strlen("/dev/"))
                                                                : own_entry(path).value_or("");
    if (entry == "exe" && follow_links) {
        return process.program().real_path;
    }
    if (entry.starts_with(task_folder) && thread_in_path(process, path) != nullptr) {
        const std::size_t rest = std::min(entry.find('/', task_folder.size()), entry.size());
        return fmt::format("/proc/self/task/{}{}", getpid(), entry.substr(rest));
    }
    int descriptor = -1;
    if (entry.starts_with("fd/") || entry.starts_with("fdinfo/")) {
        std::from_chars(entry.data() + entry.find('/') + 1, entry.data() + entry.size(), descriptor);
    }
    return process.descriptors.is_own(descriptor) ? std::optional<std::string>("/proc/self/fd/-1") : std::nullopt;
}

Result replace_proc_file(Process& process, int descriptor, const Thread* thread) {
    // Asking what was opened, and not how it was named, sees through links and relative paths.
    struct statfs system = {};
    if (fstatfs(descriptor, &system) != 0 || system.f_type != PROC_SUPER_MAGIC) {
        return descriptor;
    }
    const std::string path = path_of(descriptor);
    if (own_entry(path) == "mem") {
        close(descriptor);
        return -EACCES;
    }
    const std::optional<std::string> text = emulated_text(
        process, thread != nullptr ? *thread : process.scheduler.threads().begin()->second, path, descriptor);
    if (!text) {
        return descriptor;
    }
    const int flags = (fcntl(descriptor, F_GETFD) & FD_CLOEXEC) != 0 ? MFD_CLOEXEC : 0;
    close(descriptor);
    const int replacement = memfd_create(std::filesystem::path(path).filename().c_str(), flags);
    if (replacement < 0 || !write_all(replacement, *text) || lseek(replacement, 0, SEEK_SET) != 0) {
        const int error = errno;
        close(replacement);
        return -error;
    }
    return replacement;
}

bool lists_own_threads(int directory) {
    return own_entry(path_of(directory)) == "task";
}

bool lists_own_descriptors(int directory) {
    const std::string path = path_of(directory);
    return own_entry(path) == "fd" || own_entry(path) == "fdinfo";
}

} // namespace emucov::kernel
