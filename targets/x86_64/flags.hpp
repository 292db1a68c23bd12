#pragma once

// QEMU computes the arithmetic flags lazily. An instruction leaves its operands in `cc_dst` and `cc_src`, and the kind
// of its operation in `cc_op`. Within a block the translator usually knows `cc_op`, and stores it only when it must.
// These functions let a supplied instruction take part in that. See `gen_compute_eflags` in target/i386/translate.c.

#include "targets/emitter.hpp"

namespace emucov::x86_64 {

/// The arithmetic flags, at their places in RFLAGS.
Emitter::Value read_flags(Emitter& emit);
/// `flags` must have no other bits than those of the arithmetic flags.
void write_flags(Emitter& emit, Emitter::Value flags);
/// Stores `cc_op`, for a helper that reads it.
void store_cc_op(Emitter& emit);
/// Whether Unicorn would test this condition, the low four bits of the opcode, by computing all of the flags. That
/// overwrites `cc_src`, so the flags would be wrong after a fault later in the same instruction.
bool test_destroys_flags(Emitter& emit, unsigned condition);

} // namespace emucov::x86_64
