#pragma once

#include "targets/lifter.hpp"

#include <array>
#include <optional>

namespace emucov {

/// Runs lifted instructions on values that are only partly known, as constant propagation does. What depends on an
/// unknown value is unknown.
class Interpreter {
public:
    /// Gives a register a value. So it does one place in memory, until a store or a change of its address.
    void assume(const lifted::Operand& place, std::uint64_t value);
    [[nodiscard]] std::optional<std::uint64_t> read(const lifted::Operand& operand, unsigned bits) const;
    [[nodiscard]] bool knows(const lifted::Operand& operand) const { return read(operand, 64).has_value(); }
    /// Whether the operation's condition holds now.
    [[nodiscard]] std::optional<bool> holds(const lifted::Operation& operation) const;
    void run(const Instruction& instruction, const lifted::Operation& operation);
    /// The left operand of the last subtraction that set the flags. Before a jump table it is the index.
    [[nodiscard]] std::optional<std::uint64_t> last_compared() const { return last_compared_; }

private:
    using Value = std::optional<std::uint64_t>;

    struct Flags {
        std::optional<bool> negative;
        std::optional<bool> zero;
        std::optional<bool> carry;
        bool overflow = false;
    };

    [[nodiscard]] Value result_of(const lifted::Operation& operation) const;
    [[nodiscard]] Flags flags_of(const lifted::Operation& operation) const;

    std::array<Value, 32> registers_;
    lifted::Operand cell_;
    Value cell_value_;
    Flags flags_;
    Value last_compared_;
};

} // namespace emucov
