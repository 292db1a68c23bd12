#include "report/verdicts/interpreter.hpp"

#include <algorithm>

namespace emucov {
namespace {

using lifted::Condition;
using lifted::Operand;
using lifted::Operation;
using Kind = Operation::Kind;

constexpr unsigned result_registers = 4;

std::uint64_t truncated(std::uint64_t value, unsigned bits) {
    return value & ~std::uint64_t{0} >> (64 - bits);
}

} // namespace

void Interpreter::assume(const Operand& place, std::uint64_t value) {
    if (place.is_register()) {
        registers_[place.value] = value;
    } else if (place.kind == Operand::Kind::Memory) {
        cell_ = place;
        cell_value_ = value;
    }
}

Interpreter::Value Interpreter::read(const Operand& operand, unsigned bits) const {
    const Value value = operand.is_constant()   ? operand.value
                        : operand.is_register() ? registers_[operand.value]
                        : operand == cell_      ? cell_value_
                                                : Value();
    return value ? Value(truncated(*value, bits)) : Value();
}

Interpreter::Value Interpreter::result_of(const Operation& operation) const {
    if (operation.kind == Kind::SetIf) {
        const std::optional<bool> held = holds(operation);
        return held ? Value((*held ? 1 : 0) ^ operation.right.value) : Value();
    }
    const Value left = read(operation.left, operation.bits);
    const Value right = read(operation.right, operation.bits);
    if (operation.kind == Kind::Move || !left || !right) {
        return operation.kind == Kind::Move ? left : Value();
    }
    const std::uint64_t distance = *right & 0xff;
    switch (operation.kind) {
    case Kind::Add:
        return truncated(*left + *right, operation.bits);
    case Kind::Subtract:
        return truncated(*left - *right, operation.bits);
    case Kind::And:
        return *left & *right;
    case Kind::Or:
        return *left | *right;
    case Kind::Xor:
        return *left ^ *right;
    // Architectures differ on longer shifts, and compilers do not use the result of one.
    case Kind::ShiftLeft:
        return distance < operation.bits ? truncated(*left << distance, operation.bits) : 0;
    case Kind::ShiftRight:
        return distance < operation.bits ? *left >> distance : 0;
    case Kind::TestBit:
        return *left >> distance % operation.bits & 1;
    default:
        return {};
    }
}

Interpreter::Flags Interpreter::flags_of(const Operation& operation) const {
    const Value result = result_of(operation);
    if (!result) {
        return {};
    }
    if (operation.kind == Kind::TestBit) {
        return {.zero = *result == 0, .carry = *result == 0};
    }
    const auto sign = [&](std::uint64_t value) { return (value >> (operation.bits - 1) & 1) != 0; };
    Flags flags{.negative = sign(*result), .zero = *result == 0};
    if (operation.kind == Kind::Subtract) {
        const std::uint64_t left = *read(operation.left, operation.bits);
        const std::uint64_t right = *read(operation.right, operation.bits);
        flags.carry = left >= right;
        flags.overflow = sign((left ^ right) & (left ^ *result));
    }
    return flags;
}

std::optional<bool> Interpreter::holds(const Operation& operation) const {
    if (operation.condition >= Condition::Always) {
        return operation.condition == Condition::Always ? std::optional(true) : std::nullopt;
    }
    const auto [negative, zero, carry, overflow] = operation.tests_own_result ? flags_of(operation) : flags_;
    const int number = static_cast<int>(operation.condition);
    std::optional<bool> result;
    switch (static_cast<Condition>(number & ~1)) {
    case Condition::Equal:
        result = zero;
        break;
    case Condition::HigherOrSame:
        result = carry;
        break;
    case Condition::Minus:
        result = negative;
        break;
    case Condition::Higher:
        result = carry && zero ? std::optional(*carry && !*zero) : std::nullopt;
        break;
    case Condition::GreaterOrEqual:
        result = negative ? std::optional(*negative == overflow) : std::nullopt;
        break;
    case Condition::Greater:
        result = negative && zero ? std::optional(*negative == overflow && !*zero) : std::nullopt;
        break;
    default:
        break;
    }
    return result ? std::optional(*result != (number % 2 == 1)) : std::nullopt;
}

void Interpreter::run(const Instruction& instruction, const Operation& operation) {
    if (instruction.flow == Flow::Call) {
        // Compilers read no register that a call may have changed, but for those that hold its result.
        std::fill_n(registers_.begin(), result_registers, Value());
        cell_value_ = last_compared_ = {};
        flags_ = {};
        return;
    }
    const std::optional<bool> takes_effect =
        instruction.predicated || operation.flags_otherwise ? holds(operation) : true;
    if (takes_effect == false) {
        if (const std::optional<std::uint8_t> bits = operation.flags_otherwise) {
            flags_ = {(*bits & 8) != 0, (*bits & 4) != 0, (*bits & 2) != 0, (*bits & 1) != 0};
        }
        return;
    }
    const Value result = takes_effect ? result_of(operation) : Value();
    if (operation.sets_flags) {
        flags_ = takes_effect ? flags_of(operation) : Flags();
        // On x86, making room on the stack sets the flags too.
        const Value left = read(operation.left, operation.bits);
        if (operation.kind == Kind::Subtract && (left || !operation.destination.is_register())) {
            last_compared_ = left;
        }
    }
    const std::uint32_t written =
        operation.also_written | (operation.destination.is_register() ? 1U << operation.destination.value : 0);
    for (unsigned number = 0; number < registers_.size(); ++number) {
        if ((written >> number & 1) != 0) {
            registers_[number].reset();
        }
    }
    if (operation.destination.is_register()) {
        registers_[operation.destination.value] = result;
    }
    if (instruction.writes.count != 0 || (written & cell_.address_registers) != 0) {
        cell_value_.reset();
    }
}

} // namespace emucov
