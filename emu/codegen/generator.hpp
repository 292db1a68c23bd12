#pragma once

#include "emu/codegen/accesses.hpp"
#include "emu/codegen/block_writer.hpp"
#include "emu/codegen/counters.hpp"
#include "emu/codegen/guest.hpp"
#include "emu/codegen/lowering.hpp"

#include <ucontext.h>

namespace emucov::codegen {

/// Takes the place of the last stage of QEMU's translation, which turns TCG's operations into the host's code. QEMU
/// still decodes the guest's instructions, finds, links and drops blocks, and does all that is hard in its helpers.
///
/// This one counts without calling anything, and makes a load or store of the guest's one instruction of the host's,
/// where QEMU's looks the address up in a TLB.
class Generator {
public:
    /// `place` has `Routines::room` bytes that can be run, near the blocks' code.
    Generator(tcg::Context& context, std::uint8_t* place, const Guest& guest, const Counters& counters,
              PlainMemory& memory);

    /// Writes the code for the operations that the context holds. Returns what QEMU's `tcg_gen_code` would.
    int generate(void* whole_translation, const BlockPlan& plan, Checks checks);
    /// Runs code for QEMU's main loop, and returns the jump that it ended with, if that can be linked.
    std::uintptr_t execute(void* cpu, const std::uint8_t* code);
    /// The next code to run does not follow from the last.
    void forget_last_jump() { last_jump_ = 0; }

    /// QEMU is dropping all blocks.
    void forget_all_code();
    /// QEMU may have dropped some.
    void notice_dropped_code();

    [[nodiscard]] const Guest& guest() const { return guest_; }
    [[nodiscard]] Accesses& accesses() { return accesses_; }
    [[nodiscard]] Routes& routes() { return routes_; }
    [[nodiscard]] Routines& routines() { return routines_; }
    const std::uint8_t* add_follower(Routines::Function function) {
        return routines_.add_follower(counters_, function);
    }

    /// A follower that records nothing.
    const std::uint8_t* add_plain_follower();

    /// From a follower: the block at PC. If it has no code yet this is null, and the follower returns `way_out`.
    [[nodiscard]] const tcg::Translation* next_block() const;
    [[nodiscard]] const std::uint8_t* way_out() const { return routines_.leave_without_link; }
    [[nodiscard]] tcg::Translation& translation_of(const std::uint8_t* code) const;

    /// From a signal handler: if the fault is that of a guest's access, makes the code go on to deal with it.
    bool take_over_fault(ucontext_t& context);

private:
    [[nodiscard]] tcg::Translation& translation_named(std::uintptr_t name) const;
    void link(std::uintptr_t jump, tcg::Translation& to);

    const tcg::Context& context_;
    Guest guest_;
    Counters counters_;
    Accesses accesses_;
    Routes routes_;
    Routines routines_;
    Program program_;
    Lowering lowering_;
    BlockWriter writer_;
    std::uintptr_t name_to_code_ = 0;
    std::uintptr_t last_jump_ = 0;
    std::size_t dropped_blocks_ = 0;
};

} // namespace emucov::codegen
