#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace emucov {

/// A register as GDB knows it.
struct DebugRegister {
    std::string name;
    unsigned size = 0; ///< In bytes.
    int id = 0;        ///< Unicorn's number for it. With 0, it reads as zero and ignores writes.
    std::string_view type = "int";
    unsigned offset = 0; ///< Where it starts within Unicorn's register.
};

/// A group of registers. See "Standard Target Features" in GDB's manual for the names that GDB expects.
struct DebugFeature {
    std::string_view name;
    std::vector<DebugRegister> registers;
};

/// A field of a note in a core file: the named register, padded to this size. An empty name gives only padding.
struct NoteField {
    std::string name;
    unsigned size = 0;
};

/// What GDB and core files need to know of a CPU. Registers may have the types that GDB predefines, and "vec128".
struct DebugAbi {
    std::string_view architecture; ///< As in GDB's `set architecture`.
    std::vector<DebugFeature> features;
    std::string_view pc_name = "pc";
    /// Whether the hardware's watchpoints trap before the instruction has run. GDB then steps over the instruction.
    bool watchpoints_trap_early = false;

    /// The names of the words of `elf_gregset_t`, with spaces between. A name that no register has gives zero.
    std::string general_note;
    /// The type and the owner of the note that holds the floating-point registers, and its contents.
    std::uint32_t float_note_type = 0;
    std::string_view float_note_owner;
    std::vector<NoteField> float_note;
};

/// Appends `count` registers like `first`. Each has its number appended to the name and added to the id.
inline void add_numbered(std::vector<DebugRegister>& registers, int count, const DebugRegister& first,
                         std::string_view suffix = "") {
    for (int index = 0; index < count; ++index) {
        DebugRegister& added = registers.emplace_back(first);
        added.name += std::to_string(index);
        added.name += suffix;
        added.id += index;
    }
}

/// One field of this size for each register, or of the register's own size if `size` is 0.
inline std::vector<NoteField> note_fields(const std::vector<DebugRegister>& registers, unsigned size = 0) {
    std::vector<NoteField> fields;
    fields.reserve(registers.size());
    for (const DebugRegister& each : registers) {
        fields.push_back({each.name, size != 0 ? size : each.size});
    }
    return fields;
}

} // namespace emucov
