#pragma once

#include <cstdint>
#include <cstring>
#include <utility>

/// The few encodings of the host's instructions that the code generator needs. See Intel's manual, volume 2, chapter 2.
namespace emucov::x86 {

enum Register : std::uint8_t { Rax, Rcx, Rdx, Rbx, Rsp, Rbp, Rsi, Rdi, R8, R9, R10, R11, R12, R13, R14, R15, None };

enum class Condition : std::uint8_t {
    Overflow = 0,
    Below = 2,
    NotBelow,
    Equal,
    NotEqual,
    NotAbove,
    Above,
    Less = 12,
    NotLess,
    NotGreater,
    Greater,
};

constexpr Condition opposite(Condition condition) {
    return static_cast<Condition>(static_cast<unsigned>(condition) ^ 1);
}

/// A register or a place in memory.
struct Operand {
    enum class Kind : std::uint8_t { Register, Memory, Absolute };

    constexpr Operand(Register name) : kind(Kind::Register), base(name) {}
    constexpr Operand(Register from, std::int64_t offset, Register plus = None)
        : kind(Kind::Memory), base(from), index(plus), displacement(offset) {}
    /// It must be near the code, and the instruction must have no immediate.
    explicit Operand(const void* address) : kind(Kind::Absolute), displacement(std::intptr_t(address)) {}

    Kind kind;
    Register base = None;
    Register index = None;
    std::int64_t displacement = 0;
};

struct Opcode {
    std::uint8_t byte;
    bool escaped = false; ///< It follows 0F.
    std::uint8_t prefix = 0;
};

// Instructions of the form `name register, operand`, unless they store.
inline constexpr Opcode load{0x8b};
inline constexpr Opcode store{0x89};
inline constexpr Opcode add_to_memory{0x01};
inline constexpr Opcode load_address{0x8d};
inline constexpr Opcode test{0x85};
inline constexpr Opcode multiply{0xaf, true};
inline constexpr Opcode scan_forward{0xbc, true};
inline constexpr Opcode scan_reverse{0xbd, true};
inline constexpr Opcode count_ones{0xb8, true, 0xf3};
inline constexpr Opcode load_vector{0x6f, true, 0x66};
inline constexpr Opcode store_vector{0x7f, true, 0x66};
inline constexpr Opcode add_vector{0xd4, true, 0x66}; // paddq
inline constexpr Opcode subtract_vector{0xfb, true, 0x66};

// Groups of instructions, each numbered as the encoding has it.
enum class Arithmetic : std::uint8_t { Add = 0, Or = 1, And = 4, Subtract = 5, Xor = 6, Compare = 7 };
enum class Shift : std::uint8_t { RotateLeft = 0, RotateRight = 1, Left = 4, Right = 5, RightSigned = 7 };
enum class Unary : std::uint8_t { Not = 2, Negate = 3, Multiply = 4, MultiplySigned = 5 };

constexpr bool fits_in_32_bits(std::int64_t value) {
    return std::in_range<std::int32_t>(value);
}

/// Writes instructions to memory. Sizes are those of the operands, in bytes.
class Assembler {
public:
    explicit Assembler(std::uint8_t* start) : next_(start) {}

    [[nodiscard]] std::uint8_t* here() const { return next_; }

    /// `field` is a register, or a part of the opcode.
    [[gnu::always_inline]] void emit(Opcode opcode, unsigned size, unsigned field, Operand operand) {
        if (size == 2 || opcode.prefix != 0) {
            put<std::uint8_t>(size == 2 ? 0x66 : opcode.prefix);
        }
        const unsigned extension =
            (size == 8 ? 8 : 0) | (field >> 3 & 1) << 2 | (operand.index >> 3 & 1) << 1 | (operand.base >> 3 & 1);
        // Without a REX prefix, the byte registers from 4 on are AH and its kind.
        if (extension != 0 || size == 1) {
            put<std::uint8_t>(0x40 | extension);
        }
        if (opcode.escaped) {
            put<std::uint8_t>(0x0f);
        }
        put(opcode.byte);
        put_operand((field & 7) << 3, operand);
    }

    void move(Register to, Register from) {
        if (to != from) {
            emit(load, 8, to, from);
        }
    }

    /// Like all moves here, it leaves the flags alone.
    void move(Register to, std::uint64_t value) {
        if (std::in_range<std::uint32_t>(value)) {
            put_with_register(0xb8, 4, to);
            put<std::uint32_t>(value);
        } else if (fits_in_32_bits(static_cast<std::int64_t>(value))) {
            store_immediate(8, to, static_cast<std::int32_t>(value));
        } else {
            put_with_register(0xb8, 8, to);
            put(value);
        }
    }

    void point(Register to, const void* address) {
        if (is_near(address)) {
            emit(load_address, 8, to, Operand(address));
        } else {
            move(to, std::uintptr_t(address));
        }
    }

    /// An operand for the memory at an address, which uses `scratch` if that is far away.
    template <typename Thing>
    Operand at(const Thing* place, Register scratch) {
        const auto* address = static_cast<const void*>(place);
        if (is_near(address)) {
            return Operand(address);
        }
        move(scratch, std::uintptr_t(address));
        return {scratch, 0};
    }

    /// Reads `size` bytes, and extends them to 64 bits.
    void extend(Register to, unsigned size, bool is_signed, Operand from) {
        if (size < 4) {
            const auto byte = static_cast<std::uint8_t>((is_signed ? 0xbe : 0xb6) + size - 1);
            emit({byte, true}, is_signed ? 8 : (size == 1 ? 1 : 4), to, from);
        } else if (size == 4 && is_signed) {
            emit({0x63}, 8, to, from);
        } else {
            emit(load, size, to, from);
        }
    }

    void store_register(unsigned size, Operand to, Register from) {
        emit(size == 1 ? Opcode{0x88} : store, size, from, to);
    }

    /// The size is 4 or 8.
    void store_immediate(unsigned size, Operand to, std::int32_t value) {
        emit({0xc7}, size, 0, to);
        put(value);
    }

    void compute(Arithmetic operation, unsigned size, Register left, Operand right) {
        emit({static_cast<std::uint8_t>(static_cast<unsigned>(operation) << 3 | 3)}, size, left, right);
    }

    void compute_immediate(Arithmetic operation, unsigned size, Operand left, std::int32_t right) {
        const bool small = std::in_range<std::int8_t>(right);
        emit(small ? Opcode{0x83} : Opcode{0x81}, size, static_cast<unsigned>(operation), left);
        small ? put<std::int8_t>(right) : put(right);
    }

    void compute(Unary operation, unsigned size, Register operand) {
        emit({0xf7}, size, static_cast<unsigned>(operation), operand);
    }

    void shift(Shift operation, unsigned size, Register operand, std::uint8_t count) {
        emit({0xc1}, size, static_cast<unsigned>(operation), operand);
        put(count);
    }

    void shift_by_rcx(Shift operation, unsigned size, Register operand) {
        emit({0xd3}, size, static_cast<unsigned>(operation), operand);
    }

    void swap_bytes(unsigned size, Register operand) { put_with_register(0xc8, size, operand, true); }
    void increment(Operand counter) { emit({0xff}, 8, 0, counter); }
    void decrement(Operand counter) { emit({0xff}, 8, 1, counter); }

    void test_byte(Operand operand, std::uint8_t mask) {
        emit({0xf6}, 1, 0, operand);
        put(mask);
    }

    void set_byte_if(Condition condition, Register to) { emit(conditional(0x90, condition), 1, 0, to); }

    void move_if(Condition condition, unsigned size, Register to, Register from) {
        emit(conditional(0x40, condition), size, to, from);
    }

    // Jumps return the place of their distance, for `aim`. With no target, they lead to the next instruction.

    std::uint8_t* jump(const void* target = nullptr) {
        put<std::uint8_t>(0xe9);
        return put_distance(target);
    }

    std::uint8_t* jump_if(Condition condition, const void* target = nullptr) {
        put<std::uint8_t>(0x0f);
        put(conditional(0x80, condition).byte);
        return put_distance(target);
    }

    static void aim(std::uint8_t* distance, const void* target) {
        const auto value = static_cast<std::int32_t>(std::intptr_t(target) - std::intptr_t(distance + 4));
        std::memcpy(distance, &value, sizeof value);
    }

    void jump_to(Register target) { emit({0xff}, 4, 4, target); }

    std::uint8_t* call_ahead() {
        put<std::uint8_t>(0xe8);
        return put_distance(nullptr);
    }

    /// Changes RAX.
    void call(const void* function) {
        if (is_near(function)) {
            aim(call_ahead(), function);
        } else {
            move(Rax, std::uintptr_t(function));
            emit({0xff}, 4, 2, Rax);
        }
    }

    void push(Register operand) { put_with_register(0x50, 4, operand); }
    void pop(Register operand) { put_with_register(0x58, 4, operand); }
    void give_back() { put<std::uint8_t>(0xc3); }

private:
    static constexpr Opcode conditional(std::uint8_t first, Condition condition) {
        return {static_cast<std::uint8_t>(first + static_cast<unsigned>(condition)), true};
    }

    [[nodiscard]] bool is_near(const void* address) const {
        constexpr std::intptr_t reach = 0x7fff0000;
        const std::intptr_t distance = std::intptr_t(address) - std::intptr_t(next_);
        return -reach < distance && distance < reach;
    }

    template <typename Word>
    void put(Word word) {
        std::uint8_t* place = std::exchange(next_, next_ + sizeof word);
        std::memcpy(place, &word, sizeof word);
    }

    std::uint8_t* put_distance(const void* target) {
        std::uint8_t* distance = std::exchange(next_, next_ + 4);
        aim(distance, target != nullptr ? target : next_);
        return distance;
    }

    void put_with_register(std::uint8_t opcode, unsigned size, Register operand, bool escaped = false) {
        if (size == 8 || operand >= R8) {
            put<std::uint8_t>(0x40 | (size == 8 ? 8 : 0) | operand >> 3);
        }
        if (escaped) {
            put<std::uint8_t>(0x0f);
        }
        put<std::uint8_t>(opcode + (operand & 7));
    }

    /// The ModRM byte and what follows from it.
    [[gnu::always_inline]] void put_operand(unsigned field, Operand operand) {
        const unsigned base = operand.base & 7;
        if (operand.kind == Operand::Kind::Register) {
            put<std::uint8_t>(0xc0 | field | base);
            return;
        }
        if (operand.kind == Operand::Kind::Absolute) {
            put<std::uint8_t>(field | Rbp);
            put_distance(reinterpret_cast<const void*>(operand.displacement));
            return;
        }
        const bool none = operand.displacement == 0 && base != Rbp;
        const bool small = std::in_range<std::int8_t>(operand.displacement);
        const unsigned mode = none ? 0 : (small ? 0x40 : 0x80);
        if (operand.index == None && base != Rsp) {
            put<std::uint8_t>(mode | field | base);
        } else {
            put<std::uint8_t>(mode | field | Rsp);
            put<std::uint8_t>((operand.index == None ? Rsp : operand.index & 7) << 3 | base);
        }
        if (!none) {
            small ? put<std::int8_t>(operand.displacement) : put<std::int32_t>(operand.displacement);
        }
    }

    std::uint8_t* next_;
};

} // namespace emucov::x86
