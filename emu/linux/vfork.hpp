#pragma once

// The child of `vfork` borrows its parent's memory until it execs or exits, while the calling thread waits. Programs
// rely on that: `posix_spawn` hands back an error in a variable, and dash's child even calls `malloc`.
//
// Here the child is an ordinary forked process with a copy of the memory. When it lets go, it sends the parent every
// page that it has written and every anonymous mapping that it has made, and the parent applies them. The host says
// which pages those are: a write breaks copy-on-write, so the page becomes exclusive to the child in
// /proc/self/pagemap.

#include "emu/linux/address_space.hpp"

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>

namespace emucov::kernel {

class VforkLink {
public:
    /// Construct it before the fork, so that both processes have one.
    VforkLink(GuestMemory& memory, AddressSpace& space);
    VforkLink(const VforkLink&) = delete;
    VforkLink& operator=(const VforkLink&) = delete;
    /// In the child, this sends the changes and lets the parent go on.
    ~VforkLink();

    void become_child();

    /// In the parent, waits for at most a tick. Returns true, with the changes applied, if the child has let go or
    /// died. Throws an Error if the child has changed more than can be sent.
    bool try_finish(int child);
    /// Call in the parent before its other threads run, so that their writes can be told from the child's.
    void keep_original_pages();

private:
    using Page = std::array<std::uint8_t, 4096>;
    struct Changes;

    void send_mappings();
    void send_pages(const Region& region, int pagemap);
    void apply_page(std::uint64_t address, const Page& childs);

    GuestMemory& memory_;
    AddressSpace& space_;
    std::shared_ptr<Changes> changes_;
    AddressRanges mapped_before_;
    std::optional<std::map<std::uint64_t, Page>> original_pages_;
    int child_ = 0;
};

} // namespace emucov::kernel
