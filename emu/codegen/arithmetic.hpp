#pragma once

#include "emu/codegen/allocator.hpp"
#include "emu/codegen/assembler.hpp"
#include "emu/codegen/program.hpp"

namespace emucov::codegen {

/// Writes the code of the nodes that only compute, or touch only the host's memory.
class ArithmeticWriter {
public:
    ArithmeticWriter(const Program& program, Allocator& values, x86::Assembler& code)
        : program_(program), values_(values), code_(code) {}

    void write(const Node& node);
    /// Sets the flags from the node's first two inputs.
    void compare(const Node& node);

private:
    void add(const Node& node);
    void combine(x86::Arithmetic operation, const Node& node);
    void shift(x86::Shift operation, const Node& node);
    void count_bits(x86::Opcode opcode, const Node& node);
    void extend(const Node& node);
    void store(const Node& node);
    /// The inputs of a node that commutes, with one first whose register the result can have.
    [[nodiscard]] std::pair<Value, Value> in_best_order(const Node& node) const;

    const Program& program_;
    Allocator& values_;
    x86::Assembler& code_;
};

} // namespace emucov::codegen
