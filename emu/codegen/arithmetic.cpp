#include "emu/codegen/arithmetic.hpp"

namespace emucov::codegen {

using namespace x86;

void ArithmeticWriter::write(const Node& node) {
    const Value first = node.inputs[0];
    switch (node.operation) {
    case Operation::Add:
        return add(node);
    case Operation::Subtract:
        return combine(Arithmetic::Subtract, node);
    case Operation::And:
        return combine(Arithmetic::And, node);
    case Operation::Or:
        return combine(Arithmetic::Or, node);
    case Operation::Xor:
        return combine(Arithmetic::Xor, node);
    case Operation::Multiply: {
        const auto [left, right] = in_best_order(node);
        const Register result = values_.result_from(left);
        return code_.emit(multiply, node.size, result, values_.input(right, Rax));
    }
    case Operation::MultiplyHigh:
        values_.copy(Rax, first);
        code_.compute(node.is_signed ? Unary::MultiplySigned : Unary::Multiply, node.size,
                      values_.input(node.inputs[1], Rcx));
        return code_.move(values_.result(), Rdx);
    case Operation::Not:
        return code_.compute(Unary::Not, node.size, values_.result_from(first));
    case Operation::Negate:
        return code_.compute(Unary::Negate, node.size, values_.result_from(first));
    case Operation::ShiftLeft:
        return shift(Shift::Left, node);
    case Operation::ShiftRight:
        return shift(Shift::Right, node);
    case Operation::ShiftRightSigned:
        return shift(Shift::RightSigned, node);
    case Operation::RotateLeft:
        return shift(Shift::RotateLeft, node);
    case Operation::RotateRight:
        return shift(Shift::RotateRight, node);
    case Operation::SwapBytes:
        return code_.swap_bytes(node.size, values_.result_from(first));
    case Operation::LeadingZeros:
        return count_bits(scan_reverse, node);
    case Operation::TrailingZeros:
        return count_bits(scan_forward, node);
    case Operation::CountOnes:
        return count_bits(count_ones, node);
    case Operation::Extend:
        return extend(node);
    case Operation::SetIf: {
        compare(node);
        const Register result = values_.result();
        code_.set_byte_if(node.condition, result);
        return code_.extend(result, 1, false, result);
    }
    case Operation::Select: {
        compare(node);
        const Register result = values_.result_from(node.inputs[3]);
        return code_.move_if(node.condition, 8, result, values_.input(node.inputs[2], Rax));
    }
    case Operation::Load: {
        const Operand source(values_.input(first, Rax), static_cast<std::int64_t>(node.constant));
        return code_.extend(values_.result(), node.size, node.is_signed, source);
    }
    case Operation::Store:
        return store(node);
    default:
        return;
    }
}

void ArithmeticWriter::compare(const Node& node) {
    const Register left = values_.input(node.inputs[0], Rax);
    if (const auto right = values_.immediate(node.inputs[1], node.size); !right) {
        code_.compute(Arithmetic::Compare, node.size, left, values_.input(node.inputs[1], Rcx));
    } else if (*right == 0) {
        code_.emit(test, node.size, left, left);
    } else {
        code_.compute_immediate(Arithmetic::Compare, node.size, left, *right);
    }
}

void ArithmeticWriter::add(const Node& node) {
    const auto [left, right] = in_best_order(node);
    if (values_.can_take_over(left)) {
        combine(Arithmetic::Add, node);
        return;
    }
    const Register base = values_.input(left, Rax);
    const auto offset = values_.immediate(right, node.size);
    const Operand sum = offset ? Operand(base, *offset) : Operand(base, 0, values_.input(right, Rcx));
    code_.emit(load_address, node.size, values_.result(), sum);
}

void ArithmeticWriter::combine(Arithmetic operation, const Node& node) {
    const auto [left, right] =
        operation == Arithmetic::Subtract ? std::pair(node.inputs[0], node.inputs[1]) : in_best_order(node);
    const Register result = values_.result_from(left);
    if (const auto constant = values_.immediate(right, node.size)) {
        code_.compute_immediate(operation, node.size, result, *constant);
    } else {
        code_.compute(operation, node.size, result, values_.input(right, Rax));
    }
}

void ArithmeticWriter::shift(Shift operation, const Node& node) {
    const auto count = values_.immediate(node.inputs[1], 1);
    if (!count) {
        values_.copy(Rcx, node.inputs[1]);
    }
    const Register result = values_.result_from(node.inputs[0]);
    count ? code_.shift(operation, node.size, result, *count) : code_.shift_by_rcx(operation, node.size, result);
}

void ArithmeticWriter::count_bits(Opcode opcode, const Node& node) {
    const Register result = values_.result_from(node.inputs[0]);
    code_.emit(opcode, node.size, result, result);
    if (node.operation == Operation::LeadingZeros) {
        code_.compute_immediate(Arithmetic::Xor, 4, result, 8 * node.size - 1);
    }
}

void ArithmeticWriter::extend(const Node& node) {
    const Value input = node.inputs[0];
    // The input may have been narrowed since this node was made.
    if (node.size == 4 && (!node.upper_half_used || (!node.is_signed && program_[input].bits <= 32))) {
        values_.result_from(input);
        return;
    }
    const Register source = values_.input(input, Rax);
    code_.extend(values_.result(), node.size, node.is_signed, source);
}

void ArithmeticWriter::store(const Node& node) {
    const Operand target(values_.input(node.inputs[0], Rax), static_cast<std::int64_t>(node.constant));
    if (const auto constant = values_.immediate(node.inputs[1], node.size); constant && node.size >= 4) {
        code_.store_immediate(node.size, target, *constant);
    } else {
        code_.store_register(node.size, target, values_.input(node.inputs[1], Rcx));
    }
}

std::pair<Value, Value> ArithmeticWriter::in_best_order(const Node& node) const {
    const bool swap = !values_.can_take_over(node.inputs[0]) && values_.can_take_over(node.inputs[1]);
    return {node.inputs[swap ? 1 : 0], node.inputs[swap ? 0 : 1]};
}

} // namespace emucov::codegen
