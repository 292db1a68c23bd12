#pragma once

#include "targets/decoder.hpp"

#include <cstdint>
#include <optional>
#include <span>

namespace emucov {

/// Implemented by the Decoder of each architecture whose compilers, given -fno-plt, call straight through the GOT.
class SlotFinder {
public:
    virtual ~SlotFinder() = default;

    /// The fixed address from which the indirect call or jump `code[index]` loads its target, if there is one.
    [[nodiscard]] virtual std::optional<std::uint64_t> slot_of(std::span<const Instruction> code, std::size_t index,
                                                               const ReadBytes& bytes_at) const = 0;
};

} // namespace emucov
