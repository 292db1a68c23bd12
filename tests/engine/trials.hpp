#pragma once

#include "tests/engine/bare_machine.hpp"
#include "tests/engine/guests/trial.h"
#include "tests/support/random_code.hpp"

#include <map>
#include <random>
#include <string>
#include <vector>

namespace emucov::test {

/// What it takes to try random instructions of one kind. Registers are in the order of a signal's context.
struct InstructionSet {
    std::string name;
    Toolchain toolchain;
    std::string cpu;
    Code (*random_code)(std::mt19937&);
    Code breakpoint;
    std::vector<int> general_registers;
    std::vector<int> vector_registers;
    // Each register with the bits that are set at random, and compared.
    std::pair<int, std::uint64_t> flags;
    std::pair<int, std::uint64_t> float_status;
    std::pair<int, std::uint64_t> float_control;
    std::uint64_t fixed_float_control = 0;
};

std::ostream& operator<<(std::ostream& stream, const InstructionSet& set);

std::vector<InstructionSet> linux_instruction_sets();
InstructionSet cortex_m4_instructions();

/// The same every time, unless --gtest_shuffle gives each turn of --gtest_repeat a seed of its own.
std::mt19937 seeded_random();

struct Sample {
    Code code;
    InstructionText text;
    bool accesses_memory = false;
};

/// Some encodings of each mnemonic, so that rare ones are tried as often as common ones. Branches and the instructions
/// of a system are left out.
std::vector<Sample> draw_samples(const InstructionSet& set, std::mt19937& random);
std::string listing_of(const Sample& sample);

/// The code, with random registers of which many point into the data.
Trial make_trial(const InstructionSet& set, const Code& code, std::mt19937& random);

/// A machine with nothing mapped but a trial's code and data.
class TrialMachine {
public:
    /// With `protect`, the host enforces the memory's permissions.
    TrialMachine(const InstructionSet& set, RecorderKind recorder, bool protect);

    Trial run(Trial trial);
    [[nodiscard]] const Stop& last_stop() const { return stop_; }
    [[nodiscard]] Profile profile() { return machine_->results().profile(); }

private:
    const InstructionSet& set_;
    BareMachine machine_;
    Stop stop_;
};

/// In words, or empty if there is none.
std::string difference(const InstructionSet& set, const Trial& actual, const Trial& expected);

} // namespace emucov::test
