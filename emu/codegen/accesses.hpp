#pragma once

#include "emu/codegen/assembler.hpp"
#include "emu/codegen/guest.hpp"

#include <cstdint>
#include <deque>
#include <vector>

namespace emucov::codegen {

/// What the guest's accesses do before they rely on the host to fault.
struct Checks {
    bool loads = false; ///< They compare their address with a range of plain memory.
    bool stores = false;
    std::uint64_t ignored_bits = 0; ///< They clear these in their address.

    bool operator==(const Checks&) const = default;
};

/// A load or store of the guest's, which is one instruction of the host's if all is well. If not, `Accesses::perform`
/// takes that instruction's place.
struct AccessSite {
    /// Values of the base register with which all is known to be well.
    struct Bases {
        std::uint64_t lowest = 1;
        std::uint64_t highest = 0;
    };

    // If the site checks its address.
    Bases latest;
    Bases earlier;
    void* block = nullptr;
    const std::uint8_t* instruction = nullptr;
    std::uint8_t length = 0;
    x86::Register base = x86::None;
    x86::Register data = x86::None;
    bool stores = false;
    bool counters_are_stored = false;
    std::int16_t displacement = 0;
    tcg::Access access;
};

struct AddressRange {
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
};

/// Knows which accesses need nothing but the host's memory.
class PlainMemory {
public:
    virtual ~PlainMemory() = default;
    /// All of the plain memory around an address, or an empty range.
    [[nodiscard]] virtual AddressRange plain_range(std::uint64_t address, bool stores) = 0;
};

/// All the sites in the generated code.
class Accesses {
public:
    Accesses(const Guest& guest, PlainMemory& memory) : guest_(guest), memory_(memory) {}

    /// Sites are added in the order of their code.
    AccessSite& add() { return sites_.emplace_back(); }
    [[nodiscard]] std::size_t size() const { return sites_.size(); }
    void drop_from(const std::uint8_t* code);
    /// Null unless the instruction is a site's.
    [[nodiscard]] AccessSite* find(const std::uint8_t* instruction);
    /// Some memory is no longer plain.
    void forget_ranges();

    /// Does what the site's instruction stands for, on the host's registers, and returns the address after it. A fault
    /// leaves by longjmp.
    static const std::uint8_t* perform(Accesses& self, AccessSite& site, std::uint64_t* registers);

private:
    void learn_range(AccessSite& site, std::uint64_t address);

    const Guest& guest_;
    PlainMemory& memory_;
    std::deque<AccessSite> sites_;
    std::vector<AccessSite*> sites_with_ranges_;
};

} // namespace emucov::codegen
