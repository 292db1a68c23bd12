#pragma once

// A masked access reaches only some of the elements of its memory operand, and the others cannot fault. The mask is in
// a mask register (AVX-512), or in the sign bits of a vector register (`vmaskmovps`, the gathers of AVX2). The bytes
// that such an instruction reads or writes depend on the run.

#include "targets/x86_64/state.hpp"
#include "targets/x86_64/zydis.hpp"

#include <bit>
#include <cstdint>
#include <optional>

namespace emucov::x86_64 {

/// How to find the active elements of an access. It fits in `Instruction::access_mask`, and is never 0 there.
struct AccessMask {
    enum class Source : std::uint8_t { MaskRegister = 1, VectorSigns, MmxSigns, Xsave, Xsavec };
    enum class Layout : std::uint8_t {
        Contiguous, ///< Lane i uses element i, or i modulo the number of elements in a broadcast.
        Compressed, ///< The active lanes use consecutive elements from the first on.
        Indexed,    ///< A gather or a scatter: each lane has an address of its own.
    };

    Source source : 3 = Source::MaskRegister;
    Layout layout : 2;
    std::uint32_t number : 5; ///< Of the register that holds the mask.
    std::uint32_t log_element_size : 4;
    std::uint32_t elements : 7;
    std::uint32_t lanes : 7;
    std::uint32_t stores : 4;

    [[nodiscard]] unsigned element_size() const { return 1U << log_element_size; }
    /// A bit for each element in memory that this execution reaches.
    [[nodiscard]] std::uint64_t active_elements(State& state) const;
    /// What this execution reads or writes.
    [[nodiscard]] Accesses accesses(State& state) const;
};
static_assert(sizeof(AccessMask) == sizeof(std::uint32_t));

/// Empty if the instruction always reaches all of its memory operand.
std::optional<AccessMask> access_mask_of(const Decoded& decoded);

/// A gather or a scatter.
struct IndexedAccess {
    explicit IndexedAccess(const Decoded& decoded);

    /// `base` is the address without its vector of indices. After a fault, the mask shows the lanes that are left.
    void run(Cpu& cpu, std::uint64_t base, std::uint64_t segment_base) const;

    AccessMask mask;
    std::uint8_t data = 0;
    std::uint8_t indices = 0;
    std::uint8_t index_size = 0;
    std::uint8_t scale = 0;
    bool short_addresses = false;
};

} // namespace emucov::x86_64
