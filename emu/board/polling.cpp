// Start-up code waits for hardware in loops such as `while (!(RCC->CR & HSERDY)) {}`. A register that only returns what
// was written never ends such a loop. To tell the user which value would, this file experiments on the stalled guest:
// it collects the blocks of the loop, forces one candidate value after another on each register that the loop reads,
// and reports the first value with which the guest reaches a block outside the loop.

#include "emu/board/polling.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace emucov {
namespace {

constexpr std::size_t steps_to_learn_loop = 512;
constexpr std::size_t most_registers_tried = 4;
constexpr std::size_t most_blocks_tried = 64;
constexpr std::size_t general_registers = 13;
constexpr std::size_t most_candidates = 5000;

/// Values that might end a wait, the least changed first.
std::vector<std::uint32_t> candidates(std::uint32_t present, const std::vector<std::uint64_t>& registers) {
    std::vector<std::uint32_t> values;
    values.reserve(most_candidates);
    for (unsigned bit = 0; bit < 32; ++bit) {
        values.push_back(present ^ (1U << bit));
    }
    for (unsigned high = 1; high < 32; ++high) {
        for (unsigned low = 0; low < high; ++low) {
            values.push_back(present ^ (1U << high) ^ (1U << low));
        }
    }
    // The loop may hold the mask or the value that it waits for in a register.
    for (std::size_t index = 0; index < general_registers; ++index) {
        values.push_back(static_cast<std::uint32_t>(registers[index]));
    }
    for (std::uint32_t field = 3; field < 256; field += 2) {
        for (unsigned shift = 0; shift < 32; ++shift) {
            values.push_back(present ^ (field << shift));
        }
    }
    values.push_back(0);
    values.push_back(~0U);
    return values;
}

class Experiment {
public:
    explicit Experiment(Machine& machine) : machine_(machine) {
        for (std::size_t count = 0; count < steps_to_learn_loop && step(); ++count) {
            blocks_.insert(machine_.pc());
        }
    }

    [[nodiscard]] bool is_small() const { return blocks_.size() <= most_blocks_tried; }

    /// Whether the guest now gets to code outside the loop.
    bool leaves_loop() {
        for (std::size_t count = 0; count < 3 * blocks_.size(); ++count) {
            if (!step() || !blocks_.contains(machine_.pc())) {
                return true;
            }
        }
        return false;
    }

private:
    bool step() {
        using Reason = Stop::Reason;
        const Reason reason = machine_.run(1).reason;
        return reason == Reason::Paused || reason == Reason::HostBreakpoint || reason == Reason::Yield ||
               reason == Reason::WaitForInterrupt;
    }

    Machine& machine_;
    std::set<std::uint64_t> blocks_;
};

std::string describe_read(const Machine& machine, const Peripherals::Read& read) {
    return fmt::format("it polls the register at {:#010x}, which reads {:#x}, at {}", read.address, read.value,
                       machine.diagnostics().describe(read.block));
}

std::string describe_setting(const Peripherals::Read& read, std::uint32_t value) {
    const bool only_sets_bits = (value & read.value) == read.value;
    return fmt::format("this in a board file (--board FILE) would end the loop:\n"
                       "  [[register]]\n  address = {:#010x}\n  {} = {:#010x}{}",
                       read.address, only_sets_bits ? "set" : "value", only_sets_bits ? value & ~read.value : value,
                       read.may_count ? "\n  # or, if it is a timer's counter, in place of that: step = 1" : "");
}

} // namespace

std::string explain_polling(Machine& machine, const BareMetalAbi& abi, Peripherals& peripherals) {
    const std::uint64_t start = machine.clock();
    Experiment experiment(machine);
    std::vector<Peripherals::Read> reads = peripherals.read_since(start);
    reads.resize(std::min(reads.size(), most_registers_tried));
    std::string unexplained;
    for (const Peripherals::Read& read : reads) {
        for (const std::uint32_t value : candidates(read.value, abi.snapshot(machine.registers()))) {
            peripherals.force(read.address, value);
            if (experiment.is_small() && experiment.leaves_loop()) {
                return describe_read(machine, read) + "\n" + describe_setting(read, value);
            }
        }
        peripherals.force(read.address, std::nullopt);
        unexplained += describe_read(machine, read) + "\n";
    }
    return reads.empty() ? "" : unexplained + "give the value that it waits for in a board file's [[register]]";
}

} // namespace emucov
