#pragma once

#include "tests/support/guests.hpp"

#include <cstdint>
#include <string>
#include <vector>

namespace emucov::test {

// Cortex-M toolchains whose `qemu` is a board with flash at 0 and at least 128 KiB of RAM at 0x20000000 (4 MiB up to
// the M7); start it with run_on_qemu. The last three use the floating-point unit. M0 code runs on an M3 board, which is
// laxer than an M0.
Toolchain cortex_m0();
Toolchain cortex_m3();
Toolchain cortex_m4();
Toolchain cortex_m7();
Toolchain cortex_m33();
/// With Helium. Its board has 512 KiB each of flash and RAM. It is not among `cortex_m_toolchains`.
Toolchain cortex_m55();
std::vector<Toolchain> cortex_m_toolchains();

/// newlib's default link with `--specs=rdimon.specs`: semihosting and no vector table, so QEMU cannot run it.
Guest build_rdimon(const Toolchain& toolchain, const std::vector<SourceFile>& sources, const Arguments& flags = {});

struct FirmwareLayout {
    std::uint32_t flash = 0;
    std::uint32_t ram_size = 128 * 1024; ///< RAM is at 0x20000000, and the stack starts at its top.
    /// False: the library's system calls are the `nosys` stubs, and `main` returns into a spin.
    bool semihosting = true;
};

/// A vendor-style image: a vector table, start-up code that copies `.data` and `.ramfunc` from flash, and newlib.
/// Handlers have their CMSIS names, IRQ0_Handler to IRQ7_Handler too, and spin unless the sources define them.
/// The sources may include "cortex_m.h". All three files are in tests/support/firmware.
Guest build_firmware(const Toolchain& toolchain, const std::vector<SourceFile>& sources, const Arguments& flags = {},
                     const FirmwareLayout& layout = {});

/// Runs an image with flash at 0 on qemu-system-arm with semihosting. `options` are QEMU's, such as -plugin.
Finished run_on_qemu(const Toolchain& toolchain, const Guest& guest, const Arguments& options = {},
                     const Launch& launch = {});

} // namespace emucov::test
