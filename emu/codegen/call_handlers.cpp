#include "emu/codegen/call_handlers.hpp"

#include "emu/codegen/frame.hpp"

namespace emucov::codegen {
namespace {

using namespace x86;

// The handlers' registers. No IR value is live at an exit.
constexpr Reg exit_site = rbx;
constexpr Reg edge = rdi;
constexpr Reg top = r8; ///< Just past the last frame of the shadow stack.
constexpr Reg callee = r9;
constexpr Reg return_sp = r10; ///< The guest's stack pointer as the callee's return will leave it.

class HandlerEmitter {
public:
    HandlerEmitter(Generator& generator, const ShadowStackLayout& layout, const std::uint8_t* slow)
        : code_(generator.trampolines().free_space), guest_(generator.guest()), cache_(generator.branch_cache()),
          at_(layout), slow_(slow), collecting_(generator.totals().collecting) {}

    const std::uint8_t* call(bool is_direct) {
        const std::uint8_t* start = is_direct ? find_only_edge() : find_edge();
        code_.cmp(byte[edge + at_.edge.kind], at_.edge_kinds.call);
        code_.jne(slow_);
        prepare_frame();
        set_current_stub();
        code_.mov(rdx, qword[exit_site + offsetof(ExitSite, block)]);
        code_.mov(rdx, qword[rdx + at_.block_end]);
        push_frame(false);
        code_.pop(rcx);
        code_.jmp(rax);
        return start;
    }

    const std::uint8_t* jump() {
        const std::uint8_t* start = find_edge();
        code_.cmp(byte[edge + at_.edge.kind], at_.edge_kinds.local);
        const Rel32 leaves_function = code_.jne();
        count(qword[edge + at_.edge.jumps]);
        code_.ret();
        code_.bind(leaves_function);
        tail_call(false);
        return start;
    }

    /// A PLT stub has a branch site for each of its callers, so the cached edge only tells where the stub leads.
    const std::uint8_t* jump_from_stub() {
        const std::uint8_t* start = find_edge();
        code_.mov(rsi, global(at_.current_stub));
        code_.test(rsi, rsi);
        code_.je(slow_);
        code_.mov(rdx, qword[exit_site + offsetof(ExitSite, block)]);
        code_.cmp(rdx, qword[rsi + at_.branch_site.block]);
        code_.jne(slow_);
        code_.mov(rdx, qword[edge + at_.edge.to]);
        code_.cmp(rdx, qword[rsi + at_.branch_site.latest_block]);
        code_.jne(slow_);
        code_.mov(edge, qword[rsi + at_.branch_site.latest_edge]);
        tail_call(true);
        return start;
    }

    const std::uint8_t* ret(const std::uint8_t* find_return_target) {
        const std::uint8_t* mismatch = return_through(slow_);
        const std::uint8_t* not_cached = code_.here();
        code_.mov(rdx, edge);
        return_through(find_return_target);

        const std::uint8_t* start = code_.here();
        code_.mov(top, global(at_.top));
        code_.movzx(rsi, guest_register(guest_.pc_offset));
        code_.cmp(rsi, qword[top_frame() + at_.frame.return_address]);
        code_.jne(mismatch);
        code_.movzx(rax, guest_register(guest_.sp_offset));
        code_.cmp(rax, qword[top_frame() + at_.frame.sp]);
        code_.jne(mismatch);
        pop_frames();

        // The shadow stack follows heuristics. Comparing the address keeps them from ever choosing the code that runs.
        const EffectiveAddress target = edge + at_.edge.return_target;
        code_.cmp(rsi, qword[target + offsetof(ReturnTarget, address)]);
        code_.jne(not_cached);
        EffectiveAddress tb_flags = exit_site + offsetof(ExitSite, tb_flags);
        if (guest_.thumb_offset) {
            code_.movzx(rax, byte[frame::env + *guest_.thumb_offset]);
            tb_flags = tb_flags + rax * 4;
        }
        code_.mov(eax, dword[tb_flags]);
        code_.cmp(eax, dword[target + offsetof(ReturnTarget, tb_flags)]);
        code_.jne(not_cached);
        code_.mov(rax, qword[target + offsetof(ReturnTarget, code)]);
        code_.mov(rcx, qword[target + offsetof(ReturnTarget, landing_pad)]);
        code_.push(rcx);
        code_.ret();
        return start;
    }

    const std::uint8_t* landing_pad() {
        const std::uint8_t* start = code_.here();
        code_.jmp(rax);
        return start;
    }

private:
    Memory global(const void* variable) { return qword[code_.address_of(variable, rcx)]; }
    [[nodiscard]] Memory guest_register(std::int64_t offset) const {
        return Width{guest_.word_size}[frame::env + offset];
    }
    [[nodiscard]] EffectiveAddress top_frame() const { return top + -at_.frame.size; }

    /// Starts a handler. It continues only if the branch cache has an edge for PC, with the target's code in RAX.
    const std::uint8_t* find_edge() {
        const std::uint8_t* start = code_.here();
        cache_.emit_find(code_, slow_);
        code_.mov(rax, qword[rsi + offsetof(BranchTarget, code)]);
        code_.mov(edge, qword[rsi + offsetof(BranchTarget, edge)]);
        code_.test(edge, edge);
        code_.je(slow_);
        return start;
    }

    /// The same for an exit that always has the same target.
    const std::uint8_t* find_only_edge() {
        const std::uint8_t* start = code_.here();
        code_.mov(rax, qword[exit_site + offsetof(ExitSite, first.code)]);
        code_.mov(edge, qword[exit_site + offsetof(ExitSite, first.edge)]);
        code_.test(edge, edge);
        code_.je(slow_);
        return start;
    }

    /// Loads `top`, `callee` and `return_sp`, and continues only if the shadow stack has room.
    void prepare_frame() {
        code_.mov(top, global(at_.top));
        code_.cmp(top, global(at_.limit));
        code_.je(slow_);
        code_.mov(callee, qword[edge + at_.edge.callee]);
        code_.movzx(return_sp, guest_register(guest_.sp_offset));
        if (at_.bytes_pushed_by_call != 0) {
            code_.add(return_sp, at_.bytes_pushed_by_call);
        }
    }

    void count(const Memory& counter) {
        if (collecting_ == nullptr) {
            code_.inc(counter);
        } else {
            code_.mov(r11, global(collecting_));
            code_.add(counter, r11);
        }
    }

    /// Turns collecting on or off, if the edge says so.
    void toggle() {
        if (collecting_ != nullptr) {
            code_.movzx(r11, byte[edge + at_.edge.toggles]);
            code_.xor_(global(collecting_), r11);
        }
    }

    void set_current_stub() {
        code_.mov(r11, qword[edge + at_.edge.stub]);
        code_.mov(global(at_.current_stub), r11);
    }

    /// Ends the handler. If the jump is from a stub, the stub's branch site is in RSI.
    void tail_call(bool from_stub) {
        code_.cmp(byte[edge + at_.edge.kind], at_.edge_kinds.entry);
        code_.jne(slow_);
        prepare_frame();
        code_.cmp(return_sp, qword[top_frame() + at_.frame.sp]);
        code_.jne(slow_);
        code_.test(byte[top_frame() + at_.frame.is_resolver], 1);
        code_.jne(slow_);
        code_.mov(rdx, qword[top_frame() + at_.frame.return_address]);
        code_.movzx(rcx, guest_register(guest_.pc_offset));
        code_.cmp(rcx, rdx);
        code_.je(slow_);

        if (from_stub) {
            count(qword[rsi + at_.branch_site.visits]);
        }
        count(qword[edge + at_.edge.jumps]);
        set_current_stub();
        code_.test(byte[callee + at_.callee_active], 1);
        const Rel32 needs_frame = code_.je();
        count(qword[edge + at_.edge.calls]);
        code_.ret();
        code_.bind(needs_frame);
        push_frame(true);
        code_.ret();
    }

    /// The return address is in RDX.
    void push_frame(bool tail) {
        code_.mov(qword[top + at_.frame.return_address], rdx);
        code_.mov(qword[top + at_.frame.sp], return_sp);
        code_.mov(qword[top + at_.frame.edge], edge);
        code_.lea(rdx, top + at_.frame.size);
        code_.mov(global(at_.top), rdx);

        // One store sets all the flags: the frame is the outermost one if the callee is not active.
        code_.movzx(rdx, byte[callee + at_.callee_active]);
        code_.xor_(edx, tail ? 0x101 : 1);
        code_.mov(dword[top + at_.frame.outermost], edx);
        const Rel32 recursive = code_.je();
        code_.mov(byte[callee + at_.callee_active], dl);
        charge(Alu::Sub);
        toggle();
        code_.bind(recursive);
        count(qword[edge + at_.edge.calls]);
    }

    /// Pops the top call, with the tail calls that it made, and leaves its edge in `edge`.
    void pop_frames() {
        const std::uint8_t* next = code_.here();
        code_.sub(top, at_.frame.size);
        code_.mov(edge, qword[top + at_.frame.edge]);
        code_.test(byte[top + at_.frame.outermost], 1);
        const Rel32 recursive = code_.je();
        code_.mov(callee, qword[edge + at_.edge.callee]);
        code_.mov(byte[callee + at_.callee_active], 0);
        charge(Alu::Add);
        toggle();
        code_.bind(recursive);
        code_.test(byte[top + at_.frame.tail], 1);
        code_.jne(next);
        code_.mov(global(at_.top), top);
    }

    /// Adds the totals to the edge's inclusive cost, or subtracts them.
    void charge(Alu which) {
        EffectiveAddress sums = edge + at_.edge.inclusive_traffic;
        for (const Xmm total : frame::traffic) {
            code_.movdqa(xmm0, xword[sums]);
            which == Alu::Add ? code_.paddq(xmm0, total) : code_.psubq(xmm0, total);
            code_.movdqa(xword[sums], xmm0);
            sums = sums + 16;
        }
        code_.mov(rdx, frame::instructions_at_end);
        code_.sub(rdx, frame::budget);
        code_.alu(which, qword[edge + at_.edge.inclusive_instructions], rdx);
    }

    /// Even a return that the host will mispredict must be a `ret`, to keep the host's return predictor in step.
    const std::uint8_t* return_through(const std::uint8_t* handler) {
        const std::uint8_t* start = code_.here();
        code_.call(handler);
        code_.push(rax);
        code_.ret();
        return start;
    }

    Assembler& code_;
    const Guest& guest_;
    const BranchCache& cache_;
    const ShadowStackLayout& at_;
    const std::uint8_t* slow_;
    const std::uint64_t* collecting_;
};

} // namespace

CallHandlers::CallHandlers(Generator& generator, const ShadowStackLayout& layout) {
    slow = generator.add_exit_handler(
        [](void* paths, ExitSite& exit, Edge*) { return static_cast<SlowPaths*>(paths)->leave_block(exit); });
    const std::uint8_t* find_return_target = generator.add_exit_handler([](void* paths, ExitSite& exit, Edge* from) {
        return static_cast<SlowPaths*>(paths)->find_return_target(exit, *from);
    });
    HandlerEmitter emitter(generator, layout, slow);
    // The handler of a call must not return, even from its slow path.
    Assembler& code = generator.trampolines().free_space;
    HandlerEmitter call_emitter(generator, layout, code.here());
    code.pop(rcx);
    code.call(slow);
    code.jmp(rax);
    call = call_emitter.call(false);
    direct_call = call_emitter.call(true);
    ret = emitter.ret(find_return_target);
    jump = emitter.jump();
    jump_from_stub = emitter.jump_from_stub();
    spare_landing_pad = emitter.landing_pad();
}

} // namespace emucov::codegen
