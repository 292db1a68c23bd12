#pragma once

#include "emu/linux/syscall.hpp"

#include <optional>
#include <string>

namespace emucov::kernel {

// The host's /proc describes emucov. These make it describe the guest, where programs depend on that.

/// Whether the path names /proc/self/exe.
bool is_own_executable_link(const std::string& path);

/// Makes a path absolute if it is relative to the open directory /proc/self/task.
std::string anchor_task_path(int directory, const std::string& path);

/// The thread that a path in this process's folder describes, or null for any other path.
const Thread* thread_in_path(const Process& process, const std::string& path);

/// The host's path to use for /proc/self/exe, for the folder of an emulated thread, or for one of emucov's own
/// descriptors.
std::optional<std::string> resolve_proc_path(const Process& process, const std::string& path, bool follow_links);

/// Takes a descriptor that the guest has just opened. If it is a file that is emulated, this puts the guest's version
/// in its place; if it is emucov's memory, closes it. Gives the result of the `open`.
Result replace_proc_file(Process& process, int descriptor, const Thread* thread);

/// Whether this is /proc/self/fd or /proc/self/fdinfo.
bool lists_own_descriptors(int directory);
/// Whether this is /proc/self/task.
bool lists_own_threads(int directory);

} // namespace emucov::kernel
