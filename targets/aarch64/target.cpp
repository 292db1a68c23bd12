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

constexpr std::string_view triple_prefixes[] = {"aarch64"};
constexpr std::string_view veneer_suffixes[] = {"_veneer"};
constexpr std::string_view thunk_prefixes[] = {"__AArch64"};
constexpr std::string_view erratum_patch_prefixes[] = {"__erratum_", "e843419@", "__CortexA53843419_"};
constexpr std::uint32_t semihosting_instructions[] = {0xd45e0000}; // hlt #0xf000
constexpr std::uint32_t syscall_instructions[] = {0xd4000001};     // svc #0

} // namespace

constinit const Target aarch64_target{
    .name = "aarch64",
    .title = "AArch64",
    .elf_machine = EM_AARCH64,
    .word_size = 8,
    .toolchain = {.triple_prefixes = triple_prefixes,
                  .mapping_symbols = "xd",
                  .veneer_suffixes = veneer_suffixes,
                  .thunk_prefixes = thunk_prefixes,
                  .erratum_patch_prefixes = erratum_patch_prefixes,
                  .semihosting_instructions = semihosting_instructions,
                  .syscall_instructions = syscall_instructions},
    .cpus = cpus,
    .make_decoder = make_aarch64_decoder,
    .make_driver = make_aarch64_driver,
    .relocation_types = aarch64_relocation_types,
    .linux_abi = aarch64_linux_abi,
    .bare_metal_abi = &aarch64_bare_metal_abi,
};

} // namespace emucov
