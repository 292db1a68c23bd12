#include "emu/codegen/allocator.hpp"

#include "emu/codegen/frame.hpp"

#include <algorithm>

namespace emucov::codegen {

using namespace x86;

void Allocator::start_block() {
    places_.assign(program_.size(), {});
    places_[Program::cpu].name = frame::cpu;
    places_[Program::frame].name = Rsp;
    owners_ = {};
    spills_ = 0;
}

void Allocator::finish_node() {
    const auto release = [this](Value value) {
        const Register name = places_[value].name;
        if (name != None && program_[value].last_use <= node_ && owners_[name] == value) {
            owners_[name] = 0;
        }
    };
    std::ranges::for_each(program_[node_].all_inputs(), release);
    release(node_);
}

bool Allocator::overflowed() const {
    return spills_ > frame::most_spills;
}

Register Allocator::input(Value value, Register scratch) {
    if (places_[value].name != None) {
        return places_[value].name;
    }
    copy(scratch, value);
    return scratch;
}

void Allocator::copy(Register to, Value value) {
    if (const Place place = places_[value]; place.name != None) {
        code_.move(to, place.name);
    } else if (const auto constant = program_.constant_of(value)) {
        code_.move(to, *constant);
    } else {
        code_.emit(load, 8, to, {Rsp, place.offset});
    }
}

std::optional<std::int32_t> Allocator::immediate(Value value, unsigned size) const {
    const auto constant = program_.constant_of(value);
    if (constant && (size < 8 || fits_in_32_bits(static_cast<std::int64_t>(*constant)))) {
        return static_cast<std::int32_t>(*constant);
    }
    return std::nullopt;
}

bool Allocator::can_take_over(Value value) const {
    const Register name = places_[value].name;
    return name != None && owners_[name] == value && program_[value].last_use == node_;
}

Register Allocator::result() {
    for (const Value value : program_[node_].all_inputs()) {
        if (can_take_over(value)) {
            return assign(places_[value].name);
        }
    }
    return assign(free_register());
}

Register Allocator::result_from(Value value) {
    const Register name = can_take_over(value) ? places_[value].name : free_register();
    copy(name, value);
    return assign(name);
}

void Allocator::prepare_call() {
    constexpr Register argument_registers[] = {Rdi, Rsi, Rdx, Rcx, R8, R9};
    for (const Register name : frame::changed_by_calls) {
        if (owners_[name] != 0 && program_[owners_[name]].last_use > node_) {
            spill(name);
        }
    }
    const std::span<const Value> arguments = program_[node_].all_inputs();
    for (std::size_t index = 0; index < arguments.size(); ++index) {
        const Register name = argument_registers[index];
        if (owners_[name] != arguments[index] && std::ranges::count(arguments.subspan(index), owners_[name]) != 0) {
            spill(name);
        }
        copy(name, arguments[index]);
    }
}

/// With none free, it takes that of the value that lasts longest.
Register Allocator::free_register() {
    for (const Register name : frame::value_registers) {
        if (owners_[name] == 0) {
            return name;
        }
    }
    const Register victim = std::ranges::max(frame::value_registers, {}, [this](Register name) {
        return std::ranges::count(program_[node_].all_inputs(), owners_[name]) != 0 ? 0
                                                                                    : program_[owners_[name]].last_use;
    });
    spill(victim);
    return victim;
}

Register Allocator::assign(Register name) {
    owners_[name] = node_;
    return places_[node_].name = name;
}

void Allocator::spill(Register name) {
    Place& place = places_[std::exchange(owners_[name], 0)];
    place = {None, frame::spills + 8 * spills_++};
    code_.emit(store, 8, name, {Rsp, place.offset});
}

} // namespace emucov::codegen
