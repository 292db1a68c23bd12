#include "emu/record/quick_calls.hpp"

#include "emu/codegen/frame.hpp"

namespace emucov {
namespace {

using namespace x86;
using codegen::Comeback;
using codegen::Exit;
using codegen::Route;
namespace frame = codegen::frame;

// Throughout: RBX is the Exit, RDI the Edge, R8 the top of the frames, R9 the CallTarget, and R10 the stack pointer
// that the callee's return will leave.
class Writer {
public:
    Writer(codegen::Generator& generator, CallStack& stack, unsigned bytes_pushed_by_call, const std::uint8_t* follow)
        : code_(generator.routines().free_space), guest_(generator.guest()), routes_(generator.routes()), stack_(stack),
          bytes_pushed_by_call_(bytes_pushed_by_call), follow_(follow) {}

    const std::uint8_t* call() {
        const std::uint8_t* start = find_edge();
        Assembler::aim(jump_unless_edge_is(Edge::Kind::Call), follow_);
        prepare_frame();
        count_call();
        code_.emit(load, 8, Rdx, {Rbx, offsetof(Exit, block)});
        code_.emit(load, 8, Rdx, {Rdx, offsetof(Block, end)});
        push_frame(false);
        return start;
    }

    const std::uint8_t* jump() {
        const std::uint8_t* start = find_edge();
        std::uint8_t* leaves_function = jump_unless_edge_is(Edge::Kind::Local);
        code_.increment({Rdi, offsetof(Edge, jumps)});
        code_.give_back();
        Assembler::aim(leaves_function, code_.here());
        tail_call(false);
        return start;
    }

    /// A stub has a branch_site for each caller, so the route's edge tells only where it leads.
    const std::uint8_t* jump_from_stub() {
        const std::uint8_t* start = find_edge();
        code_.emit(load, 8, Rsi, code_.at(&stack_.stub, Rcx));
        code_.emit(test, 8, Rsi, Rsi);
        code_.jump_if(Condition::Equal, follow_);
        code_.emit(load, 8, Rdx, {Rbx, offsetof(Exit, block)});
        follow_unless_equal(Rdx, {Rsi, offsetof(BranchSite, block)});
        code_.emit(load, 8, Rdx, {Rdi, offsetof(Edge, to)});
        follow_unless_equal(Rdx, {Rsi, offsetof(BranchSite, latest_block)});
        code_.emit(load, 8, Rdi, {Rsi, offsetof(BranchSite, latest_edge)});
        tail_call(true);
        return start;
    }

    const std::uint8_t* give_back(const std::uint8_t* resume) {
        const std::uint8_t* unusual = return_by_way_of(follow_);
        const std::uint8_t* unknown = code_.here();
        code_.move(Rdx, Rdi);
        return_by_way_of(resume);

        const std::uint8_t* start = code_.here();
        code_.emit(load, 8, R8, code_.at(&stack_.frames.top(), Rcx));
        load_register(Rax, guest_.pc_offset);
        code_.compute(Arithmetic::Compare, 8, Rax, of_top_frame(offsetof(Frame, return_address)));
        code_.jump_if(Condition::NotEqual, unusual);
        load_register(Rax, guest_.sp_offset);
        code_.compute(Arithmetic::Compare, 8, Rax, of_top_frame(offsetof(Frame, sp)));
        code_.jump_if(Condition::NotEqual, unusual);
        pop_frames();

        if (guest_.thumb_offset) {
            code_.extend(Rax, 1, false, {frame::cpu, *guest_.thumb_offset});
            code_.shift(Shift::Left, 4, Rax, 2);
        }
        code_.emit(load, 4, Rax, {Rbx, offsetof(Exit, modes), guest_.thumb_offset ? Rax : None});
        code_.compute(Arithmetic::Compare, 4, Rax, {Rdi, offsetof(Edge, comeback) + offsetof(Comeback, modes)});
        code_.jump_if(Condition::NotEqual, unknown);
        code_.emit(load, 8, Rax, {Rdi, offsetof(Edge, comeback) + offsetof(Comeback, code)});
        code_.emit(load, 8, Rcx, {Rdi, offsetof(Edge, comeback) + offsetof(Comeback, landing)});
        code_.push(Rcx);
        code_.give_back();
        return start;
    }

    const std::uint8_t* landing() {
        const std::uint8_t* start = code_.here();
        code_.jump_to(Rax);
        return start;
    }

private:
    static Operand of_top_frame(std::size_t field) { return {R8, static_cast<std::int64_t>(field - sizeof(Frame))}; }

    /// Starts a routine, which goes on if the route has an edge, with the route's code in RAX.
    const std::uint8_t* find_edge() {
        const std::uint8_t* start = code_.here();
        routes_.write_find(code_, follow_);
        code_.emit(load, 8, Rax, {Rsi, offsetof(Route, code)});
        code_.emit(load, 8, Rdi, {Rsi, offsetof(Route, edge)});
        code_.emit(test, 8, Rdi, Rdi);
        code_.jump_if(Condition::Equal, follow_);
        return start;
    }

    std::uint8_t* jump_unless_edge_is(Edge::Kind kind) {
        code_.extend(Rdx, 1, false, {Rdi, offsetof(Edge, kind)});
        code_.compute_immediate(Arithmetic::Compare, 4, Rdx, static_cast<std::int32_t>(kind));
        return code_.jump_if(Condition::NotEqual);
    }

    void follow_unless_equal(Register left, Operand right) {
        code_.compute(Arithmetic::Compare, 8, left, right);
        code_.jump_if(Condition::NotEqual, follow_);
    }

    /// Loads R8, R9 and R10, and goes on if there is room.
    void prepare_frame() {
        code_.emit(load, 8, R8, code_.at(&stack_.frames.top(), Rcx));
        code_.compute(Arithmetic::Compare, 8, R8, code_.at(&stack_.frames.limit(), Rcx));
        code_.jump_if(Condition::Equal, follow_);
        code_.emit(load, 8, R9, {Rdi, offsetof(Edge, callee)});
        load_register(R10, guest_.sp_offset);
        if (bytes_pushed_by_call_ != 0) {
            code_.compute_immediate(Arithmetic::Add, 8, R10, bytes_pushed_by_call_);
        }
    }

    void count_call() {
        code_.increment({Rdi, offsetof(Edge, calls)});
        code_.emit(load, 8, R11, {Rdi, offsetof(Edge, stub)});
        code_.emit(store, 8, R11, code_.at(&stack_.stub, Rcx));
    }

    /// From a stub, its BranchSite is in RSI. Ends the routine.
    void tail_call(bool from_stub) {
        Assembler::aim(jump_unless_edge_is(Edge::Kind::Entry), follow_);
        prepare_frame();
        follow_unless_equal(R10, of_top_frame(offsetof(Frame, sp)));
        code_.test_byte(of_top_frame(offsetof(Frame, is_resolver)), 1);
        code_.jump_if(Condition::NotEqual, follow_);
        code_.emit(load, 8, Rdx, of_top_frame(offsetof(Frame, return_address)));
        load_register(Rcx, guest_.pc_offset);
        code_.compute(Arithmetic::Compare, 8, Rcx, Rdx);
        code_.jump_if(Condition::Equal, follow_);

        if (from_stub) {
            code_.increment({Rsi, offsetof(BranchSite, visits)});
        }
        code_.increment({Rdi, offsetof(Edge, jumps)});
        count_call();
        code_.test_byte({R9, offsetof(CallTarget, active)}, 1);
        std::uint8_t* needs_frame = code_.jump_if(Condition::Equal);
        code_.give_back();
        Assembler::aim(needs_frame, code_.here());
        push_frame(true);
    }

    /// With the return address in RDX. Ends the routine.
    void push_frame(bool tail) {
        code_.emit(store, 8, Rdx, {R8, offsetof(Frame, return_address)});
        code_.emit(store, 8, R10, {R8, offsetof(Frame, sp)});
        code_.emit(store, 8, Rdi, {R8, offsetof(Frame, edge)});
        code_.emit(load_address, 8, Rdx, {R8, sizeof(Frame)});
        code_.emit(store, 8, Rdx, code_.at(&stack_.frames.top(), Rcx));

        // One store sets all the flags.
        static_assert(offsetof(Frame, tail) == offsetof(Frame, outermost) + 1);
        code_.extend(Rdx, 1, false, {R9, offsetof(CallTarget, active)});
        code_.compute_immediate(Arithmetic::Xor, 4, Rdx, tail ? 0x101 : 1);
        code_.emit(store, 4, Rdx, {R8, offsetof(Frame, outermost)});
        std::uint8_t* recursive = code_.jump_if(Condition::Equal);
        code_.store_register(1, {R9, offsetof(CallTarget, active)}, Rdx);
        charge(subtract_vector, frame::allowance, frame::instructions_at_end);
        Assembler::aim(recursive, code_.here());
        code_.give_back();
    }

    /// The top call, with the tail calls that it made. Its edge is left in RDI.
    void pop_frames() {
        const std::uint8_t* next = code_.here();
        code_.compute_immediate(Arithmetic::Subtract, 8, R8, sizeof(Frame));
        code_.emit(load, 8, Rdi, {R8, offsetof(Frame, edge)});
        code_.test_byte({R8, offsetof(Frame, outermost)}, 1);
        std::uint8_t* recursive = code_.jump_if(Condition::Equal);
        code_.emit(load, 8, R9, {Rdi, offsetof(Edge, callee)});
        code_.compute(Arithmetic::Xor, 4, Rdx, Rdx);
        code_.store_register(1, {R9, offsetof(CallTarget, active)}, Rdx);
        charge(add_vector, frame::instructions_at_end, frame::allowance);
        Assembler::aim(recursive, code_.here());
        code_.test_byte({R8, offsetof(Frame, tail)}, 1);
        code_.jump_if(Condition::NotEqual, next);
        code_.emit(store, 8, R8, code_.at(&stack_.frames.top(), Rcx));
    }

    /// Adds the totals to the edge's inclusive cost, or takes them away. The instructions are `more - less`.
    void charge(Opcode operation, Register more, Register less) {
        constexpr unsigned scratch = 0;
        Operand sums(Rdi, offsetof(Edge, inclusive) + offsetof(RunningCost, traffic));
        for (const unsigned total : frame::traffic) {
            code_.emit(load_vector, 4, scratch, sums);
            code_.emit(operation, 4, scratch, static_cast<Register>(total));
            code_.emit(store_vector, 4, scratch, sums);
            sums.displacement += sizeof(Traffic::Pair);
        }
        code_.move(Rdx, more);
        code_.compute(Arithmetic::Subtract, 8, Rdx, less);
        code_.emit(add_to_memory, 8, Rdx, {Rdi, offsetof(Edge, inclusive) + offsetof(RunningCost, instructions)});
    }

    /// Even a return that the host will not foresee must be one, to keep its record of calls in step.
    const std::uint8_t* return_by_way_of(const std::uint8_t* routine) {
        const std::uint8_t* start = code_.here();
        code_.call(routine);
        code_.push(Rax);
        code_.give_back();
        return start;
    }

    void load_register(Register to, std::int64_t offset) {
        code_.extend(to, guest_.word_size, false, {frame::cpu, offset});
    }

    Assembler& code_;
    const codegen::Guest& guest_;
    const codegen::Routes& routes_;
    CallStack& stack_;
    unsigned bytes_pushed_by_call_;
    const std::uint8_t* follow_;
};

} // namespace

QuickCalls::QuickCalls(codegen::Generator& generator, CallStack& stack, unsigned bytes_pushed_by_call,
                       const std::uint8_t* follow, const std::uint8_t* resume) {
    Writer writer(generator, stack, bytes_pushed_by_call, follow);
    call = writer.call();
    give_back = writer.give_back(resume);
    jump = writer.jump();
    jump_from_stub = writer.jump_from_stub();
    any_landing = writer.landing();
}

} // namespace emucov
