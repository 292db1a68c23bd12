#pragma once

#include "emu/session.hpp"
#include "loader/elf_file.hpp"

#include <memory>

namespace emucov {

struct LinuxOptions {};

/// Runs a Linux program to its end and saves its profile. A forked child returns from here too.
Outcome run_linux(Session& session, std::shared_ptr<const ElfFile> program, const LinuxOptions& options);

} // namespace emucov
