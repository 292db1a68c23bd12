#include "emu/codegen/routines.hpp"

#include "emu/codegen/frame.hpp"

#include <ranges>

namespace emucov::codegen {
namespace {

using namespace x86;

constexpr std::array callee_saved = {Rbx, Rbp, R12, R13, R14, R15};
/// In the allowance's register until the first block is entered. It covers no block, and no true allowance is so low.
constexpr std::uint64_t counters_not_loaded = std::uint64_t{3} << 62;
/// A call leaves the stack this far from the alignment that the next needs.
constexpr int return_address_size = 8;

class RoutineWriter {
public:
    RoutineWriter(Routines& routines, const Counters& counters)
        : routines_(routines), code_(routines.free_space), counters_(counters) {}

    void execute_and_leave(const Guest& guest) {
        routines_.execute = reinterpret_cast<decltype(routines_.execute)>(code_.here());
        for (const Register name : callee_saved) {
            code_.push(name);
        }
        move_stack(-frame::size - return_address_size);
        code_.move(frame::cpu, Rdi);
        code_.point(frame::guest_memory, guest.memory);
        code_.move(Rax, guest.memory_size);
        code_.emit(store, 8, Rax, {Rsp, frame::guest_memory_size});
        code_.move(frame::allowance, counters_not_loaded);
        code_.jump_to(Rsi);

        routines_.leave_without_link = code_.here();
        code_.move(Rax, std::uint64_t{0});
        routines_.leave = code_.here();
        move_stack(frame::size + return_address_size);
        for (const Register name : std::views::reverse(callee_saved)) {
            code_.pop(name);
        }
        code_.give_back();
    }

    void store_and_load_counters() {
        routines_.store_counters = code_.here();
        code_.emit(store, 8, Rax, code_.at(counters_.current, Rcx));
        code_.emit(store, 8, frame::allowance, code_.at(counters_.allowance, Rcx));
        code_.move(Rax, frame::instructions_at_end);
        code_.compute(Arithmetic::Subtract, 8, Rax, frame::allowance);
        code_.emit(store, 8, Rax, code_.at(counters_.instructions, Rcx));
        move_traffic(code_, store_vector, counters_);
        code_.give_back();

        routines_.load_counters = code_.here();
        code_.emit(load, 8, frame::allowance, code_.at(counters_.allowance, Rcx));
        code_.emit(load, 8, frame::instructions_at_end, code_.at(counters_.instructions, Rcx));
        code_.compute(Arithmetic::Add, 8, frame::instructions_at_end, frame::allowance);
        move_traffic(code_, load_vector, counters_);
        code_.give_back();
    }

    void enter() {
        routines_.enter = code_.here();
        code_.move(Rsi, Rax);
        code_.move(Rax, counters_not_loaded);
        code_.compute(Arithmetic::Compare, 8, Rax, frame::allowance);
        std::uint8_t* from_main_loop = code_.jump_if(Condition::Equal);
        // Whoever jumped here has recorded the edge.
        code_.point(Rax, counters_.nowhere);
        code_.call(routines_.store_counters);
        Assembler::aim(from_main_loop, code_.here());
        call_method(counters_.recorder, reinterpret_cast<const void*>(counters_.enter));
        code_.jump(routines_.load_counters);
    }

    const std::uint8_t* follower(Routines::Function function) {
        const std::uint8_t* start = code_.here();
        code_.emit(load, 8, Rax, {Rbx, offsetof(Exit, block)});
        code_.call(routines_.store_counters);
        code_.move(Rsi, Rbx);
        call_method(counters_.recorder, reinterpret_cast<const void*>(function));
        code_.jump(routines_.load_counters);
        return start;
    }

    void access(Accesses& accesses) {
        const auto move_register = [this](Opcode direction, Register name) {
            code_.emit(direction, 8, name, {Rsp, frame::saved_registers + 8 * name});
        };
        routines_.access = code_.here();
        for (const Register name : frame::value_registers) {
            move_register(store, name);
        }
        for (const Register name : {Rcx, Rdx}) {
            move_register(store, name);
        }
        code_.move(Rsi, Rax);
        code_.test_byte({Rsi, offsetof(AccessSite, counters_are_stored)}, 1);
        std::uint8_t* stored = code_.jump_if(Condition::NotEqual);
        code_.emit(load, 8, Rax, {Rsi, offsetof(AccessSite, block)});
        code_.call(routines_.store_counters);
        Assembler::aim(stored, code_.here());
        code_.point(Rdi, &accesses);
        code_.emit(load_address, 8, Rdx, {Rsp, frame::saved_registers});
        code_.call(reinterpret_cast<const void*>(&Accesses::perform));
        code_.call(routines_.load_counters);
        for (const Register name : frame::value_registers) {
            move_register(load, name);
        }
        code_.jump_to(Rax);
    }

    const std::uint8_t* access_by(Register base) {
        const std::uint8_t* start = code_.here();
        check_bases(code_, base, offsetof(AccessSite, earlier), routines_.access);
        code_.emit(load, 8, Rax, {Rax, offsetof(AccessSite, instruction)});
        code_.jump_to(Rax);
        return start;
    }

    const std::uint8_t* observe(AccessObserver* observer, bool stores) {
        void (*const tell)(AccessObserver*, std::uint64_t, unsigned,
                           bool) = [](AccessObserver* whom, std::uint64_t address, unsigned size, bool write) {
            whom->accessed(address, size, write);
        };
        const std::uint8_t* start = code_.here();
        for (const Register name : frame::changed_by_calls) {
            code_.push(name);
        }
        code_.move(Rsi, Rax);
        code_.move(Rcx, std::uint64_t{stores});
        call_method(observer, reinterpret_cast<const void*>(tell));
        for (const Register name : std::views::reverse(frame::changed_by_calls)) {
            code_.pop(name);
        }
        code_.give_back();
        return start;
    }

private:
    void move_stack(int bytes) { code_.compute_immediate(Arithmetic::Add, 8, Rsp, bytes); }

    /// From a routine that was itself called.
    void call_method(const void* object, const void* function) {
        code_.point(Rdi, object);
        move_stack(-return_address_size);
        code_.call(function);
        move_stack(return_address_size);
    }

    Routines& routines_;
    Assembler& code_;
    const Counters& counters_;
};

} // namespace

Routines::Routines(std::uint8_t* place, const Guest& guest, const Counters& counters, Accesses& accesses)
    : free_space(place), end(place + room) {
    RoutineWriter writer(*this, counters);
    writer.store_and_load_counters();
    writer.execute_and_leave(guest); // Not first, since UBSan reads the bytes before a function that C++ calls.
    writer.enter();
    writer.access(accesses);
    for (unsigned base = 0; base < access_by.size(); ++base) {
        // An observed site needs its address in RAX.
        access_by[base] = guest.observer == nullptr ? writer.access_by(static_cast<Register>(base)) : access;
    }
    observe = {writer.observe(guest.observer, false), writer.observe(guest.observer, true)};
}

const std::uint8_t* Routines::add_follower(const Counters& counters, Function function) {
    return RoutineWriter(*this, counters).follower(function);
}

void check_bases(Assembler& code, Register base, std::int64_t offset, const std::uint8_t* otherwise) {
    code.compute(Arithmetic::Compare, 8, base, {Rax, offset});
    code.jump_if(Condition::Below, otherwise);
    code.compute(Arithmetic::Compare, 8, base, {Rax, offset + std::int64_t{offsetof(AccessSite::Bases, highest)}});
    code.jump_if(Condition::Above, otherwise);
}

void move_traffic(Assembler& code, Opcode direction, const Counters& counters) {
    Operand place = code.at(counters.traffic, Rcx);
    for (const unsigned name : frame::traffic) {
        code.emit(direction, 4, name, place);
        place.displacement += 16;
    }
}

} // namespace emucov::codegen
