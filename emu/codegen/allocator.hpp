#pragma once

#include "emu/codegen/assembler.hpp"
#include "emu/codegen/program.hpp"

#include <array>
#include <optional>
#include <vector>

namespace emucov::codegen {

/// Keeps a program's values in the host's registers, or else on the stack, while its code is written. The code that it
/// adds leaves the flags alone.
class Allocator {
public:
    Allocator(const Program& program, x86::Assembler& code) : program_(program), code_(code) {}

    void start_block();
    /// The rest is about the node of this value.
    void start_node(Value node) { node_ = node; }
    void finish_node();
    /// Whether the stack frame was too small, so that the code is wrong.
    [[nodiscard]] bool overflowed() const;

    /// The register that has an input, which is `scratch` for a constant or what is on the stack.
    x86::Register input(Value value, x86::Register scratch);
    void copy(x86::Register to, Value value);
    /// An input as an immediate operand of this size, if it can be one.
    [[nodiscard]] std::optional<std::int32_t> immediate(Value value, unsigned size) const;
    /// Whether `result_from` would need no move.
    [[nodiscard]] bool can_take_over(Value value) const;

    /// The register for the result. It may be that of any input.
    x86::Register result();
    /// The register for the result, holding an input to start with. It is not that of another input.
    x86::Register result_from(Value value);
    /// Puts the inputs where a function takes its arguments, and what is needed later out of its way.
    void prepare_call();

private:
    struct Place {
        x86::Register name = x86::None;
        std::int32_t offset = 0; ///< In the frame, once it is there.
    };

    x86::Register free_register();
    x86::Register assign(x86::Register name);
    void spill(x86::Register name);

    const Program& program_;
    x86::Assembler& code_;
    Value node_ = 0;
    std::vector<Place> places_;
    std::array<Value, x86::None> owners_{};
    int spills_ = 0;
};

} // namespace emucov::codegen
