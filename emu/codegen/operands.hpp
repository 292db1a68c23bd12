#pragma once

#include <cstdint>
#include <utility>

/// The operands of the host's instructions, written as in Intel's syntax: `rax`, `dword[rbp + rcx * 4 + 8]`.
namespace emucov::x86 {

/// A general register, or its low 1, 2 or 4 bytes.
struct Reg {
    static constexpr std::uint8_t count = 16;

    std::uint8_t index = count; ///< Its number in the encoding, or `count` for no register.
    std::uint8_t size = 8;

    [[nodiscard]] constexpr Reg sized(unsigned bytes) const { return {index, static_cast<std::uint8_t>(bytes)}; }
    [[nodiscard]] constexpr bool exists() const { return index != count; }
    constexpr bool operator==(const Reg&) const = default;
};

inline constexpr Reg rax{0}, rcx{1}, rdx{2}, rbx{3}, rsp{4}, rbp{5}, rsi{6}, rdi{7};
inline constexpr Reg r8{8}, r9{9}, r10{10}, r11{11}, r12{12}, r13{13}, r14{14}, r15{15};
inline constexpr Reg eax{0, 4}, ecx{1, 4}, edx{2, 4}, esi{6, 4};
inline constexpr Reg al{0, 1}, cl{1, 1}, dl{2, 1};

/// A vector register of 16 bytes.
struct Xmm {
    std::uint8_t index = 0;

    constexpr bool operator==(const Xmm&) const = default;
};

inline constexpr Xmm xmm0{0}, xmm1{1}, xmm2{2}, xmm14{14}, xmm15{15};

struct ScaledIndex {
    Reg reg;
    std::uint8_t scale = 1; ///< 1, 2, 4 or 8.
};

/// What stands between the brackets of a memory operand.
struct EffectiveAddress {
    constexpr EffectiveAddress(Reg from) : base(from) {}
    /// A RIP-relative address. It must be within 2 GiB of the code: see `Assembler::address_of`.
    explicit EffectiveAddress(const void* pointer) : displacement(reinterpret_cast<std::intptr_t>(pointer)) {}

    Reg base; ///< No register for a RIP-relative address.
    ScaledIndex index;
    std::int64_t displacement = 0;
};

constexpr ScaledIndex operator*(Reg reg, unsigned scale) {
    return {reg, static_cast<std::uint8_t>(scale)};
}

constexpr EffectiveAddress operator+(EffectiveAddress address, ScaledIndex index) {
    address.index = index;
    return address;
}

constexpr EffectiveAddress operator+(EffectiveAddress address, Reg index) {
    return address + index * 1;
}

constexpr EffectiveAddress operator+(EffectiveAddress address, std::int64_t displacement) {
    address.displacement += displacement;
    return address;
}

/// The r/m operand of an instruction: a register or memory.
struct Operand {
    constexpr Operand(Reg reg) : address(reg), size(reg.size) {}
    constexpr Operand(Xmm reg) : address(Reg{reg.index}), size(16) {}
    constexpr Operand(EffectiveAddress place, unsigned bytes) : address(place), size(bytes), is_memory(true) {}

    EffectiveAddress address; ///< A register is its `base`.
    std::uint8_t size;
    bool is_memory = false;
};

struct Memory : Operand {
    constexpr Memory(EffectiveAddress place, unsigned bytes) : Operand(place, bytes) {}
};

/// Gives a memory operand its size. `Width{n}[...]` is for a size that varies.
struct Width {
    unsigned bytes;

    constexpr Memory operator[](EffectiveAddress address) const { return {address, bytes}; }
};

inline constexpr Width byte{1}, word{2}, dword{4}, qword{8}, xword{16};

/// The condition codes, numbered as the encoding has them.
enum class Condition : std::uint8_t { O, NO, B, AE, E, NE, BE, A, S, NS, P, NP, L, GE, LE, G };

constexpr Condition opposite(Condition condition) {
    return static_cast<Condition>(static_cast<unsigned>(condition) ^ 1);
}

constexpr bool fits_in_32_bits(std::int64_t value) {
    return std::in_range<std::int32_t>(value);
}

} // namespace emucov::x86
