#include "targets/arm/m_profile_fixups.hpp"

#include "targets/arm/pattern.hpp"
#include "targets/arm/state.hpp"

#include <algorithm>

namespace emucov::arm {
namespace {

constexpr unsigned stack_pointer = 13;
constexpr std::uint64_t smallest_page = 1024;

/// The Thumb instructions that can leave an unaligned value in SP. Those of one halfword have zeros above it.
constexpr Pattern writes_to_sp[] = {
    "0000 0000 0000 0000 0100 01.0 1... .101", // mov and add of a register
    "1110 101. .... .... .... 1101 .... ....", // Data processing with a shifted register
    "1111 0... .... .... 0... 1101 .... ....", // Data processing with an immediate
    "1111 1000 .101 .... 1101 .... .... ....", // ldr
    "1111 100. 0... 1101 .... 1..1 .... ...1", // Loads and stores that write back an odd offset
    "1111 100. 0... 1101 .... 1..1 .... ..1.", // The same with an offset of 2
};

bool is_for_coprocessor(Bytes bytes) {
    return (little_endian(bytes, 2) & 0xec00) == 0xec00;
}

} // namespace

bool may_change_fpu_state(Emitter& emit, const Instruction& instruction, Bytes bytes) {
    const auto& context = *static_cast<const DisasContext*>(emit.disas_context());
    // An earlier store in this block may have enabled the FPU, which takes effect between blocks. Chips need no ISB
    // for that after a few instructions, so the first floating-point instruction starts a block. A page always does.
    if (context.fp_excp_el != 0) {
        return instruction.end() % smallest_page != 0 && is_for_coprocessor({bytes.data() + bytes.size(), 2});
    }
    // The first floating-point instruction in a block does the lazy stacking and opens a context. If it has a
    // condition, the instructions after it cannot know whether that has happened.
    return instruction.predicated && is_for_coprocessor(bytes) &&
           (context.v7m_lspact || context.v7m_new_fp_ctxt_needed);
}

void align_stack_pointer(Emitter& emit, const Instruction& instruction, Bits bits) {
    if (instruction.flow == Flow::Next &&
        std::ranges::any_of(writes_to_sp, [bits](const Pattern& pattern) { return pattern.matches(bits); })) {
        const StateField sp = core_register(stack_pointer);
        emit.set(sp, emit.compute(Emitter::Op::And, emit.get(sp), ~std::uint64_t{3}));
    }
}

} // namespace emucov::arm
