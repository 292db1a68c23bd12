// The replacements that follow translation, fill the TLB and plug in emucov's code generator. README.md in this folder
// explains how a replacement works, and lists them all. Each function here has the name of the one that it replaces.
//
// QEMU translates a block like this:
//
//     tb_gen_code
//         gen_intermediate_code     The front end, which produces TCG operations.
//             translator_loop       It calls the architecture's TranslatorOps for the block and for each instruction.
//         tcg_gen_code              The back end, which produces host code.
//
// Our `translator_loop` wraps the TranslatorOps, so that the Instrumenter sees every instruction and can add probes.

#include "emu/unicorn/internals.hpp"

#include "emu/codegen/generator.hpp"
#include "emu/unicorn/inline_helpers.hpp"
#include "emu/unicorn/replacements.hpp"
#include "emu/unicorn/tcg_emitter.hpp"
#include "targets/bits.hpp"

#include <malloc.h>
#include <stdio_ext.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unicorn/unicorn.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csetjmp>
#include <map>
#include <string>

namespace emucov {
namespace {

/// What an architecture's front end does at each point of a block. See qemu/include/exec/translator.h.
struct TranslatorOps {
    using Function = void (*)(void* disas_context, void* cpu);
    Function init_disas_context;
    Function tb_start;
    Function insn_start;
    void* breakpoint_check;
    Function translate_insn;
    Function tb_stop;
    Function pc_sync;
};

enum DisasJumpType : int { DISAS_NEXT, DISAS_TOO_MANY, DISAS_NORETURN };

template <typename Address>
struct DisasContextBase {
    void* tb;
    Address pc_first;
    Address pc_next;
    DisasJumpType is_jmp;
    int num_insns;
    int max_insns;
};

/// The offset of the field of CPUState that has the host's return address during an access to a device.
constexpr std::size_t cflags_next_tb_offset = 0x18;
constexpr std::size_t mem_io_pc_offset = 0x8178;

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
    void (*qemu_init_vcpu)(void* cpu) = find("qemu_init_vcpu");
    void (*tcg_prologue_init)(void* generator) = find("tcg_prologue_init");
    void (*tcg_func_start)(void* generator) = find("tcg_func_start");
    int (*tcg_gen_code)(void* generator, void* block) = find("tcg_gen_code");
    bool* have_avx1 = find("have_avx1");
    bool* have_avx2 = find("have_avx2");
    bool host_has_vectors = __builtin_cpu_supports("avx");
    bool host_has_wide_vectors = __builtin_cpu_supports("avx2");
    tcg::SoftmmuHelpers softmmu{
        {find("helper_ret_ldub_mmu"), find("helper_le_lduw_mmu"), find("helper_le_ldul_mmu"),
         find("helper_le_ldq_mmu")},
        {find("helper_ret_stb_mmu"), find("helper_le_stw_mmu"), find("helper_le_stl_mmu"), find("helper_le_stq_mmu")}};
    void (*gen_intermediate_code)(void* cpu, void* block, int most) = find("gen_intermediate_code");
    void (*translator_loop)(const TranslatorOps*, void* state, void* cpu, void* block,
                            int most) = find("translator_loop");
    std::uintptr_t (*tcg_const_i64)(void* generator, const void* value) = find("tcg_const_i64");
    void (*tcg_temp_free_internal)(void* generator, void* temporary) = find("tcg_temp_free_internal");
    void (*uc_add_inline_hook)(uc_struct*, Hook*, void** arguments, int count) = find("uc_add_inline_hook");
    void (*tcg_gen_callN)(void* generator, Probe, void* result, int count, void** arguments) = find("tcg_gen_callN");
    void (*tlb_set_page)(void* cpu, std::uint64_t page, std::uint64_t physical, Permissions, int mode,
                         std::uint64_t size) = find("tlb_set_page");
    void (*tlb_flush)(void* cpu) = find("tlb_flush");
    void (*tlb_flush_page)(void* cpu, std::uint64_t address) = find("tlb_flush_page");
    void (*tb_invalidate_phys_range)(uc_struct*, std::uint64_t begin,
                                     std::uint64_t end) = find("tb_invalidate_phys_range");
    void (*tb_invalidate_phys_page_fast)(uc_struct*, void* pages, std::uint64_t address, int size,
                                         std::uintptr_t host_address) = find("tb_invalidate_phys_page_fast");
    void (*tb_flush)(void* cpu) = find("tb_flush");
    const std::uint8_t* (*helper_lookup_tb_ptr)(void* registers) = find("helper_lookup_tb_ptr");
    void (*tcg_gen_brcondi_i32)(void* generator, int, void* value, std::int32_t,
                                void* label) = find("tcg_gen_brcondi_i32");
    void (*tcg_gen_exit_tb)(void* generator, void* block, unsigned index) = find("tcg_gen_exit_tb");
    void (*tcg_gen_lookup_and_goto_ptr)(void* generator) = find("tcg_gen_lookup_and_goto_ptr");
    void* (*find_memory_mapping)(uc_struct*, std::uint64_t address) = find("find_memory_mapping");
    const std::uint8_t* (*tcg_tb_lookup)(void* context, std::uintptr_t host_address) = find("tcg_tb_lookup");
    void (*cpu_loop_exit_restore)(void* cpu, std::uintptr_t host_address) = find("cpu_loop_exit_restore");
};

namespace {

Internals* active = nullptr;

/// The block that is being translated.
struct {
    const TranslatorOps* target_ops = nullptr;
    bool replay = false; ///< It repeats a store that modified its own block, and has no other instruction.
    std::uint64_t fetch_limit = 0;
    bool exit_request_test_is_next = false;
    bool ends_in_branch = false;
    bool exit_may_jump = false;
    bool in_instruction = false;
    bool tested_condition = false; ///< `arm_gen_test_cc` has been called for the current instruction.
    sigjmp_buf instruction_start{};
} translating;

const UnicornFunctions& functions_for(std::string_view suffix) {
    static std::map<std::string_view, UnicornFunctions> known;
    return known.try_emplace(suffix, suffix).first->second;
}

void qemu_init_vcpu(void* cpu) {
    active->cpu = cpu;
    active->functions.qemu_init_vcpu(cpu);
}

void tcg_prologue_init(tcg::TCGContext* context) {
    active->context = context;
    active->room_for_trampolines = context->code_gen_buffer;
    context->code_gen_buffer += codegen::Trampolines::room;
    context->code_gen_buffer_size -= codegen::Trampolines::room;
    active->functions.tcg_prologue_init(context);
}

/// Whether to flush all translated code now. If the code buffer fills while QEMU is retranslating a self-modifying
/// store, QEMU forgets that the retranslation must be a single instruction. So we flush early, before some other block.
bool is_time_to_flush(const tcg::TCGContext& context) {
    constexpr std::ptrdiff_t room_for_replays = 1 << 20;
    constexpr std::size_t most_accesses = 1 << 19; // Their records take more memory than their code.
    constexpr std::size_t much_waste = 1 << 14;
    const std::size_t dropped = context.tb_phys_invalidate_count - active->invalidated_before_flush;
    return !translating.replay &&
           (context.code_gen_highwater - context.code_gen_ptr < room_for_replays ||
            (active->generator != nullptr && active->generator->access_sites().size() > most_accesses) ||
            (dropped > much_waste && dropped > active->blocks_since_flush / 2));
}

int tcg_gen_code(tcg::TCGContext* context, void* block) {
    if (!is_time_to_flush(*context)) {
        ++active->blocks_since_flush;
        if (active->generator == nullptr) {
            return active->functions.tcg_gen_code(context, block);
        }
        const codegen::BlockPlan plan = active->instrumenter->plan();
        if (const std::optional<codegen::AddressChecks> checks = active->mmu->admit_code(plan.begin, plan.end)) {
            return active->generator->generate(block, plan, *checks);
        }
    }
    context->code_gen_ptr = context->code_gen_highwater;
    return codegen::BlockEmitter::buffer_is_full;
}

void gen_intermediate_code(void* cpu, void* block, int most) {
    *active->functions.have_avx1 = active->generator == nullptr && active->functions.host_has_vectors;
    *active->functions.have_avx2 = active->generator == nullptr && active->functions.host_has_wide_vectors;
    active->functions.gen_intermediate_code(cpu, block, most);
    while (!active->instrumenter->end_block()) {
        active->functions.tcg_func_start(active->context);
        active->functions.gen_intermediate_code(cpu, block, most);
    }
}

template <typename Address>
void init_disas_context(void* disas_context, void* cpu) {
    const auto& state = *static_cast<DisasContextBase<Address>*>(disas_context);
    translating.replay = state.max_insns == 1;
    translating.target_ops->init_disas_context(disas_context, cpu);
    active->instrumenter->begin_block(state.pc_first, translating.replay);
    translating.exit_request_test_is_next = true;
    translating.fetch_limit = active->mmu->fetch_limit(state.pc_first);
}

/// Leaves out the test for an exit request with which QEMU starts every block. A probe that stops the guest leaves the
/// block by itself.
void tcg_gen_brcondi_i32(void* generator, int condition, void* value, std::int32_t constant, void* label) {
    if (!std::exchange(translating.exit_request_test_is_next, false)) {
        active->functions.tcg_gen_brcondi_i32(generator, condition, value, constant, label);
    }
}

/// Only ARM cores have a fetch limit. An instruction that might cross it starts a block, which can then be abandoned.
constexpr std::uint64_t longest_filtered_instruction = 4;

void refuse_fetch(void* cpu) {
    const TlbRequest request{translating.fetch_limit, 1, may_execute, active->mmu->current_mmu_idx()};
    if (!active->mmu->translate(request)) {
        active->mmu->fault(request);
        active->functions.cpu_loop_exit_restore(cpu, 0);
    }
}

template <typename Address>
void translate_insn(void* disas_context, void* cpu) {
    auto& state = *static_cast<DisasContextBase<Address>*>(disas_context);
    const Instruction& instruction = active->instrumenter->begin_instruction(state.pc_next);
    if (instruction.end() > translating.fetch_limit) {
        refuse_fetch(cpu);
    }
    translating.ends_in_branch = instruction.flow != Flow::Next;
    translating.tested_condition = false;
    if (sigsetjmp(translating.instruction_start, 0) == 0) {
        translating.in_instruction = true;
        active->emitter->translate(
            {translating.target_ops->translate_insn, disas_context, cpu, &instruction, active->instrumenter});
        translating.in_instruction = false;
        // Without that call the instruction would count as having taken effect every time, and so as covered.
        if (instruction.valid && instruction.predicated && state.is_jmp != DISAS_NORETURN &&
            !translating.tested_condition && !active->emitter->has_tested_condition()) {
            fail("libunicorn.so translated the predicated instruction at {:#x} without calling arm_gen_test_cc, so its "
                 "coverage would be wrong",
                 instruction.address);
        }
    } else {
        active->instrumenter->cannot_translate();
        state.is_jmp = DISAS_TOO_MANY;
    }
    const bool last = state.is_jmp != DISAS_NEXT;
    const bool near_limit = translating.fetch_limit - state.pc_next < longest_filtered_instruction;
    if ((active->instrumenter->end_instruction(state.pc_next, last) || near_limit) && !last) {
        state.is_jmp = DISAS_TOO_MANY;
    }
}

void tb_stop(void* state, void* cpu) {
    translating.exit_may_jump = active->microcontroller && translating.ends_in_branch;
    translating.target_ops->tb_stop(state, cpu);
    translating.exit_may_jump = false;
}

/// On a Cortex-M, any indirect branch might be an exception return, so QEMU goes back to its main loop after each. This
/// makes the ordinary ones jump straight to their target.
void tcg_gen_exit_tb(void* generator, void* block, unsigned index) {
    if (block == nullptr && std::exchange(translating.exit_may_jump, false)) {
        active->functions.tcg_gen_lookup_and_goto_ptr(generator);
    } else {
        active->functions.tcg_gen_exit_tb(generator, block, index);
    }
}

void notice_invalidated_code(const Internals& internals) {
    if (internals.generator != nullptr) {
        internals.generator->notice_invalidated_code();
    }
}

void tb_flush(void* cpu) {
    if (active->generator != nullptr) {
        active->generator->forget_all_code();
    }
    const tcg::TCGContext& context = *active->context;
    const std::uint8_t* end = context.code_gen_ptr;
    active->blocks_since_flush = 0;
    active->invalidated_before_flush = context.tb_phys_invalidate_count;
    active->functions.tb_flush(cpu);
    constexpr std::uintptr_t host_page = 4096;
    std::uint8_t* begin =
        context.code_gen_buffer + -reinterpret_cast<std::uintptr_t>(context.code_gen_buffer) % host_page;
    if (begin < end) {
        madvise(begin, end - begin, MADV_DONTNEED);
    }
}

/// Unicorn calls this several times for each access that takes the slow path, and its own version is a long search.
void* find_memory_mapping(uc_struct* unicorn, std::uint64_t address) {
    if (address >= active->ram_size) {
        return active->functions.find_memory_mapping(unicorn, address);
    }
    if (active->ram_region == nullptr) {
        active->ram_region = active->functions.find_memory_mapping(unicorn, address);
    }
    return active->ram_region;
}

template <typename Address>
void translator_loop(const TranslatorOps* steps, void* state, void* cpu, void* block, int most) {
    translating.target_ops = steps;
    TranslatorOps followed = *steps;
    followed.init_disas_context = init_disas_context<Address>;
    followed.translate_insn = translate_insn<Address>;
    followed.tb_stop = tb_stop;
    // A replayed instruction is translated without CF_PARALLEL. The flag must not stay
    // in the block, because QEMU looks blocks up by their flags.
    auto& tb = *reinterpret_cast<tcg::TranslationBlock*>(static_cast<Address*>(block) + 2);
    const std::uint32_t parallel = active->parallel && most > 1 ? tcg::TranslationBlock::CF_PARALLEL : 0;
    active->context->tb_cflags = tb.cflags | parallel;
    tb.cflags |= parallel;
    active->functions.translator_loop(&followed, state, cpu, block, most);
    tb.cflags &= ~parallel;
}

/// QEMU cannot perform an unaligned atomic operation with the host's. Unicorn would retry it for ever, so this has the
/// instruction replayed in a block of its own.
[[noreturn]] void cpu_loop_exit_atomic(void* cpu, std::uintptr_t retaddr) {
    const std::uint32_t one_instruction = 1;
    std::memcpy(static_cast<std::uint8_t*>(cpu) + cflags_next_tb_offset, &one_instruction, sizeof one_instruction);
    active->abandon_instruction(retaddr);
}

/// The host keeps all accesses in order, except that a load may pass an earlier store.
void tcg_gen_mb(unsigned type) {
    constexpr unsigned store_before_load = 2; // TCG_MO_ST_LD
    if (active->parallel && (type & store_before_load) != 0) {
        active->emit([](void*, void*) { std::atomic_thread_fence(std::memory_order_seq_cst); }, nullptr, nullptr);
    }
}

/// Unicorn's version tells its hook only the page, and first restores the CPU's state to the instruction. That is slow,
/// and inside an IT block it leaves the following block predicated.
bool unicorn_fill_tlb(void* cpu, std::uint64_t address, int size, int access_type, int mmu_idx, bool probe,
                      std::uintptr_t retaddr) {
    constexpr Permissions permission_for[] = {may_read, may_write, may_execute};
    const TlbRequest request{address, static_cast<unsigned>(size), permission_for[access_type],
                             static_cast<unsigned>(mmu_idx)};
    if (const std::optional<TlbEntry> entry = active->mmu->translate(request)) {
        // QEMU uses an entry that is smaller than a page only once.
        active->functions.tlb_set_page(cpu, address & ~(active->page_size - 1), entry->physical, entry->permissions,
                                       mmu_idx, entry->reusable ? active->page_size : 1);
        return true;
    }
    if (!probe) {
        translating.in_instruction = false;
        active->mmu->fault(request);
        active->functions.cpu_loop_exit_restore(cpu, retaddr);
    }
    return false;
}

std::int64_t read_sleb128(const std::uint8_t*& next) {
    std::uint64_t value = 0;
    unsigned shift = 0;
    do {
        value |= std::uint64_t{*next & 0x7fU} << shift;
        shift += 7;
    } while ((*next++ & 0x80) != 0);
    return shift < 64 ? sign_extend(value, shift) : static_cast<std::int64_t>(value);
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

Internals& Internals::current() {
    return *active;
}

void Internals::activate() {
    active = this;
}

std::span<std::uint8_t> Internals::cpu_bytes() const {
    return {static_cast<std::uint8_t*>(cpu), malloc_usable_size(cpu)};
}

void Internals::generate_code(codegen::Guest guest, const codegen::RunningTotals& totals,
                              codegen::FastPathMemory& memory) {
    guest.softmmu = functions.softmmu;
    guest.flags = flag_layout_for(functions.suffix);
    // Telling an observer of an access would lose the values in vector registers.
    guest.float_unit = guest.observer == nullptr ? float_unit_for(functions.suffix) : nullptr;
    emitter->inline_simd(guest.float_unit);
    guest.lookup_tb_ptr = functions.helper_lookup_tb_ptr;
    generator = std::make_unique<codegen::Generator>(*context, room_for_trampolines, guest, totals, memory);
    context->code_gen_prologue = [](void* state, const std::uint8_t* code) {
        return active->generator->execute(state, code);
    };
}

void Internals::emit(Probe probe, void* first, void* second) {
    // A handle of a temporary is its offset in the code generator.
    auto* base = reinterpret_cast<std::uint8_t*>(context);
    void* arguments[] = {base + functions.tcg_const_i64(context, first),
                         base + functions.tcg_const_i64(context, second)};
    if (std::ranges::find(declared_probes, probe) == declared_probes.end()) {
        declared_probes.push_back(probe);
        Hook hook{.callback = probe};
        functions.uc_add_inline_hook(unicorn, &hook, arguments, std::size(arguments));
    } else {
        functions.tcg_gen_callN(context, probe, nullptr, std::size(arguments), arguments);
    }
    for (void* argument : arguments) {
        functions.tcg_temp_free_internal(context, argument);
    }
}

void Internals::abandon_block() const {
    functions.cpu_loop_exit_restore(cpu, 0);
    __builtin_unreachable();
}

void Internals::abandon_instruction(std::uintptr_t retaddr) const {
    functions.cpu_loop_exit_restore(cpu, retaddr);
    __builtin_unreachable();
}

std::uintptr_t Internals::mem_io_pc() const {
    std::uintptr_t retaddr = 0;
    std::memcpy(&retaddr, static_cast<const std::uint8_t*>(cpu) + mem_io_pc_offset, sizeof retaddr);
    return retaddr;
}

/// A block's code is followed by a table in which each instruction has its `insn_start` words and the length of its
/// host code, all in SLEB128. See `cpu_restore_state_from_tb`.
unsigned Internals::instructions_after(std::uintptr_t retaddr, const codegen::Guest& guest) const {
    constexpr std::uintptr_t getpc_adj = 2; // GETPC_ADJ: it moves a return address into the call.
    const std::uint8_t* whole_tb = functions.tcg_tb_lookup(context, retaddr - getpc_adj);
    if (whole_tb == nullptr) {
        return 0;
    }
    const auto& tb = *reinterpret_cast<const tcg::TranslationBlock*>(whole_tb + 2 * guest.word_size);
    const std::uint8_t* next = tb.tc_ptr + tb.tc_size;
    auto end = reinterpret_cast<std::uintptr_t>(tb.tc_ptr);
    unsigned left = tb.icount;
    for (; left > 0 && end <= retaddr - getpc_adj; --left) {
        for (unsigned word = 0; word < guest.insn_start_words; ++word) {
            read_sleb128(next);
        }
        end += read_sleb128(next);
    }
    return left;
}

void Internals::flush_tlb() const {
    functions.tlb_flush(cpu);
}

void Internals::flush_tlb_page(std::uint64_t address) const {
    functions.tlb_flush_page(cpu, address);
}

void Internals::forget_code(std::uint64_t begin, std::uint64_t end) const {
    // The guest's memory is the engine's only RAM, so an offset into RAM is a guest address.
    functions.tb_invalidate_phys_range(unicorn, begin, end);
    notice_invalidated_code(*this);
}

// Two functions are replaced by nothing. `check_exit_request` makes translated code test for a stop after every load
// and store, and the engine stops only between blocks. `tlb_reset_dirty_by_vaddr` searches the whole TLB after every
// translation for entries that let stores into the code pass unnoticed, and the engine never makes such entries.
#define EMUCOV_REPLACE_UNICORN_FUNCTIONS(suffix, Address)                                                              \
    void qemu_init_vcpu_##suffix(void* cpu) {                                                                          \
        qemu_init_vcpu(cpu);                                                                                           \
    }                                                                                                                  \
    void tcg_prologue_init_##suffix(tcg::TCGContext* context) {                                                        \
        tcg_prologue_init(context);                                                                                    \
    }                                                                                                                  \
    int tcg_gen_code_##suffix(tcg::TCGContext* context, void* block) {                                                 \
        return tcg_gen_code(context, block);                                                                           \
    }                                                                                                                  \
    void gen_intermediate_code_##suffix(void* cpu, void* block, int most) {                                            \
        gen_intermediate_code(cpu, block, most);                                                                       \
    }                                                                                                                  \
    void translator_loop_##suffix(const void* steps, void* state, void* cpu, void* block, int most) {                  \
        translator_loop<Address>(static_cast<const TranslatorOps*>(steps), state, cpu, block, most);                   \
    }                                                                                                                  \
    bool unicorn_fill_tlb_##suffix(void* cpu, std::uint64_t address, int size, int access_type, int mmu_idx,           \
                                   bool probe, std::uintptr_t retaddr) {                                               \
        return unicorn_fill_tlb(cpu, address, size, access_type, mmu_idx, probe, retaddr);                             \
    }                                                                                                                  \
    void tcg_gen_brcondi_i32_##suffix(void* generator, int condition, void* value, std::int32_t constant,              \
                                      void* label) {                                                                   \
        tcg_gen_brcondi_i32(generator, condition, value, constant, label);                                             \
    }                                                                                                                  \
    void tcg_gen_exit_tb_##suffix(void* generator, void* block, unsigned index) {                                      \
        tcg_gen_exit_tb(generator, block, index);                                                                      \
    }                                                                                                                  \
    void tb_invalidate_phys_page_fast_##suffix(uc_struct* unicorn, void* pages, std::uint64_t address, int size,       \
                                               std::uintptr_t host_address) {                                          \
        active->functions.tb_invalidate_phys_page_fast(unicorn, pages, address, size, host_address);                   \
        notice_invalidated_code(*active);                                                                              \
    }                                                                                                                  \
    void tcg_gen_mb_##suffix(void* /*generator*/, unsigned type) {                                                     \
        tcg_gen_mb(type);                                                                                              \
    }                                                                                                                  \
    void cpu_loop_exit_atomic_##suffix(void* cpu, std::uintptr_t retaddr) {                                            \
        cpu_loop_exit_atomic(cpu, retaddr);                                                                            \
    }                                                                                                                  \
    void tb_flush_##suffix(void* cpu) {                                                                                \
        tb_flush(cpu);                                                                                                 \
    }                                                                                                                  \
    void* find_memory_mapping_##suffix(uc_struct* unicorn, std::uint64_t address) {                                    \
        return find_memory_mapping(unicorn, address);                                                                  \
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
    translating.tested_condition = true;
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
        address = reinterpret_cast<void*>((reinterpret_cast<std::uintptr_t>(&qemu_init_vcpu) - size - clearance) &
                                          -clearance);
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
