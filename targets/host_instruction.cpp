#include "targets/host_instruction.hpp"

#include <initializer_list>

namespace emucov {
namespace {

using Prefix = HostInstruction::Prefix;

/// The bits of a prefix that extend register numbers past 7, as REX has them.
enum Extension : std::uint8_t { RexB = 1, RexX = 2, RexR = 4 };

/// VEX and EVEX hold these bits inverted, at the top of their second byte.
void extend(HostInstruction& instruction, Extension bit, unsigned number) {
    if (number < 8) {
        return;
    }
    if (instruction.prefix == Prefix::Rex) {
        instruction.head[instruction.prefix_position] |= bit;
    } else {
        instruction.head[instruction.prefix_position + 1] ^= bit << 5;
    }
}

HostInstruction register_move(Prefix prefix, std::initializer_list<unsigned> head) {
    HostInstruction move{.prefix = prefix, .modrm = 0, .operand_count = 1, .memory_size = 1};
    for (const unsigned byte : head) {
        move.head.push(byte);
    }
    return move;
}

} // namespace

void HostInstruction::name_register(Field field, unsigned number) {
    switch (field) {
    case Field::Reg:
        *modrm |= number % 8 << 3;
        extend(*this, RexR, number);
        break;
    case Field::Rm:
        *modrm |= number % 8;
        extend(*this, RexB, number);
        break;
    case Field::Vvvv:
        head[prefix_position + 2] ^= number << 3;
        break;
    case Field::Is4:
        immediate[0] |= number << 4;
        break;
    case Field::Aaa:
        head[prefix_position + 3] |= number;
        break;
    case Field::Xmm0:
    case Field::Index:
        break;
    }
}

HostCode HostInstruction::encode(std::span<const std::uint8_t> registers, HostAddress address) const {
    constexpr unsigned sib_follows = 4;
    constexpr unsigned has_displacement32 = 0x80; // EVEX would scale one of 8 bits.
    constexpr unsigned base_that_needs_displacement = 5;
    HostInstruction named = *this;
    for (std::size_t index = 0; index < operand_count; ++index) {
        named.name_register(operands[index].field, registers[index]);
        address.index = operands[index].field == Field::Index ? registers[index] : address.index;
    }
    HostCode& code = named.head;
    if (memory_size != 0) {
        const bool displaced = address.displacement != 0 || address.base % 8 == base_that_needs_displacement;
        extend(named, RexB, address.base);
        extend(named, RexX, address.index);
        code.push(*named.modrm | sib_follows | (displaced ? has_displacement32 : 0));
        code.push(log_scale << 6 | address.index % 8 << 3 | address.base % 8);
        for (unsigned shift = 0; displaced && shift < 32; shift += 8) {
            code.push(address.displacement >> shift);
        }
    } else if (modrm) {
        code.push(*named.modrm);
    }
    for (std::size_t index = 0; index < immediate_size; ++index) {
        code.push(named.immediate[index]);
    }
    return code;
}

HostCode move_host_register(bool store, unsigned number, unsigned size, bool prefer_vex, HostAddress address) {
    const unsigned direction = store ? 1 : 0;
    const unsigned movups = 0x10 + direction;
    const unsigned kmovq = 0x90 + direction;
    const auto move = [&] {
        switch (size) {
        case 8:
            return register_move(Prefix::Vex, {0xc4, 0xe1, 0xf8, kmovq});
        case 16:
            return prefer_vex ? register_move(Prefix::Vex, {0xc4, 0xe1, 0x78, movups})
                              : register_move(Prefix::Rex, {0x40, 0x0f, movups});
        case 32:
            return register_move(Prefix::Vex, {0xc4, 0xe1, 0x7c, movups});
        default:
            return register_move(Prefix::Evex, {0x62, 0xf1, 0x7c, 0x48, movups});
        }
    };
    return move().encode(std::array{static_cast<std::uint8_t>(number)}, address);
}

} // namespace emucov
