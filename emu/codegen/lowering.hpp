#pragma once

#include "emu/codegen/guest.hpp"
#include "emu/codegen/program.hpp"
#include "emu/codegen/tcg.hpp"

#include <array>
#include <cstdint>

namespace emucov::codegen {

/// Turns the TCG operations of a block into a Program.
///
/// A variable that has a home in memory is loaded when it is first read, and stored as soon as it is written. The
/// store is dropped again if the variable is overwritten before anything could look: a fault, a call or a jump.
class Lowering {
public:
    Lowering(tcg::Context& context, const Guest& guest, Program& program)
        : context_(context), guest_(guest), program_(program) {}

    void lower_block(std::uint64_t ignored_address_bits);

private:
    struct Opcode;
    struct Variable {
        Value value = 0;
        Value store = 0;
        std::uint64_t era = 0; ///< When it got the value.
    };

    void lower(const Opcode& opcode);
    void lower_arithmetic(const Opcode& opcode);
    void lower_bit_field(const Opcode& opcode);
    void lower_double_word(const Opcode& opcode);
    void lower_control(const Opcode& opcode);
    void lower_guest_access(bool stores);
    void lower_call();
    void start_instruction();
    void leave_for_pc();

    [[nodiscard]] std::uintptr_t argument(std::size_t index) const { return operation_->arguments[index]; }
    [[nodiscard]] const tcg::Temporary& temporary(std::size_t index) const;
    [[nodiscard]] const tcg::Label& label(std::size_t index) const;
    /// Its value is 0 if it is not known.
    Variable& variable(const tcg::Temporary& temporary);
    [[nodiscard]] std::pair<Value, std::int64_t> home_of(const tcg::Temporary& temporary) const;
    Value read(std::size_t index);
    void write(std::size_t index, Value value);
    void discard(std::size_t index);
    Value store(unsigned size, Value base, std::int64_t offset, Value value);
    Value swapped(unsigned size, Value value);
    Value select(x86::Condition condition, unsigned size, std::initializer_list<Value> inputs);

    /// The stores so far must happen.
    void commit() { committed_ = program_.size(); }
    /// Variables may change in their homes.
    void forget_homes();
    void forget_all();

    tcg::Context& context_;
    const Guest& guest_;
    Program& program_;
    const tcg::Operation* operation_ = nullptr;
    std::array<Variable, tcg::most_temporaries> variables_{};
    std::uint64_t era_ = 0;
    std::uint64_t era_of_label_ = 0;
    std::uint64_t ignored_address_bits_ = 0;
    Value committed_ = 0;
    Value store_to_pc_ = 0;
    unsigned instructions_ = 0;
    bool reachable_ = true;
};

} // namespace emucov::codegen
