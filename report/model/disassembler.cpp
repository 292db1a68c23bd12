#include "report/model/disassembler.hpp"

#include "targets/target.hpp"

#include <algorithm>

namespace emucov {

Bytes code_at(const Binary& binary, std::uint64_t address) {
    if (binary.elf) {
        return binary.elf->bytes_at(address);
    }
    const auto after = std::ranges::upper_bound(binary.generated, address, {}, &GeneratedCode::address);
    if (after == binary.generated.begin()) {
        return {};
    }
    const GeneratedCode& code = *std::prev(after);
    const std::uint64_t offset = address - code.address;
    return offset < code.bytes.size() ? Bytes(code.bytes).subspan(offset) : Bytes();
}

Disassembler::Disassembler(const Model& model) : model_(model), decoders_(model.binaries.size()) {}

InstructionText Disassembler::text(InstructionRef ref) {
    const Binary& binary = model_.binaries[ref.binary];
    const CodeInstruction& instruction = binary.instructions[ref.index];
    const Bytes bytes = code_at(binary, instruction.address);
    if (bytes.empty()) {
        return {.mnemonic = "?"};
    }
    std::unique_ptr<Decoder>& decoder = decoders_[ref.binary];
    if (!decoder) {
        decoder = binary.target->make_decoder(*binary.cpu);
    }
    DecodeState state{.thumb = instruction.thumb, .it = instruction.it_state};
    InstructionText result;
    decoder->decode(bytes, instruction.address, state, &result);
    return result;
}

} // namespace emucov
