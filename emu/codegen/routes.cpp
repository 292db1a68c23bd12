#include "emu/codegen/routes.hpp"

#include "emu/codegen/frame.hpp"
#include "emu/codegen/register_view.hpp"

#include <bit>

namespace emucov::codegen {

using namespace x86;

Exit& Routes::add_exit(void* block) {
    constexpr std::uint32_t golden_ratio = 0x9e3779b9;
    return exits_.emplace_back(
        Exit{.block = block, .number = static_cast<std::uint32_t>(exits_.size() * golden_ratio)});
}

std::uint8_t Routes::instruction_set() const {
    return guest_.thumb_offset ? guest_.cpu[*guest_.thumb_offset] : 0;
}

std::uint64_t Routes::target() const {
    const RegisterView pc{guest_.cpu + guest_.pc_offset, guest_.word_size == 8};
    return pc.value() | std::uint64_t{instruction_set()} << 32;
}

const Route* Routes::find(const Exit& exit) const {
    const std::uint64_t wanted = target();
    if (exit.first.target == wanted && exit.first.from == &exit) {
        return &exit.first;
    }
    for (const Route& route : sets_[(exit.number + wanted) % set_count].routes) {
        if (route.target == wanted && route.from == &exit) {
            return &route;
        }
    }
    return nullptr;
}

void Routes::write_find(Assembler& code, const std::uint8_t* if_missing) const {
    code.extend(Rax, guest_.word_size, false, {frame::cpu, guest_.pc_offset});
    if (guest_.thumb_offset) {
        code.extend(Rcx, 1, false, {frame::cpu, *guest_.thumb_offset});
        code.shift(Shift::Left, 8, Rcx, 32);
        code.compute(Arithmetic::Or, 8, Rax, Rcx);
    }
    const auto jump_if_found = [&code] {
        code.emit(load, 8, Rcx, {Rsi, offsetof(Route, target)});
        code.emit(load, 8, Rdx, {Rsi, offsetof(Route, from)});
        code.compute(Arithmetic::Xor, 8, Rcx, Rax);
        code.compute(Arithmetic::Xor, 8, Rdx, Rbx);
        code.compute(Arithmetic::Or, 8, Rcx, Rdx);
        return code.jump_if(Condition::Equal);
    };
    static_assert(offsetof(Exit, first) == 0);
    code.move(Rsi, Rbx);
    std::uint8_t* first = jump_if_found();
    code.emit(load, 4, Rsi, {Rbx, offsetof(Exit, number)});
    code.compute(Arithmetic::Add, 4, Rsi, Rax);
    code.compute_immediate(Arithmetic::And, 4, Rsi, set_count - 1);
    code.shift(Shift::Left, 4, Rsi, std::countr_zero(sizeof(Set)));
    code.point(Rcx, sets_.data());
    code.compute(Arithmetic::Add, 8, Rsi, Rcx);
    std::uint8_t* newer = jump_if_found();
    code.compute_immediate(Arithmetic::Add, 8, Rsi, sizeof(Route));
    std::uint8_t* older = jump_if_found();
    code.jump(if_missing);
    for (std::uint8_t* found : {first, newer, older}) {
        Assembler::aim(found, code.here());
    }
}

void Routes::remember(Exit& exit, const std::uint8_t* code, void* edge) {
    Route* route = &exit.first;
    if (route->from != nullptr) {
        auto& [newer, older] = sets_[(exit.number + target()) % set_count].routes;
        if (newer.from != nullptr && older.from == nullptr) {
            routes_in_use_.push_back(&older);
        }
        older = newer;
        route = &newer;
    }
    if (route->from == nullptr) {
        routes_in_use_.push_back(route);
    }
    *route = {target(), &exit, code, edge};
}

void Routes::remember_return(Exit& exit, Comeback& comeback, const tcg::Translation& to) {
    exit.modes[instruction_set()] = comeback.modes = to.cpu_flags;
    comeback.code = to.code;
}

void Routes::set_landing(Comeback& comeback, const std::uint8_t* landing) {
    if (std::exchange(comeback.landing, landing) == nullptr) {
        comebacks_in_use_.push_back(&comeback);
    }
}

void Routes::forget() {
    for (Route* route : routes_in_use_) {
        *route = {};
    }
    for (Comeback* comeback : comebacks_in_use_) {
        *comeback = {};
    }
    routes_in_use_.clear();
    comebacks_in_use_.clear();
}

void Routes::forget_exits() {
    forget();
    exits_.clear();
}

} // namespace emucov::codegen
