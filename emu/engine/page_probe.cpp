#include "emu/engine/page_probe.hpp"

// The first instruction is the only one that can fault, so the handler knows it by its address.
asm(R"(
    .pushsection .text
emucov_probe:
    movzbl (%rdi), %eax
    mov $1, %eax
    ret
emucov_probe_failed:
    xor %eax, %eax
    ret
    .popsection
)");

extern "C" {
[[gnu::visibility("hidden")]] bool emucov_probe(const std::uint8_t* byte);
[[gnu::visibility("hidden")]] bool emucov_probe_failed();
}

namespace emucov {

bool is_backed(const std::uint8_t* byte) {
    return emucov_probe(byte);
}

bool take_over_probe_fault(ucontext_t& context) {
    greg_t& pc = context.uc_mcontext.gregs[REG_RIP];
    if (pc != reinterpret_cast<greg_t>(&emucov_probe)) {
        return false;
    }
    pc = reinterpret_cast<greg_t>(&emucov_probe_failed);
    return true;
}

} // namespace emucov
