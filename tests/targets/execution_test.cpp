// Runs random encodings, one at a time, on a bare Unicorn, and holds the decoders' facts against what happened.

#include "targets/target.hpp"
#include "tests/support/random_code.hpp"

#include <fmt/ranges.h>
#include <gtest/gtest.h>
#include <unicorn/unicorn.h>

#include <algorithm>
#include <array>
#include <map>
#include <random>

namespace emucov::test {
namespace {

constexpr std::size_t samples = 20000;
constexpr std::size_t slot_size = 32;
constexpr std::uint64_t page_size = 4096;
constexpr std::uint64_t code_base = 0x1000000;
constexpr std::uint64_t code_size = (samples * slot_size / page_size + 1) * page_size;
constexpr std::uint64_t data_page = 0x100000;
constexpr std::uint64_t trap_page = 0x200000;
constexpr std::uint64_t register_value = 0x4000;

struct Machine {
    std::string name;
    std::string architecture;
    std::string cpu;
    uc_arch unicorn_architecture;
    uc_mode mode;
    void (*prepare)(uc_engine*);
    Code (*random_code)(std::mt19937&);
    Code trap;
    /// Prefixes of mnemonics whose traffic differs in Unicorn, each group with its reason where it is listed.
    std::vector<std::string> exceptions;
};

std::ostream& operator<<(std::ostream& stream, const Machine& machine) {
    return stream << machine.name;
}

struct Outcome {
    std::uint32_t size = 0;
    std::uint32_t read = 0;
    std::uint32_t written = 0;
    std::optional<std::uint64_t> next;
    bool trapped = false;
};

/// Every address reads as zeros, and every jump out of the code meets a trap.
class Stepper {
public:
    Stepper(const Machine& machine, int model) : machine_(machine) {
        uc_open(machine.unicorn_architecture, machine.mode, &engine_);
        uc_ctl_set_cpu_model(engine_, model);
        uc_ctl_tlb_mode(engine_, UC_TLB_VIRTUAL);
        uc_ctl_exits_enable(engine_);
        uc_mem_map(engine_, code_base, code_size, UC_PROT_ALL);
        uc_mem_map(engine_, data_page, page_size, UC_PROT_ALL);
        uc_mem_map(engine_, trap_page, page_size, UC_PROT_ALL);
        write_traps(trap_page, page_size);
        add_hook(UC_HOOK_TLB_FILL, on_fill);
        add_hook(UC_HOOK_CODE, on_code);
        add_hook(UC_HOOK_MEM_READ | UC_HOOK_MEM_WRITE, on_access);
        add_hook(UC_HOOK_INTR, on_interrupt);
        machine.prepare(engine_);
        uc_context_alloc(engine_, &start_);
        uc_context_save(engine_, start_);
    }
    Stepper(const Stepper&) = delete;
    Stepper& operator=(const Stepper&) = delete;
    ~Stepper() {
        uc_context_free(start_);
        uc_close(engine_);
    }

    Outcome step(std::uint64_t address, Bytes code) {
        static const Code zeros(page_size);
        uc_mem_write(engine_, data_page, zeros.data(), zeros.size());
        uc_mem_write(engine_, address, code.data(), code.size());
        write_traps(address + code.size(), slot_size / 2);
        uc_ctl_remove_cache(engine_, address, address + slot_size); // An earlier jump may have led here.
        uc_context_restore(engine_, start_);
        outcome_ = {};
        uc_emu_start(engine_, address | (machine_.mode == UC_MODE_THUMB ? 1 : 0), 0, 0, 0);
        return outcome_;
    }

private:
    template <typename Callback>
    void add_hook(int type, Callback* callback) {
        uc_hook hook = 0;
        uc_hook_add(engine_, &hook, type, reinterpret_cast<void*>(callback), &outcome_, 1, 0);
    }

    void write_traps(std::uint64_t address, std::size_t size) {
        Code traps;
        while (traps.size() < size) {
            traps.insert(traps.end(), machine_.trap.begin(), machine_.trap.end());
        }
        uc_mem_write(engine_, address, traps.data(), traps.size());
    }

    static bool on_fill(uc_engine* /*engine*/, std::uint64_t address, uc_mem_type type, uc_tlb_entry* entry,
                        void* /*outcome*/) {
        const std::uint64_t code = address - code_base < code_size ? address : trap_page;
        *entry = type == UC_MEM_FETCH ? uc_tlb_entry{code, UC_PROT_EXEC}
                                      : uc_tlb_entry{data_page, static_cast<uc_prot>(UC_PROT_READ | UC_PROT_WRITE)};
        return true;
    }

    static void on_code(uc_engine* engine, std::uint64_t address, std::uint32_t size, Outcome* outcome) {
        if (outcome->size == 0) {
            outcome->size = size;
        } else if (!outcome->next) {
            outcome->next = address;
            uc_emu_stop(engine);
        }
    }

    static void on_access(uc_engine* /*engine*/, uc_mem_type type, std::uint64_t /*address*/, int size,
                          std::int64_t /*value*/, Outcome* outcome) {
        (type == UC_MEM_WRITE ? outcome->written : outcome->read) += outcome->next ? 0 : size;
    }

    static void on_interrupt(uc_engine* engine, std::uint32_t /*number*/, Outcome* outcome) {
        outcome->trapped = !outcome->next;
        uc_emu_stop(engine);
    }

    const Machine& machine_;
    uc_engine* engine_ = nullptr;
    uc_context* start_ = nullptr;
    Outcome outcome_;
};

void set_registers(uc_engine* engine, int first, int last, std::uint64_t value = register_value) {
    for (int id = first; id <= last; ++id) {
        uc_reg_write(engine, id, &value);
    }
}

void prepare_aarch64(uc_engine* engine) {
    set_registers(engine, UC_ARM64_REG_X0, UC_ARM64_REG_X28);
    set_registers(engine, UC_ARM64_REG_X29, UC_ARM64_REG_X30);
    set_registers(engine, UC_ARM64_REG_SP, UC_ARM64_REG_SP);
}

void prepare_cortex_m(uc_engine* engine) {
    set_registers(engine, UC_ARM_REG_R0, UC_ARM_REG_R12);
    set_registers(engine, UC_ARM_REG_SP, UC_ARM_REG_SP);
    set_registers(engine, UC_ARM_REG_LR, UC_ARM_REG_LR);
}

void prepare_arm(uc_engine* engine) {
    constexpr std::uint64_t enable_vfp = 1U << 30;
    prepare_cortex_m(engine);
    set_registers(engine, UC_ARM_REG_FPEXC, UC_ARM_REG_FPEXC, enable_vfp);
}

void prepare_x86(uc_engine* engine) {
    constexpr std::uint64_t enable_sse = 0x600;
    for (const int id : {UC_X86_REG_RAX, UC_X86_REG_RBX, UC_X86_REG_RCX, UC_X86_REG_RDX, UC_X86_REG_RSI, UC_X86_REG_RDI,
                         UC_X86_REG_RBP, UC_X86_REG_RSP}) {
        set_registers(engine, id, id);
    }
    set_registers(engine, UC_X86_REG_R8, UC_X86_REG_R15);
    set_registers(engine, UC_X86_REG_CR4, UC_X86_REG_CR4, enable_sse);
}

std::string disagreement(const Instruction& instruction, const Outcome& outcome, bool same_traffic) {
    const bool went_on =
        outcome.next == instruction.end() || (instruction.repeats && outcome.next == instruction.address);
    if (outcome.size != instruction.size) {
        return fmt::format("has {} bytes, not {}", outcome.size, instruction.size);
    }
    if (instruction.flow == Flow::Next
            ? !went_on
            : instruction.target && outcome.next != instruction.target && !(instruction.conditional && went_on)) {
        return fmt::format("went to {:#x}", *outcome.next);
    }
    if (same_traffic && (outcome.read != instruction.reads.bytes() || outcome.written != instruction.writes.bytes())) {
        return fmt::format("read {} and wrote {}, not {} and {}", outcome.read, outcome.written,
                           instruction.reads.bytes(), instruction.writes.bytes());
    }
    return "";
}

using Execution = testing::TestWithParam<Machine>;

TEST_P(Execution, AgreesWithTheDecoder) {
    const Machine& machine = GetParam();
    const Target& target = target_named(machine.architecture);
    const CpuModel& cpu = target.find_cpu(machine.cpu);
    const auto decoder = target.make_decoder(cpu);
    Stepper stepper(machine, cpu.unicorn_model);
    std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed): every run tests the same.
    std::map<std::string, std::string> faults_by_mnemonic;
    std::size_t executed = 0;
    for (std::size_t index = 0; index < samples; ++index) {
        const std::uint64_t address = code_base + index * slot_size;
        const Code code = machine.random_code(random);
        DecodeState state{.thumb = machine.mode == UC_MODE_THUMB};
        InstructionText text;
        const Instruction instruction = decoder->decode(code, address, state, &text);
        // No compiler emits what Capstone cannot name, and Unicorn is lax about such encodings.
        if (instruction.unsupported || instruction.opens_it_block || text.mnemonic == ".byte") {
            continue;
        }
        // Unicorn has no AVX, and takes it for SSE.
        if (machine.architecture == "x86_64" && text.mnemonic.find_first_of("vk") == 0) {
            continue;
        }
        // Most uses of PC are unpredictable, and what a coprocessor transfers is its own affair.
        const bool stray_pc = instruction.flow == Flow::Next && text.operands.find("pc") != std::string::npos;
        if (stray_pc || text.mnemonic.starts_with("ldc") || text.mnemonic.starts_with("stc")) {
            continue;
        }
        const Bytes bytes = Bytes(code).first(instruction.size);
        const Outcome outcome = stepper.step(address, bytes);
        if (outcome.trapped || !outcome.next) {
            continue;
        }
        ++executed;
        const bool excepted = std::ranges::any_of(
            machine.exceptions, [&](const std::string& prefix) { return text.mnemonic.starts_with(prefix); });
        if (const std::string fault = disagreement(instruction, outcome, !excepted); !fault.empty()) {
            faults_by_mnemonic[text.mnemonic] =
                fmt::format("{} ({:02x}) {}", text.operands, fmt::join(bytes, " "), fault);
        }
    }
    for (const auto& [mnemonic, fault] : faults_by_mnemonic) {
        ADD_FAILURE() << mnemonic << " " << fault;
    }
    EXPECT_GT(executed, samples / 4);
}

// An exclusive store that fails, as it does here, writes nothing.
const std::vector<std::string> aarch64_exceptions{"stxr", "stlxr", "stxp", "stlxp"};
// So too here; and blxns saves state on the stack only if it leaves the secure world.
const std::vector<std::string> arm_exceptions{"strex", "stlex", "blxns"};
const std::vector<std::string> x86_exceptions{
    // Unicorn reads more than the hardware does.
    "cvtdq2pd", "cvtps2pd", "cvtps2pi", "cvttps2pi", "punpckl", "roundsd", "roundss",
    // Unicorn skips the unused parts of a block of state.
    "fldenv", "fnstenv", "fnsave", "frstor", "fxsave", "fxrstor",
    // A mask selects the bytes.
    "maskmov",
    // For kernels only, so the decoder leaves their operands out.
    "insb", "insw", "insd", "outs", "rep ins", "rep outs", "repne ins", "repne outs", "lar", "lsl", "verr", "verw",
    "lfs", "lgs", "lss", "lgdt", "lidt", "lldt", "lmsw", "ltr", "sgdt", "sidt", "sldt", "smsw", "str", "vmread",
    "vmwrite"};

INSTANTIATE_TEST_SUITE_P(
    , Execution,
    testing::Values(
        Machine{"aarch64", "aarch64", "max", UC_ARCH_ARM64, UC_MODE_ARM, prepare_aarch64, random_aarch64,
                bytes_of(0xd4200000), aarch64_exceptions},
        Machine{"a32", "arm", "max", UC_ARCH_ARM, UC_MODE_ARM, prepare_arm, random_a32, bytes_of(0xe120be70),
                arm_exceptions},
        Machine{
            "thumb", "arm", "max", UC_ARCH_ARM, UC_MODE_THUMB, prepare_arm, random_thumb, {0x00, 0xbe}, arm_exceptions},
        Machine{"cortex_m33",
                "arm",
                "cortex-m33",
                UC_ARCH_ARM,
                UC_MODE_THUMB,
                prepare_cortex_m,
                random_thumb,
                {0x00, 0xbe},
                arm_exceptions},
        Machine{"x86_64", "x86_64", "max", UC_ARCH_X86, UC_MODE_64, prepare_x86, random_x86, {0xcc}, x86_exceptions}),
    [](const auto& each) { return each.param.name; });

} // namespace
} // namespace emucov::test
