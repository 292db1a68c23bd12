// See "Relocation Types" in the System V ABI's AMD64 supplement.

#include "targets/relocations.hpp"

#include "targets/x86_64/target.hpp"

#include <elf.h>

namespace emucov {

std::span<const RelocationType> x86_64_relocation_types() {
    using enum RelocationType::Value;
    static constexpr RelocationType types[] = {
        {R_X86_64_64, Absolute, 8},   {R_X86_64_32, Absolute, 4},   {R_X86_64_32S, Absolute, 4},
        {R_X86_64_PC64, Relative, 8}, {R_X86_64_PC32, Relative, 4}, {R_X86_64_PLT32, Relative, 4},
    };
    return types;
}

} // namespace emucov
