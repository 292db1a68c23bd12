#include "targets/debug_abi.hpp"
#include "targets/x86_64/target.hpp"

#include <elf.h>
#include <unicorn/unicorn.h>

namespace emucov {

DebugAbi x86_64_debug_abi(const CpuModel& /*cpu*/) {
    std::vector<DebugRegister> core = {
        {"rax", 8, UC_X86_REG_RAX},
        {"rbx", 8, UC_X86_REG_RBX},
        {"rcx", 8, UC_X86_REG_RCX},
        {"rdx", 8, UC_X86_REG_RDX},
        {"rsi", 8, UC_X86_REG_RSI},
        {"rdi", 8, UC_X86_REG_RDI},
        {"rbp", 8, UC_X86_REG_RBP, "data_ptr"},
        {"rsp", 8, UC_X86_REG_RSP, "data_ptr"},
        {"r8", 8, UC_X86_REG_R8},
        {"r9", 8, UC_X86_REG_R9},
        {"r10", 8, UC_X86_REG_R10},
        {"r11", 8, UC_X86_REG_R11},
        {"r12", 8, UC_X86_REG_R12},
        {"r13", 8, UC_X86_REG_R13},
        {"r14", 8, UC_X86_REG_R14},
        {"r15", 8, UC_X86_REG_R15},
        {"rip", 8, UC_X86_REG_RIP, "code_ptr"},
        {"eflags", 4, UC_X86_REG_EFLAGS},
        {"cs", 4},
        {"ss", 4},
        {"ds", 4},
        {"es", 4},
        {"fs", 4},
        {"gs", 4},
    };
    std::vector<DebugRegister> x87;
    add_numbered(x87, 8, {"st", 10, UC_X86_REG_ST0, "i387_ext"});
    core.insert(core.end(), x87.begin(), x87.end());
    core.insert(core.end(), {{"fctrl", 4, UC_X86_REG_FPCW},
                             {"fstat", 4, UC_X86_REG_FPSW},
                             {"ftag", 4, UC_X86_REG_FPTAG},
                             {"fiseg", 4},
                             {"fioff", 4},
                             {"foseg", 4},
                             {"fooff", 4},
                             {"fop", 4}});
    std::vector<DebugRegister> sse;
    add_numbered(sse, 16, {"xmm", 16, UC_X86_REG_XMM0, "vec128"});
    std::vector<DebugRegister> avx;
    add_numbered(avx, 16, {"ymm", 16, UC_X86_REG_YMM0, "uint128", 16}, "h");

    // This is the layout of `fxsave`.
    std::vector<NoteField> float_note = {{"fctrl", 2}, {"fstat", 2}, {"", 20}, {"mxcsr", 8}};
    for (const auto& fields : {note_fields(x87, 16), note_fields(sse)}) {
        float_note.insert(float_note.end(), fields.begin(), fields.end());
    }
    float_note.push_back({"", 96});
    sse.push_back({"mxcsr", 4, UC_X86_REG_MXCSR});

    return {.architecture = "i386:x86-64",
            .features = {{"org.gnu.gdb.i386.core", core},
                         {"org.gnu.gdb.i386.sse", sse},
                         {"org.gnu.gdb.i386.linux", {{"orig_rax", 8}}},
                         {"org.gnu.gdb.i386.segments",
                          {{"fs_base", 8, UC_X86_REG_FS_BASE}, {"gs_base", 8, UC_X86_REG_GS_BASE}}},
                         {"org.gnu.gdb.i386.avx", avx}},
            .pc_name = "rip",
            .general_note =
                "r15 r14 r13 r12 rbp rbx r11 r10 r9 r8 rax rcx rdx rsi rdi orig_rax rip cs eflags rsp ss fs_base "
                "gs_base ds es fs gs",
            .float_note_type = NT_FPREGSET,
            .float_note_owner = "CORE",
            .float_note = float_note};
}

} // namespace emucov
