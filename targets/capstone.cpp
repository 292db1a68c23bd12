#include "targets/capstone.hpp"

#include "support/error.hpp"

namespace emucov {

Capstone::~Capstone() {
    if (instruction_ != nullptr) {
        cs_free(instruction_, 1);
        cs_close(&handle_);
    }
}

const cs_insn* Capstone::disassemble(Bytes bytes, std::uint64_t address) {
    if (instruction_ == nullptr) {
        const cs_err error = cs_open(architecture_, static_cast<cs_mode>(mode_), &handle_);
        if (error != CS_ERR_OK) {
            fail("cannot start Capstone: {}", cs_strerror(error));
        }
        cs_option(handle_, CS_OPT_DETAIL, detail_ == Detail::Operands ? CS_OPT_ON : CS_OPT_OFF);
        instruction_ = cs_malloc(handle_);
    }
    const std::uint8_t* code = bytes.data();
    std::size_t left = bytes.size();
    return cs_disasm_iter(handle_, &code, &left, &address, instruction_) && left == 0 ? instruction_ : nullptr;
}

std::vector<unsigned> Capstone::written_registers() const {
    cs_regs read{};
    cs_regs written{};
    std::uint8_t read_count = 0;
    std::uint8_t written_count = 0;
    cs_regs_access(handle_, instruction_, read, &read_count, written, &written_count);
    return {written, written + written_count};
}

InstructionText Capstone::text(Bytes bytes, std::uint64_t address, Capstone* otherwise) {
    const cs_insn* instruction = disassemble(bytes, address);
    if (instruction == nullptr && otherwise != nullptr) {
        instruction = otherwise->disassemble(bytes, address);
    }
    if (instruction == nullptr) {
        return raw_text(bytes);
    }
    return {.mnemonic = instruction->mnemonic, .operands = instruction->op_str};
}

InstructionText raw_text(Bytes bytes) {
    InstructionText text{.mnemonic = ".byte"};
    for (const std::uint8_t byte : bytes) {
        text.operands += fmt::format("{}{:#04x}", text.operands.empty() ? "" : ", ", byte);
    }
    return text;
}

} // namespace emucov
