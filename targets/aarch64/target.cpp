#include "targets/aarch64/target.hpp"

#include "targets/aarch64/driver.hpp"

#include <elf.h>
#include <unicorn/unicorn.h>

#include <array>

namespace emucov {
namespace {

// A core that Unicorn has no model of is run by one that has all its instructions.
constexpr auto cpus = std::to_array<CpuModel>({
    {"max", UC_CPU_ARM64_MAX},
    {"cortex-a35", UC_CPU_ARM64_A53},
    {"cortex-a53", UC_CPU_ARM64_A53},
    {"cortex-a55", UC_CPU_ARM64_MAX},
    {"cortex-a57", UC_CPU_ARM64_A57},
    {"cortex-a72", UC_CPU_ARM64_A72},
    {"cortex-a73", UC_CPU_ARM64_A72},
    {"cortex-a76", UC_CPU_ARM64_MAX},
    {"neoverse-n1", UC_CPU_ARM64_MAX},
});

} // namespace

constinit const Target aarch64_target{
    .name = "aarch64",
    .elf_machine = EM_AARCH64,
    .word_size = 8,
    .cpus = cpus,
    .make_decoder = make_aarch64_decoder,
    .make_driver = make_aarch64_driver,
    .linux_abi = aarch64_linux_abi,
    .bare_metal_abi = &aarch64_bare_metal_abi,
};

} // namespace emucov
