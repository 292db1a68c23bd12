#pragma once

// To tell which outcome of a source condition a jump stands for, the report has to know what the jump compares. This is
// a small architecture-neutral form for the instructions that compilers use in comparisons. Everything else is an
// opaque operation that only overwrites registers.

#include "targets/instruction.hpp"

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace emucov {

struct Target;

namespace lifted {

/// ARM's condition codes, in ARM's order, so that flipping bit 0 negates one. x86's are translated to these.
enum class Condition : std::uint8_t {
    Equal,
    NotEqual,
    HigherOrSame,
    Lower,
    Minus,
    Plus,
    Overflow,
    NoOverflow,
    Higher,
    LowerOrSame,
    GreaterOrEqual,
    Less,
    Greater,
    LessOrEqual,
    Always,
    Unknown,
};

struct Operand {
    enum class Kind : std::uint8_t { None, Register, Constant, Memory };

    Kind kind = Kind::None;
    std::uint64_t value = 0;             ///< A register's number below 32, a constant, or a hash of an address.
    std::uint32_t address_registers = 0; ///< For memory, a bit for each register in its address.

    static Operand constant(std::uint64_t value) { return {Kind::Constant, value}; }
    [[nodiscard]] bool is_register() const { return kind == Kind::Register; }
    [[nodiscard]] bool is_constant() const { return kind == Kind::Constant; }
    bool operator==(const Operand&) const = default;
};

/// `destination = left KIND right`. A comparison is a Subtract or an And that sets the flags and has no destination.
struct Operation {
    enum class Kind : std::uint8_t {
        Opaque,
        Move,
        Add,
        Subtract,
        And,
        Or,
        Xor,
        ShiftLeft,
        ShiftRight,
        TestBit, ///< Makes `Lower` and `NotEqual` hold if bit `right` of `left` is set.
        SetIf,   ///< Gives 1 if the condition holds and otherwise 0, or the other way round if `right` is 1.
        CompareFloats,
    };

    Kind kind = Kind::Opaque;
    Operand destination;
    Operand left;
    Operand right;
    unsigned bits = 32;
    std::uint32_t also_written = 0; ///< A bit for each other register that it may change.
    bool sets_flags = false;
    /// When a jump is taken, a select's condition holds, or a predicated instruction takes effect.
    Condition condition = Condition::Always;
    /// The condition tests the operation's own result and the flags stay as they are, as in `cbz` and `tbz`.
    bool tests_own_result = false;
    /// It subtracts the upper halves of two numbers, with the borrow of the instruction that last set the flags.
    bool takes_borrow = false;
    /// For `ccmp`, the flags N, Z, C and V that it sets if its condition fails.
    std::optional<std::uint8_t> flags_otherwise;
};

Operation lift(const Target& target, const Instruction& instruction, const InstructionText& text);

// The rest is for the architectures' lifters.

Operation lift_arm(const Instruction& instruction, const InstructionText& text);
Operation lift_aarch64(const Instruction& instruction, const InstructionText& text);
Operation lift_x86_64(const Instruction& instruction, const InstructionText& text);

/// A general register's number, given its name.
using RegisterNumber = std::optional<unsigned> (*)(std::string_view name);

/// Reads a disassembler's list of operands. Any that is no general register, number or address has Kind::None.
std::vector<Operand> read_operands(std::string_view text, RegisterNumber number_of);

/// A bit for each general register that the text names.
std::uint32_t registers_in(std::string_view text, RegisterNumber number_of);

/// A decimal or hexadecimal number, perhaps after `#` or `-`.
std::optional<std::uint64_t> read_number(std::string_view text);

} // namespace lifted
} // namespace emucov
