#pragma once

#include "support/files.hpp"
#include "targets/instruction.hpp"

#include <cstdint>

namespace emucov {

/// What a decoder must know besides the bytes. It means nothing outside 32-bit ARM.
struct DecodeState {
    bool thumb = false;
    std::uint8_t it = 0; ///< The architecture's ITSTATE: 0 outside an IT block.

    bool operator==(const DecodeState&) const = default;
};

/// Turns bytes into facts. It keeps nothing from one call to the next, and is for one thread.
class Decoder {
public:
    virtual ~Decoder() = default;

    /// Decodes the instruction at the start of `bytes`, which must not be empty, and advances `state` past it.
    /// Running needs no text, and is faster for not asking.
    virtual Instruction decode(Bytes bytes, std::uint64_t address, DecodeState& state,
                               InstructionText* text = nullptr) = 0;
};

} // namespace emucov
