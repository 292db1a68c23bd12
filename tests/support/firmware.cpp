#include "tests/support/firmware.hpp"

#include <fmt/format.h>

namespace emucov::test {
namespace {

Toolchain on_board(const std::string& core, const std::string& board, const std::string& float_unit = "") {
    Toolchain toolchain = cortex_m(core);
    if (!float_unit.empty()) {
        toolchain.flags = toolchain.flags + Arguments{"-mfloat-abi=hard", "-mfpu=" + float_unit};
    }
    toolchain.qemu = {"qemu-system-arm",
                      "-M",
                      board,
                      "-display",
                      "none",
                      "-monitor",
                      "none",
                      "-serial",
                      "none",
                      "-semihosting-config",
                      "enable=on,userspace=on",
                      "-kernel"};
    return toolchain;
}

} // namespace

Toolchain cortex_m0() {
    return on_board("cortex-m0", "mps2-an385");
}

Toolchain cortex_m3() {
    return on_board("cortex-m3", "mps2-an385");
}

Toolchain cortex_m4() {
    return on_board("cortex-m4", "mps2-an386", "fpv4-sp-d16");
}

Toolchain cortex_m7() {
    return on_board("cortex-m7", "mps2-an500", "fpv5-d16");
}

Toolchain cortex_m33() {
    return on_board("cortex-m33", "mps2-an521", "fpv5-sp-d16");
}

Toolchain cortex_m55() {
    return on_board("cortex-m55", "mps3-an547", "auto");
}

std::vector<Toolchain> cortex_m_toolchains() {
    return {cortex_m0(), cortex_m3(), cortex_m4(), cortex_m7(), cortex_m33()};
}

Guest build_rdimon(const Toolchain& toolchain, const std::vector<SourceFile>& sources, const Arguments& flags) {
    return build_guest(toolchain, sources, Arguments{"--specs=rdimon.specs"} + flags);
}

Guest build_firmware(const Toolchain& toolchain, const std::vector<SourceFile>& sources, const Arguments& flags,
                     const FirmwareLayout& layout) {
    std::vector<SourceFile> files = sources;
    for (const std::string name : {"startup.c", "firmware.ld", "cortex_m.h"}) {
        files.push_back(repository_file("tests/support/firmware/" + name));
    }
    const Arguments link{"-nostartfiles", fmt::format("-Wl,--defsym=FLASH_START={:#x}", layout.flash),
                         fmt::format("-Wl,--defsym=RAM_SIZE={:#x}", layout.ram_size), "-Wl,-T,firmware.ld"};
    const Arguments library =
        layout.semihosting ? Arguments{"--specs=rdimon.specs", "-DSEMIHOSTING"} : Arguments{"--specs=nosys.specs"};
    return build_guest(toolchain, files, link + library + flags);
}

Finished run_on_qemu(const Toolchain& toolchain, const Guest& guest, const Arguments& options, const Launch& launch) {
    // A guest that goes wrong spins in a handler, and QEMU would never end.
    Arguments command = Arguments{"timeout", "120"} + toolchain.qemu + Arguments{guest.program} + options;
    if (toolchain.name == cortex_m33().name) {
        // This board starts from the secure alias of its flash, and QEMU's loader does not see through the alias.
        const std::string vectors = scratch() / "vectors.bin";
        output_of({"arm-none-eabi-objcopy", "-O", "binary", "-j", ".isr_vector", guest.program, vectors});
        command = command + Arguments{"-device", "loader,addr=0x10000000,file=" + vectors};
        command = command + Arguments{"-global", "sse-200.CPU0_FPU=on", "-global", "sse-200.CPU0_DSP=on"};
    }
    return run_command(command, launch);
}

} // namespace emucov::test
