#include "report/analysis/mix.hpp"

#include "report/analysis/figures.hpp"

#include <algorithm>
#include <tuple>
#include <unordered_map>

namespace emucov {
namespace {

constexpr std::string_view stub_row = "(stub)";

using Tally = std::unordered_map<std::string_view, Mix::Row>;

void count(Tally& tally, std::string_view name, std::uint64_t executed, std::uint64_t present) {
    Mix::Row& row = tally[name];
    row.name = name;
    row.executed += executed;
    row.present += present;
}

std::vector<Mix::Row> ranked(const Tally& tally) {
    std::vector<Mix::Row> rows;
    std::ranges::copy(tally | std::views::values, std::back_inserter(rows));
    std::ranges::sort(rows, [](const Mix::Row& left, const Mix::Row& right) {
        return std::tie(right.executed, right.present, left.name) < std::tie(left.executed, left.present, right.name);
    });
    return rows;
}

/// Counts `total` accesses, which together moved `bytes`. The instruction itself made `own` of them, and a stub that is
/// charged to it made the rest. An instruction whose size varies, such as a masked load or `xsave`, is counted under
/// the two sizes nearest to its average, so that the bytes still add up.
void count_accesses(Mix& mix, std::uint64_t Mix::Traffic::* direction, std::uint64_t own_size, std::uint64_t own,
                    std::uint64_t total, std::uint64_t bytes) {
    const auto add = [&](std::uint64_t size, std::uint64_t count) {
        if (count != 0) {
            mix.access_sizes[size].*direction += count;
        }
    };
    own = std::min(own, total);
    const bool has_fixed_size = own < total ? own * own_size <= bytes : own * own_size == bytes;
    own = has_fixed_size ? own : 0;
    add(own_size, own);
    if (const std::uint64_t others = total - own; others != 0) {
        const std::uint64_t rest = bytes - own * own_size;
        add(rest / others, others - rest % others);
        add(rest / others + 1, rest % others);
    }
}

} // namespace

std::string_view describe(InstructionClass kind) {
    switch (kind) {
    case InstructionClass::Integer:
        return "integer";
    case InstructionClass::Float:
        return "float";
    case InstructionClass::Move:
        return "move";
    case InstructionClass::Memory:
        return "memory";
    case InstructionClass::Branch:
        return "branch";
    case InstructionClass::Nop:
        return "nop";
    case InstructionClass::System:
        break;
    }
    return "system";
}

void list_instructions(const Routine& routine, std::vector<InstructionRef>& list) {
    for (std::uint32_t index = routine.first; index < routine.last; ++index) {
        list.push_back({routine.binary, index});
    }
}

MixCounter::MixCounter(const Model& model) : model_(model), disassembler_(model), mnemonics_(model.binaries.size()) {}

std::string_view MixCounter::mnemonic(InstructionRef ref) {
    std::vector<const std::string*>& known = mnemonics_[ref.binary];
    known.resize(model_.binaries[ref.binary].instructions.size());
    if (known[ref.index] == nullptr) {
        known[ref.index] = &*names_.insert(disassembler_.text(ref).mnemonic).first;
    }
    return *known[ref.index];
}

Mix MixCounter::of(std::span<const InstructionRef> instructions) {
    Mix mix{.present = instructions.size()};
    Tally classes;
    Tally mnemonics;
    for (const InstructionRef ref : instructions) {
        const CodeInstruction& instruction = model_.instruction(ref);
        const auto& [times, taken, cost] = model_.execution(ref);
        mix.cost += cost;
        count(classes, describe(instruction.kind), times, 1);
        count(mnemonics, mnemonic(ref), times, 1);
        if (cost.instructions > times) {
            count(classes, stub_row, cost.instructions - times, 0);
            count(mnemonics, stub_row, cost.instructions - times, 0);
        }
        const Accesses reads = instruction.reads;
        const Accesses writes = instruction.writes;
        if (is_static(model_)) {
            count_accesses(mix, &Mix::Traffic::reads, reads.size, reads.count, reads.count, reads.bytes());
            count_accesses(mix, &Mix::Traffic::writes, writes.size, writes.count, writes.count, writes.bytes());
        } else {
            const std::uint64_t passes = instruction.predicated ? taken : times;
            count_accesses(mix, &Mix::Traffic::reads, reads.size, passes * reads.count, cost.reads, cost.read_bytes);
            count_accesses(mix, &Mix::Traffic::writes, writes.size, passes * writes.count, cost.writes,
                           cost.written_bytes);
        }
    }
    mix.classes = ranked(classes);
    mix.mnemonics = ranked(mnemonics);
    return mix;
}

Mix MixCounter::of(const Routine& routine) {
    std::vector<InstructionRef> instructions;
    list_instructions(routine, instructions);
    return of(instructions);
}

Mix MixCounter::of_program() {
    std::vector<InstructionRef> instructions;
    for (const Routine& routine : model_.routines) {
        if (is_reported(model_, routine)) {
            list_instructions(routine, instructions);
        }
    }
    return of(instructions);
}

} // namespace emucov
