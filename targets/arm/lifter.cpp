#include "targets/lifter.hpp"

#include <algorithm>
#include <array>

namespace emucov::lifted {
namespace {

using Kind = Operation::Kind;

std::optional<unsigned> number_of(std::string_view name) {
    constexpr unsigned first_alias = 9;
    constexpr auto aliases = std::to_array<std::string_view>({"sb", "sl", "fp", "ip", "sp", "lr", "pc"});
    if (const auto* const alias = std::ranges::find(aliases, name); alias != aliases.end()) {
        return first_alias + (alias - aliases.begin());
    }
    const std::optional<std::uint64_t> number = name.starts_with('r') ? read_number(name.substr(1)) : std::nullopt;
    return number && *number < 16 ? std::optional<unsigned>(*number) : std::nullopt;
}

struct Row {
    std::string_view mnemonic;
    Kind kind;
    bool has_destination = true;
};

constexpr auto rows = std::to_array<Row>({
    {"add", Kind::Add},
    {"addw", Kind::Add},
    {"cmn", Kind::Add, false},
    {"sub", Kind::Subtract},
    {"subw", Kind::Subtract},
    {"cmp", Kind::Subtract, false},
    {"and", Kind::And},
    {"bic", Kind::And},
    {"tst", Kind::And, false},
    {"orr", Kind::Or},
    {"movt", Kind::Or},
    {"eor", Kind::Xor},
    {"teq", Kind::Xor, false},
    {"lsl", Kind::ShiftLeft},
    {"lsr", Kind::ShiftRight},
});

/// The mnemonic without its suffixes for the width, the condition and the flags.
std::string_view stem_of(const Instruction& instruction, std::string_view mnemonic) {
    mnemonic = mnemonic.substr(0, mnemonic.find('.'));
    mnemonic.remove_suffix(instruction.predicated && mnemonic.size() > 2 ? 2 : 0);
    mnemonic.remove_suffix(instruction.sets_flags && mnemonic.size() == 4 && mnemonic.ends_with('s') ? 1 : 0);
    return mnemonic;
}

void lift_arithmetic(const Row& row, const std::vector<Operand>& operands, Operation& out) {
    out.destination = row.has_destination ? out.destination : Operand();
    out.left = operands.end()[-2];
    out.right = operands.back();
    const bool has_shift = out.right.kind == Operand::Kind::None || operands.size() > 3;
    out.kind = has_shift || (row.mnemonic == "bic" && !out.right.is_constant()) ? Kind::Opaque : row.kind;
    if (out.right.is_constant()) {
        out.right.value = row.mnemonic == "bic"    ? ~out.right.value
                          : row.mnemonic == "movt" ? out.right.value << 16
                          : out.kind == Kind::Add  ? -out.right.value
                                                   : out.right.value;
        out.kind = out.kind == Kind::Add ? Kind::Subtract : out.kind;
    }
}

} // namespace

Operation lift_arm(const Instruction& instruction, const InstructionText& text) {
    const std::string_view name = stem_of(instruction, text.mnemonic);
    const std::vector<Operand> operands = read_operands(text.operands, number_of);
    Operation out{.sets_flags = instruction.sets_flags};
    if (instruction.conditional || instruction.predicated || instruction.selects) {
        out.condition = static_cast<Condition>(instruction.condition);
    }
    if ((name == "cbz" || name == "cbnz") && !operands.empty()) {
        out.kind = Kind::And;
        out.left = out.right = operands[0];
        out.condition = name == "cbz" ? Condition::Equal : Condition::NotEqual;
        out.tests_own_result = true;
    }
    // Armv8.1-M's loop instructions test their counter, and read no flags.
    if (instruction.conditional && (name == "le" || name == "letp" || name.starts_with("wls"))) {
        out.condition = Condition::Unknown;
        out.tests_own_result = true;
    }
    if (instruction.flow != Flow::Next || instruction.opens_it_block || operands.empty()) {
        return out;
    }
    const auto memory = std::ranges::find(operands, Operand::Kind::Memory, &Operand::kind);
    if (text.operands.find('!') != std::string::npos || (memory != operands.end() && memory + 1 != operands.end())) {
        out.also_written =
            memory != operands.end() ? memory->address_registers : registers_in(text.operands, number_of);
    }
    if (instruction.writes.count != 0) {
        return out;
    }
    out.destination = operands[0].is_register() ? operands[0] : Operand();
    const auto* const row = std::ranges::find(rows, name, &Row::mnemonic);
    out.takes_borrow = name == "sbc";
    if (name.starts_with("vmr")) {
        out.kind = instruction.sets_flags ? Kind::CompareFloats : Kind::Opaque;
    } else if (instruction.reads.count > 1 || name.ends_with("ull") || name.ends_with("lal") || name == "vmov") {
        out.also_written = registers_in(text.operands, number_of);
    } else if (operands.size() < 2) {
        return out;
    } else if (const std::size_t shift = text.operands.find("lsl ");
               name == "tst" && shift != std::string::npos && number_of(text.operands.substr(shift + 4))) {
        // LLVM picks a bit of a mask with `tst mask, one, lsl bit`.
        out = {.kind = Kind::TestBit,
               .left = operands[0],
               .right = {Operand::Kind::Register, *number_of(text.operands.substr(shift + 4))},
               .sets_flags = true,
               .condition = out.condition};
    } else if (const std::size_t right = text.operands.find("lsr ");
               name == "tst" && right != std::string::npos && number_of(text.operands.substr(right + 4))) {
        // Or it uses `tst one, mask, lsr bit`.
        out = {.kind = Kind::TestBit,
               .left = operands[1],
               .right = {Operand::Kind::Register, *number_of(text.operands.substr(right + 4))},
               .sets_flags = true,
               .condition = out.condition};
    } else if (row != rows.end()) {
        lift_arithmetic(*row, operands, out);
    } else if (name == "asr" && operands.back().is_register()) {
        // GCC picks a bit of a mask in this way, so the copies of the sign do not matter.
        lift_arithmetic({name, Kind::ShiftRight}, operands, out);
    } else if (name.starts_with("ldr") ||
               (operands.size() == 2 && (name == "mov" || name == "movw" || name == "sxtb" || name == "sxth"))) {
        out.kind = Kind::Move;
        out.left = operands[1];
    } else if (name == "mvn" && operands[1].is_constant()) {
        out.kind = Kind::Move;
        out.left = Operand::constant(~operands[1].value);
    } else if (operands.size() == 2 && (name == "uxtb" || name == "uxth")) {
        out.kind = Kind::And;
        out.left = operands[1];
        out.right = Operand::constant(name == "uxtb" ? 0xff : 0xffff);
    }
    return out;
}

} // namespace emucov::lifted
