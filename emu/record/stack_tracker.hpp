#pragma once

// The deepest use of each stack.
//
// A stack is a region of guest memory, from the stack pointer with which it started down to its low-water mark, the
// lowest value that the pointer has had there. No symbol or table says where stacks are, so regions are found by
// continuity. Every instruction that lowers the stack pointer is seen, and extends the region that the pointer is in. A
// pointer outside all regions must therefore have been loaded from elsewhere, and starts a new region.
//
// Seeing them is cheap. When a block is translated, BlockTable works out how far it lowers the stack pointer. The
// block's prologue compares the result with `bounds()`, and calls `enter` only for a new low-water mark or another
// stack. Only instructions that lower the pointer by a variable amount, as `alloca` does, always call `grow`.
//
// Handlers have a low-water mark of their own in each region, so that the report can show them apart from the code that
// they interrupt. Both marks are measured from the top of the region.

#include "emu/codegen/block_plan.hpp"
#include "emu/record/call_stack.hpp"
#include "profile/profile.hpp"

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace emucov {

class CallTracker;

struct StackRegion {
    /// The deepest point of a region so far.
    struct Mark {
        struct Call {
            const Block* callee = nullptr;
            std::uint64_t cfa = 0;
        };

        std::uint64_t low = ~std::uint64_t{0};
        std::vector<Call> chain; ///< As in StackUse.
        std::uint64_t omitted = 0;
    };

    std::uint64_t top = 0;
    std::uint64_t low = 0;
    bool is_main = false;
    const Symbol* array = nullptr; ///< The variable that holds the stack, if there is one.
    std::array<Mark, 2> marks;     ///< Outside handlers, and in them.
};

class StackTracker {
public:
    /// With `finds_overflows`, a stack that runs into a variable or the heap is an `overflow()`.
    StackTracker(CallTracker& calls, bool finds_overflows) : calls_(calls), finds_overflows_(finds_overflows) {}

    [[nodiscard]] const codegen::StackBounds& bounds() const { return bounds_; }

    /// A block is about to lower the stack pointer from `sp` by `depth` bytes.
    void enter(const Block& block, std::uint64_t sp, std::uint64_t depth) {
        if (sp - depth - bounds_.low > bounds_.span) [[unlikely]] {
            lower(block, sp, sp - depth);
        }
    }
    /// The block has lowered the stack pointer to `sp`, on the stack of the last call to `enter`.
    void grow(const Block& block, std::uint64_t sp);
    /// The hardware or the kernel has pushed an exception or signal frame, from `sp` down to `frame`.
    void pushed_frame(std::uint64_t sp, std::uint64_t frame);

    /// The running call stack has just got its root, with this stack pointer.
    void start_stack(std::uint64_t sp, bool is_main);
    /// Another call stack is about to run.
    void forget_bounds() { bounds_ = empty_bounds; }
    /// False if the two stack pointers are known to be on different stacks.
    [[nodiscard]] bool on_one_stack(std::uint64_t known, std::uint64_t other) const;

    /// The image's heap now ends here, or at 0 after a reset.
    void set_heap_end(const ElfFile* image, std::uint64_t end);
    /// Describes the first overflow, as in "the stack has grown to 2,104 bytes and run into `table`".
    [[nodiscard]] const std::optional<std::string>& overflow() const { return overflow_; }

    [[nodiscard]] std::vector<StackUse> results() const;

private:
    using Region = std::shared_ptr<StackRegion>;
    static constexpr codegen::StackBounds empty_bounds{.low = std::uint64_t{1} << 63, .span = 0};

    void lower(const Block& block, std::uint64_t sp, std::uint64_t low);
    [[nodiscard]] Region find(std::uint64_t sp) const;
    Region add_region(std::uint64_t top, bool is_main);
    void record_chain(StackRegion::Mark& mark) const;
    void check_overflow(const Block& block, std::uint64_t low);
    const Symbol* variable_below(const ElfFile& file, std::uint64_t address);

    CallTracker& calls_;
    bool finds_overflows_;
    codegen::StackBounds bounds_ = empty_bounds;
    Region current_;                          ///< The region that `bounds_` lie in.
    std::map<std::uint64_t, Region> regions_; ///< By the stack pointer with which each started.
    std::vector<StackUse> replaced_;          ///< The results of regions whose memory another stack has reused.
    std::size_t replaced_limit_ = 64;         ///< The size at which repeats are next removed from `replaced_`.
    std::map<const ElfFile*, std::vector<const Symbol*>> variables_; ///< By address.
    const ElfFile* heap_image_ = nullptr;
    std::uint64_t heap_end_ = 0;
    std::optional<std::string> overflow_;
};

} // namespace emucov
