#pragma once

#include "emu/core/memory.hpp"
#include "emu/record/code_map.hpp"

#include <cstdint>
#include <map>

namespace emucov {

/// Firmware copies code into RAM: a function that must run while flash is being written, or one of several overlays
/// that are linked for the same address. This finds the original of such code by its bytes, and updates the CodeMap.
class CopiedCode {
public:
    CopiedCode(const GuestMemory& memory, CodeMap& code) : memory_(memory), code_(code) {}

    /// Call this before the code at an address is translated.
    void identify(std::uint64_t address);

private:
    [[nodiscard]] bool holds(std::uint64_t address, Bytes code) const;
    bool identify_overlay(std::uint64_t address);
    void identify_function(std::uint64_t address);

    const GuestMemory& memory_;
    CodeMap& code_;
    std::map<std::uint64_t, Bytes> copies_; ///< The functions that have been found, by the address of the copy.
};

} // namespace emucov
