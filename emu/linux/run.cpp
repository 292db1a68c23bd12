#include "emu/linux/run.hpp"

namespace emucov {

Outcome run_linux(Session& /*session*/, std::shared_ptr<const ElfFile> program, const LinuxOptions& /*options*/) {
    fail("{}: Linux programs cannot be run yet", program->path().string());
}

} // namespace emucov
