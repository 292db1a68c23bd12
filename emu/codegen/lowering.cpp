#include "emu/codegen/lowering.hpp"

#include "emu/codegen/counters.hpp"
#include "emu/codegen/frame.hpp"
#include "support/error.hpp"

#include <cstring>

namespace emucov::codegen {

using enum Operation;
using x86::Condition;

/// What one of TCG's opcodes does.
struct Lowering::Opcode {
    enum Kind : std::uint8_t {
        Unused, ///< No translator emits it for an x86-64 host whose vector instructions are turned off.
        Ignored,
        Discard,
        Move,
        MoveConstant,
        Plain, ///< It is the Operation.
        AndNot,
        SwapHalfword,
        UpperHalf,
        Deposit,
        Extract,
        ExtractFromPair,
        AddPairs,
        SubtractPairs,
        MultiplyToPair,
    };

    Kind kind = Unused;
    Operation operation = Nothing;
    std::uint8_t size = 0;
    bool is_signed = false;

    static const Opcode all[];
};

// clang-format off
/// In the order of QEMU's tcg-opc.h.
const Lowering::Opcode Lowering::Opcode::all[] = {
    {Discard}, {Plain, Label}, {Plain, Call}, {Plain, Jump}, {Ignored}, // mb: there is one host thread.

    {Move}, {MoveConstant, Nothing, 4}, {Plain, SetIf, 4}, {Plain, Select, 4},
    {Plain, Load, 1}, {Plain, Load, 1, true}, {Plain, Load, 2}, {Plain, Load, 2, true}, {Plain, Load, 4},
    {Plain, Store, 1}, {Plain, Store, 2}, {Plain, Store, 4},
    {Plain, Add, 4}, {Plain, Subtract, 4}, {Plain, Multiply, 4}, {}, {}, {}, {}, {}, {}, // Divisions
    {Plain, And, 4}, {Plain, Or, 4}, {Plain, Xor, 4},
    {Plain, ShiftLeft, 4}, {Plain, ShiftRight, 4}, {Plain, ShiftRightSigned, 4},
    {Plain, RotateLeft, 4}, {Plain, RotateRight, 4},
    {Deposit, Nothing, 4}, {Extract, Nothing, 4}, {Extract, Nothing, 4, true}, {ExtractFromPair, Nothing, 4},
    {Plain, JumpIf, 4},
    {AddPairs, Nothing, 4}, {SubtractPairs, Nothing, 4},
    {MultiplyToPair, Nothing, 4}, {MultiplyToPair, Nothing, 4, true}, {}, {}, {}, {}, // muluh, mulsh, brcond2, setcond2
    {Plain, Extend, 1, true}, {Plain, Extend, 2, true}, {Plain, Extend, 1}, {Plain, Extend, 2},
    {SwapHalfword}, {Plain, SwapBytes, 4}, {Plain, Not, 4}, {Plain, Negate, 4},
    {AndNot, Nothing, 4}, {}, {}, {}, {}, // orc, eqv, nand, nor
    {Plain, LeadingZeros, 4}, {Plain, TrailingZeros, 4}, {Plain, CountOnes, 4},

    {Move}, {MoveConstant, Nothing, 8}, {Plain, SetIf, 8}, {Plain, Select, 8},
    {Plain, Load, 1}, {Plain, Load, 1, true}, {Plain, Load, 2}, {Plain, Load, 2, true},
    {Plain, Load, 4}, {Plain, Load, 4, true}, {Plain, Load, 8},
    {Plain, Store, 1}, {Plain, Store, 2}, {Plain, Store, 4}, {Plain, Store, 8},
    {Plain, Add, 8}, {Plain, Subtract, 8}, {Plain, Multiply, 8}, {}, {}, {}, {}, {}, {}, // Divisions
    {Plain, And, 8}, {Plain, Or, 8}, {Plain, Xor, 8},
    {Plain, ShiftLeft, 8}, {Plain, ShiftRight, 8}, {Plain, ShiftRightSigned, 8},
    {Plain, RotateLeft, 8}, {Plain, RotateRight, 8},
    {Deposit, Nothing, 8}, {Extract, Nothing, 8}, {Extract, Nothing, 8, true}, {ExtractFromPair, Nothing, 8},
    {Plain, Extend, 4, true}, {Plain, Extend, 4}, {Move}, {UpperHalf}, // Between the two sizes
    {Plain, JumpIf, 8},
    {Plain, Extend, 1, true}, {Plain, Extend, 2, true}, {Plain, Extend, 4, true},
    {Plain, Extend, 1}, {Plain, Extend, 2}, {Plain, Extend, 4},
    {SwapHalfword}, {Plain, SwapBytes, 4}, {Plain, SwapBytes, 8}, {Plain, Not, 8}, {Plain, Negate, 8},
    {AndNot, Nothing, 8}, {}, {}, {}, {}, // orc, eqv, nand, nor
    {Plain, LeadingZeros, 8}, {Plain, TrailingZeros, 8}, {Plain, CountOnes, 8},
    {AddPairs, Nothing, 8}, {SubtractPairs, Nothing, 8},
    {MultiplyToPair, Nothing, 8}, {MultiplyToPair, Nothing, 8, true}, {}, {}, // muluh, mulsh

    {Plain, StartInstruction}, {Plain, GoToMainLoop}, {Ignored}, {Plain, GoToPc}, // exit_tb, goto_tb, goto_ptr
    {Plain, GuestLoad}, {Plain, GuestStore}, {Plain, GuestLoad}, {Plain, GuestStore},
};
// clang-format on

namespace {

/// From a TCGCond other than "never" and "always", which QEMU resolves itself.
Condition condition_of(std::uintptr_t condition) {
    using enum Condition;
    constexpr Condition conditions[] = {{}, {},    Less,     NotLess,    Below,   NotBelow, {},
                                        {}, Equal, NotEqual, NotGreater, Greater, NotAbove, Above};
    return conditions[condition];
}

constexpr std::uint64_t low_bits(unsigned count) {
    return ~std::uint64_t{0} >> (64 - count);
}

} // namespace

void count_in_place(void* /*counter*/, void* /*traffic*/) {
    __builtin_trap();
}

void Lowering::lower_block(std::uint64_t ignored_address_bits) {
    ignored_address_bits_ = ignored_address_bits;
    program_.start();
    forget_all();
    instructions_ = 0;
    reachable_ = true;
    for (operation_ = context_.first_operation; operation_ != nullptr; operation_ = operation_->next) {
        if (operation_->opcode >= std::size(Opcode::all) || Opcode::all[operation_->opcode].kind == Opcode::Unused) {
            fail("Unicorn used its operation {}, which emucov does not know", unsigned{operation_->opcode});
        }
        const Opcode& opcode = Opcode::all[operation_->opcode];
        if (reachable_ || opcode.operation == Label || opcode.operation == StartInstruction) {
            lower(opcode);
        }
    }
    program_.finish();
}

void Lowering::lower(const Opcode& opcode) {
    switch (opcode.kind) {
    case Opcode::Unused:
    case Opcode::Ignored:
        return;
    case Opcode::Discard:
        return discard(0);
    case Opcode::Move:
        return write(0, read(1));
    case Opcode::MoveConstant:
        return write(0, program_.constant(argument(1) & low_bits(8 * opcode.size)));
    case Opcode::Plain:
        return !has_effect(opcode.operation) || opcode.operation == Store ? lower_arithmetic(opcode)
                                                                          : lower_control(opcode);
    case Opcode::AndNot: {
        const Value kept = read(1);
        return write(0, program_.binary(And, opcode.size, program_.unary(Not, opcode.size, read(2)), kept));
    }
    case Opcode::SwapHalfword:
        return write(0, swapped(2, read(1)));
    case Opcode::UpperHalf:
        return write(0, program_.with_constant(ShiftRight, 8, read(1), 32));
    case Opcode::Deposit:
    case Opcode::Extract:
    case Opcode::ExtractFromPair:
        return lower_bit_field(opcode);
    case Opcode::AddPairs:
    case Opcode::SubtractPairs:
    case Opcode::MultiplyToPair:
        return lower_double_word(opcode);
    }
}

void Lowering::lower_arithmetic(const Opcode& opcode) {
    const auto [kind, operation, size, is_signed] = opcode;
    const Value first = read(1);
    switch (operation) {
    case Load:
        return write(0, program_.load(size, is_signed, first, argument(2)));
    case Store:
        store(size, first, argument(2), read(0));
        return;
    case Extend:
        return write(0, program_.extend(size, is_signed, first));
    case Not:
    case Negate:
    case SwapBytes:
    case CountOnes:
        return write(0, program_.unary(operation, size, first));
    case LeadingZeros:
    case TrailingZeros:
        return write(0, select(Condition::Equal, size,
                               {first, program_.constant(0), read(2), program_.unary(operation, size, first)}));
    case SetIf:
        return write(0, program_.set_if(condition_of(argument(3)), size, first, read(2)));
    case Select:
        return write(0, select(condition_of(argument(5)), size, {first, read(2), read(3), read(4)}));
    default:
        return write(0, program_.binary(operation, size, first, read(2)));
    }
}

void Lowering::lower_bit_field(const Opcode& opcode) {
    const unsigned size = opcode.size;
    const auto apply = [&](Operation operation, Value value, std::uint64_t constant) {
        return program_.with_constant(operation, size, value, constant);
    };
    const Value first = read(1);
    if (opcode.kind == Opcode::Deposit) {
        const std::uint64_t mask = low_bits(argument(4));
        const Value field = apply(ShiftLeft, apply(And, read(2), mask), argument(3));
        write(0, program_.binary(Or, size, apply(And, first, ~(mask << argument(3))), field));
    } else if (opcode.kind == Opcode::ExtractFromPair) {
        const Value upper = apply(ShiftLeft, read(2), 8 * size - argument(3));
        write(0, program_.binary(Or, size, apply(ShiftRight, first, argument(3)), upper));
    } else if (opcode.is_signed) {
        const unsigned others = 8 * size - argument(3);
        write(0, apply(ShiftRightSigned, apply(ShiftLeft, first, others - argument(2)), others));
    } else {
        write(0, apply(And, apply(ShiftRight, first, argument(2)), low_bits(argument(3))));
    }
}

/// The results are a low and a high word, and so is each input of a sum or a difference.
void Lowering::lower_double_word(const Opcode& opcode) {
    const unsigned size = opcode.size;
    const Value left = read(2);
    Value low = 0;
    Value high = 0;
    if (opcode.kind == Opcode::MultiplyToPair) {
        const Value right = read(3);
        Node& product = program_.add(MultiplyHigh, size, {left, right});
        product.is_signed = opcode.is_signed;
        high = program_.last();
        low = program_.binary(Multiply, size, left, right);
    } else {
        const Operation operation = opcode.kind == Opcode::AddPairs ? Add : Subtract;
        const Value right = read(4);
        low = program_.binary(operation, size, left, right);
        const Value carry = operation == Add ? program_.set_if(Condition::Below, size, low, right)
                                             : program_.set_if(Condition::Below, size, left, right);
        const Value left_high = read(3);
        high = program_.binary(operation, size, program_.binary(operation, size, left_high, read(5)), carry);
    }
    write(0, low);
    write(1, high);
}

void Lowering::lower_control(const Opcode& opcode) {
    switch (opcode.operation) {
    case StartInstruction:
        return start_instruction();
    case GuestLoad:
    case GuestStore:
        return lower_guest_access(opcode.operation == GuestStore);
    case Call:
        return lower_call();
    case Label:
        if (label(0).references > 0) {
            Node& node = program_.add(Label, 0);
            node.constant = label(0).number;
            node.detail = label(0).references;
            forget_all();
            reachable_ = true;
        }
        return;
    case JumpIf: {
        Node& jump = program_.add(JumpIf, opcode.size, {read(0), read(1)});
        jump.condition = condition_of(argument(2));
        jump.constant = label(3).number;
        return commit();
    }
    case Jump:
        program_.add(Jump, 0).constant = label(0).number;
        break;
    default:
        // `exit_tb` has an argument where QEMU is to link the block to the next.
        if (opcode.operation == GoToPc || argument(0) != 0) {
            leave_for_pc();
        } else {
            program_.add(GoToMainLoop, 0);
        }
    }
    commit();
    reachable_ = false;
}

void Lowering::leave_for_pc() {
    const auto target = store_to_pc_ != 0 ? program_.constant_of(program_[store_to_pc_].inputs[1]) : std::nullopt;
    if (target && store_to_pc_ >= committed_) {
        program_[store_to_pc_].operation = Nothing;
    }
    program_.add(target ? GoTo : GoToPc, 0).constant = target.value_or(0) & low_bits(8 * guest_.word_size);
}

void Lowering::lower_guest_access(bool stores) {
    const tcg::Access asked{static_cast<std::uint16_t>(argument(2))};
    const bool swaps = (asked.bits & tcg::Access::swapped) != 0;
    const tcg::Access access{
        static_cast<std::uint16_t>(swaps ? asked.bits & ~(tcg::Access::swapped | tcg::Access::sign) : asked.bits)};

    Value base = read(1);
    std::int64_t displacement = 0;
    if (const Node& sum = program_[base]; sum.operation == Add && sum.size == guest_.word_size) {
        const std::uint64_t addend = program_.constant_of(sum.inputs[1]).value_or(largest_displacement);
        const std::int64_t offset = sum.size == 4 ? static_cast<std::int32_t>(addend) : std::int64_t(addend);
        if (-largest_displacement < offset && offset < largest_displacement &&
            (offset & access.alignment_mask()) == 0) {
            base = sum.inputs[0];
            displacement = offset;
        }
    }
    base = program_.extend(guest_.word_size, false, base);
    if (ignored_address_bits_ != 0) {
        base = program_.with_constant(And, 8, base, ~ignored_address_bits_);
    }

    const auto add = [&](Operation operation, std::initializer_list<Value> inputs) {
        Node& node = program_.add(operation, access.size(), inputs);
        node.is_signed = access.is_signed();
        node.bits = access.is_signed() ? 64 : 8 * access.size();
        node.constant = displacement;
        node.detail = access.bits;
        commit();
        return program_.last();
    };
    if (stores) {
        add(GuestStore, {base, swaps ? swapped(access.size(), read(0)) : read(0)});
    } else {
        const Value value = add(GuestLoad, {base});
        write(0, swaps ? program_.extend(access.size(), asked.is_signed(), swapped(access.size(), value)) : value);
    }
}

void Lowering::lower_call() {
    constexpr unsigned only_computes = 5; // TCG_CALL_NO_READ_GLOBALS and TCG_CALL_NO_SIDE_EFFECTS
    const unsigned outputs = operation_->call_outputs;
    const unsigned inputs = operation_->call_inputs;
    if (const tcg::Operation* next = operation_->next;
        next != nullptr && next->opcode < std::size(Opcode::all) && Opcode::all[next->opcode].operation == GoToPc) {
        return; // It would look for the next block.
    }
    std::array<Value, 6> values{};
    for (unsigned index = 0; index < inputs; ++index) {
        values[index] = read(outputs + index);
    }
    const std::uintptr_t function = argument(outputs + inputs);
    if (function == reinterpret_cast<std::uintptr_t>(&count_in_place)) {
        Node& count = program_.add(Count, 0);
        count.constant = program_[values[0]].constant;
        count.detail = program_[values[1]].constant;
        return;
    }
    Node& call = program_.add(Call, 8);
    call.inputs = values;
    call.input_count = inputs;
    call.constant = function;
    call.detail = (argument(outputs + inputs + 1) & only_computes) == only_computes ? 1 : 0;
    forget_homes();
    if (outputs > 0) {
        write(0, program_.last());
    }
}

void Lowering::start_instruction() {
    for (unsigned word = 0; word < guest_.state_words; ++word) {
        std::memcpy(&context_.instruction_states[(instructions_ * guest_.state_words + word) * guest_.word_size],
                    &operation_->arguments[word], guest_.word_size);
    }
    ++instructions_;
    program_.add(StartInstruction, 0);
}

const tcg::Temporary& Lowering::temporary(std::size_t index) const {
    return *reinterpret_cast<const tcg::Temporary*>(argument(index));
}

const tcg::Label& Lowering::label(std::size_t index) const {
    return *reinterpret_cast<const tcg::Label*>(argument(index));
}

Lowering::Variable& Lowering::variable(const tcg::Temporary& temporary) {
    Variable& found = variables_[&temporary - context_.temporaries];
    if (found.era < (temporary.global || temporary.local ? era_ : era_of_label_)) {
        found = {.era = era_};
    }
    return found;
}

std::pair<Value, std::int64_t> Lowering::home_of(const tcg::Temporary& temporary) const {
    if (temporary.global) {
        return {Program::cpu, temporary.offset_in_cpu};
    }
    return {Program::frame, frame::local_variables + 8 * (&temporary - context_.temporaries)};
}

Value Lowering::read(std::size_t index) {
    const tcg::Temporary& source = temporary(index);
    if (source.is_cpu) {
        return Program::cpu;
    }
    Variable& found = variable(source);
    if (found.value == 0) {
        const auto [base, offset] = home_of(source);
        found.value = source.global || source.local ? program_.load(source.wide ? 8 : 4, false, base, offset)
                                                    : program_.constant(0);
    }
    return found.value;
}

void Lowering::write(std::size_t index, Value value) {
    const tcg::Temporary& target = temporary(index);
    Variable& found = variable(target);
    if (found.value == value) {
        return;
    }
    if (target.global || target.local) {
        discard(index);
        const auto [base, offset] = home_of(target);
        found.store = store(target.wide ? 8 : 4, base, offset, value);
    }
    found.value = value;
}

void Lowering::discard(std::size_t index) {
    Variable& found = variable(temporary(index));
    if (found.store >= committed_) {
        program_[found.store].operation = Nothing;
    }
    found = {.era = era_};
}

Value Lowering::store(unsigned size, Value base, std::int64_t offset, Value value) {
    program_.add(Store, size, {base, value}).constant = offset;
    if (base == Program::cpu && offset == guest_.pc_offset) {
        store_to_pc_ = program_.last();
    }
    return program_.last();
}

Value Lowering::swapped(unsigned size, Value value) {
    return size == 2 ? program_.with_constant(ShiftRight, 4, program_.unary(SwapBytes, 4, value), 16)
                     : program_.unary(SwapBytes, size, value);
}

Value Lowering::select(Condition condition, unsigned size, std::initializer_list<Value> inputs) {
    program_.add(Select, size, inputs).condition = condition;
    return program_.last();
}

void Lowering::forget_homes() {
    commit();
    ++era_;
    store_to_pc_ = 0;
}

void Lowering::forget_all() {
    forget_homes();
    era_of_label_ = era_;
}

} // namespace emucov::codegen
