// The opcode maps of appendix A in volume 2 of Intel's Software Developer's Manual, reduced to what emucov reports.

#include "targets/x86_64/opcodes.hpp"

#include "targets/facts.hpp"

#include <array>

namespace emucov::x86_64 {
namespace {

using enum InstructionClass;

/// What is done to the memory operand, if there is one.
enum Use : std::uint8_t { Untouched = 0, Read = 1, Write = 2, Modify = Read | Write };

/// The operand's size: a number of bytes, or one of these rules.
enum Width : std::int16_t {
    Operand = -1,  ///< 2, 4 or 8.
    Paired = -2,   ///< A byte for an even opcode, else Operand.
    Stack = -3,    ///< 2 or 8.
    Register = -4, ///< 4 or 8.
    Packed = -5,   ///< An MMX register's 8, or with a prefix an SSE register's 16.
    Floats = -6,   ///< 16 for ps and pd, 4 for ss, 8 for sd.
};

/// Which of an opcode's instructions a row is about: a bit for each prefix, or for each extension in a group.
struct Variants {
    std::uint8_t mask = 0xff;
    bool by_extension = false;
};

constexpr Variants no_prefix{1};
constexpr Variants with_66{2};
constexpr Variants with_f3{4};
constexpr Variants with_f2{8};
constexpr Variants without_repeat{1 | 2};
constexpr Variants with_repeat{4 | 8};

template <typename... Numbers>
constexpr Variants group(Numbers... extensions) {
    return {static_cast<std::uint8_t>(((1U << extensions) | ...)), true};
}

/// The x87 opcodes D8 to DF mean other things without a memory operand, so those forms get a map of their own.
constexpr unsigned x87_registers = 0x400;
constexpr unsigned opcode_count = 0x500;

struct Row {
    unsigned first;
    unsigned last;
    InstructionClass kind; ///< Memory stands for Move where there is no memory operand.
    Use use = Untouched;
    std::int16_t width = 0;
    Variants variants;
};

// A later row overrides an earlier one.
constexpr auto rows = std::to_array<Row>({
    {0, opcode_count - 1, System},
    {0x00, 0x3d, Integer, Read, Paired},   // Arithmetic and logic into a register, cmp
    {0x00, 0x01, Integer, Modify, Paired}, // add
    {0x08, 0x09, Integer, Modify, Paired}, // or
    {0x10, 0x11, Integer, Modify, Paired}, // adc
    {0x18, 0x19, Integer, Modify, Paired}, // sbb
    {0x20, 0x21, Integer, Modify, Paired}, // and
    {0x28, 0x29, Integer, Modify, Paired}, // sub
    {0x30, 0x31, Integer, Modify, Paired}, // xor
    {0x63, 0x63, Memory, Read, 4},         // movsxd
    {0x69, 0x69, Integer, Read, Operand},  // imul
    {0x6b, 0x6b, Integer, Read, Operand},  // imul
    {0x80, 0x83, Integer, Modify, Paired, group(0, 1, 2, 3, 4, 5, 6)},
    {0x80, 0x83, Integer, Read, Paired, group(7)},                // cmp
    {0x84, 0x85, Integer, Read, Paired},                          // test
    {0x86, 0x87, Memory, Modify, Paired},                         // xchg
    {0x88, 0x89, Memory, Write, Paired},                          // mov
    {0x8a, 0x8b, Memory, Read, Paired},                           // mov
    {0x8c, 0x8c, System, Write, 2},                               // mov from a segment register
    {0x8d, 0x8d, Integer},                                        // lea
    {0x8e, 0x8e, System, Read, 2},                                // mov to a segment register
    {0x8f, 0x8f, Memory, Write, Stack},                           // pop
    {0x90, 0x99, Move},                                           // xchg, cdqe, cqo
    {0x9e, 0x9f, Move},                                           // sahf, lahf
    {0xa0, 0xa1, Memory, Read, Paired},                           // movabs
    {0xa2, 0xa3, Memory, Write, Paired},                          // movabs
    {0xa8, 0xa9, Integer},                                        // test
    {0xb0, 0xbf, Move},                                           // mov
    {0xc0, 0xc1, Integer, Modify, Paired},                        // Shifts
    {0xc6, 0xc7, Memory, Write, Paired, group(0)},                // mov
    {0xd0, 0xd3, Integer, Modify, Paired},                        // Shifts
    {0xf5, 0xf5, Integer},                                        // cmc
    {0xf6, 0xf7, Integer, Read, Paired, group(0, 1, 4, 5, 6, 7)}, // test, mul, imul, div, idiv
    {0xf6, 0xf7, Integer, Modify, Paired, group(2, 3)},           // not, neg
    {0xf8, 0xf9, Integer},                                        // clc, stc
    {0xfe, 0xff, Integer, Modify, Paired, group(0, 1)},           // inc, dec
    {0xff, 0xff, Branch, Read, 8, group(2, 4)},                   // call, jmp
    {0xff, 0xff, Branch, Read, 10, group(3, 5)},                  // Far call and jmp
    {0xff, 0xff, Memory, Read, Stack, group(6)},                  // push

    {0xd8, 0xd8, Float, Read, 4},                          // fadd to fdivr
    {0xd9, 0xd9, Memory, Read, 4, group(0)},               // fld
    {0xd9, 0xd9, Memory, Write, 4, group(2, 3)},           // fst
    {0xd9, 0xd9, System, Read, 28, group(4)},              // fldenv
    {0xd9, 0xd9, System, Read, 2, group(5)},               // fldcw
    {0xd9, 0xd9, System, Write, 28, group(6)},             // fnstenv
    {0xd9, 0xd9, System, Write, 2, group(7)},              // fnstcw
    {0xda, 0xda, Float, Read, 4},                          // fiadd to fidivr
    {0xdb, 0xdb, Float, Read, 4, group(0)},                // fild
    {0xdb, 0xdb, Float, Write, 4, group(1, 2, 3)},         // fist
    {0xdb, 0xdb, Memory, Read, 10, group(5)},              // fld
    {0xdb, 0xdb, Memory, Write, 10, group(7)},             // fstp
    {0xdc, 0xdc, Float, Read, 8},                          // fadd to fdivr
    {0xdd, 0xdd, Memory, Read, 8, group(0)},               // fld
    {0xdd, 0xdd, Float, Write, 8, group(1)},               // fisttp
    {0xdd, 0xdd, Memory, Write, 8, group(2, 3)},           // fst
    {0xdd, 0xdd, System, Read, 108, group(4)},             // frstor
    {0xdd, 0xdd, System, Write, 108, group(6)},            // fnsave
    {0xdd, 0xdd, System, Write, 2, group(7)},              // fnstsw
    {0xde, 0xde, Float, Read, 2},                          // fiadd to fidivr
    {0xdf, 0xdf, Float, Read, 2, group(0)},                // fild
    {0xdf, 0xdf, Float, Write, 2, group(1, 2, 3)},         // fist
    {0xdf, 0xdf, Float, Read, 10, group(4)},               // fbld
    {0xdf, 0xdf, Float, Read, 8, group(5)},                // fild
    {0xdf, 0xdf, Float, Write, 10, group(6)},              // fbstp
    {0xdf, 0xdf, Float, Write, 8, group(7)},               // fistp
    {0x4d8, 0x4df, Float},                                 // x87 on registers
    {0x4d9, 0x4d9, Move, Untouched, 0, group(0, 1, 3, 5)}, // fld, fxch, constants
    {0x4d9, 0x4d9, Nop, Untouched, 0, group(2)},           // fnop
    {0x4da, 0x4db, Move, Untouched, 0, group(0, 1, 2, 3)}, // fcmov
    {0x4db, 0x4db, System, Untouched, 0, group(4)},        // fnclex, fninit
    {0x4dd, 0x4dd, Move, Untouched, 0, group(0, 1, 2, 3)}, // ffree, fst
    {0x4df, 0x4df, Move, Untouched, 0, group(0, 1, 2, 3)}, // ffreep
    {0x4df, 0x4df, System, Untouched, 0, group(4)},        // fnstsw

    {0x10f, 0x10f, Float, Read, 8},            // 3DNow!
    {0x110, 0x110, Memory, Read, Floats},      // movups, movss
    {0x111, 0x111, Memory, Write, Floats},     // movups, movss
    {0x112, 0x116, Memory, Read, 8},           // movlps, movhps, movddup
    {0x112, 0x116, Memory, Read, 16, with_f3}, // movsldup, movshdup
    {0x113, 0x113, Memory, Write, 8},          // movlps
    {0x114, 0x115, Move, Read, 16},            // unpcklps, unpckhps
    {0x117, 0x117, Memory, Write, 8},          // movhps
    {0x11f, 0x11f, Nop},
    {0x128, 0x128, Memory, Read, 16},                         // movaps
    {0x129, 0x129, Memory, Write, 16},                        // movaps
    {0x12a, 0x12a, Float, Read, 8, without_repeat},           // cvtpi2ps
    {0x12a, 0x12a, Float, Read, Register, with_repeat},       // cvtsi2ss
    {0x12b, 0x12b, Memory, Write, Floats},                    // movntps
    {0x12c, 0x12d, Float, Read, Floats},                      // cvtss2si, cvtpd2pi
    {0x12c, 0x12d, Float, Read, 8, no_prefix},                // cvtps2pi
    {0x12e, 0x12f, Float, Read, 4, no_prefix},                // comiss
    {0x12e, 0x12f, Float, Read, 8, with_66},                  // comisd
    {0x140, 0x14f, Move, Read, Operand},                      // cmov
    {0x150, 0x150, Move},                                     // movmskps
    {0x151, 0x15f, Float, Read, Floats},                      // sqrt to max
    {0x154, 0x157, Integer, Read, 16},                        // andps to xorps are logic, whatever their names
    {0x15a, 0x15a, Float, Read, 8, no_prefix},                // cvtps2pd
    {0x15b, 0x15b, Float, Read, 16},                          // cvtdq2ps
    {0x160, 0x16d, Move, Read, Packed},                       // punpck
    {0x160, 0x162, Move, Read, 4, no_prefix},                 // punpckl
    {0x163, 0x167, Integer, Read, Packed},                    // pack, pcmpgt
    {0x16b, 0x16b, Integer, Read, Packed},                    // packssdw
    {0x16e, 0x16e, Memory, Read, Register},                   // movd, movq
    {0x16f, 0x16f, Memory, Read, Packed},                     // movq, movdqa, movdqu
    {0x170, 0x170, Move, Read, Packed},                       // pshuf
    {0x171, 0x176, Integer, Read, Packed},                    // Shifts, pcmpeq
    {0x17c, 0x17d, Float, Read, 16},                          // hadd, hsub
    {0x17e, 0x17e, Memory, Write, Register},                  // movd, movq
    {0x17e, 0x17e, Memory, Read, 8, with_f3},                 // movq
    {0x17f, 0x17f, Memory, Write, Packed},                    // movq, movdqa, movdqu
    {0x190, 0x19f, Move, Write, 1},                           // set
    {0x1a3, 0x1a3, Integer, Read, Operand},                   // bt
    {0x1a4, 0x1a5, Integer, Modify, Operand},                 // shld
    {0x1ab, 0x1ad, Integer, Modify, Operand},                 // bts, shrd
    {0x1ae, 0x1ae, System, Write, 512, group(0)},             // fxsave
    {0x1ae, 0x1ae, System, Read, 512, group(1)},              // fxrstor
    {0x1ae, 0x1ae, System, Read, 4, group(2)},                // ldmxcsr
    {0x1ae, 0x1ae, System, Write, 4, group(3)},               // stmxcsr
    {0x1ae, 0x1ae, System, Write, 576, group(4, 6)},          // xsave of x87 and SSE state
    {0x1ae, 0x1ae, System, Read, 576, group(5)},              // xrstor
    {0x1af, 0x1af, Integer, Read, Operand},                   // imul
    {0x1b0, 0x1b1, Memory, Modify, Paired},                   // cmpxchg
    {0x1b3, 0x1b3, Integer, Modify, Operand},                 // btr
    {0x1b6, 0x1b6, Memory, Read, 1},                          // movzx
    {0x1b7, 0x1b7, Memory, Read, 2},                          // movzx
    {0x1b8, 0x1b8, Integer, Read, Operand},                   // popcnt
    {0x1ba, 0x1ba, Integer, Read, Operand, group(4)},         // bt
    {0x1ba, 0x1ba, Integer, Modify, Operand, group(5, 6, 7)}, // bts, btr, btc
    {0x1bb, 0x1bb, Integer, Modify, Operand},                 // btc
    {0x1bc, 0x1bd, Integer, Read, Operand},                   // bsf, bsr, tzcnt, lzcnt
    {0x1be, 0x1be, Memory, Read, 1},                          // movsx
    {0x1bf, 0x1bf, Memory, Read, 2},                          // movsx
    {0x1c0, 0x1c1, Integer, Modify, Paired},                  // xadd
    {0x1c2, 0x1c2, Float, Read, Floats},                      // cmpps
    {0x1c3, 0x1c3, Memory, Write, Register},                  // movnti
    {0x1c4, 0x1c5, Memory, Read, 2},                          // pinsrw, pextrw
    {0x1c6, 0x1c6, Move, Read, 16},                           // shufps
    {0x1c7, 0x1c7, System, Write, 576, group(4)},             // xsavec
    {0x1c8, 0x1cf, Integer},                                  // bswap
    {0x1d0, 0x1d0, Float, Read, 16},                          // addsub
    {0x1d1, 0x1fe, Integer, Read, Packed},                    // MMX and SSE2 arithmetic
    {0x1d6, 0x1d7, Memory, Write, 8},                         // movq, pmovmskb
    {0x1e6, 0x1e6, Float, Read, 16},                          // cvtpd2dq
    {0x1e6, 0x1e6, Float, Read, 8, with_f3},                  // cvtdq2pd
    {0x1e7, 0x1e7, Memory, Write, Packed},                    // movntq
    {0x1f0, 0x1f0, Memory, Read, 16},                         // lddqu

    {0x200, 0x241, Integer, Read, Packed},          // SSSE3 and SSE4 arithmetic
    {0x200, 0x200, Move, Read, Packed},             // pshufb
    {0x210, 0x215, Move, Read, 16},                 // blendv
    {0x220, 0x225, Memory, Read, 8},                // pmovsx
    {0x221, 0x221, Memory, Read, 4},                // pmovsxbd
    {0x222, 0x222, Memory, Read, 2},                // pmovsxbq
    {0x224, 0x224, Memory, Read, 4},                // pmovsxwq
    {0x22a, 0x22a, Memory, Read, 16},               // movntdqa
    {0x230, 0x235, Memory, Read, 8},                // pmovzx
    {0x231, 0x231, Memory, Read, 4},                // pmovzxbd
    {0x232, 0x232, Memory, Read, 2},                // pmovzxbq
    {0x234, 0x234, Memory, Read, 4},                // pmovzxwq
    {0x2c8, 0x2df, Integer, Read, 16},              // SHA, GFNI, AES
    {0x2f0, 0x2f0, Memory, Read, Operand},          // movbe
    {0x2f1, 0x2f1, Memory, Write, Operand},         // movbe
    {0x2f0, 0x2f1, Integer, Read, Paired, with_f2}, // crc32
    {0x2f6, 0x2f6, Integer, Read, Register},        // adcx, adox

    {0x308, 0x309, Float, Read, 16},         // roundps, roundpd
    {0x30a, 0x30a, Float, Read, 4},          // roundss
    {0x30b, 0x30b, Float, Read, 8},          // roundsd
    {0x30c, 0x30f, Move, Read, Packed},      // blend, palignr
    {0x314, 0x314, Memory, Write, 1},        // pextrb
    {0x315, 0x315, Memory, Write, 2},        // pextrw
    {0x316, 0x316, Memory, Write, Register}, // pextrd
    {0x317, 0x317, Memory, Write, 4},        // extractps
    {0x320, 0x320, Memory, Read, 1},         // pinsrb
    {0x321, 0x321, Memory, Read, 4},         // insertps
    {0x322, 0x322, Memory, Read, Register},  // pinsrd
    {0x340, 0x341, Float, Read, 16},         // dpps, dppd
    {0x342, 0x3df, Integer, Read, 16},       // mpsadbw, pclmulqdq, pcmpestr, SHA, AES
});

struct Operation {
    InstructionClass kind;
    Use use;
    std::int16_t width;
};

struct Opcode {
    std::array<Operation, 8> variants;
    bool by_extension;
};

constexpr auto opcodes = [] {
    std::array<Opcode, opcode_count> table{};
    for (const Row& row : rows) {
        for (unsigned opcode = row.first; opcode <= row.last; ++opcode) {
            table[opcode].by_extension = row.variants.by_extension;
            for (unsigned variant = 0; variant < 8; ++variant) {
                if (((row.variants.mask >> variant) & 1) != 0) {
                    table[opcode].variants[variant] = {row.kind, row.use, row.width};
                }
            }
        }
    }
    return table;
}();

unsigned size_of(std::int16_t width, const Encoding& encoding) {
    constexpr std::array<std::uint8_t, 4> floats_by_prefix{16, 16, 4, 8};
    switch (width) {
    case Operand:
        return encoding.operand_size();
    case Paired:
        return encoding.paired_size();
    case Stack:
        return encoding.stack_size();
    case Register:
        return encoding.wide ? 8 : 4;
    case Packed:
        return encoding.simd_prefix == SimdPrefix::None ? 8 : 16;
    case Floats:
        return floats_by_prefix[static_cast<unsigned>(encoding.simd_prefix)];
    default:
        return width;
    }
}

} // namespace

void describe_operation(const Encoding& encoding, Instruction& out) {
    const bool x87 = encoding.opcode >= 0xd8 && encoding.opcode <= 0xdf;
    const Opcode& opcode = opcodes[encoding.opcode + (x87 && !encoding.has_memory_operand ? x87_registers : 0)];
    const Operation& operation =
        opcode.variants[opcode.by_extension ? encoding.extension() : static_cast<unsigned>(encoding.simd_prefix)];
    if (!encoding.has_memory_operand) {
        out.kind = operation.kind == Memory ? Move : operation.kind;
        return;
    }
    out.kind = operation.kind;
    const Accesses operand = accesses(1, size_of(operation.width, encoding));
    if ((operation.use & Read) != 0) {
        out.reads = operand;
    }
    if ((operation.use & Write) != 0) {
        out.writes = operand;
    }
}

} // namespace emucov::x86_64
