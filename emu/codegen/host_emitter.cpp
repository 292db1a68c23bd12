#include "emu/codegen/host_emitter.hpp"

#include <algorithm>

namespace emucov::codegen {
namespace {

using namespace x86;

constexpr std::array general_registers{rax, rcx, rdx};
constexpr std::uint32_t host_mxcsr = 0x1f80;

/// The opcode extensions of 0F AE.
enum StateInstruction : std::uint8_t { Fxsave, Fxrstor, Ldmxcsr, Stmxcsr, Xsave, Xrstor };

/// Where the slow path of an access keeps the host's vector state.
struct SavedState {
    alignas(64) std::array<std::uint8_t, 4096> area;
    std::uint8_t mxcsr_was_loaded;
} saved;

Memory field(std::size_t offset, Width width) {
    return width[frame::env + static_cast<std::int64_t>(offset)];
}

Memory mxcsr_is_loaded() {
    return field(HostInstruction::mxcsr_is_loaded_offset, byte);
}

void emit_state_instruction(Assembler& code, StateInstruction instruction, EffectiveAddress address) {
    code.encode(0x0fae, 4, instruction, dword[address]);
}

/// `xsave` keeps track of upper halves that are clean, which plain moves would make dirty and so slow SSE down.
void move_vector_state(Assembler& code, bool restore) {
    constexpr std::uint64_t vector_components = 0xe6;
    const bool has_avx = __builtin_cpu_supports("avx");
    code.mov(rax, vector_components);
    code.xor_(edx, edx);
    emit_state_instruction(code, has_avx ? (restore ? Xrstor : Xsave) : (restore ? Fxrstor : Fxsave),
                           code.address_of(&saved.area, rcx));
}

void move_operand(Assembler& code, bool store, unsigned number, unsigned size, bool prefer_vex, std::size_t offset) {
    const HostAddress home{.base = frame::env.index, .displacement = static_cast<std::int32_t>(offset)};
    code.db(move_host_register(store, number, size, prefer_vex, home).bytes());
}

} // namespace

void HostEmitter::forget_registers() {
    if (std::exchange(holds_registers_, false)) {
        vectors_ = {};
        masks_ = {};
        has_mxcsr_ = false;
    }
}

void HostEmitter::acquire_mxcsr(const std::uint8_t* load_mxcsr) {
    if (std::exchange(has_mxcsr_, true)) {
        return;
    }
    code_.cmp(mxcsr_is_loaded(), 0);
    const Rel32 loaded = code_.jne();
    code_.call(load_mxcsr);
    code_.bind(loaded);
}

std::span<HostEmitter::CachedRegister> HostEmitter::bank_of(const HostInstruction::Operand& operand) {
    return operand.is_mask ? std::span<CachedRegister>(masks_) : vectors_;
}

std::uint8_t HostEmitter::allocate(std::span<CachedRegister> bank, std::uint16_t offset) {
    auto found = offset == HostInstruction::vectors_offset ? bank.begin()
                                                           : std::ranges::find(bank, offset, &CachedRegister::offset);
    if (found == bank.end()) {
        found = std::ranges::min_element(bank.subspan(1), {}, &CachedRegister::last_use);
    }
    *found = {offset, found->offset == offset ? found->size : std::uint8_t{0}, instructions_};
    return found - bank.begin();
}

HostCode HostEmitter::load_operands(const HostInstruction& instruction, const Node& node, HostAddress address) {
    ++instructions_;
    holds_registers_ = true;
    for (std::size_t index = 0; index < instruction.operand_count; ++index) {
        const HostInstruction::Operand& operand = instruction.operands[index];
        numbers_[index] = allocate(bank_of(operand), operand.offset);
        if (CachedRegister& cached = bank_of(operand)[numbers_[index]]; cached.size < operand.read_size) {
            move_operand(code_, false, numbers_[index], operand.read_size, instruction.has_vex(), operand.offset);
            cached.size = operand.read_size;
        }
    }
    if (instruction.reads_flags) {
        code_.mov(eax, field(HostInstruction::flags_offset, dword));
        code_.and_(eax, HostInstruction::arithmetic_flags);
        code_.shift(Shift::Rol, rax.sized(2), 8);
        code_.add(al, 0x78); // AL is 8 if OF is to be set, and then this overflows.
        code_.sahf();
    }
    for (std::size_t index = 0; index < general_registers.size(); ++index) {
        if ((instruction.inputs >> index & 1) != 0) {
            registers_.copy(general_registers[index], node.inputs[index]);
        }
    }
    return instruction.encode(numbers_, address);
}

void HostEmitter::store_results(const HostInstruction& instruction) {
    for (std::size_t index = 0; index < instruction.operand_count; ++index) {
        if (const HostInstruction::Operand& operand = instruction.operands[index]; operand.written_size != 0) {
            move_operand(code_, true, numbers_[index], operand.written_size, instruction.has_vex(), operand.offset);
            CachedRegister& cached = bank_of(operand)[numbers_[index]];
            cached.size = std::max(cached.size, operand.written_size);
        }
    }
    if (instruction.zeroed_size != 0) {
        zero_upper_halves(instruction.zeroed_size);
    }
    if (instruction.result_count > 1) {
        code_.mov(field(HostInstruction::second_result_offset, qword), general_registers[instruction.results[1]]);
    }
    if (instruction.result_count > 0) {
        code_.mov(registers_.result(), general_registers[instruction.results[0]]);
    }
    if (instruction.writes_flags) {
        // This is several times faster than `pushf`.
        code_.lahf();
        code_.setcc(Condition::O, al);
        code_.neg(al); // The caller keeps only the bit of this byte that lands on OF.
        code_.shift(Shift::Rol, rax.sized(2), 8);
        instruction.result_count > 0 ? code_.mov(field(HostInstruction::flags_offset, qword), rax)
                                     : code_.mov(registers_.result(), rax);
    }
}

void HostEmitter::zero_upper_halves(unsigned register_size) {
    constexpr unsigned xmm_size = 16;
    constexpr unsigned ymm_size = 32;
    constexpr unsigned zmm_size = 64;
    for (CachedRegister& cached : vectors_) {
        cached.size = std::min<std::uint8_t>(cached.size, xmm_size);
    }
    const std::uint8_t zero = allocate(vectors_, HostInstruction::spare_offset);
    code_.vex({VectorOpcode::P66, VectorOpcode::M0F, 0xef}, zero, zero, Xmm{zero}); // vpxor
    for (unsigned number = 0; number < 16; ++number) {
        const std::size_t offset = HostInstruction::vectors_offset + zmm_size * number;
        move_operand(code_, true, zero, xmm_size, true, offset + xmm_size);
        if (register_size == zmm_size) {
            move_operand(code_, true, zero, ymm_size, true, offset + ymm_size);
        }
    }
}

void emit_load_mxcsr(Assembler& code) {
    emit_state_instruction(code, Ldmxcsr, frame::env + HostInstruction::mxcsr_offset);
    code.mov(mxcsr_is_loaded(), 1);
}

void emit_release_mxcsr(Assembler& code) {
    code.cmp(mxcsr_is_loaded(), 0);
    const Rel32 not_loaded = code.je();
    emit_state_instruction(code, Stmxcsr, frame::env + HostInstruction::mxcsr_offset);
    emit_state_instruction(code, Ldmxcsr, code.address_of(&host_mxcsr, rcx));
    code.mov(mxcsr_is_loaded(), 0);
    code.bind(not_loaded);
}

void emit_save_vector_state(Assembler& code) {
    move_vector_state(code, false);
    code.movzx(rax, mxcsr_is_loaded());
    code.mov(byte[code.address_of(&saved.mxcsr_was_loaded, rcx)], al);
}

void emit_restore_vector_state(Assembler& code) {
    move_vector_state(code, true);
    code.movzx(rax, byte[code.address_of(&saved.mxcsr_was_loaded, rcx)]);
    code.mov(mxcsr_is_loaded(), al);
}

} // namespace emucov::codegen
