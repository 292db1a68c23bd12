// The replacements that follow translation, and that stand in for Unicorn's TLB fill and its code generator.

#include "emu/unicorn/internals.hpp"

#include "emu/codegen/generator.hpp"
#include "emu/unicorn/replacements.hpp"
#include "emu/unicorn/tcg_emitter.hpp"

#include <malloc.h>
#include <stdio_ext.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unicorn/unicorn.h>
#include <unistd.h>

#include <algorithm>
#include <csetjmp>
#include <map>
#include <string>

namespace emucov {
namespace {

/// QEMU's TranslatorOps: what an architecture's translator does at each point of a block.
struct TranslatorSteps {
    using Step = void (*)(void* state, void* cpu);
    Step begin;
    Step start_block;
    Step start_instruction;
    void* check_breakpoint;
    Step translate_instruction;
    Step stop_block;
    Step store_pc;
};

enum class BlockEnd : int { NotYet, AfterThisInstruction };

/// The start of QEMU's DisasContextBase.
template <typename Address>
struct TranslatorState {
    void* block;
    Address first;
    Address next;
    BlockEnd end;
    int instructions;
    int most_instructions;
};

/// Unicorn's struct hook.
struct Hook {
    int type = UC_HOOK_BLOCK;
    int unused[5] = {};
    std::uint64_t begin = 0;
    std::uint64_t end = 0;
    Probe callback = nullptr;
};

} // namespace

/// Unicorn's own functions for one architecture.
struct UnicornFunctions {
    explicit UnicornFunctions(std::string_view architecture) : suffix(architecture) {}

    [[nodiscard]] Original find(std::string_view name) const {
        return Original(fmt::format("{}_{}", name, suffix).c_str());
    }

    std::string suffix;
    void (*init_cpu)(void* cpu) = find("qemu_init_vcpu");
    void (*start_buffer)(void* generator) = find("tcg_prologue_init");
    void (*start_function)(void* generator) = find("tcg_func_start");
    int (*generate_code)(void* generator, void* block) = find("tcg_gen_code");
    bool* uses_vectors = find("have_avx1");
    bool host_has_vectors = __builtin_cpu_supports("avx");
    tcg::SoftmmuHelpers access_helpers{
        {find("helper_ret_ldub_mmu"), find("helper_le_lduw_mmu"), find("helper_le_ldul_mmu"),
         find("helper_le_ldq_mmu")},
        {find("helper_ret_stb_mmu"), find("helper_le_stw_mmu"), find("helper_le_stl_mmu"), find("helper_le_stq_mmu")}};
    void (*translate_block)(void* cpu, void* block, int most) = find("gen_intermediate_code");
    void (*translator_loop)(const TranslatorSteps*, void* state, void* cpu, void* block,
                            int most) = find("translator_loop");
    std::uintptr_t (*new_constant)(void* generator, const void* value) = find("tcg_const_i64");
    void (*free_temporary)(void* generator, void* temporary) = find("tcg_temp_free_internal");
    void (*declare_and_emit_call)(uc_struct*, Hook*, void** arguments, int count) = find("uc_add_inline_hook");
    void (*emit_call)(void* generator, Probe, void* result, int count, void** arguments) = find("tcg_gen_callN");
    void (*set_tlb_entry)(void* cpu, std::uint64_t page, std::uint64_t physical, Permissions, int mode,
                          std::uint64_t size) = find("tlb_set_page");
    void (*flush_tlb)(void* cpu) = find("tlb_flush");
    void (*flush_tlb_page)(void* cpu, std::uint64_t address) = find("tlb_flush_page");
    void (*forget_code)(uc_struct*, std::uint64_t begin, std::uint64_t end) = find("tb_invalidate_phys_range");
    void (*forget_overwritten_code)(uc_struct*, void* pages, std::uint64_t address, int size,
                                    std::uintptr_t host_address) = find("tb_invalidate_phys_page_fast");
    void (*forget_all_code)(void* cpu) = find("tb_flush");
    const std::uint8_t* (*find_next_block)(void* registers) = find("helper_lookup_tb_ptr");
    void (*emit_test)(void* generator, int, void* value, std::int32_t, void* label) = find("tcg_gen_brcondi_i32");
    void (*emit_exit)(void* generator, void* block, unsigned index) = find("tcg_gen_exit_tb");
    void (*emit_indirect_jump)(void* generator) = find("tcg_gen_lookup_and_goto_ptr");
    void* (*find_region)(uc_struct*, std::uint64_t address) = find("find_memory_mapping");
    void (*leave_block_at)(void* cpu, std::uintptr_t host_address) = find("cpu_loop_exit_restore");
};

namespace {

Internals* active = nullptr;

/// The block that is being translated.
struct {
    const TranslatorSteps* own_steps = nullptr; ///< Those of the architecture.
    bool replay = false;
    bool stop_test_is_next = false;
    bool ends_in_branch = false;
    bool exit_may_jump = false;
    bool in_instruction = false;
    sigjmp_buf instruction_start{};
} translating;

const UnicornFunctions& functions_for(std::string_view suffix) {
    static std::map<std::string_view, UnicornFunctions> known;
    return known.try_emplace(suffix, suffix).first->second;
}

void init_cpu(void* cpu) {
    active->cpu = cpu;
    active->functions.init_cpu(cpu);
}

void start_buffer(tcg::TCGContext* context) {
    active->context = context;
    active->room_for_trampolines = context->code_gen_buffer;
    context->code_gen_buffer += codegen::Trampolines::room;
    context->code_gen_buffer_size -= codegen::Trampolines::room;
    active->functions.start_buffer(context);
}

/// Whether all code is to be dropped now. That must never fall on the replay of a store, which QEMU would forget.
bool is_time_to_flush(const tcg::TCGContext& context) {
    constexpr std::ptrdiff_t room_for_replays = 1 << 20;
    constexpr std::size_t most_accesses = 1 << 19; // Their records take more memory than their code.
    constexpr std::size_t much_waste = 1 << 14;
    const std::size_t dropped = context.tb_phys_invalidate_count - active->dropped_before_flush;
    return !translating.replay &&
           (context.code_gen_highwater - context.code_gen_ptr < room_for_replays ||
            (active->generator != nullptr && active->generator->access_sites().size() > most_accesses) ||
            (dropped > much_waste && dropped > active->blocks_since_flush / 2));
}

int generate_code(tcg::TCGContext* context, void* block) {
    if (!is_time_to_flush(*context)) {
        ++active->blocks_since_flush;
        if (active->generator == nullptr) {
            return active->functions.generate_code(context, block);
        }
        const codegen::BlockPlan plan = active->instrumenter->plan();
        if (const std::optional<codegen::AddressChecks> checks = active->pager->admit_code(plan.begin, plan.end)) {
            return active->generator->generate(block, plan, *checks);
        }
    }
    context->code_gen_ptr = context->code_gen_highwater;
    return codegen::BlockEmitter::buffer_is_full;
}

void translate_block(void* cpu, void* block, int most) {
    *active->functions.uses_vectors = active->generator == nullptr && active->functions.host_has_vectors;
    active->functions.translate_block(cpu, block, most);
    while (!active->instrumenter->end_block()) {
        active->functions.start_function(active->context);
        active->functions.translate_block(cpu, block, most);
    }
}

template <typename Address>
void begin_block(void* opaque_state, void* cpu) {
    const auto& state = *static_cast<TranslatorState<Address>*>(opaque_state);
    translating.replay = state.most_instructions == 1;
    translating.own_steps->begin(opaque_state, cpu);
    active->instrumenter->begin_block(state.first, translating.replay);
    translating.stop_test_is_next = true;
}

/// Every block would start by testing for a stop request. It need not: a probe that stops leaves the block itself.
void emit_test(void* generator, int condition, void* value, std::int32_t constant, void* label) {
    if (!std::exchange(translating.stop_test_is_next, false)) {
        active->functions.emit_test(generator, condition, value, constant, label);
    }
}

template <typename Address>
void translate_instruction(void* opaque_state, void* cpu) {
    auto& state = *static_cast<TranslatorState<Address>*>(opaque_state);
    const Instruction& instruction = active->instrumenter->begin_instruction(state.next);
    translating.ends_in_branch = instruction.flow != Flow::Next;
    if (sigsetjmp(translating.instruction_start, 0) == 0) {
        translating.in_instruction = true;
        active->emitter->translate(
            {translating.own_steps->translate_instruction, opaque_state, cpu, &instruction, active->instrumenter});
        translating.in_instruction = false;
    } else {
        active->instrumenter->cannot_translate();
        state.end = BlockEnd::AfterThisInstruction;
    }
    const bool last = state.end != BlockEnd::NotYet;
    if (active->instrumenter->end_instruction(state.next, last) && !last) {
        state.end = BlockEnd::AfterThisInstruction;
    }
}

void stop_block(void* state, void* cpu) {
    translating.exit_may_jump = active->microcontroller && translating.ends_in_branch;
    translating.own_steps->stop_block(state, cpu);
    translating.exit_may_jump = false;
}

/// A Cortex-M return that might end an exception goes back to QEMU's main loop even if it does not.
void emit_exit(void* generator, void* block, unsigned index) {
    if (block == nullptr && std::exchange(translating.exit_may_jump, false)) {
        active->functions.emit_indirect_jump(generator);
    } else {
        active->functions.emit_exit(generator, block, index);
    }
}

void notice_dropped_code(const Internals& internals) {
    if (internals.generator != nullptr) {
        internals.generator->notice_invalidated_code();
    }
}

void forget_all_code(void* cpu) {
    if (active->generator != nullptr) {
        active->generator->forget_all_code();
    }
    const tcg::TCGContext& context = *active->context;
    const std::uint8_t* end = context.code_gen_ptr;
    active->blocks_since_flush = 0;
    active->dropped_before_flush = context.tb_phys_invalidate_count;
    active->functions.forget_all_code(cpu);
    constexpr std::uintptr_t host_page = 4096;
    std::uint8_t* begin =
        context.code_gen_buffer + -reinterpret_cast<std::uintptr_t>(context.code_gen_buffer) % host_page;
    if (begin < end) {
        madvise(begin, end - begin, MADV_DONTNEED);
    }
}

/// Unicorn asks this of every access that takes the slow path, several times, and its answer is a long search.
void* find_region(uc_struct* unicorn, std::uint64_t address) {
    if (address >= active->ram_size) {
        return active->functions.find_region(unicorn, address);
    }
    if (active->ram_region == nullptr) {
        active->ram_region = active->functions.find_region(unicorn, address);
    }
    return active->ram_region;
}

template <typename Address>
void translator_loop(const TranslatorSteps* steps, void* state, void* cpu, void* block, int most) {
    translating.own_steps = steps;
    TranslatorSteps followed = *steps;
    followed.begin = begin_block<Address>;
    followed.translate_instruction = translate_instruction<Address>;
    followed.stop_block = stop_block;
    active->functions.translator_loop(&followed, state, cpu, block, most);
}

/// Unicorn's version tells its hook only the page, and first winds the CPU's state back to the instruction. That is
/// slow, and inside an IT block it leaves the following block predicated.
bool fill_tlb(void* cpu, std::uint64_t address, int kind, int mode, bool only_probing, std::uintptr_t host_address) {
    constexpr Permissions access_of_kind[] = {may_read, may_write, may_execute};
    const Permissions access = access_of_kind[kind];
    if (const std::optional<PageEntry> entry = active->pager->look_up(address, access)) {
        active->functions.set_tlb_entry(cpu, address & ~(active->page_size - 1), entry->physical, entry->permissions,
                                        mode, active->page_size);
        return true;
    }
    if (!only_probing) {
        translating.in_instruction = false;
        active->pager->fault(address, access);
        active->functions.leave_block_at(cpu, host_address);
    }
    return false;
}

} // namespace

Internals::Internals(uc_struct* engine, std::string_view symbol_suffix, std::uint64_t bytes_per_page)
    : unicorn(engine), functions(functions_for(symbol_suffix)), page_size(bytes_per_page) {
    activate();
}

Internals::~Internals() {
    if (active == this) {
        active = nullptr;
    }
}

void Internals::activate() {
    active = this;
}

std::span<std::uint8_t> Internals::cpu_bytes() const {
    return {static_cast<std::uint8_t*>(cpu), malloc_usable_size(cpu)};
}

void Internals::generate_code(codegen::Guest guest, const codegen::Totals& totals, codegen::FastPathMemory& memory) {
    guest.softmmu = functions.access_helpers;
    guest.lookup_tb_ptr = functions.find_next_block;
    generator = std::make_unique<codegen::Generator>(*context, room_for_trampolines, guest, totals, memory);
    context->code_gen_prologue = [](void* state, const std::uint8_t* code) {
        return active->generator->execute(state, code);
    };
}

void Internals::emit(Probe probe, void* first, void* second) {
    // A handle of a temporary is its offset in the code generator.
    auto* base = reinterpret_cast<std::uint8_t*>(context);
    void* arguments[] = {base + functions.new_constant(context, first), base + functions.new_constant(context, second)};
    if (std::ranges::find(declared_probes, probe) == declared_probes.end()) {
        declared_probes.push_back(probe);
        Hook hook{.callback = probe};
        functions.declare_and_emit_call(unicorn, &hook, arguments, std::size(arguments));
    } else {
        functions.emit_call(context, probe, nullptr, std::size(arguments), arguments);
    }
    for (void* argument : arguments) {
        functions.free_temporary(context, argument);
    }
}

void Internals::abandon_block() const {
    functions.leave_block_at(cpu, 0);
    __builtin_unreachable();
}

void Internals::flush_tlb() const {
    functions.flush_tlb(cpu);
}

void Internals::flush_tlb_page(std::uint64_t address) const {
    functions.flush_tlb_page(cpu, address);
}

void Internals::forget_code(std::uint64_t begin, std::uint64_t end) const {
    // The guest's memory is the engine's only RAM, so an offset into RAM is a guest address.
    functions.forget_code(unicorn, begin, end);
    notice_dropped_code(*this);
}

// Two functions are replaced by nothing. `check_exit_request` makes translated code test for a stop after every load
// and store, and the engine stops only between blocks. `tlb_reset_dirty_by_vaddr` searches the whole TLB after every
// translation for entries that let stores into the code pass unnoticed, and the engine never makes such entries.
#define EMUCOV_REPLACE_UNICORN_FUNCTIONS(suffix, Address)                                                              \
    void qemu_init_vcpu_##suffix(void* cpu) {                                                                          \
        init_cpu(cpu);                                                                                                 \
    }                                                                                                                  \
    void tcg_prologue_init_##suffix(tcg::TCGContext* context) {                                                        \
        start_buffer(context);                                                                                         \
    }                                                                                                                  \
    int tcg_gen_code_##suffix(tcg::TCGContext* context, void* block) {                                                 \
        return generate_code(context, block);                                                                          \
    }                                                                                                                  \
    void gen_intermediate_code_##suffix(void* cpu, void* block, int most) {                                            \
        translate_block(cpu, block, most);                                                                             \
    }                                                                                                                  \
    void translator_loop_##suffix(const void* steps, void* state, void* cpu, void* block, int most) {                  \
        translator_loop<Address>(static_cast<const TranslatorSteps*>(steps), state, cpu, block, most);                 \
    }                                                                                                                  \
    bool unicorn_fill_tlb_##suffix(void* cpu, std::uint64_t address, int, int kind, int mode, bool only_probing,       \
                                   std::uintptr_t host_address) {                                                      \
        return fill_tlb(cpu, address, kind, mode, only_probing, host_address);                                         \
    }                                                                                                                  \
    void tcg_gen_brcondi_i32_##suffix(void* generator, int condition, void* value, std::int32_t constant,              \
                                      void* label) {                                                                   \
        emit_test(generator, condition, value, constant, label);                                                       \
    }                                                                                                                  \
    void tcg_gen_exit_tb_##suffix(void* generator, void* block, unsigned index) {                                      \
        emit_exit(generator, block, index);                                                                            \
    }                                                                                                                  \
    void tb_invalidate_phys_page_fast_##suffix(uc_struct* unicorn, void* pages, std::uint64_t address, int size,       \
                                               std::uintptr_t host_address) {                                          \
        active->functions.forget_overwritten_code(unicorn, pages, address, size, host_address);                        \
        notice_dropped_code(*active);                                                                                  \
    }                                                                                                                  \
    void tb_flush_##suffix(void* cpu) {                                                                                \
        forget_all_code(cpu);                                                                                          \
    }                                                                                                                  \
    void* find_memory_mapping_##suffix(uc_struct* unicorn, std::uint64_t address) {                                    \
        return find_region(unicorn, address);                                                                          \
    }                                                                                                                  \
    void check_exit_request_##suffix() {}                                                                              \
    void tlb_reset_dirty_by_vaddr_##suffix() {}

extern "C" {

EMUCOV_REPLACE_UNICORN_FUNCTIONS(arm, std::uint32_t)
EMUCOV_REPLACE_UNICORN_FUNCTIONS(aarch64, std::uint64_t)
EMUCOV_REPLACE_UNICORN_FUNCTIONS(x86_64, std::uint64_t)

/// Emits the jump over a conditional instruction, given the opposite of its condition.
void arm_gen_test_cc_arm(void* generator, unsigned skip_condition, void* label) {
    static void (*const own)(void*, unsigned, void*) = active->functions.find("arm_gen_test_cc");
    own(generator, skip_condition, label);
    if (!active->emitter->has_tested_condition()) {
        active->instrumenter->condition_passed(skip_condition ^ 1);
    }
}

/// Puts Unicorn's code buffer, the only memory that is asked for with all permissions, just below the executable.
/// Translated code then reaches the counters and the probes with short instructions.
void* map_memory(void* address, std::size_t size, int protection, int flags, int descriptor, off_t offset) noexcept
    asm("mmap64");
void* map_memory(void* address, std::size_t size, int protection, int flags, int descriptor, off_t offset) noexcept {
    if (address == nullptr && protection == (PROT_READ | PROT_WRITE | PROT_EXEC)) {
        constexpr std::uintptr_t clearance = 64U << 20;
        address =
            reinterpret_cast<void*>((reinterpret_cast<std::uintptr_t>(&init_cpu) - size - clearance) & -clearance);
    }
    return reinterpret_cast<void*>(
        syscall(SYS_mmap, address, size, long{protection}, long{flags}, long{descriptor}, offset));
}

/// QEMU's translators abort on some encodings that no CPU has, which would lose the run's counts.
void abort() noexcept {
    if (std::exchange(translating.in_instruction, false)) {
        __fpurge(stdout); // It has printed its complaint to the guest's output.
        siglongjmp(translating.instruction_start, 1);
    }
    reinterpret_cast<void (*)()>(dlsym(RTLD_NEXT, "abort"))();
    __builtin_unreachable();
}

} // extern "C"

} // namespace emucov
