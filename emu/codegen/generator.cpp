#include "emu/codegen/generator.hpp"

#include "support/error.hpp"

namespace emucov::codegen {

Generator::Generator(tcg::Context& context, std::uint8_t* place, const Guest& guest, const Counters& counters,
                     PlainMemory& memory)
    : context_(context), guest_(guest), counters_(counters), accesses_(guest_, memory), routes_(guest_),
      routines_(place, guest_, counters_, accesses_), lowering_(context, guest_, program_),
      writer_(context, guest_, counters_, routines_, program_, accesses_, routes_) {
    context.way_out = routines_.leave_without_link;
}

int Generator::generate(void* whole_translation, const BlockPlan& plan, Checks checks) {
    if (routines_.free_space.here() > routines_.end) {
        fail("the routines of generated code need more than {} bytes", Routines::room);
    }
    const auto name = reinterpret_cast<std::uintptr_t>(whole_translation);
    tcg::Translation& translation = translation_named(name);
    name_to_code_ = reinterpret_cast<std::uintptr_t>(translation.code) - name;
    translation.block = plan.block;
    lowering_.lower_block(checks.ignored_bits);
    return writer_.write(plan, checks, translation, name);
}

std::uintptr_t Generator::execute(void* cpu, const std::uint8_t* code) {
    notice_dropped_code();
    // QEMU links no jump to a block that lies on two pages, as a page table could make the second mean other code.
    if (tcg::Translation& next = translation_of(code); last_jump_ != 0 && next.pages[1] != tcg::Translation::no_page) {
        link(last_jump_, next);
    }
    last_jump_ = 0; // The code may leave by longjmp.
    return last_jump_ = routines_.execute(cpu, code);
}

void Generator::forget_all_code() {
    forget_last_jump();
    routes_.forget_exits();
    accesses_.drop_from(nullptr);
}

void Generator::notice_dropped_code() {
    if (std::exchange(dropped_blocks_, context_.dropped_blocks) != context_.dropped_blocks) {
        routes_.forget();
    }
}

const std::uint8_t* Generator::add_plain_follower() {
    Counters own = counters_;
    own.recorder = this;
    const std::uint8_t* unknown = routines_.add_follower(own, [](void* generator, Exit& exit, void*) {
        auto& self = *static_cast<Generator*>(generator);
        const std::uint8_t* code = self.guest_.find_code_at_pc(self.guest_.cpu);
        if (code != self.way_out()) {
            self.routes_.remember(exit, code, nullptr);
        }
        return code;
    });
    x86::Assembler& code = routines_.free_space;
    const std::uint8_t* start = code.here();
    routes_.write_find(code, unknown);
    code.emit(x86::load, 8, x86::Rax, {x86::Rsi, offsetof(Route, code)});
    code.give_back();
    return start;
}

const tcg::Translation* Generator::next_block() const {
    const std::uint8_t* code = guest_.find_code_at_pc(guest_.cpu);
    return code != way_out() ? &translation_of(code) : nullptr;
}

/// As QEMU's `tb_add_jump` does, so that QEMU undoes it when it drops either block.
void Generator::link(std::uintptr_t jump, tcg::Translation& to) {
    const std::size_t index = jump % 2;
    tcg::Translation& from = translation_named(jump - index);
    if (from.linked_blocks[index] == 0) {
        from.linked_blocks[index] = reinterpret_cast<std::uintptr_t>(to.code) - name_to_code_;
        from.next_incoming_jumps[index] = std::exchange(to.first_incoming_jump, jump);
        x86::Assembler::aim(from.code + from.jump_places[index], to.code);
    }
}

tcg::Translation& Generator::translation_named(std::uintptr_t name) const {
    return *reinterpret_cast<tcg::Translation*>(name + 2 * guest_.word_size);
}

tcg::Translation& Generator::translation_of(const std::uint8_t* code) const {
    return translation_named(reinterpret_cast<std::uintptr_t>(code) - name_to_code_);
}

bool Generator::take_over_fault(ucontext_t& context) {
    greg_t* registers = context.uc_mcontext.gregs;
    const AccessSite* site = accesses_.find(reinterpret_cast<const std::uint8_t*>(registers[REG_RIP]));
    if (site != nullptr) {
        registers[REG_RAX] = reinterpret_cast<greg_t>(site);
        registers[REG_RIP] = reinterpret_cast<greg_t>(routines_.access);
    }
    return site != nullptr;
}

} // namespace emucov::codegen
