#pragma once

#include "emu/debug/debuggee.hpp"

#include <filesystem>

namespace emucov {

/// The notes of a core file: the threads and their registers as they are now, and the signal that has killed the guest.
std::string core_notes(Debuggee& guest, int signal);

/// Writes an ELF core file with these notes and the present memory. Returns a sentence that says where the file is, or
/// why there is none, since a failure here must not hide the crash.
std::string try_to_write_core_file(const std::filesystem::path& path, Machine& machine, const std::string& notes);

} // namespace emucov
