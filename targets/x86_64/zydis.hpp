#pragma once

#include "support/files.hpp"
#include "targets/instruction.hpp"
#include "targets/x86_64/extensions.hpp"

#include <Zydis/Zydis.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace emucov::x86_64 {

/// An instruction with all of its operands, as Zydis decodes it. The table in opcodes.cpp is much faster, but knows
/// nothing of registers, VEX or EVEX.
struct Decoded : ZydisDecodedInstruction {
    std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT> operand_array;

    /// The visible operands in Intel's order, and then the hidden ones.
    [[nodiscard]] std::span<const ZydisDecodedOperand> operands() const {
        return {operand_array.data(), operand_count};
    }
    [[nodiscard]] const ZydisDecodedOperand* memory_operand() const;
    [[nodiscard]] const ZydisDecodedOperand* operand_encoded_in(ZydisOperandEncoding field) const;
    [[nodiscard]] std::string_view name() const { return ZydisMnemonicGetString(mnemonic); }
    [[nodiscard]] bool has_vex_or_evex() const {
        return encoding == ZYDIS_INSTRUCTION_ENCODING_VEX || encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX;
    }

    /// What a CPU needs to run it. Empty if emucov offers it on none.
    [[nodiscard]] std::optional<Extensions> required_extensions() const;
    /// The name of the extension that brought it, or nothing for the baseline.
    [[nodiscard]] std::string extension_name() const;
    [[nodiscard]] InstructionText text(std::uint64_t address) const;
};

/// Empty if no CPU has the encoding. A CPU without LZCNT or BMI1 takes `lzcnt` and `tzcnt` for `bsr` and `bsf`.
std::optional<Decoded> decode_fully(Bytes bytes, Extensions extensions = all_extensions);

inline bool is_read(const ZydisDecodedOperand& operand) {
    return (operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0;
}

inline bool is_written(const ZydisDecodedOperand& operand) {
    return (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
}

/// ZYDIS_REGCLASS_INVALID if the operand is not a register.
ZydisRegisterClass class_of(const ZydisDecodedOperand& operand);
/// 16, 32 or 64 for a vector register, and otherwise 0.
unsigned vector_size(ZydisRegister name);
/// A register's number in the encoding. That of AH is the number of RAX.
unsigned number_of(ZydisRegister name);

} // namespace emucov::x86_64
