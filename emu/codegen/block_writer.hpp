#pragma once

#include "emu/codegen/accesses.hpp"
#include "emu/codegen/allocator.hpp"
#include "emu/codegen/arithmetic.hpp"
#include "emu/codegen/counters.hpp"
#include "emu/codegen/routines.hpp"

#include <cstdint>
#include <vector>

namespace emucov::codegen {

/// Writes the code of a block: first what usually runs, then what seldom does.
class BlockWriter {
public:
    // What QEMU expects in place of a size.
    static constexpr int buffer_is_full = -1;
    static constexpr int block_is_too_long = -2;

    BlockWriter(tcg::Context& context, const Guest& guest, const Counters& counters, const Routines& routines,
                const Program& program, Accesses& accesses, Routes& routes);

    /// Returns the size of the code. `name` is the address of QEMU's whole structure for the block.
    int write(const BlockPlan& plan, Checks checks, tcg::Translation& translation, std::uintptr_t name);

private:
    struct Link {
        std::uint8_t* jump;
        std::uint64_t target;
    };
    struct Detour {
        std::uint8_t* jump;
        AccessSite* site;
    };
    struct JumpToLabel {
        std::uint8_t* jump;
        std::uint64_t label;
    };

    void start_block();
    void compare_guest_code();
    void write_node(Value value);
    void access_guest(const Node& node);
    void call(const Node& node);
    void count(const void* counter, const void* traffic);
    void jump_if(Value value);
    void go_to(std::uint64_t target);
    void follow();
    bool write_detours(tcg::Translation& translation, std::uintptr_t name);

    [[nodiscard]] bool can_link(std::uint64_t target) const;
    [[nodiscard]] bool is_taken(std::uint64_t target) const { return plan_.taken != nullptr && target != plan_.end; }
    [[nodiscard]] Value next_node(Value value) const;
    [[nodiscard]] bool has_room() const { return code_.here() <= context_.high_water; }
    void store_pc(std::uint64_t target);
    void store_counters();
    void load_counters();

    tcg::Context& context_;
    const Guest& guest_;
    const Counters& counters_;
    const Routines& routines_;
    const Program& program_;
    Accesses& accesses_;
    Routes& routes_;
    x86::Assembler code_{nullptr};
    Allocator values_{program_, code_};
    ArithmeticWriter arithmetic_{program_, values_, code_};

    // The block that is being written.
    BlockPlan plan_;
    Checks checks_;
    const std::uint8_t* body_ = nullptr;
    bool counters_are_stored_ = false; ///< And then their registers hold nothing.
    Value skipped_ = 0;                ///< A node that an earlier one has done the work of.
    std::vector<bool> known_in_range_; ///< For each value.
    std::vector<const std::uint8_t*> labels_;
    std::vector<JumpToLabel> jumps_;
    std::vector<Link> links_;
    std::vector<Detour> detours_;
    std::vector<std::uint8_t*> jumps_if_changed_;
    std::uint8_t* jump_if_not_allowed_ = nullptr;
};

} // namespace emucov::codegen
