#include "emu/unicorn/stack_pointer_scanner.hpp"

#include <cstdlib>

namespace emucov {
namespace {

/// What an operation does to its first argument.
enum class Effect : std::uint8_t { Overwrites, None, Call, Copies, Constant, Add, Sub, And, Combines };

/// Indexed by TCGOpcode, as numbered by QEMU's tcg-opc.h.
constexpr std::array<Effect, 256> effects = [] {
    std::array<Effect, 256> table{};
    const auto set = [&](Effect effect, std::initializer_list<unsigned> opcodes) {
        for (const unsigned opcode : opcodes) {
            table[opcode] = effect;
        }
    };
    set(Effect::None, {1, 3, 4, 38, 45, 103, 129, 130, 131, 132});  // Labels, branches, barriers and exits
    set(Effect::None, {14, 15, 16, 74, 75, 76, 77, 134, 136, 142}); // Stores
    set(Effect::Call, {2});
    set(Effect::Copies, {5, 63, 100, 101}); // mov, and the conversions with which an Emitter reaches a 32-bit register
    set(Effect::Constant, {6, 64});
    set(Effect::Add, {17, 78});
    set(Effect::Sub, {18, 79});
    set(Effect::And, {26, 87});
    set(Effect::Combines, {27, 29, 30, 34, 55, 88, 90, 91, 95, 115}); // or, shl, shr, deposit and andc
    return table;
}();

/// No stack frame is this large, so a greater change must be a move to another stack.
constexpr std::int64_t largest_delta = std::int64_t{1} << 29;

} // namespace

StackPointerScanner::StackPointerScanner(const tcg::TCGContext& context, std::int64_t sp_offset) : context_(context) {
    for (int index = 0; index < context.nb_globals; ++index) {
        if (!context.temps[index].fixed_reg && context.temps[index].mem_offset == sp_offset) {
            sp_ = index;
        }
    }
}

void StackPointerScanner::begin_block() {
    last_scanned_ = nullptr;
    rebase();
    first_base_of_block_ = base_;
}

void StackPointerScanner::rebase() {
    values_[sp_] = {Value::Kind::Offset, 0, ++base_};
}

StackPointerChange StackPointerScanner::scan() {
    const std::int64_t before = values_[sp_].number;
    for (const tcg::TCGOp* op = last_scanned_ != nullptr ? last_scanned_->next : context_.ops; op != nullptr;
         op = op->next) {
        last_scanned_ = op;
        const Effect effect = effects[op->opc];
        if (effect != Effect::None && (effect != Effect::Call || op->callo > 0)) {
            write(*op, 0, result_of(*op));
        }
    }
    const Value after = values_[sp_];
    if (after.kind == Value::Kind::Offset && std::abs(after.number - before) < largest_delta) {
        return {.delta = after.number - before};
    }
    rebase();
    return {after.kind == Value::Kind::Computed ? StackPointerChange::Kind::Computed
                                                : StackPointerChange::Kind::Loaded};
}

StackPointerScanner::Value StackPointerScanner::result_of(const tcg::TCGOp& op) const {
    using Kind = Value::Kind;
    const Effect effect = effects[op.opc];
    switch (effect) {
    case Effect::Copies:
        return read(op, 1);
    case Effect::Constant:
        return {Kind::Constant, static_cast<std::int64_t>(op.args[1])};
    case Effect::Add:
    case Effect::Sub:
    case Effect::And:
    case Effect::Combines:
        break;
    default:
        return {};
    }
    const Value left = read(op, 1);
    const Value right = read(op, 2);
    if (left.kind == Kind::Offset && right.kind == Kind::Constant) {
        if ((effect == Effect::Add || effect == Effect::Sub) && right.number > -largest_delta &&
            right.number < largest_delta) {
            return {Kind::Offset, effect == Effect::Add ? left.number + right.number : left.number - right.number};
        }
        // Some CPUs clear the two low bits of whatever is written to the stack pointer.
        if (effect == Effect::And && static_cast<std::int32_t>(right.number) == ~3) {
            return left;
        }
    }
    return {left.kind >= Kind::Offset || right.kind >= Kind::Offset ? Kind::Computed : Kind::Unrelated};
}

StackPointerScanner::Value StackPointerScanner::read(const tcg::TCGOp& op, unsigned argument) const {
    const Value& value = values_[reinterpret_cast<const tcg::TCGTemp*>(op.args[argument]) - context_.temps];
    if (value.base < first_base_of_block_) {
        return {};
    }
    // A copy from before the last rebase may belong to another stack.
    return value.kind >= Value::Kind::Offset && value.base != base_ ? Value{} : value;
}

void StackPointerScanner::write(const tcg::TCGOp& op, unsigned argument, Value value) {
    const auto* temporary = reinterpret_cast<const tcg::TCGTemp*>(op.args[argument]);
    // A guest register may get its constant from a predicated instruction, and branches are not followed here.
    if (value.kind == Value::Kind::Constant && temporary->temp_global) {
        value = {};
    }
    value.base = base_;
    values_[temporary - context_.temps] = value;
}

} // namespace emucov
