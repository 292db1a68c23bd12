#include "targets/aarch64/target.hpp"
#include "targets/debug_abi.hpp"

#include <elf.h>
#include <unicorn/unicorn.h>

namespace emucov {

DebugAbi aarch64_debug_abi(const CpuModel& /*cpu*/) {
    std::vector<DebugRegister> core;
    add_numbered(core, 29, {"x", 8, UC_ARM64_REG_X0});
    core.insert(core.end(), {{"x29", 8, UC_ARM64_REG_X29},
                             {"x30", 8, UC_ARM64_REG_X30},
                             {"sp", 8, UC_ARM64_REG_SP, "data_ptr"},
                             {"pc", 8, UC_ARM64_REG_PC, "code_ptr"},
                             {"cpsr", 4, UC_ARM64_REG_NZCV}});
    std::vector<DebugRegister> fpu;
    add_numbered(fpu, 32, {"v", 16, UC_ARM64_REG_Q0, "vec128"});
    fpu.insert(fpu.end(), {{"fpsr", 4, UC_ARM64_REG_FPSR}, {"fpcr", 4, UC_ARM64_REG_FPCR}});

    DebugAbi abi{.architecture = "aarch64",
                 .features = {{"org.gnu.gdb.aarch64.core", core}, {"org.gnu.gdb.aarch64.fpu", fpu}},
                 .watchpoints_trap_early = true,
                 .general_note =
                     "x0 x1 x2 x3 x4 x5 x6 x7 x8 x9 x10 x11 x12 x13 x14 x15 x16 x17 x18 x19 x20 x21 x22 x23 x24 "
                     "x25 x26 x27 x28 x29 x30 sp pc cpsr",
                 .float_note_type = NT_FPREGSET,
                 .float_note_owner = "CORE",
                 .float_note = note_fields(fpu)};
    abi.float_note.push_back({"", 8});
    return abi;
}

} // namespace emucov
