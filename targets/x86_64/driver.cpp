#include "targets/x86_64/driver.hpp"

#include <unicorn/unicorn.h>

#include <algorithm>
#include <cstring>

namespace emucov {
namespace {

enum Vector : std::uint32_t {
    DivideByZero = 0,
    Debug = 1,
    BreakpointInstruction = 3,
    InvalidOpcode = 6,
    StackFault = 12,
    GeneralProtection = 13,
    AlignmentCheck = 17,
};

constexpr std::uint64_t cr4_sse_state = 0x600; // OSFXSR and OSXMMEXCPT: without them fxsave skips the XMM registers.
constexpr std::uint64_t x87_initial_control = 0x37f;
constexpr std::uint64_t x87_all_empty = 0xffff;
constexpr std::uint64_t initial_mxcsr = 0x1f80;
constexpr std::uint64_t user_flags = 0x202;
constexpr std::uint64_t low_half = 0xffffffff;

/// Where Unicorn remembers the last exception, from RAX. It never forgets by itself, and so makes a double fault of
/// a program's second divide error.
constexpr std::size_t last_exception_offset = 0x1578;

constexpr int registers_by_number[] = {UC_X86_REG_RAX, UC_X86_REG_RCX, UC_X86_REG_RDX, UC_X86_REG_RBX,
                                       UC_X86_REG_RSP, UC_X86_REG_RBP, UC_X86_REG_RSI, UC_X86_REG_RDI,
                                       UC_X86_REG_R8,  UC_X86_REG_R9,  UC_X86_REG_R10, UC_X86_REG_R11,
                                       UC_X86_REG_R12, UC_X86_REG_R13, UC_X86_REG_R14, UC_X86_REG_R15};

/// An instruction whose opcode starts with 0F.
struct TwoByteOpcode {
    int opcode = -1; ///< -1 for any other instruction.
    unsigned modrm = 0;
    unsigned operand_bits = 32;
    unsigned rm_register = 0;

    [[nodiscard]] bool rm_is_register() const { return modrm >> 6 == 3; }
    [[nodiscard]] unsigned extension() const { return modrm >> 3 & 7; }
};

TwoByteOpcode parse(Bytes bytes) {
    constexpr std::uint8_t prefixes[] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf0, 0xf2, 0xf3};
    TwoByteOpcode result;
    for (; !bytes.empty() && std::ranges::count(prefixes, bytes[0]) != 0; bytes = bytes.subspan(1)) {
        if (bytes[0] == 0x66) {
            result.operand_bits = 16;
        }
    }
    if (!bytes.empty() && (bytes[0] & 0xf0) == 0x40) {
        result.operand_bits = (bytes[0] & 8) != 0 ? 64 : result.operand_bits;
        result.rm_register = (bytes[0] & 1) << 3;
        bytes = bytes.subspan(1);
    }
    if (bytes.size() >= 2 && bytes[0] == 0x0f) {
        result.opcode = bytes[1];
        result.modrm = bytes.size() > 2 ? bytes[2] : 0;
        result.rm_register |= result.modrm & 7;
    }
    return result;
}

constexpr StateField general_register(unsigned number) {
    return {8 * std::size_t{number}, 8};
}

constexpr StateField saved_rax{0xb38, 8}; // `xmm_t0`, which QEMU uses within one SSE instruction.

/// Libraries choose their code by CPUID. Unicorn miscomputes some BMI instructions, and runs `rep movsb` a byte at a
/// time, so neither is advertised.
std::uint64_t hide_features(Cpu& cpu, std::uint64_t leaf, std::uint64_t, std::uint64_t, std::uint64_t) {
    constexpr std::uint64_t extended_features = 7;
    constexpr std::uint64_t bmi1 = 1U << 3;
    constexpr std::uint64_t bmi2 = 1U << 8;
    constexpr std::uint64_t fast_strings = 1U << 9;
    if ((leaf & low_half) == extended_features) {
        cpu.write(UC_X86_REG_RBX, cpu.read(UC_X86_REG_RBX) & ~(bmi1 | bmi2 | fast_strings));
    }
    return 0;
}

/// A 32-bit cmpxchg that succeeds leaves RAX alone, where Unicorn clears its upper half.
std::uint64_t keep_rax_on_success(Cpu& cpu, std::uint64_t before, std::uint64_t, std::uint64_t, std::uint64_t) {
    if (before > low_half && cpu.read(UC_X86_REG_RAX) == (before & low_half)) {
        cpu.write(UC_X86_REG_RAX, before);
    }
    return 0;
}

std::uint64_t write_time_stamp(Cpu& cpu, std::uint64_t, std::uint64_t, std::uint64_t, std::uint64_t) {
    cpu.write(UC_X86_REG_RAX, cpu.clock() & low_half);
    cpu.write(UC_X86_REG_RDX, cpu.clock() >> 32);
    return 0;
}

std::uint64_t write_random(Cpu& cpu, std::uint64_t number, std::uint64_t width, std::uint64_t, std::uint64_t) {
    const int destination = registers_by_number[number];
    const std::uint64_t bits = ~std::uint64_t{0} >> (64 - width);
    const std::uint64_t value = repeatable_random(cpu.clock() * 16 + number);
    cpu.write(destination, (cpu.read(destination) & ~bits) | (value & bits));
    return 0;
}

std::uint64_t enter_kernel(Cpu& cpu, std::uint64_t, std::uint64_t, std::uint64_t, std::uint64_t) {
    cpu.stop_after(Trap::SystemCall);
    return 0;
}

class X86Driver final : public CpuDriver {
public:
    [[nodiscard]] EngineKind engine_kind() const override {
        return {.architecture = UC_ARCH_X86,
                .mode = UC_MODE_64,
                .symbol_suffix = "x86_64",
                .pc_register = UC_X86_REG_RIP,
                .sp_register = UC_X86_REG_RSP,
                .pc_offset = 0x80,
                .insn_start_words = 2,
                .bytes_pushed_by_call = 8,
                .long_blocks_exit_to_main_loop = true};
    }

    void set_up(Cpu& cpu, const CpuSetup& setup) override {
        setup_ = setup;
        repeat_count_ = cpu.locate(UC_X86_REG_RCX);
        last_exception_ = cpu.locate(UC_X86_REG_RAX) + last_exception_offset;
        cpu.write(UC_X86_REG_CR4, cpu.read(UC_X86_REG_CR4) | cr4_sse_state);
        cpu.write(UC_X86_REG_FPCW, x87_initial_control);
        cpu.write(UC_X86_REG_FPTAG, x87_all_empty);
        cpu.write(UC_X86_REG_MXCSR, initial_mxcsr);
        if (setup.user_mode) {
            cpu.write(UC_X86_REG_RFLAGS, user_flags);
        }
    }

    [[nodiscard]] Trap trap_for(std::uint32_t interrupt) const override {
        switch (interrupt) {
        case DivideByZero:
            return Trap::DivideError;
        case BreakpointInstruction:
            return Trap::Breakpoint;
        case InvalidOpcode:
            return Trap::Undefined;
        case StackFault:
        case GeneralProtection:
            return Trap::Privileged;
        case AlignmentCheck:
            return Trap::Misaligned;
        case Debug:
        default:
            return Trap::Unknown;
        }
    }

    /// Guests run in ring 0, where `hlt` is allowed.
    [[nodiscard]] Trap halt() const override { return setup_.user_mode ? Trap::Privileged : Trap::WaitForInterrupt; }

    void after_trap(Cpu& cpu, Trap trap) override {
        if (trap == Trap::SystemCall) {
            cpu.write(UC_X86_REG_RCX, cpu.read(UC_X86_REG_RIP));
            cpu.write(UC_X86_REG_R11, cpu.read(UC_X86_REG_RFLAGS));
            return;
        }
        const std::int32_t none = -1;
        std::memcpy(last_exception_, &none, sizeof none);
    }

    [[nodiscard]] bool really_undefined(const InstructionText& text) const override {
        return text.mnemonic.starts_with("ud");
    }

    [[nodiscard]] bool takes_effect(unsigned /*condition*/, const Registers& /*registers*/) const override {
        std::uint64_t count = 0;
        std::memcpy(&count, repeat_count_, sizeof count);
        return count != 0;
    }

    void translate(Emitter& emit, const Instruction& /*instruction*/, Bytes bytes) override {
        constexpr unsigned rdtscp_modrm = 0xf9;
        constexpr unsigned rdrand_extension = 6; // And rdseed's is 7.
        const TwoByteOpcode parsed = parse(bytes);
        const bool cpuid = parsed.opcode == 0xa2;
        const bool cmpxchg =
            parsed.opcode == 0xb1 && parsed.operand_bits == 32 && !(parsed.rm_is_register() && parsed.rm_register == 0);
        if (parsed.opcode == 0x05) {
            emit.call(enter_kernel);
        } else if (cpuid || cmpxchg) {
            emit.set(saved_rax, emit.get(general_register(0)));
        }
        emit.delegate();
        if (cpuid || cmpxchg) {
            emit.call(cpuid ? hide_features : keep_rax_on_success, {emit.get(saved_rax)});
        } else if (!setup_.deterministic) {
            return;
        } else if (parsed.opcode == 0x31 || (parsed.opcode == 0x01 && parsed.modrm == rdtscp_modrm)) {
            emit.call(write_time_stamp);
        } else if (parsed.opcode == 0xc7 && parsed.rm_is_register() && parsed.extension() >= rdrand_extension) {
            emit.call(write_random, {emit.constant(parsed.rm_register), emit.constant(parsed.operand_bits)});
        }
    }

private:
    CpuSetup setup_;
    const std::uint8_t* repeat_count_ = nullptr;
    std::uint8_t* last_exception_ = nullptr;
};

} // namespace

std::unique_ptr<CpuDriver> make_x86_64_driver(const CpuModel& /*cpu*/) {
    return std::make_unique<X86Driver>();
}

} // namespace emucov
