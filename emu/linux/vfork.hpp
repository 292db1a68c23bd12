#pragma once

#include "emu/core/memory.hpp"
#include "emu/linux/syscall.hpp"
#include "loader/elf_file.hpp"

#include <cstdint>
#include <utility>
#include <vector>

namespace emucov::kernel {

/// A child of `vfork` is a forked process, so it does not share its parent's memory. What programs use that memory
/// for is to hand back an error, in a local or a global variable. This carries the child's changes to the innermost
/// stack frames and the program's data back to the parent, who waits for them.
class VforkLink {
public:
    /// Construct it before the fork, so that both processes have one.
    VforkLink(GuestMemory& memory, std::uint64_t sp, const ElfFile& program, std::uint64_t load_bias);
    VforkLink(const VforkLink&) = delete;
    VforkLink& operator=(const VforkLink&) = delete;
    /// In the child, this lets the parent go on.
    ~VforkLink();

    /// In the child: from now on, destroying this hands its changes over.
    void become_child();
    /// In the parent: waits for at most a tick. True, with the changes applied, if the child has let go or died.
    bool try_finish(int child);

private:
    struct Shared;

    GuestMemory& memory_;
    std::shared_ptr<Shared> shared_;
    std::vector<std::pair<std::uint64_t, std::uint64_t>> ranges_; ///< Address and size.
    std::vector<std::vector<std::uint8_t>> before_;
    int child_ = 0;
};

} // namespace emucov::kernel
