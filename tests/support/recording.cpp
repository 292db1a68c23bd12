#include "tests/support/recording.hpp"

#include "loader/elf_file.hpp"
#include "profile/file.hpp"
#include "profile/merge.hpp"
#include "support/error.hpp"

#include <gtest/gtest.h>

#include <algorithm>

namespace emucov::test {
namespace {

void expect_same_counts(const Module& blocks, const Module& reference) {
    const auto [left, right] = std::ranges::mismatch(blocks.instructions, reference.instructions);
    if (left != blocks.instructions.end() && right != reference.instructions.end()) {
        ADD_FAILURE() << fmt::format("{}: by blocks {:#x} has {} ({} passed), by instructions {:#x} has {} ({} passed)",
                                     blocks.path, left->address, left->count, left->passes, right->address,
                                     right->count, right->passes);
    }
    EXPECT_TRUE(blocks.jumps == reference.jumps) << blocks.path << ": the recorders' jumps differ";
}

} // namespace

const Module& Recording::module() const {
    const auto found = std::ranges::find(profile.modules, ElfFile::open(program)->hash(), &Module::hash);
    if (found == profile.modules.end()) {
        fail("no profile holds {}: {}", program.string(), err);
    }
    return *found;
}

std::uint64_t Recording::count_at(std::uint64_t address) const {
    const auto& instructions = module().instructions;
    const auto found = std::ranges::find(instructions, address, &InstructionCount::address);
    return found == instructions.end() ? 0 : found->count;
}

std::uint64_t Recording::count_at(std::string_view symbol) const {
    const auto file = ElfFile::open(program);
    const Symbol* found = file->find_symbol(symbol);
    if (found == nullptr) {
        fail("{} has no symbol {}", program.string(), symbol);
    }
    return count_at(found->address);
}

Recording record_once(const Guest& guest, const Arguments& options, const Arguments& arguments, const Launch& launch) {
    static int runs = 0;
    Recording recording;
    recording.program = guest.program;
    recording.directory = scratch() / fmt::format("profiles-{}", ++runs);
    static_cast<Finished&>(recording) =
        emucov(Arguments{"run", "-o", recording.directory} + options + Arguments{guest.program} + arguments, launch);
    if (std::filesystem::exists(recording.directory)) {
        for (const auto& path : find_profiles(recording.directory)) {
            merge(recording.profile, read_profile(path));
        }
    }
    return recording;
}

Recording record(const Guest& guest, const Arguments& options, const Arguments& arguments, const Launch& launch) {
    const Arguments repeatable = options + Arguments{"--deterministic"};
    const Recording reference =
        record_once(guest, repeatable + Arguments{"--recorder=instructions"}, arguments, launch);
    Recording blocks = record_once(guest, repeatable, arguments, launch);
    EXPECT_EQ(blocks.status, reference.status) << reference;
    EXPECT_EQ(blocks.signal, reference.signal);
    EXPECT_EQ(blocks.out, reference.out);
    for (std::size_t index = 0; index < std::min(blocks.profile.modules.size(), reference.profile.modules.size());
         ++index) {
        expect_same_counts(blocks.profile.modules[index], reference.profile.modules[index]);
    }
    EXPECT_TRUE(blocks.profile == reference.profile) << "the recorders' profiles differ";
    return blocks;
}

} // namespace emucov::test
