#include "emu/record/range_checks.hpp"

#include "emu/unicorn/tcg_emitter.hpp"

#include <algorithm>
#include <bit>

namespace emucov {
namespace {

/// A histogram takes 8 bytes for each value, and few switches are larger than this.
constexpr std::uint32_t greatest_constant = 511;

} // namespace

bool RangeChecks::is_tested_as_unsigned(const Instruction& comparison, Bytes code) const {
    constexpr int most_between = 6;
    DecodeState state{.thumb = comparison.thumb};
    Instruction next = comparison;
    for (int between = 0; between <= most_between && next.flow == Flow::Next && next.size < code.size(); ++between) {
        code = code.subspan(next.size);
        next = decoder_.decode(code.first(std::min(code.size(), Instruction::longest_size)), next.end(), state);
        if (!next.valid) {
            break;
        }
        if (next.conditional || next.predicated || next.selects) {
            return engine_.driver().tests_unsigned_order(next, code.first(next.size));
        }
    }
    return false;
}

void RangeChecks::instrument(const Block& block, const Instruction& instruction, Bytes code) {
    if (instruction.kind != InstructionClass::Integer || !instruction.valid || instruction.predicated ||
        instruction.in_it_block || block.file == nullptr) {
        return;
    }
    const std::optional<ConstantComparison> compared =
        engine_.driver().comparison_of(instruction, code.first(instruction.size));
    // No report could show the cases of a library that has no lines.
    if (!compared || compared->constant == 0 || compared->constant > greatest_constant ||
        !is_tested_as_unsigned(instruction, code) ||
        (block.file->is_installed_library() && block.file->find_section(".debug_line") == nullptr)) {
        return;
    }
    const auto constant = static_cast<std::uint32_t>(compared->constant);
    const std::vector<std::uint64_t>& counts =
        histograms_.try_emplace({std::uint32_t{block.module}, instruction.address - block.bias, constant}, constant + 2)
            .first->second;

    using Op = Emitter::Op;
    using Value = Emitter::Value;
    TcgEmitter& emit = engine_.emitter();
    const auto pointer = [&](const void* place) { return emit.constant(reinterpret_cast<std::uintptr_t>(place)); };
    Value value = emit.get(compared->operand);
    if (compared->size < compared->operand.size) {
        value = emit.compute(Op::And, value, (std::uint64_t{1} << 8 * compared->size) - 1);
    }
    const Value slot = emit.select(emit.compute(Op::Ltu, value, constant + 1), value, emit.constant(constant + 1));
    const Value offset = emit.compute(Op::Shl, slot, std::countr_zero(sizeof(std::uint64_t)));
    const Value count = emit.compute(Op::Add, offset, pointer(counts.data()));
    const Value amount = increment_ != nullptr ? emit.load_from_host(pointer(increment_), 0) : emit.constant(1);
    emit.store_to_host(count, 0, emit.compute(Op::Add, emit.load_from_host(count, 0), amount));
    emit.free_temporaries();
}

void RangeChecks::add_to(Profile& profile) const {
    for (const auto& [place, counts] : histograms_) {
        for (std::size_t value = 0; value < counts.size(); ++value) {
            if (counts[value] != 0) {
                profile.modules[std::get<0>(place)].checks.push_back({std::get<1>(place), value, counts[value]});
            }
        }
    }
}

void RangeChecks::forget_counts() {
    for (auto& [place, counts] : histograms_) {
        std::ranges::fill(counts, 0);
    }
}

} // namespace emucov
