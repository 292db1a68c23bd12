#pragma once

#include "emu/linux/syscall.hpp"

#include <optional>
#include <string>

namespace emucov::kernel {

// The host's /proc describes emucov. These make it describe the guest, where programs depend on that.

/// Whether the path names /proc/self/exe.
bool is_own_executable_link(const std::string& path);

/// The thread whose name is in the file /proc/self/task/ID/comm, if that is the path.
std::optional<int> thread_named_by(const Process& process, const std::string& path);

/// What to use instead of /proc/self/exe, or of the name of one of emucov's own descriptors.
std::optional<std::string> resolve_proc_path(const Process& process, const std::string& path, bool follow_links);

/// Takes a descriptor that the guest has just opened. If it is a file that is emulated, this puts the guest's version
/// in its place; if it is emucov's memory, closes it. Gives the result of the `open`.
Result replace_proc_file(Process& process, int descriptor);

/// Whether this is /proc/self/fd or /proc/self/fdinfo.
bool lists_own_descriptors(int directory);

} // namespace emucov::kernel
