// Guests stay at EL1, where Unicorn starts them: there the ID registers read without a trap, as Linux makes them seem
// to at EL0.

#include "targets/aarch64/driver.hpp"

#include <unicorn/unicorn.h>

#include <cstring>

namespace emucov {
namespace {

// Unicorn's interrupt numbers.
enum Interrupt : std::uint32_t {
    UndefinedInstruction = 1,
    SupervisorCall = 2,
    PrefetchAbort = 3,
    DataAbort = 4,
    BreakpointInstruction = 7,
};

constexpr std::uint64_t top_byte = 0xffULL << 56;
constexpr std::uint64_t floating_point_access = 3U << 20;

// Encodings of `mrs xN, REGISTER`, with 0 for N.
constexpr std::uint32_t destination_bits = 0x1f;
constexpr std::uint32_t read_physical_counter = 0xd53be020;
constexpr std::uint32_t read_virtual_counter = 0xd53be040;
constexpr std::uint32_t read_random = 0xd53b2400;
constexpr std::uint32_t read_reseeded_random = 0xd53b2420;

/// Unicorn's CNTFRQ_EL0 says 62.5 MHz, and an instruction counts as a nanosecond.
constexpr std::uint64_t instructions_per_tick = 16;

std::uint32_t word_of(Bytes instruction) {
    std::uint32_t word = 0;
    std::memcpy(&word, instruction.data(), std::min(instruction.size(), sizeof word));
    return word;
}

std::uint64_t repeatable_counter(Cpu& cpu, std::uint64_t, std::uint64_t, std::uint64_t, std::uint64_t) {
    return cpu.clock() / instructions_per_tick;
}

std::uint64_t repeatable_number(Cpu& cpu, std::uint64_t word, std::uint64_t, std::uint64_t, std::uint64_t) {
    return repeatable_random(cpu.clock() + word);
}

/// The helper that gives the value of an `mrs` in a deterministic run, or null.
Helper repeatable_source(std::uint32_t word) {
    switch (word & ~destination_bits) {
    case read_physical_counter:
    case read_virtual_counter:
        return repeatable_counter;
    case read_random:
    case read_reseeded_random:
        return repeatable_number;
    default:
        return nullptr;
    }
}

class Aarch64Driver final : public CpuDriver {
public:
    [[nodiscard]] EngineKind engine_kind() const override {
        return {.architecture = UC_ARCH_ARM64,
                .mode = UC_MODE_ARM,
                .symbol_suffix = "aarch64",
                .pc_register = UC_ARM64_REG_PC,
                .sp_register = UC_ARM64_REG_SP,
                .pc_offset = 0x140,
                .insn_start_words = 3,
                .page_size_varies = true,
                .ignored_address_bits = top_byte};
    }

    void set_up(Cpu& cpu, const CpuSetup& setup) override {
        deterministic_ = setup.deterministic;
        cpu.write(UC_ARM64_REG_CPACR_EL1, floating_point_access);
    }

    [[nodiscard]] Trap trap_for(std::uint32_t interrupt) const override {
        switch (interrupt) {
        case UndefinedInstruction:
            return Trap::Undefined;
        case SupervisorCall:
            return Trap::SystemCall;
        case PrefetchAbort:
            return Trap::FetchFault;
        // Permissions are checked by the engine, so alignment is the only cause left for an abort.
        case DataAbort:
            return Trap::Misaligned;
        case BreakpointInstruction:
            return Trap::Breakpoint;
        default:
            return Trap::Unknown;
        }
    }

    [[nodiscard]] bool really_undefined(const InstructionText& text) const override {
        return text.mnemonic == "udf" || text.mnemonic == "hlt";
    }

    void translate(Emitter& emit, const Instruction& /*instruction*/, Bytes bytes) override {
        constexpr std::size_t xregs = 0x40;
        constexpr unsigned zero_register = 31;
        emit.delegate();
        const std::uint32_t word = word_of(bytes);
        const unsigned destination = word & destination_bits;
        const Helper source = deterministic_ ? repeatable_source(word) : nullptr;
        if (source != nullptr && destination != zero_register) {
            emit.set({xregs + 8 * destination, 8}, emit.call(source, {emit.constant(word)}));
        }
    }

private:
    bool deterministic_ = false;
};

} // namespace

std::unique_ptr<CpuDriver> make_aarch64_driver(const CpuModel& /*cpu*/) {
    return std::make_unique<Aarch64Driver>();
}

} // namespace emucov
