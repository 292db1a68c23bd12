#pragma once

#include "report/model.hpp"
#include "targets/decoder.hpp"

#include <memory>
#include <vector>

namespace emucov {

/// The bytes from an address of a binary onwards; empty if they are unknown.
Bytes code_at(const Binary& binary, std::uint64_t address);

/// Gives the text of a model's instructions, which the model does not store. It is for one thread.
class Disassembler {
public:
    explicit Disassembler(const Model& model);

    /// The mnemonic is "?" if the binary is gone.
    InstructionText text(InstructionRef ref);
    /// Where a direct jump or call goes.
    std::optional<std::uint64_t> target(InstructionRef ref);

private:
    /// Its size is 0 if the binary is gone.
    Instruction decode(InstructionRef ref, InstructionText* text);

    const Model& model_;
    std::vector<std::unique_ptr<Decoder>> decoders_; ///< One for each binary, made when first needed.
};

} // namespace emucov
