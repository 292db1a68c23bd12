// Random runs of instructions, from random registers, leave the same state whether emucov's generator makes the host's
// code or Unicorn's does.

#include "tests/engine/bare_machine.hpp"
#include "tests/support/random_code.hpp"

#include <fmt/ranges.h>
#include <unicorn/unicorn.h>

#include <algorithm>
#include <map>

namespace emucov::test {
namespace {

constexpr std::uint64_t code_base = 0x1000000;
constexpr std::uint64_t slot_size = 128;
constexpr std::size_t longest_run = 8;
constexpr std::size_t draws = 60000;
constexpr std::size_t runs = 2500;
constexpr std::uint64_t watched_bytes = 8192; ///< Of the data, where registers point.

struct InstructionSet {
    std::string name;
    Toolchain (*toolchain)();
    std::string cpu;
    Code (*random_code)(std::mt19937&);
    Code trap;
    std::vector<int> general_registers;
    std::vector<int> vector_registers;
    int flags = 0;
    std::uint64_t flag_bits = 0;
    int float_status = 0;
};

std::ostream& operator<<(std::ostream& stream, const InstructionSet& set) {
    return stream << set.name;
}

std::vector<int> registers(int first, int last, std::vector<int> others = {}) {
    for (int id = first; id <= last; ++id) {
        others.push_back(id);
    }
    return others;
}

struct Sample {
    Code code;
    std::string text;
};

/// A few encodings of each mnemonic, so that the rare ones are tried as often as the common. The instructions of a
/// system, and those that draw random numbers, are left out.
class Samples {
public:
    Samples(const InstructionSet& set, BareMachine& machine, bool thumb, std::mt19937& random) {
        constexpr std::size_t most_of_a_kind = 40;
        const auto decoder = machine->target().make_decoder(machine->cpu());
        std::map<std::string, std::size_t> seen;
        for (std::size_t draw = 0; draw < draws; ++draw) {
            Code code = set.random_code(random);
            DecodeState state{.thumb = thumb};
            InstructionText text;
            const Instruction instruction = decoder->decode(code, code_base, state, &text);
            if (instruction.unsupported || instruction.flow != Flow::Next || instruction.repeats ||
                instruction.kind == InstructionClass::System || text.mnemonic == ".byte" ||
                text.mnemonic.starts_with("popf") || text.operands.find("pc") != std::string::npos ||
                ++seen[text.mnemonic] > most_of_a_kind) {
                continue;
            }
            code.resize(instruction.size);
            const bool accesses = instruction.reads.count + instruction.writes.count > 0;
            const bool vector = text.mnemonic.starts_with('v') || text.operands.starts_with('v') ||
                                text.operands.find("mm") != std::string::npos;
            kinds_[accesses ? 0 : (vector ? 1 : 2)].push_back({code, text.mnemonic + " " + text.operands});
        }
    }

    /// Mostly plain arithmetic, which seldom ends a run early.
    const Sample& pick(std::mt19937& random) const {
        const std::vector<Sample>& kind = kinds_[std::min<std::size_t>(random() % 6, 2)];
        return kind[random() % kind.size()];
    }

private:
    std::array<std::vector<Sample>, 3> kinds_;
};

std::uint64_t random_value(std::mt19937& random) {
    const std::uint64_t any = std::uint64_t{random()} << 32 | random();
    switch (random() % 8) {
    case 0:
        return any % 70;
    case 1:
        return (std::uint64_t{1} << any % 64) - random() % 2;
    case 2:
        return -(any % 3);
    case 3:
    case 4:
        return any;
    default:
        return BareMachine::data + watched_bytes / 4 + (any % (watched_bytes / 2) & (any % 5 == 0 ? ~0U : ~15U));
    }
}

struct State {
    Stop::Reason reason;
    std::uint64_t pc;
    std::uint64_t fault_address;
    std::vector<std::uint64_t> registers;
    std::size_t memory_hash;

    bool operator==(const State&) const = default;
};

std::ostream& operator<<(std::ostream& stream, const State& state) {
    return stream << fmt::format("stop {} at {:x} ({:x}), memory {:x}, registers {:x}", static_cast<int>(state.reason),
                                 state.pc, state.fault_address, state.memory_hash, fmt::join(state.registers, " "));
}

State run_from(BareMachine& machine, const InstructionSet& set, std::uint64_t address, std::mt19937 random) {
    using Vector = std::array<std::uint64_t, 2>;
    Registers& cpu = machine->registers();
    for (const int id : set.general_registers) {
        cpu.write(id, random_value(random));
    }
    for (const int id : set.vector_registers) {
        const Vector value{random_value(random), random_value(random)};
        cpu.write_from(id, &value);
    }
    cpu.write(set.flags, (cpu.read(set.flags) & ~set.flag_bits) | (random() & set.flag_bits));
    machine->set_pc(address);

    const Stop stop = machine.run();
    const auto* data = reinterpret_cast<const char*>(machine->memory().host(BareMachine::data));
    State state{stop.reason, stop.instruction, stop.address, {}, std::hash<std::string_view>()({data, watched_bytes})};
    for (const int id : set.general_registers) {
        state.registers.push_back(cpu.read(id));
    }
    state.registers.insert(state.registers.end(), {cpu.read(set.flags), cpu.read(set.float_status)});
    for (const int id : set.vector_registers) {
        Vector value{};
        cpu.read_into(id, &value);
        state.registers.insert(state.registers.end(), value.begin(), value.end());
    }
    return state;
}

using RandomInstructions = testing::TestWithParam<InstructionSet>;

TEST_P(RandomInstructions, GiveTheSameWithBothGenerators) {
    const InstructionSet& set = GetParam();
    const Guest guest = assemble(set.toolchain(), "nop");
    BareMachine reference(guest, RecorderKind::Instructions, set.cpu);
    BareMachine checked(guest, RecorderKind::Blocks, set.cpu);
    BareMachine direct(guest, RecorderKind::Blocks, set.cpu);
    // With --gtest_shuffle and --gtest_repeat, each turn has a seed of its own.
    std::mt19937 random(testing::UnitTest::GetInstance()->random_seed() * GTEST_FLAG_GET(shuffle));
    const Samples samples(set, reference, set.toolchain().name == thumb().name, random);

    Code code;
    std::vector<std::string> listings(runs);
    for (std::string& listing : listings) {
        const std::size_t end = code.size() + slot_size;
        for (std::size_t left = 1 + random() % longest_run; left > 0; --left) {
            const Sample& sample = samples.pick(random);
            code.insert(code.end(), sample.code.begin(), sample.code.end());
            listing += fmt::format("{} ({:02x})\n", sample.text, fmt::join(sample.code, " "));
        }
        while (code.size() < end) {
            code.insert(code.end(), set.trap.begin(), set.trap.end());
        }
    }
    for (BareMachine* machine : {&reference, &checked, &direct}) {
        GuestMemory& memory = (*machine)->memory();
        memory.map(code_base, (code.size() + 0xfff) & ~0xfffU, may_read | may_execute);
        std::ranges::copy(code, memory.writable(code_base, code.size(), no_rights));
    }
    if (!direct->cpu().microcontroller) {
        direct.protect_like_a_process();
    }

    std::size_t finished = 0;
    for (std::size_t index = 0; index < runs; ++index) {
        const std::mt19937 values(random());
        const State expected = run_from(reference, set, code_base + index * slot_size, values);
        ASSERT_EQ(run_from(checked, set, code_base + index * slot_size, values), expected) << listings[index];
        ASSERT_EQ(run_from(direct, set, code_base + index * slot_size, values), expected) << listings[index];
        finished += expected.reason == Stop::Reason::Breakpoint ? 1 : 0;
    }
    EXPECT_GT(finished, runs / 4);
    EXPECT_TRUE(checked->profile() == reference->profile());
    EXPECT_TRUE(direct->profile() == reference->profile());
}

InstructionSet arm_set(std::string name, Toolchain (*toolchain)(), std::string cpu) {
    const bool is_thumb = toolchain == thumb;
    return {std::move(name),
            toolchain,
            std::move(cpu),
            is_thumb ? random_thumb : random_a32,
            is_thumb ? Code{0x00, 0xbe} : bytes_of(0xe120be70),
            registers(UC_ARM_REG_R0, UC_ARM_REG_R12, {UC_ARM_REG_SP, UC_ARM_REG_LR}),
            registers(UC_ARM_REG_Q0, UC_ARM_REG_Q15),
            UC_ARM_REG_APSR_NZCV,
            0xf0000000,
            UC_ARM_REG_FPSCR};
}

INSTANTIATE_TEST_SUITE_P(
    , RandomInstructions,
    testing::Values(InstructionSet{"aarch64", aarch64, "", random_aarch64, bytes_of(0xd4200000),
                                   registers(UC_ARM64_REG_X0, UC_ARM64_REG_X28,
                                             {UC_ARM64_REG_X29, UC_ARM64_REG_X30, UC_ARM64_REG_SP}),
                                   registers(UC_ARM64_REG_Q0, UC_ARM64_REG_Q31), UC_ARM64_REG_NZCV, 0xf0000000,
                                   UC_ARM64_REG_FPSR},
                    arm_set("a32", a32, ""), arm_set("thumb", thumb, ""), arm_set("cortex_m4", thumb, "cortex-m4"),
                    InstructionSet{"x86_64",
                                   x86_64,
                                   "",
                                   random_x86,
                                   {0xcc},
                                   registers(UC_X86_REG_R8, UC_X86_REG_R15,
                                             {UC_X86_REG_RAX, UC_X86_REG_RBX, UC_X86_REG_RCX, UC_X86_REG_RDX,
                                              UC_X86_REG_RSI, UC_X86_REG_RDI, UC_X86_REG_RBP, UC_X86_REG_RSP}),
                                   registers(UC_X86_REG_XMM0, UC_X86_REG_XMM15),
                                   UC_X86_REG_RFLAGS,
                                   0x8d5,
                                   UC_X86_REG_FPSW}),
    [](const auto& each) { return each.param.name; });

} // namespace
} // namespace emucov::test
