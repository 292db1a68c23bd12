#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

/// The layouts of QEMU's structures in Unicorn 2.1.2, as far as emucov uses them. TCG is QEMU's intermediate language,
/// described in its tcg/README.
namespace emucov::tcg {

inline constexpr std::size_t most_temporaries = 512;
inline constexpr std::size_t most_instructions = 512;

/// TCGTemp: a variable. A global one is a field of the CPU, and a local one lasts past labels.
struct Temporary {
    std::uint8_t unused_before[3];
    bool wide;
    bool is_cpu : 1;
    std::uint8_t unused_bits : 4;
    bool global : 1;
    bool local : 1;
    std::uint64_t unused_between[2];
    std::int64_t offset_in_cpu;
    const char* name;
    std::uint64_t unused_after[2];
};

/// TCGLabel.
struct Label {
    unsigned unused : 2;
    unsigned number : 14;
    unsigned references : 16;
};

/// TCGOp. Its arguments are its outputs, then its inputs, then its constants.
struct Operation {
    unsigned opcode : 8;
    unsigned call_inputs : 4;
    unsigned call_outputs : 4;
    const Operation* next;
    const void* previous;
    std::uintptr_t arguments[11];
};

/// TCGContext.
struct Context {
    const void* pools[5];
    int labels;
    std::uint8_t unused_counts[100];
    std::uintptr_t (*execute)(void* cpu, const std::uint8_t* code); ///< code_gen_prologue
    const std::uint8_t* way_out;                                    ///< code_gen_epilogue
    std::uint8_t* buffer;
    std::uint64_t unused_initial_buffer[2];
    std::size_t buffer_size;
    const std::uint8_t* free_code;
    const void* unused_data;
    const std::uint8_t* high_water; ///< A kilobyte before the buffer's end.
    std::size_t dropped_blocks;
    std::uint8_t unused_lists[680];
    Temporary temporaries[most_temporaries];
    const Operation* first_operation;
    std::uint8_t unused_allocation[296];
    /// With `instruction_states`, how QEMU finds the guest's state from an address in a block's code.
    std::uint16_t instruction_ends[most_instructions];
    std::uint8_t instruction_states[most_instructions * 3 * 8];
};

/// TranslationBlock, from after its two guest addresses. It lies just before the block's code.
struct Translation {
    static constexpr std::uint32_t invalid = 0x40000; // CF_INVALID
    static constexpr std::uint64_t no_page = ~std::uint64_t{0};

    std::uint32_t cpu_flags;
    std::uint16_t size;
    std::uint16_t instructions;
    std::uint32_t options;
    std::uint32_t unused_tracing;
    std::uint8_t* code;
    std::size_t code_size;
    void* block; ///< QEMU's `orig_tb`, which it has no use for here.
    std::uintptr_t unused_page_lists[2];
    std::uint64_t pages[2];
    // A block has two jumps that QEMU can link straight to other blocks. A jump is named by its block's address plus
    // its index.
    std::uint16_t unlinked_targets[2];
    std::uintptr_t jump_places[2];
    std::uintptr_t first_incoming_jump;
    std::uintptr_t next_incoming_jumps[2];
    std::uintptr_t linked_blocks[2];
};

/// TCGMemOpIdx: all about a load or store but its operands.
struct Access {
    static constexpr unsigned sign = 0x40;
    static constexpr unsigned swapped = 0x80;

    [[nodiscard]] unsigned log_size() const { return bits >> 4 & 3; }
    [[nodiscard]] unsigned size() const { return 1U << log_size(); }
    [[nodiscard]] bool is_signed() const { return (bits & sign) != 0; }
    /// The bits of the address that must be 0.
    [[nodiscard]] unsigned alignment_mask() const {
        constexpr unsigned natural = 7;
        const unsigned field = bits >> 8 & 7;
        return (field == natural ? size() : 1U << field) - 1;
    }

    std::uint16_t bits = 0;
};

/// Unicorn's functions that load and store with every check, for 1, 2, 4 and 8 bytes.
struct AccessHelpers {
    std::array<std::uint64_t (*)(void* cpu, std::uint64_t address, unsigned access, const void* code), 4> load;
    std::array<void (*)(void* cpu, std::uint64_t address, std::uint64_t value, unsigned access, const void* code), 4>
        store;
};

static_assert(sizeof(Temporary) == 56 && offsetof(Context, execute) == 144 && offsetof(Context, temporaries) == 904 &&
              offsetof(Context, instruction_ends) == 29880);

} // namespace emucov::tcg
