#include "emu/baremetal/run.hpp"

namespace emucov {

Outcome run_firmware(Session&, std::shared_ptr<const ElfFile> image, const FirmwareOptions&) {
    fail("cannot run bare-metal images such as {}", image->path().string());
}

} // namespace emucov
