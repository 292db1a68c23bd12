#pragma once

// The vector instructions that Unicorn lacks: SVE2, and BF16 and I8MM for both SVE and Advanced SIMD. See chapter C8
// of the Arm Architecture Reference Manual (DDI 0487). Unicorn translates SVE's own arithmetic, and memory.hpp has
// the loads and stores.
//
// An SVE vector is from 1 to 16 segments of 128 bits, and its first segment is the Advanced SIMD register of the same
// number. A predicate has a bit for each byte of a vector, and a lane is active if the bit of its lowest byte is set.
// Nearly every instruction works on each segment apart, including those that pick a lane by an index. So the function
// of an instruction sees one segment at a time, with its sources already fetched, and predication is applied to what
// it returns.
//
// Each instruction is a row of a table, which gives its encoding, its sources and its function.

#include "targets/aarch64/features.hpp"
#include "targets/aarch64/state.hpp"
#include "targets/arm/pattern.hpp"

#include <array>
#include <bit>
#include <cstdint>
#include <span>

namespace emucov::aarch64::sve {

constexpr unsigned segment_size = 16;

using VectorSegment = std::array<std::uint8_t, segment_size>;
template <typename T>
using Lanes = std::array<T, segment_size / sizeof(T)>;

template <typename T>
Lanes<T> lanes_of(const VectorSegment& segment) {
    return std::bit_cast<Lanes<T>>(segment);
}

/// What the sources `n` and `m` are. Zd is in bits 4 to 0, Zn in bits 9 to 5, and Zm in bits 20 to 16.
enum class Form : std::uint8_t {
    Vectors,     ///< Zn and Zm.
    Destructive, ///< Zd and Zn.
    Indexed,     ///< Zn, and one lane of Zm in every lane.
    IndexedLong, ///< Likewise, with a lane of half the size.
    ShiftLeft,   ///< Zn, and the immediate count in every lane.
    ShiftRight,  ///< Zn, and the negated immediate count in every lane.

    // These keep the inactive lanes of Zd.
    Predicated,           ///< Zd and Zn.
    PredicatedReversed,   ///< Zn and Zd.
    PredicatedShiftLeft,  ///< Zd and the count.
    PredicatedShiftRight, ///< Zd and the negated count.

    // These write one segment, or its low half if bit 30 is clear, and clear the rest of the vector.
    Neon,            ///< Vn and Vm.
    NeonFull,        ///< Likewise, but bit 30 means something else.
    NeonIndexed,     ///< Vn, and one word of Vm in every word.
    NeonIndexedLong, ///< Vn, and one halfword of Vm in every halfword. Bit 30 means something else.

    Whole, ///< The function is called once, and reaches the registers itself.
};

/// The sizes that the lanes of a row can have. Most are in bits 23 and 22.
enum class Size : std::uint8_t {
    Any,
    NotByte,
    NotByteAt17,
    ByteOrHalf,
    WordOrDouble,
    HalfIfIndexed,   ///< As NotByte, but bit 22 belongs to the index of a halfword.
    Bit22,           ///< A word, or a doubleword if this bit is set.
    Shift,           ///< The highest set bit of bits 23, 22, 20 and 19. Those below it are the count's.
    PredicatedShift, ///< Likewise of bits 23, 22, 9 and 8.
    Word,
    Double,
};

/// One execution of an instruction on one segment.
struct SveExecution {
    State& state;
    Bits bits;
    unsigned size;      ///< The base-2 logarithm of a lane's bytes.
    unsigned length;    ///< Of a vector, in bytes.
    std::uint16_t mask; ///< The segment's part of the governing predicate.
    alignas(segment_size) VectorSegment n;
    alignas(segment_size) VectorSegment m;
    alignas(segment_size) VectorSegment d; ///< What the destination holds, and then the result.

    /// Sets each lane of the result to `compute(index)`.
    template <typename T, typename Compute>
    void set_each(const Compute& compute) {
        Lanes<T> result;
        for (unsigned index = 0; index < result.size(); ++index) {
            result[index] = compute(index);
        }
        d = std::bit_cast<VectorSegment>(result);
    }
};

struct Encoding {
    arm::Pattern pattern;
    Form form;
    Size size;
    void (*execute)(SveExecution& execution);
    std::uint64_t features = Sve2;
    InstructionClass kind = InstructionClass::Integer;
};

extern const std::span<const Encoding> integer_encodings;
extern const std::span<const Encoding> float_encodings;
extern const std::span<const Encoding> whole_vector_encodings;

/// Null for an instruction that is left to Unicorn.
const Encoding* find_encoding(Bits bits);

void translate(Emitter& emit, const Encoding& encoding, Bits bits, unsigned length);

/// Writes `whilelt`, `whilele`, `whilelo` or `whilels` inline, which every vectorised loop runs in each iteration.
/// Returns false, having written nothing, for any other instruction or for vectors of more than 256 bits.
bool translate_while(Emitter& emit, Bits bits, unsigned length);

inline bool is_active(const std::uint8_t* predicate, unsigned byte) {
    return (predicate[byte / 8] >> byte % 8 & 1) != 0;
}

/// The bits of 64 bytes of a predicate that belong to lanes of `1 << size` bytes.
constexpr std::uint64_t lane_bits(unsigned size) {
    constexpr std::uint64_t by_size[] = {~std::uint64_t{0}, 0x5555555555555555, 0x1111111111111111, 0x0101010101010101};
    return by_size[size];
}

} // namespace emucov::aarch64::sve
