// Random instructions, from random registers, leave the state that they should.

#include "tests/engine/trials.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <regex>

namespace emucov::test {
namespace {

std::vector<InstructionSet> all_instruction_sets() {
    std::vector<InstructionSet> sets = linux_instruction_sets();
    sets.push_back(cortex_m4_instructions());
    return sets;
}

using BothGenerators = testing::TestWithParam<InstructionSet>;
INSTANTIATE_TEST_SUITE_P(, BothGenerators, testing::ValuesIn(all_instruction_sets()),
                         [](const auto& each) { return each.param.name; });

TEST_P(BothGenerators, GiveTheSameForRunsOfRandomInstructions) {
    constexpr std::size_t runs = 3000;
    constexpr std::size_t longest_run = 8;
    const InstructionSet& set = GetParam();
    std::mt19937 random = seeded_random();
    TrialMachine reference(set, RecorderKind::Instructions, false);
    TrialMachine checked(set, RecorderKind::Blocks, false);
    TrialMachine direct(set, RecorderKind::Blocks, set.cpu != cortex_m4_instructions().cpu);

    // Those on general registers are the ones that depend on each other.
    std::array<std::vector<Sample>, 3> kinds;
    for (const Sample& sample : draw_samples(set, random)) {
        const auto& [mnemonic, operands, extension] = sample.text;
        const bool vector = mnemonic.starts_with('v') || mnemonic.starts_with('f') || operands.starts_with('v') ||
                            operands.find("mm") != std::string::npos;
        // After these, the flags that x86 keeps are whatever the generator happened to store.
        if (mnemonic.find("cmpxchg8b") == std::string::npos && mnemonic.find("cmpxchg16b") == std::string::npos) {
            kinds[sample.accesses_memory ? 0 : (vector ? 1 : 2)].push_back(sample);
        }
    }
    std::size_t finished = 0;
    for (std::size_t run = 0; run < runs; ++run) {
        Code code;
        std::string listing;
        for (std::size_t left = 1 + random() % longest_run; left > 0; --left) {
            const std::vector<Sample>& kind = kinds[std::min<std::size_t>(random() % 6, 2)];
            const Sample& sample = kind[random() % kind.size()];
            code.insert(code.end(), sample.code.begin(), sample.code.end());
            listing += listing_of(sample);
        }
        const Trial trial = make_trial(set, code, random);
        const Trial expected = reference.run(trial);
        for (TrialMachine* machine : {&checked, &direct}) {
            ASSERT_EQ(difference(set, machine->run(trial), expected), "") << listing;
            const auto parts = [](const Stop& stop) { return std::tuple(stop.reason, stop.instruction, stop.address); };
            ASSERT_EQ(parts(machine->last_stop()), parts(reference.last_stop())) << listing;
        }
        finished += expected.finished;
    }
    EXPECT_GT(finished, runs / 8);
    EXPECT_TRUE(checked.profile() == reference.profile());
    EXPECT_TRUE(direct.profile() == reference.profile());
}

/// What a Linux guest on QEMU, or on the host itself, makes of the trials.
std::vector<Trial> run_elsewhere(const InstructionSet& set, const Arguments& runner, const std::vector<Trial>& trials) {
    const std::filesystem::path guests = "tests/engine/guests";
    const Guest guest =
        build_guest(set.toolchain, {repository_file(guests / "run_trials.c"), repository_file(guests / "trial.h")},
                    {"-O2", "-static"});
    const std::string input(reinterpret_cast<const char*>(trials.data()), trials.size() * sizeof(Trial));
    const std::string output = output_of(runner + Arguments{guest.program}, {.input = input});
    std::vector<Trial> results(output.size() / sizeof(Trial));
    std::memcpy(results.data(), output.data(), results.size() * sizeof(Trial));
    return results;
}

using Peers = testing::TestWithParam<InstructionSet>;
INSTANTIATE_TEST_SUITE_P(, Peers, testing::ValuesIn(linux_instruction_sets()),
                         [](const auto& each) { return each.param.name; });

/// At most one that is not about addresses, and then REX.
bool has_usual_prefixes(const Code& code) {
    constexpr std::uint8_t prefixes[] = {0x66, 0xf0, 0xf2, 0xf3, 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x67};
    const auto is_rex = [](std::uint8_t byte) { return byte >> 4 == 4; };
    auto opcode = code.begin() + std::count(prefixes, prefixes + 4, code.front());
    opcode += is_rex(*opcode) ? 1 : 0;
    return !is_rex(*opcode) && std::ranges::count(prefixes, *opcode) == 0;
}

/// Whether the instruction's result is defined, and depends on nothing but a trial's state.
bool can_be_compared(const InstructionSet& set, const Sample& sample) {
    static const std::regex arm_exceptions(
        // Lists that may run past the last register.
        "^v(ld|st|tb).*d(3[01]|2[6-9])"
        // With four halves, QEMU raises the exceptions of eight.
        "|^fcmla v[0-9]+.4h");
    static const std::regex x86_exceptions(
        // The x87's state and the segments are not a trial's.
        R"(^f|\bmm[0-7]|\b[c-gs]s\b)"
        // Approximations, and results that are undefined for some inputs.
        "|^rcp|^rsqrt|^bs[fr] |^bswap (..|r..?w)$|^sh[lr]d (..|r..?w|word .*),"
        // No compiler emits these forms.
        "|^cmpxchg [er]|^enter|^[ls]ahf"
        // QEMU cuts 64-bit lengths short.
        "|^pcmpestr");
    const std::string text = sample.text.mnemonic + " " + sample.text.operands;
    return !std::regex_search(text, set.name == x86_64().name ? x86_exceptions : arm_exceptions) &&
           (set.name != x86_64().name || has_usual_prefixes(sample.code));
}

/// Of two NaNs, x86 keeps the first and Unicorn the larger.
bool differ_in_nans_alone(const Trial& left, const Trial& right) {
    const auto is_nan = [](std::uint64_t bits) { return std::isnan(std::bit_cast<double>(bits)); };
    const auto is_float_nan = [](std::uint32_t bits) { return std::isnan(std::bit_cast<float>(bits)); };
    for (std::size_t index = 0; index < 2 * std::size(left.vectors); ++index) {
        const std::uint64_t ours = left.vectors[index / 2][index % 2];
        const std::uint64_t theirs = right.vectors[index / 2][index % 2];
        const auto same_half = [&](unsigned shift) {
            return std::uint32_t(ours >> shift) == std::uint32_t(theirs >> shift) ||
                   (is_float_nan(ours >> shift) && is_float_nan(theirs >> shift));
        };
        if (!(is_nan(ours) && is_nan(theirs)) && !(same_half(0) && same_half(32))) {
            return false;
        }
    }
    return true;
}

TEST_P(Peers, GiveTheSameForEachInstruction) {
    const InstructionSet& set = GetParam();
    std::mt19937 random = seeded_random();
    TrialMachine machine(set, RecorderKind::Blocks, true);
    std::vector<Sample> samples;
    std::vector<Trial> trials;
    std::vector<Trial> results;
    for (const Sample& sample : draw_samples(set, random)) {
        for (int attempts = can_be_compared(set, sample) ? 3 : 0; attempts > 0; --attempts) {
            const Trial trial = make_trial(set, sample.code, random);
            if (const Trial result = machine.run(trial); result.finished != 0) {
                samples.push_back(sample);
                trials.push_back(trial);
                results.push_back(result);
            }
        }
    }
    const std::string cpu = set.name == aarch64().name ? "max,sve=off,pauth=off" : "max";
    std::vector<Trial> expected = run_elsewhere(set, {set.toolchain.qemu.front(), "-cpu", cpu}, trials);
    ASSERT_EQ(expected.size(), trials.size());
    if (set.name == x86_64().name) {
        // The host decides what x86 computes, and QEMU its flags, since hosts differ in those that are undefined.
        const std::regex float_arithmetic("(add|sub|mul|div|dp)[ps][sd]$");
        const std::vector<Trial> on_qemu = std::exchange(expected, run_elsewhere(set, {}, trials));
        ASSERT_EQ(expected.size(), trials.size());
        for (std::size_t index = 0; index < trials.size(); ++index) {
            expected[index].flags = on_qemu[index].flags;
            expected[index].finished &= on_qemu[index].finished;
            if (std::regex_search(samples[index].text.mnemonic, float_arithmetic) &&
                differ_in_nans_alone(results[index], expected[index])) {
                std::memcpy(expected[index].vectors, results[index].vectors, sizeof results[index].vectors);
            }
        }
    }
    std::map<std::string, std::string> faults;
    std::size_t compared = 0;
    for (std::size_t index = 0; index < trials.size(); ++index) {
        compared += expected[index].finished;
        if (const std::string words = difference(set, results[index], expected[index]);
            expected[index].finished != 0 && !words.empty()) {
            faults[samples[index].text.mnemonic] = words + listing_of(samples[index]);
        }
    }
    for (const auto& [mnemonic, fault] : faults) {
        ADD_FAILURE() << fault;
    }
    EXPECT_GT(compared, 3000);
}

} // namespace
} // namespace emucov::test
