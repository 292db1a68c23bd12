#include "targets/x86_64/target.hpp"

#include "targets/x86_64/driver.hpp"

#include <elf.h>
#include <unicorn/unicorn.h>

#include <array>

namespace emucov {
namespace {

// Unicorn has no AVX, so the cores that have it are not offered by name. "max" is what it can do of Haswell: SSE4.2,
// POPCNT, AES, LZCNT, MOVBE and most of BMI.
constexpr auto cpus = std::to_array<CpuModel>({
    {"max", UC_CPU_X86_HASWELL},
    {"qemu64", UC_CPU_X86_QEMU64},
    {"core2duo", UC_CPU_X86_CORE2DUO},
    {"penryn", UC_CPU_X86_PENRYN},
    {"nehalem", UC_CPU_X86_NEHALEM},
    {"westmere", UC_CPU_X86_WESTMERE},
});

constexpr std::string_view triple_prefixes[] = {"x86_64"};

} // namespace

constinit const Target x86_64_target{
    .name = "x86_64",
    .title = "x86-64",
    .elf_machine = EM_X86_64,
    .word_size = 8,
    .toolchain = {.triple_prefixes = triple_prefixes},
    .cpus = cpus,
    .make_decoder = make_x86_64_decoder,
    .make_driver = make_x86_64_driver,
    .relocation_types = x86_64_relocation_types,
    .linux_abi = x86_64_linux_abi,
};

} // namespace emucov
