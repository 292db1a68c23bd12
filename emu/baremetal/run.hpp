#pragma once

#include "emu/session.hpp"
#include "loader/elf_file.hpp"

#include <memory>

namespace emucov {

struct FirmwareOptions {};

/// Runs a bare-metal image to its end and saves its profile.
Outcome run_firmware(Session& session, std::shared_ptr<const ElfFile> image, const FirmwareOptions& options);

} // namespace emucov
