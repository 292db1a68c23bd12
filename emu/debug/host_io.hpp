#pragma once

#include "emu/debug/debuggee.hpp"
#include "emu/debug/packet.hpp"

#include <string>
#include <vector>

namespace emucov {

/// Serves the `vFile` packets, through which GDB reads the program and its libraries from the guest's sysroot. Files
/// can only be read. None stays open between packets, so the guest never sees a descriptor of one.
class HostIo {
public:
    /// Answers a packet, given what follows "vFile:".
    std::string answer(const Debuggee& guest, PacketReader packet);

private:
    std::vector<std::string> paths_; ///< By the number that GDB knows as the descriptor.
};

} // namespace emucov
