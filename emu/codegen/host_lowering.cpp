// Lowers the instructions that run on the host (see targets/host_instruction.hpp).
//
// Such an instruction normally reaches the guest's memory by itself, and relies on the host to fault. Where accesses
// must be checked or observed, it works on a buffer instead, and ordinary guest accesses copy the buffer in pieces.

#include "emu/codegen/host_emitter.hpp"
#include "emu/codegen/lowering.hpp"

#include <algorithm>
#include <bit>

namespace emucov::codegen {

std::optional<Value> Lowering::lower_host_instruction(const HostInstruction& instruction, std::array<Value, 3> inputs) {
    const bool is_checked = (instruction.loads && checks_.loads) || (instruction.stores && checks_.stores);
    const bool is_buffered = is_checked || (instruction.memory_size != 0 && guest_.observer != nullptr);
    if (is_buffered && instruction.stores && instruction.uses_x87) {
        return std::nullopt; // It pops its register, and so could not be repeated if the store then faulted.
    }
    Value& base = inputs[HostInstruction::Rcx];
    std::int64_t displacement = 0;
    if (instruction.memory_size != 0) {
        std::tie(base, displacement) = split_address(base, is_buffered ? instruction.alignment - 1 : 0);
    }
    const auto add = [&](Op op) {
        Node& node = ir_.add(op, 8, {inputs[0], inputs[1], inputs[2]});
        node.constant = displacement;
        node.detail = reinterpret_cast<std::uintptr_t>(&instruction);
        if (instruction.can_fault()) {
            commit();
        }
        return ir_.last();
    };
    if (!is_buffered) {
        return add(Op::Host);
    }
    if (instruction.alignment > 1) {
        add(Op::HostAlignment);
    }
    copy_through_buffer(false, base, displacement, instruction.loads ? instruction.memory_size : 0);
    const Value result = add(Op::HostBuffered);
    copy_through_buffer(true, base, displacement, instruction.stores ? instruction.memory_size : 0);
    return result;
}

void Lowering::copy_through_buffer(bool stores, Value base, std::int64_t displacement, unsigned size) {
    constexpr unsigned mmu_user_idx = 1;
    const std::int64_t buffer = operand_buffer_offset(guest_.env);
    for (unsigned done = 0; done < size;) {
        const unsigned piece = std::bit_floor(std::min(size - done, 8U));
        Node& access = stores ? ir_.add(Op::GuestStore, piece, {base, ir_.load(piece, false, Ir::env, buffer + done)})
                              : ir_.add(Op::GuestLoad, piece, {base});
        access.constant = displacement + done;
        access.detail = std::countr_zero(piece) << 4 | mmu_user_idx; // A TCGMemOpIdx.
        commit();
        if (!stores) {
            store(piece, Ir::env, buffer + done, ir_.last());
        }
        done += piece;
    }
}

} // namespace emucov::codegen
