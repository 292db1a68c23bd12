#include "targets/x86_64/flags.hpp"

#include "targets/x86_64/state.hpp"

// Unicorn's own.
extern "C" std::uint32_t cpu_cc_compute_all_x86_64(void* env, int cc_op);

namespace emucov::x86_64 {
namespace {

constexpr StateField cc_src{offsetof(State, cc_src), 8};
constexpr StateField cc_op{offsetof(State, cc_op), 4};

/// The part of QEMU's DisasContext that is about the flags.
struct DisasContext {
    /// With `Dynamic` only the CPU's state knows the operation. With `Eflags` the flags themselves are in `cc_src`.
    enum CcOp : int { Dynamic, Eflags, SubB = 14, SubQ = 17, LogicB = 22, LogicQ = 25 };

    std::uint8_t unused[116];
    CcOp cc_op;
    CcOp last_cc_op;
    bool cc_op_dirty;
};

DisasContext& context_of(Emitter& emit) {
    return *static_cast<DisasContext*>(emit.disas_context());
}

std::uint64_t compute_flags(Cpu& cpu, std::uint64_t operation, std::uint64_t, std::uint64_t, std::uint64_t) {
    return cpu_cc_compute_all_x86_64(cpu.state(), static_cast<int>(operation));
}

} // namespace

Emitter::Value read_flags(Emitter& emit) {
    const DisasContext::CcOp known = context_of(emit).cc_op;
    if (known == DisasContext::Eflags) {
        return emit.get(cc_src);
    }
    return emit.call(compute_flags, {known == DisasContext::Dynamic ? emit.get(cc_op) : emit.constant(known)});
}

void write_flags(Emitter& emit, Emitter::Value flags) {
    DisasContext& context = context_of(emit);
    emit.set(cc_src, flags);
    context.cc_op_dirty = context.cc_op_dirty || context.cc_op != DisasContext::Eflags;
    context.cc_op = DisasContext::Eflags;
}

void store_cc_op(Emitter& emit) {
    if (const DisasContext& context = context_of(emit); context.cc_op_dirty) {
        emit.set(cc_op, emit.constant(context.cc_op));
    }
}

bool test_destroys_flags(Emitter& emit, unsigned condition) {
    enum Pair : std::uint8_t { Overflow, Below, Zero, BelowOrEqual, Sign, Parity };
    const DisasContext::CcOp known = context_of(emit).cc_op;
    const unsigned pair = condition / 2;
    if (known >= DisasContext::SubB && known <= DisasContext::SubQ) {
        return pair == Overflow || pair == Parity;
    }
    if (known >= DisasContext::LogicB && known <= DisasContext::LogicQ) {
        return pair != Zero && pair != Sign;
    }
    return known != DisasContext::Eflags;
}

} // namespace emucov::x86_64
