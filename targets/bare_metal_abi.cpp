#include "targets/bare_metal_abi.hpp"

#include "support/error.hpp"

#include <elf.h>

namespace emucov {

const BareMetalAbi& bare_metal_abi(const Target& target) {
    switch (target.elf_machine) {
    case EM_AARCH64:
        return aarch64_bare_metal_abi;
    case EM_ARM:
        return arm_bare_metal_abi;
    default:
        fail(Status::NotLoadable, "bare-metal images for {} cannot be run, only Linux programs", target.name);
    }
}

} // namespace emucov
