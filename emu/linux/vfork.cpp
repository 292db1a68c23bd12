#include "emu/linux/vfork.hpp"

#include "support/shared_memory.hpp"

#include <linux/futex.h>
#include <sys/wait.h>

#include <algorithm>
#include <atomic>

namespace emucov::kernel {
namespace {

constexpr std::uint64_t stack_window = 16 << 10;
constexpr std::uint64_t data_window = 1 << 20;

} // namespace

struct VforkLink::Shared {
    struct Change {
        std::uint64_t address;
        std::uint8_t value;
    };

    std::atomic<std::uint32_t> done;
    std::uint32_t count;
    std::array<Change, 65536> changes;
};

VforkLink::VforkLink(GuestMemory& memory, std::uint64_t sp, const ElfFile& program, std::uint64_t load_bias)
    : memory_(memory), shared_(make_shared_across_forks<Shared>()) {
    if (const Region* stack = memory_.region_at(sp)) {
        ranges_.emplace_back(sp, std::min(stack->end - sp, stack_window));
    }
    for (const Segment& segment : program.segments()) {
        if (segment.writable) {
            ranges_.emplace_back(load_bias + segment.address,
                                 std::min(segment.memory_size, data_window));
        }
    }
}

void VforkLink::become_child() {
    child_ = getpid();
    for (const auto& [address, size] : ranges_) {
        const std::uint8_t* bytes = memory_.readable(address, size);
        before_.emplace_back(bytes, bytes != nullptr ? bytes + size : nullptr);
    }
}

VforkLink::~VforkLink() {
    if (child_ == getpid()) {
        for (std::size_t index = 0; index < ranges_.size(); ++index) {
            const std::uint64_t address = ranges_[index].first;
            const std::vector<std::uint8_t>& before = before_[index];
            const std::uint8_t* now = memory_.readable(address, before.size());
            for (std::size_t offset = 0; now != nullptr && offset < before.size(); ++offset) {
                if (now[offset] != before[offset] && shared_->count < shared_->changes.size()) {
                    shared_->changes[shared_->count++] = {address + offset, now[offset]};
                }
            }
        }
        shared_->done = 1;
        host_syscall(SYS_futex, &shared_->done, FUTEX_WAKE, 1);
    }
}

bool VforkLink::try_finish(int child) {
    host_syscall(SYS_futex, &shared_->done, FUTEX_WAIT, 0, nullptr);
    if (shared_->done == 0) {
        siginfo_t ended{};
        return waitid(P_PID, child, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid != 0;
    }
    for (const Shared::Change& change : std::span(shared_->changes).first(shared_->count)) {
        static_cast<void>(memory_.store(change.address, change.value));
    }
    return true;
}

} // namespace emucov::kernel
