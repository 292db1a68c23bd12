#pragma once

#include "emu/codegen/assembler.hpp"

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace emucov::codegen {

/// The index of the node that computes it. No value lasts past a label.
using Value = std::uint32_t;

enum class Operation : std::uint8_t {
    // These become no code.
    Nothing,
    Constant,
    Cpu,   ///< The address of the guest's registers.
    Frame, ///< The address of the host's stack frame.

    // These are dropped if nothing uses them. The low halves of the first eight depend only on their inputs' low
    // halves.
    Add,
    Subtract,
    Multiply,
    And,
    Or,
    Xor,
    Not,
    Negate,
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    RotateLeft,
    RotateRight,
    MultiplyHigh,
    SwapBytes,
    LeadingZeros, ///< Undefined for 0, like the next.
    TrailingZeros,
    CountOnes,
    Extend,
    SetIf,
    Select, ///< Compares its first two inputs, and gives the third if the condition holds, else the fourth.
    Load,   ///< From the host's address `inputs[0] + constant`.

    Store,     ///< `inputs[1]`, likewise.
    GuestLoad, ///< From the guest's address `inputs[0] + constant`; `detail` is the tcg::Access.
    GuestStore,
    Call,  ///< The function at `constant`; `detail` is 1 if it only computes its result.
    Count, ///< Adds 1 to the counter at `constant`, and the traffic at `detail` to the running total.
    StartInstruction,
    Label, ///< Numbered by `constant`, as in the next two; `detail` is how many jumps lead to it.
    Jump,
    JumpIf,
    GoTo,         ///< Leaves for the guest's address `constant`, which is not stored in PC yet.
    GoToPc,       ///< Leaves for where PC says.
    GoToMainLoop, ///< QEMU has something to look at first.
};

constexpr bool has_code(Operation operation) {
    return operation > Operation::Frame;
}

constexpr bool keeps_halves_apart(Operation operation) {
    return operation >= Operation::Add && operation <= Operation::Negate;
}

constexpr bool has_effect(Operation operation) {
    return operation >= Operation::Store;
}

/// Whether the running totals must be in their registers.
constexpr bool needs_counters(Operation operation) {
    return operation >= Operation::Count && operation != Operation::GoToMainLoop;
}

/// One step of a block. If its size is 4, it ignores the upper halves of its inputs, and clears that of its result.
struct Node {
    Operation operation = Operation::Nothing;
    std::uint8_t size = 8; ///< Of its operands, or of what it extends, loads or stores.
    bool is_signed = false;
    x86::Condition condition{};
    std::uint8_t bits = 64; ///< Those of its result from here up are known to be 0.
    bool upper_half_used = false;
    std::uint8_t input_count = 0;
    std::array<Value, 6> inputs{};
    Value last_use = 0;
    std::uint64_t constant = 0;
    std::uint64_t detail = 0;

    [[nodiscard]] std::span<const Value> all_inputs() const { return {inputs.data(), input_count}; }
};

/// A block as a list of steps, each of which computes a new value from earlier ones. It simplifies as it is built.
class Program {
public:
    static constexpr Value cpu = 1;
    static constexpr Value frame = 2;

    void start();
    /// Drops what is not used, narrows what can be, and works out where each value is last used.
    void finish();

    [[nodiscard]] Value size() const { return nodes_.size(); }
    [[nodiscard]] Node& operator[](Value value) { return nodes_[value]; }
    [[nodiscard]] const Node& operator[](Value value) const { return nodes_[value]; }
    [[nodiscard]] std::optional<std::uint64_t> constant_of(Value value) const {
        return nodes_[value].operation == Operation::Constant ? std::optional(nodes_[value].constant) : std::nullopt;
    }

    /// The reference is good until the next node is added.
    Node& add(Operation operation, unsigned size, std::initializer_list<Value> inputs = {});
    [[nodiscard]] Value last() const { return size() - 1; }

    Value constant(std::uint64_t value);
    Value unary(Operation operation, unsigned size, Value input);
    Value binary(Operation operation, unsigned size, Value left, Value right);
    Value with_constant(Operation operation, unsigned size, Value left, std::uint64_t right) {
        return binary(operation, size, left, constant(right));
    }
    /// Extends the low `size` bytes to 64 bits.
    Value extend(unsigned size, bool is_signed, Value input);
    Value set_if(x86::Condition condition, unsigned size, Value left, Value right);
    Value load(unsigned size, bool is_signed, Value base, std::int64_t offset);

private:
    /// `binary`, where the right input is a constant and that makes it simpler.
    std::optional<Value> simplify(Operation operation, unsigned size, Value left, std::uint64_t right);

    std::vector<Node> nodes_;
};

} // namespace emucov::codegen
