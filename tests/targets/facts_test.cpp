// Each case is assembled by GNU as. What is expected of it comes from the architecture manuals.

#include "support/files.hpp"
#include "support/text.hpp"
#include "targets/target.hpp"
#include "tests/support/process.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <array>

namespace emucov::test {
namespace {

struct Case {
    std::string assembly; ///< Instructions, separated by semicolons.
    std::string expected; ///< What `describe` says of each, separated likewise.
};

struct Assembler {
    std::string architecture;
    std::string cpu;
    std::string tool_prefix;
    std::string preamble;
    bool thumb = false;
};

std::string describe(const Instruction& instruction) {
    constexpr std::array classes{"integer", "float", "move", "memory", "branch", "system", "nop"};
    constexpr std::array flows{"", "jump", "call", "return"};
    constexpr std::array conditions{"eq", "ne", "cs", "cc", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le"};
    if (!instruction.valid) {
        return "invalid";
    }
    std::string text = instruction.flow == Flow::Next ? classes.at(static_cast<int>(instruction.kind))
                                                      : flows.at(static_cast<int>(instruction.flow));
    const auto add = [&](bool wanted, const std::string& word) { text += wanted ? " " + word : ""; };
    add(instruction.target.has_value(),
        fmt::format("{:+}", static_cast<std::int64_t>(instruction.target.value_or(0) - instruction.address)));
    add(instruction.reads.count != 0, fmt::format("r{}x{}", instruction.reads.count, instruction.reads.size));
    add(instruction.writes.count != 0, fmt::format("w{}x{}", instruction.writes.count, instruction.writes.size));
    add(instruction.conditional, "conditional");
    add(instruction.predicated,
        fmt::format("if-{}", conditions.at(instruction.predicated ? instruction.condition : 0)));
    add(instruction.sets_flags, "flags");
    add(instruction.opens_it_block, "it");
    add(instruction.repeats, "repeats");
    add(instruction.unsupported, "unsupported");
    return text;
}

std::string mnemonic_of(const Instruction& /*instruction*/, const InstructionText& text) {
    return text.mnemonic;
}

std::string facts_of(const Instruction& instruction, const InstructionText& /*text*/) {
    return describe(instruction);
}

/// Each case gets a slot, whose first word is the length of its code.
void check(const Assembler& assembler, const std::vector<Case>& cases, decltype(&facts_of) show = facts_of) {
    constexpr std::size_t slot_size = 64;
    constexpr std::uint64_t base = 0x4000000;
    std::string source = assembler.preamble + "\n";
    for (const Case& each : cases) {
        source += fmt::format(".long 2f - 1f\n1: {}\n2: .balign {}, 0\n", each.assembly, slot_size);
    }
    output_of({assembler.tool_prefix + "as", "-o", "cases.o", write_scratch("cases.s", source)});
    output_of({assembler.tool_prefix + "objcopy", "-O", "binary", "-j", ".text", "cases.o", "cases.bin"});
    const std::string image = read_file(scratch() / "cases.bin");
    ASSERT_EQ(image.size(), cases.size() * slot_size);

    const Target& target = target_named(assembler.architecture);
    const auto decoder = target.make_decoder(target.find_cpu(assembler.cpu));
    const Bytes bytes(reinterpret_cast<const std::uint8_t*>(image.data()), image.size());
    for (std::size_t index = 0; index < cases.size(); ++index) {
        std::size_t offset = index * slot_size + 4;
        const std::size_t end = offset + bytes[index * slot_size];
        DecodeState state{.thumb = assembler.thumb};
        std::string found;
        while (offset < end) {
            InstructionText text;
            const Instruction instruction =
                decoder->decode(bytes.subspan(offset, end - offset), base + offset, state, &text);
            found += (found.empty() ? "" : "; ") + show(instruction, text);
            offset += instruction.size;
        }
        EXPECT_EQ(found, cases[index].expected) << cases[index].assembly;
        EXPECT_EQ(state.it, 0) << cases[index].assembly;
    }
}

/// The lines of a file of tests/targets/facts, each "ASSEMBLY => EXPECTED", but for comments.
std::vector<Case> cases_in(const std::string& name) {
    const std::string text = read_file(source_path("tests/targets/facts") / name);
    std::vector<Case> cases;
    for (const std::string_view line : split(text, '\n')) {
        if (!line.empty() && !line.starts_with('#')) {
            const std::size_t arrow = line.find(" => ");
            cases.push_back({std::string(line.substr(0, arrow)), std::string(line.substr(arrow + 4))});
        }
    }
    return cases;
}

Assembler aarch64() {
    return {"aarch64", "max", "aarch64-linux-gnu-", ".arch armv9.3-a+crypto+fp16+memtag"};
}

Assembler arm(const std::string& cpu, const std::string& directives, bool thumb) {
    return {"arm", cpu, "arm-none-eabi-", fmt::format(".syntax unified; .code {}; {}", thumb ? 16 : 32, directives),
            thumb};
}

constexpr const char* armv8a =
    ".arch armv8.4-a; .fpu crypto-neon-fp-armv8.1; .arch_extension dotprod; .arch_extension fp16";

Assembler a32() {
    return arm("max", armv8a, false);
}

Assembler thumb() {
    return arm("max", armv8a, true);
}

Assembler cortex_m(const std::string& cpu) {
    return arm(cpu, ".arch armv8.1-m.main; .arch_extension mve.fp; .arch_extension fp.dp; .arch_extension pacbti",
               true);
}

Assembler x86(const std::string& cpu) {
    return {"x86_64", cpu, "x86_64-linux-gnu-", ".intel_syntax noprefix"};
}

TEST(Facts, Aarch64) {
    check(aarch64(), cases_in("aarch64.txt"));
}

TEST(Facts, A32) {
    check(a32(), cases_in("arm.txt"));
    check(a32(), cases_in("a32.txt"));
}

TEST(Facts, Thumb) {
    check(thumb(), cases_in("arm.txt"));
    check(thumb(), cases_in("thumb.txt"));
}

TEST(Facts, CortexM) {
    check(cortex_m("cortex-m55"), cases_in("cortex_m.txt"));
}

TEST(Facts, X86) {
    check(x86("max"), cases_in("x86_64.txt"));
}

TEST(Text, FollowsTheItBlock) {
    check(thumb(),
          {{"itet gt; addgt r0, #1; movle r1, #0; strgt r0, [r1]; adds r0, #1", "itet; addgt; movle; strgt; adds"},
           {"it ne; popne {r4, pc}; pop {r4, pc}", "it; popne; pop"}},
          mnemonic_of);
}

TEST(Text, NeedsNoEarlierInstruction) {
    const Target& target = target_named("arm");
    const auto decoder = target.make_decoder(target.find_cpu("cortex-m4"));
    const auto mnemonic = [&](std::array<std::uint8_t, 2> bytes, std::uint8_t it) {
        DecodeState state{.thumb = true, .it = it};
        InstructionText text;
        decoder->decode(bytes, 0, state, &text);
        return text.mnemonic;
    };
    EXPECT_EQ(mnemonic({0x01, 0xbf}, 0), "itttt");
    EXPECT_EQ(mnemonic({0x01, 0x30}, 0), "adds");
    EXPECT_EQ(mnemonic({0x01, 0x30}, 0xb4), "addlt");
    EXPECT_EQ(mnemonic({0x01, 0x30}, 0), "adds");
}

TEST(Text, CoversOldAndNewArm) {
    check(a32(), {{"crc32b r0, r1, r2; aese.8 q0, q1; .inst 0xe1020091", "crc32b; aese.8; swp"}}, mnemonic_of);
    check(thumb(), {{"crc32b r0, r1, r2; aese.8 q0, q1", "crc32b; aese.8"}}, mnemonic_of);
}

TEST(Text, NamesTheExtensionsThatCapstoneLacks) {
    for (Assembler assembler : {a32(), thumb()}) {
        assembler.preamble += "; .arch armv8.6-a; .fpu neon-fp-armv8; .arch_extension fp16; .arch_extension i8mm";
        check(assembler,
              {{"vadd.f16 s0, s1, s2; vadd.f16 q0, q1, q2; vcvt.s16.f16 d0, d1; vmul.f16 d0, d1, d2[1]",
                "vadd.f16; vadd.f16; vcvt.s16.f16; vmul.f16"},
               {"vdot.bf16 q0, q1, q2; vsmmla.s8 q0, q1, q2; vadd.f32 q0, q1, q2", "vdot.bf16; vsmmla.s8; vadd.f32"}},
              mnemonic_of);
    }
}

TEST(Text, NamesNoInstructionThatIsNotThere) {
    check(cortex_m("cortex-m33"), {{"lsll r0, r1, #3; mrs r0, psp", "lsll; mrs"}}, mnemonic_of);
    check(x86("max"), {{"serialize; rep stosb; .byte 0x06", "serialize; rep stosb; .byte"}}, mnemonic_of);
}

} // namespace
} // namespace emucov::test
