#include "tests/engine/trials.hpp"

#include <fmt/ranges.h>
#include <unicorn/unicorn.h>

#include <algorithm>

namespace emucov::test {
namespace {

constexpr std::uint64_t page_size = 4096;
constexpr std::uint64_t data_size = 8 * TrialDataWords;
constexpr std::uint64_t arm_flags = 0xf0000000;
constexpr std::uint64_t arm_float_flags = 0x0800009f; // Saturation and the exceptions.
constexpr std::uint64_t arm_float_modes = 0x03c00000; // Default NaN, flush to zero, and rounding.

std::vector<int> registers(int first, int last, const std::vector<int>& others = {}) {
    std::vector<int> all;
    for (int id = first; id <= last; ++id) {
        all.push_back(id);
    }
    all.insert(all.end(), others.begin(), others.end());
    return all;
}

InstructionSet arm_set(const std::string& name, const Toolchain& toolchain, const std::string& cpu) {
    const bool is_thumb = toolchain.name == thumb().name;
    constexpr std::uint64_t saturation_and_lanes = 0x080f0000;
    return {name,
            toolchain,
            cpu,
            is_thumb ? random_thumb : random_a32,
            is_thumb ? Code{0x00, 0xbe} : bytes_of(0xe120be70),
            registers(UC_ARM_REG_R0, UC_ARM_REG_R12, {UC_ARM_REG_SP, UC_ARM_REG_LR}),
            registers(UC_ARM_REG_Q0, UC_ARM_REG_Q15),
            {cpu == "max" ? UC_ARM_REG_CPSR : UC_ARM_REG_APSR_NZCV,
             cpu == "max" ? arm_flags | saturation_and_lanes : arm_flags},
            {UC_ARM_REG_FPSCR, arm_flags | arm_float_flags | arm_float_modes}};
}

std::uint64_t random_value(std::mt19937& random) {
    // Zeros, ones, halves, infinities, NaNs and the smallest and largest numbers, as doubles and as pairs of floats.
    constexpr std::uint64_t floats[] = {0x8000000000000000, 0x3ff0000000000000, 0xc004000000000000, 0x7ff0000000000000,
                                        0x7ff4000000000001, 0x0010000000000000, 0x7fefffffffffffff, 0x3fc00000c0200000,
                                        0xff8000007fc00001, 0x008000007f7fffff, 0x7fa0000080000000, 0x4f000000cf000000};
    const std::uint64_t high = random();
    const std::uint64_t any = high << 32 | random();
    switch (random() % 10) {
    case 0:
        return any % 70;
    case 1:
        return (std::uint64_t{1} << any % 64) - random() % 2;
    case 2:
        return -(any % 3);
    case 3:
        return floats[any % std::size(floats)];
    case 4:
    case 5:
    case 6:
        return any;
    default:
        return TrialDataAddress + data_size / 4 + (any % (data_size / 2) & (any % 5 == 0 ? ~0U : ~15U));
    }
}

} // namespace

std::ostream& operator<<(std::ostream& stream, const InstructionSet& set) {
    return stream << set.name;
}

std::vector<InstructionSet> linux_instruction_sets() {
    constexpr std::uint64_t x86_flags = 0xcd5;
    constexpr std::uint64_t x86_rounding = 0x6000;
    constexpr std::uint64_t x86_exceptions_masked = 0x1f80;
    return {{"aarch64",
             aarch64(),
             "max",
             random_aarch64,
             bytes_of(0xd4200000),
             registers(UC_ARM64_REG_X0, UC_ARM64_REG_X28, {UC_ARM64_REG_X29, UC_ARM64_REG_X30, UC_ARM64_REG_SP}),
             registers(UC_ARM64_REG_Q0, UC_ARM64_REG_Q31),
             {UC_ARM64_REG_NZCV, arm_flags},
             {UC_ARM64_REG_FPSR, arm_float_flags},
             {UC_ARM64_REG_FPCR, arm_float_modes}},
            arm_set("a32", a32(), "max"),
            arm_set("thumb", thumb(), "max"),
            {"x86_64",
             x86_64(),
             "max",
             random_x86,
             {0xcc},
             registers(UC_X86_REG_R8, UC_X86_REG_R15,
                       {UC_X86_REG_RDI, UC_X86_REG_RSI, UC_X86_REG_RBP, UC_X86_REG_RBX, UC_X86_REG_RDX, UC_X86_REG_RAX,
                        UC_X86_REG_RCX, UC_X86_REG_RSP}),
             registers(UC_X86_REG_XMM0, UC_X86_REG_XMM15),
             {UC_X86_REG_RFLAGS, x86_flags},
             {},
             {UC_X86_REG_MXCSR, x86_rounding},
             x86_exceptions_masked}};
}

InstructionSet cortex_m4_instructions() {
    return arm_set("cortex_m4", thumb(), "cortex-m4");
}

std::mt19937 seeded_random() {
    return std::mt19937(GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 1);
}

std::vector<Sample> draw_samples(const InstructionSet& set, std::mt19937& random) {
    constexpr std::size_t draws = 150000;
    constexpr std::size_t most_of_a_kind = 12;
    BareMachine machine(assemble(set.toolchain, "nop"), RecorderKind::Blocks, set.cpu);
    const auto decoder = machine->target().make_decoder(machine->cpu());
    std::map<std::pair<std::string, bool>, std::size_t> seen;
    std::vector<Sample> samples;
    for (std::size_t draw = 0; draw < draws; ++draw) {
        Sample sample{set.random_code(random)};
        DecodeState state{.thumb = set.toolchain.name == thumb().name};
        const Instruction instruction = decoder->decode(sample.code, TrialCodeAddress, state, &sample.text);
        const auto& [mnemonic, operands, extension] = sample.text;
        sample.accesses_memory = instruction.reads.count + instruction.writes.count > 0;
        if (!instruction.unsupported && instruction.flow == Flow::Next && !instruction.repeats &&
            instruction.kind != InstructionClass::System && mnemonic != ".byte" && !mnemonic.starts_with("popf") &&
            operands.find("pc") == std::string::npos && ++seen[{mnemonic, sample.accesses_memory}] <= most_of_a_kind) {
            sample.code.resize(instruction.size);
            samples.push_back(sample);
        }
    }
    return samples;
}

std::string listing_of(const Sample& sample) {
    return fmt::format("{} {} ({:02x})\n", sample.text.mnemonic, sample.text.operands, fmt::join(sample.code, " "));
}

Trial make_trial(const InstructionSet& set, const Code& code, std::mt19937& random) {
    Trial trial{};
    for (std::size_t index = 0; index < TrialCodeSize; ++index) {
        trial.code[index] = index < code.size() ? code[index] : set.breakpoint[index % set.breakpoint.size()];
    }
    for (std::size_t index = 0; index < set.general_registers.size(); ++index) {
        trial.general[index] = random_value(random);
    }
    for (std::size_t index = 0; index < 2 * set.vector_registers.size(); ++index) {
        trial.vectors[index / 2][index % 2] = random_value(random);
    }
    const std::uint64_t modes = random() % 2 == 0 ? 0 : ~std::uint64_t{0};
    trial.flags = random() & set.flags.second;
    trial.float_status = random() & set.float_status.second & (modes | ~arm_float_modes);
    trial.float_control = (random() & set.float_control.second & modes) | set.fixed_float_control;
    return trial;
}

TrialMachine::TrialMachine(const InstructionSet& set, RecorderKind recorder, bool protect)
    : set_(set), machine_(assemble(set.toolchain, "nop"), recorder, set.cpu) {
    if (protect) {
        machine_.protect_like_a_process();
    }
    GuestMemory& memory = machine_->memory();
    memory.unmap(0, memory.limit());
    memory.map(TrialCodeAddress, page_size, may_read | may_execute);
    memory.map(TrialDataAddress, data_size, may_read | may_write);
}

Trial TrialMachine::run(Trial trial) {
    GuestMemory& memory = machine_->memory();
    memory.protect(TrialCodeAddress, page_size, may_read | may_write);
    std::ranges::copy(trial.code, memory.host(TrialCodeAddress));
    memory.protect(TrialCodeAddress, page_size, may_read | may_execute);
    auto* data = reinterpret_cast<std::uint64_t*>(memory.host(TrialDataAddress));
    fill_trial_data(data);

    Registers& cpu = machine_->registers();
    const std::array others{std::pair{set_.flags, &trial.flags}, std::pair{set_.float_status, &trial.float_status},
                            std::pair{set_.float_control, &trial.float_control}};
    for (std::size_t index = 0; index < set_.general_registers.size(); ++index) {
        cpu.write(set_.general_registers[index], trial.general[index]);
    }
    for (std::size_t index = 0; index < set_.vector_registers.size(); ++index) {
        cpu.write_from(set_.vector_registers[index], trial.vectors[index]);
    }
    for (const auto& [field, value] : others) {
        if (const auto [id, bits] = field; bits != 0) {
            cpu.write(id, (value == &trial.flags ? cpu.read(id) & ~bits : 0) | *value);
        }
    }
    machine_->set_pc(TrialCodeAddress);

    stop_ = machine_.run();
    trial.finished = stop_.reason == Stop::Reason::Breakpoint ? 1 : 0;
    trial.data_hash = hash_trial_data(data);
    for (std::size_t index = 0; index < set_.general_registers.size(); ++index) {
        trial.general[index] = cpu.read(set_.general_registers[index]);
    }
    for (std::size_t index = 0; index < set_.vector_registers.size(); ++index) {
        cpu.read_into(set_.vector_registers[index], trial.vectors[index]);
    }
    for (const auto& [field, value] : others) {
        *value = field.second != 0 ? cpu.read(field.first) : 0;
    }
    return trial;
}

std::string difference(const InstructionSet& set, const Trial& actual, const Trial& expected) {
    std::string words;
    const auto compare = [&](const char* name, std::size_t index, std::uint64_t left, std::uint64_t right) {
        if (left != right) {
            words += fmt::format("{} {} is {:x}, not {:x}; ", name, index, left, right);
        }
    };
    for (std::size_t index = 0; index < std::size(actual.general); ++index) {
        compare("register", index, actual.general[index], expected.general[index]);
        compare("the low half of vector", index, actual.vectors[index][0], expected.vectors[index][0]);
        compare("the high half of vector", index, actual.vectors[index][1], expected.vectors[index][1]);
    }
    compare("flags", 0, actual.flags & set.flags.second, expected.flags & set.flags.second);
    compare("status", 0, actual.float_status & set.float_status.second,
            expected.float_status & set.float_status.second);
    compare("data", 0, actual.data_hash, expected.data_hash);
    return words;
}

} // namespace emucov::test
